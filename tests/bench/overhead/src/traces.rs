//! Measures what a trace costs the job and its reader, and checks the waiting that is estimated from sums against it.

use anyhow::{Context, Result, ensure};
use rankscope_analysis::findings::AnalysisContext;
use rankscope_store::slice::Slice;
use tempfile::TempDir;

use crate::bench::Bench;
use crate::measurements::PATHS;
use crate::samples::Samples;
use crate::synthetic::write_recording;
use crate::synthetic_trace::SyntheticTrace;

const TRACE_ALL: &str = "RANKSCOPE_TRACE_TIME=0..";

/// Measures the time that is added to an MPI call: with no trace, before the traced range, inside it, and by EZTrace.
pub(crate) fn call(bench: &Bench) -> Result<Samples> {
    let (program, mut samples) =
        (bench.compile("call_cost", false)?, Samples::new("Added to an MPI call, ns"));
    let inside = bench.rankscope.with_variable("inside", TRACE_ALL);
    let before = bench.rankscope.with_variable("before the range", "RANKSCOPE_TRACE_TIME=999..");
    for _ in 0..5 * bench.repeat {
        for tool in [&bench.rankscope, &before, &inside, &bench.eztrace] {
            // Without the pauses, the buffer of events would fill before it is next emptied.
            let job = bench.run(&tool.with_variable(&tool.name, "PAUSE_US=3000"), 1, &[&program])?;
            ensure!(!job.errors.contains("the trace ended early"), "{}", job.errors);
            for (figure, path, _) in PATHS {
                samples.add(path, &tool.name, job.figure(figure)?);
            }
        }
    }
    Ok(samples)
}

/// Times the report on synthetic traces of several lengths, and on one with many ranks.
pub(crate) fn analysis(bench: &Bench) -> Result<Samples> {
    let mut samples = Samples::new("The report on a synthetic trace");
    for (side, steps, rounds) in [(8, 22, 200), (8, 44, 200), (8, 87, 200), (64, 14, 20)] {
        let (folder, ranks) = (TempDir::new()?, u64::from(side * side));
        write_recording(folder.path(), SyntheticTrace::square(side, steps, rounds).records());
        let events = ranks * steps * (9 * rounds + 4);
        let case = format!("{:.1} million events on {ranks} ranks", events as f64 / 1e6);
        for _ in 0..3 * bench.repeat {
            let [seconds, megabytes] = bench.run_command(&["report", "."], folder.path())?;
            samples.add(&case, "s", seconds);
            samples.add(&case, "MB", megabytes);
        }
    }
    Ok(samples)
}

/// Traces whole runs, and compares each rank's estimated waiting with its traced waiting.
pub(crate) fn waiting(bench: &Bench) -> Result<Samples> {
    let (mut samples, tool) =
        (Samples::new("Waiting, % of the elapsed time"), bench.rankscope.with_variable("", TRACE_ALL));
    let [causes, waits] =
        ["causes", "waits"].map(|name| bench.compile(&format!("../../../fixtures/programs/{name}"), true));
    let (causes, waits) = (causes?, waits?);
    let unbalanced = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/programs/in.unbalanced");
    let melt = "/usr/share/lammps/examples/melt/in.melt";
    let mut cases = vec![
        ("LAMMPS melt".into(), 2, vec!["lmp", "-in", melt]),
        ("LAMMPS, unbalanced".into(), 2, vec!["lmp", "-in", unbalanced]),
        ("causes.c tiny, 2 ranks".into(), 2, vec![&*causes, "tiny", "planted"]),
        ("LAMMPS, unbalanced, 4 ranks".into(), 4, vec!["lmp", "-in", unbalanced]),
        ("LAMMPS melt, 4 ranks".into(), 4, vec!["lmp", "-in", melt]),
        ("waits.c".into(), 2, vec![&*waits, "20"]),
        ("waits.c, polling".into(), 2, vec![&*waits, "20", "polling"]),
    ];
    for cause in ["chain", "pipeline", "moving", "jitter", "spikes", "tiny", "larger"] {
        cases.push((format!("causes.c {cause}"), 4, vec![&*causes, cause, "planted"]));
    }
    for (name, ranks, program) in cases.iter().cycle().take(3 * bench.repeat * cases.len()) {
        let run = bench.run(&tool, *ranks, program)?.recording()?.run;
        let slice = Slice::whole(&run);
        let context = AnalysisContext::new(&run, &slice);
        let summary = &context.trace().context("the run has no trace")?.summary;
        let percent = |ns: f64| 100.0 * ns / summary.elapsed_ns() as f64;
        let both = Vec::from_iter(summary.ranks.iter().map(|(&rank, traced)| {
            [traced.waiting_ns() as f64, context.waiting().for_rank(rank).map_or(0.0, |it| it.waiting_ns)]
                .map(percent)
        }));
        let mean = |side: usize| both.iter().map(|it| it[side]).sum::<f64>() / both.len() as f64;
        samples.add(name, "Traced", mean(0));
        samples.add(name, "Estimated", mean(1));
        samples.add(
            name,
            "Worst rank's error",
            both.iter().map(|it| (it[0] - it[1]).abs()).fold(0.0, f64::max),
        );
    }
    Ok(samples)
}
