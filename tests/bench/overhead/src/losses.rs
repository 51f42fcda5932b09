//! Measures how much of a run is missing from its recording after a kill.

use std::path::Path;

use anyhow::{Context, Result};

use crate::bench::Bench;
use crate::job::number_after;
use crate::samples::Samples;

/// Each case has a name, its numbers of simulated nodes and of ranks, and the first two arguments of `killed.c`.
const CASES: [(&str, u32, u32, [&str; 2]); 6] = [
    ("4 ranks on one node", 1, 4, ["busy", "0"]),
    ("The same, with rank 0 idle", 1, 4, ["idle", "0"]),
    ("64 ranks on one node", 1, 64, ["busy", "0"]),
    ("8 ranks on 4 nodes", 4, 8, ["busy", "0"]),
    ("The same, with rank 0 idle, so that the tree stands still", 4, 8, ["idle", "0"]),
    ("16 ranks on one node, with 10,000 patches each", 1, 16, ["busy", "10000"]),
];

/// Measures the time from the last step that every working rank has in the recording until the kill.
pub(crate) fn kill(bench: &Bench) -> Result<Samples> {
    let (mut samples, program) = (Samples::new("Lost to SIGKILL, s"), bench.compile("killed", true)?);
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/programs");
    let fake_host = bench.compile_library("../../../fixtures/programs/fake_host")?;
    for (case, nodes, ranks, [idling, patches]) in CASES {
        let hosts =
            Vec::from_iter((1..=nodes).map(|node| format!("node{node:02}:{}", ranks / nodes))).join(",");
        let agent = format!("env FAKE_HOST_LIBRARY={fake_host} {}", fixtures.join("node-agent.sh").display());
        let simulated = ["-H", &hosts, "--bind-to", "none", "--mca", "plm_rsh_agent", &agent];
        // The kills fall at different points between two turns of the helper threads.
        for seconds in (0..3 * bench.repeat).map(|run| 5.0 + 0.37 * run as f64) {
            let flags = if nodes > 1 { &simulated[..] } else { &[] };
            let job =
                bench.run_until_killed(ranks, flags, &[&program, idling, patches, &seconds.to_string()])?;
            let run = job.partial_recording()?.run;
            let steps =
                run.ranks.values().skip(1).map(|rank| rank.total.steps.count).min().context("no rank")?;
            let recorded_s = number_after(&job.output, &format!("step {steps} at"))?;
            samples.add(case, &bench.rankscope.name, seconds - recorded_s);
        }
    }
    Ok(samples)
}
