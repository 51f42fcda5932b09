//! A long job whose patches and communicators keep changing, to show that rankscope's memory stays bounded.

use rankscope_model::frame::Axis;
use rankscope_model::symbols::Symbol;
use rankscope_store::run::Run;

use crate::process::{resident_kib, wait_for};
use crate::sandbox::{LINK, Sandbox};

/// Records the million steps of `churn.c` into `out`, and returns the run. Asserts that the two ranks and the
/// renderer hardly grow in the second half, and that the loaded run is small.
pub fn record_churn(sandbox: &Sandbox) -> Run {
    sandbox.compile("churn.c", LINK);
    let run = "rankscope run --display headless --graphics cpu --snapshot-size 640x360 -o out --";
    let job = sandbox.start(&format!("RANKSCOPE_SNAPSHOT_SECONDS=0 mpirun -n 2 {run} ./churn"));
    let [_, half, _, end] = [1, 2, 3, 4].map(|quarter| {
        let [first, second] = [0, 1].map(|rank| {
            let start = format!("{quarter} {rank} ");
            wait_for("a quarter", || {
                job.stdout().lines().find_map(|line| line.strip_prefix(&start)?.parse().ok())
            })
        });
        let kib: [u64; 3] = [first, second, resident_kib(sandbox.await_renderer())];
        sandbox.touch(&quarter.to_string());
        kib
    });
    job.finish().clean();
    println!("KiB in the two ranks and the renderer: {half:?} at half, {end:?} at the end");
    // A leak of eight bytes a step would exceed a rank's bound. The renderer is still filling its history, which
    // takes up to 4 MiB for each rank.
    for (process, allowed) in [3 << 10, 3 << 10, 12 << 10].into_iter().enumerate() {
        assert!(end[process] < half[process] + allowed, "{half:?}, then {end:?}");
    }
    let run = sandbox.load("out");
    for rank in run.ranks.values() {
        assert_eq!(rank.total.steps.count, 1_000_000);
        assert!(rank.total.patches.len() < 100 && rank.timeline(Axis::Step).weight() <= 4 << 20);
    }
    // The sampler has its own limit.
    let is_sampled = |symbol: &&Symbol| matches!(symbol, Symbol::Stack { .. } | Symbol::Module(_));
    assert!(run.symbols.all().iter().filter(|symbol| !is_sampled(symbol)).count() < 40);
    run
}
