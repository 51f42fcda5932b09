//! Times `rankscope model` beside Extra-P, on the same synthetic runs.

use std::process::Command;
use std::time::Instant;

use anyhow::Result;
use fastrand::Rng;
use tempfile::TempDir;

use crate::bench::{Bench, run_to_completion};
use crate::generated_laws::{COMMON_FACTORS, GeneratedLaw, write_laws};
use crate::samples::Samples;

const SIZES: [f64; 5] = [4.0, 8.0, 16.0, 32.0, 64.0];
const EXTRAP_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/consumers/read_extrap.py");

pub(crate) fn model(bench: &Bench) -> Result<Samples> {
    let mut samples = Samples::new("25 synthetic runs with 1,000 parts, s");
    let repeats = Vec::from_iter(SIZES.repeat(5).into_iter().map(|n| vec![n]));
    let grid = Vec::from_iter(SIZES.into_iter().flat_map(|n| SIZES.map(|m| vec![n, m])));
    for (case, points, target) in
        [("One parameter, with repeats", repeats, "n=128"), ("Two parameters", grid, "n=128,m=128")]
    {
        let (folder, mut random) = (TempDir::new()?, Rng::with_seed(1));
        write_laws(
            folder.path(),
            &GeneratedLaw::draw(1000, COMMON_FACTORS, &points[0], &mut random),
            &points,
            &mut random,
        );
        let runs = Vec::from_iter((0..points.len()).map(|number| format!("run-{number:03}")));
        let with_runs = |command, rest: &[&str]| {
            let runs = Vec::from_iter(runs.iter().map(String::as_str));
            bench.run_command(&[&[command], &runs[..], rest].concat(), folder.path())
        };
        for _ in 0..3 * bench.repeat {
            samples.add(case, "rankscope", with_runs("model", &["--predict", target, "--json"])?[0]);
        }
        // Extra-P is given only the mean times, so that it fits no more laws than rankscope does.
        with_runs("export", &["--format", "extrap", "-o", "all.jsonl"])?;
        let all = std::fs::read_to_string(folder.path().join("all.jsonl"))?;
        let times = String::from_iter(all.split_inclusive('\n').filter(|line| !line.contains("max_time")));
        std::fs::write(folder.path().join("times.jsonl"), times)?;
        let (mut extrap, started) = (Command::new("/usr/bin/python3"), Instant::now());
        extrap.env("PYTHONPATH", bench.prefix.join("../consumers")).env("MPLCONFIGDIR", ".");
        run_to_completion(extrap.args([EXTRAP_SCRIPT, "times.jsonl"]).current_dir(&folder))?;
        samples.add(case, "Extra-P", started.elapsed().as_secs_f64());
    }
    Ok(samples)
}
