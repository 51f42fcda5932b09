//! Checks the findings about GPUs, and their picture, on stored recordings of a program on four simulated GPUs.
//!
//! `tests/fixtures/record-planted.sh` gives each recording's command.

use rankscope_model::metric::Metric;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rankscope_tests::{Sandbox, per_rank, source};
use serde_json::{Value, json};

const PLANTED: &str = "tests/fixtures/recordings/planted";

pub(crate) fn recorded(case: &str) -> Run {
    Sandbox::offline().load(source(&format!("{PLANTED}/gpu-{case}")).to_str().unwrap())
}

fn report(case: &str) -> Value {
    Sandbox::offline().report(&format!("$SOURCE/{PLANTED}/gpu-{case}"))
}

#[test]
fn each_planted_cause_comes_first() {
    let all = &[0, 1, 2, 3][..];
    for (case, kind, ranks, words) in [
        ("shared", "shared-gpu", all, "share gpu0 of node01, while 3 GPUs stand unused"),
        ("distant", "distant-gpu", &[1, 2], "are bound far from their GPUs"),
        ("throttled", "throttled-gpu", &[2], "gpu2 of node01 is throttled: heat holds its clock 40% below"),
        ("host", "idle-gpu", all, "mostly during host code, in rebuild_mesh"),
        ("io", "idle-gpu", all, "mostly during file I/O, in write_checkpoint"),
        ("mpi", "idle-gpu", all, "mostly during MPI"),
    ] {
        let first = &report(case)["findings"][0];
        let mut named: Vec<u32> = serde_json::from_value(first["ranks"].clone()).unwrap();
        named.sort_unstable();
        assert!(
            first["kind"] == kind && named == ranks && first["message"].as_str().unwrap().contains(words),
            "{first}"
        );
    }
}

#[test]
fn a_slow_gpu_is_not_also_called_a_load_imbalance() {
    for case in ["throttled", "shared"] {
        assert_eq!(report(case)["findings"].as_array().unwrap().len(), 1, "{case}");
    }
}

#[test]
fn the_twins_have_no_finding_about_gpus() {
    let clean = report("clean");
    assert_eq!(clean["findings"], json!([]));
    assert!(per_rank(&clean, "/gpu_wait_s").iter().all(|wait| wait.as_f64() > Some(3.7)));
    assert_eq!(per_rank(&clean, "/idle_s"), [0.0; 4]);
    // This job has been given only the GPU that its ranks share, so it has no other to move to.
    let findings = report("only-one")["findings"].clone();
    assert!(findings.as_array().unwrap().iter().all(|it| it["kind"] != "shared-gpu"), "{findings}");
}

#[test]
fn a_rank_has_the_load_of_its_own_gpu() {
    let run = recorded("throttled");
    let clocks = Slice::whole(&run).by_rank(&run.symbols, Metric::find(&run.symbols, "GPU clock").unwrap());
    assert_eq!(Vec::from_iter(clocks), [(0, 2000.0), (1, 2000.0), (2, 1200.0), (3, 2000.0)]);
}
