//! Runs the programs with planted causes of lost time, and checks what is exact in their recordings: counts, bytes,
//! call sites, and the least times that their sleeps guarantee.
//!
//! Which finding comes first depends on the machine's load, so `tests/offline/findings.rs` checks that on stored
//! recordings of the same programs.

use std::collections::BTreeSet;

use rankscope_tests::{LINK, Mpi, Sandbox, per_rank, task_calls};
use serde_json::{Value, json};

/// `causes.c` takes this many steps, and its times are multiples of this many seconds.
const STEPS: f64 = 24.0;
const UNIT_S: f64 = 0.012;
/// The recorder's clock is the cycle counter, whose rate it measures to well within this factor.
const CLOCK_MARGIN: f64 = 0.98;

fn sandbox_with(program: &str) -> Sandbox {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox.compile(program, &format!("-g {LINK}"));
    sandbox
}

/// Returns the parts of a report that do not depend on time.
fn counts(report: &Value) -> Value {
    let of_rank = |(index, rank): (usize, &Value)| {
        let functions = rank["mpi"].as_object().unwrap().iter();
        let functions: Value =
            functions.map(|(name, it)| (name, json!([it["calls"], it["bytes"], it["sizes"]]))).collect();
        json!([
            rank["steps"],
            rank["patches"],
            rank["sent"],
            rank["received"],
            functions,
            task_calls(report, index)
        ])
    };
    let ranks: Vec<_> = report["per_rank"].as_array().unwrap().iter().enumerate().map(of_rank).collect();
    let describe = |site: &Value| {
        format!("{} {} {} {}", site["mpi"], site["function"], site["calls"], site["sent_bytes"])
    };
    let sites: BTreeSet<_> = report["call_sites"].as_array().unwrap().iter().map(describe).collect();
    json!({ "ranks": ranks, "call_sites": sites, "patterns": report["patterns"] })
}

/// Records `command`, checks that its counts are those of the stored recording, and returns its report.
#[track_caller]
fn record_like_stored(sandbox: &Sandbox, stored: &str, command: &str) -> Value {
    let stored = sandbox.report(&format!("$SOURCE/tests/fixtures/recordings/planted/{stored}"));
    sandbox.record(stored["ranks"].as_u64().unwrap() as u32, command).clean();
    let report = sandbox.report("out");
    assert_eq!(counts(&report), counts(&stored), "{command}");
    report
}

fn numbers(report: &Value, pointer: &str) -> Vec<f64> {
    per_rank(report, pointer).iter().map(|value| value.as_f64().unwrap()).collect()
}

#[test]
fn a_new_recording_has_the_counts_of_the_stored_one() {
    let sandbox = sandbox_with("causes.c");
    for cause in ["pipeline", "jitter", "spikes", "tiny", "larger"] {
        record_like_stored(&sandbox, cause, &format!("./causes {cause} planted"));
    }
    sandbox.compile("advice.c", &format!("-g {LINK}"));
    record_like_stored(&sandbox, "by-hand", "./advice by_hand");
}

#[test]
fn the_slow_rank_of_a_chain_computes_for_as_long_as_it_sleeps_and_holds_up_the_others() {
    let report = record_like_stored(&sandbox_with("causes.c"), "chain", "./causes chain planted");
    let (compute_s, mpi_s) = (numbers(&report, "/compute_s"), numbers(&report, "/mpi_s"));
    let slow_step_s = 2.5 * UNIT_S * CLOCK_MARGIN;
    assert!(compute_s[3] >= STEPS * slow_step_s, "{compute_s:?}");
    // Each hop from the slow rank allows a lead of one step.
    assert!((0..3).all(|rank| compute_s[rank] + mpi_s[rank] >= (STEPS - 4.0) * slow_step_s), "{report}");
}

#[test]
fn a_leak_shows_in_the_resident_memory_of_its_rank() {
    let report = record_like_stored(&sandbox_with("causes.c"), "leak", "./causes leak planted");
    let resident = numbers(&report, "/max_resident_bytes");
    let leaked = STEPS * f64::from(4 << 20);
    assert!(resident[0] < leaked && leaked < resident[1], "{resident:?}");
}

#[test]
fn two_ranks_on_one_core_each_wait_while_the_other_computes() {
    let sandbox = sandbox_with("causes.c");
    sandbox.make_exclusive();
    let on_one_cpu = "taskset -c $(awk -F'[-,\\t]' '/Cpus_allowed_list/ { print $2 }' /proc/self/status)";
    sandbox
        .run(&format!("mpirun -n 2 {on_one_cpu} rankscope run --display none -o out -- ./causes spin clean"))
        .clean();
    let report = sandbox.report("out");
    let cpus = per_rank(&report, "/cpus");
    assert_eq!((&cpus[0], cpus[0].as_array().unwrap().len()), (&cpus[1], 1));
    assert!(numbers(&report, "/cpu_s").iter().all(|&seconds| seconds >= STEPS * UNIT_S), "{report}");
    // A rank that polls in MPI_Allreduce is ready to run too. Only the last step's turn may go uncounted.
    assert!(
        numbers(&report, "/cpu_wait_s").iter().all(|&seconds| seconds >= (STEPS - 2.0) * UNIT_S),
        "{report}"
    );
}
