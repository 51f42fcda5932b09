//! Hooks, the calls by which a program annotates itself, used in unusual and wrong ways. The jobs are the
//! cases of `programs/hooks.c`, linked to the library and started by plain `mpirun`.

use rankscope_tests::{Finished, LINK, Sandbox, per_rank};
use serde_json::{Value, json};

on_both_mpis!(
    ranks_may_have_different_numbers_of_steps,
    hooks_outside_the_recording_are_ignored,
    bad_input_gets_one_warning_for_the_job,
    ranks_may_meet_names_in_any_order,
    tasks_past_the_limit_are_merged_into_one,
    a_part_of_the_world_can_record_alone
);

/// Runs a case on 4 ranks, asserts that it leaves one complete recording, and returns the job and its report.
fn run(sandbox: &Sandbox, case: &str) -> (Finished, Value) {
    if !sandbox.path("hooks").exists() {
        sandbox.compile("hooks.c", LINK);
    }
    let job = sandbox.run(&format!("rm -rf out; RANKSCOPE_DISPLAY=none mpirun -n 4 ./hooks {case}")).ok();
    assert_eq!(sandbox.list("out"), ["segment-001.rankscope"]);
    let report = sandbox.report("out");
    assert_eq!(report["complete"], true);
    (job, report)
}

fn ranks_may_have_different_numbers_of_steps(sandbox: &Sandbox) {
    let (job, report) = run(sandbox, "uneven_steps");
    job.clean();
    assert_eq!(per_rank(&report, "/steps"), [10, 10, 7, 0]);
    assert_eq!(per_rank(&sandbox.report("out --steps 9..10"), "/rank"), [0, 1]);
    sandbox.run("rankscope snapshot out -o whole.png && rankscope snapshot out -o late.png --step 9").clean();
}

fn hooks_outside_the_recording_are_ignored(sandbox: &Sandbox) {
    for case in ["misplaced", "never_finalized"] {
        let (job, report) = run(sandbox, case);
        job.clean();
        assert_eq!(per_rank(&report, "/steps"), [1; 4]);
    }
}

fn bad_input_gets_one_warning_for_the_job(sandbox: &Sandbox) {
    let long_name = format!("/tasks/{}/calls", "x".repeat(1024));
    for (case, cause, pointer, value) in [
        ("crossed_tasks", "task “A” was ended before a task inside it", "/tasks/after/calls", json!(1)),
        ("null_names", "null pointer", "/tasks/(null)/calls", json!(1)),
        ("huge_name", "the limit of 1024 bytes", &long_name, json!(1)),
        ("nan_metric", "metric “residual” was NaN", "/metrics/residual/mean", json!(2.0)),
        ("deep_tasks", "more than 128 deep", "/tasks/after/calls", json!(1)),
        ("bad_patch", "patch 2 is left out", "/patches", json!(1)),
        ("not_utf8", "is not UTF-8", "/tasks/caf\u{fffd}\n\x1b[2J/calls", json!(1)),
    ] {
        let (job, report) = run(sandbox, case);
        assert!(!job.printed_once(cause).stderr.contains('\x1b'));
        assert_eq!(per_rank(&report, pointer), vec![value; 4], "{case}");
    }
    assert!(sandbox.run("rankscope report out").ok().stdout.contains("caf\u{fffd}\\n\\u{1b}[2J"));
}

fn ranks_may_meet_names_in_any_order(sandbox: &Sandbox) {
    let (job, report) = run(sandbox, "names_in_any_order");
    job.clean();
    for (name, seconds) in [("one", 1.0), ("two", 2.0), ("three", 3.0)] {
        assert_eq!(per_rank(&report, &format!("/tasks/{name}/time_s")), [seconds; 4]);
    }
    assert_eq!(
        per_rank(&report, "/tasks/only on 3/calls"),
        [Value::Null, Value::Null, Value::Null, json!(1)]
    );
}

fn tasks_past_the_limit_are_merged_into_one(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    let (job, report) = run(sandbox, "endless_names");
    job.printed_once("more than 10000 tasks");
    assert_eq!(per_rank(&report, "/tasks/step 9999/calls"), [1; 4]);
    assert_eq!(per_rank(&report, "/tasks/other/calls"), [2000; 4]);
}

fn a_part_of_the_world_can_record_alone(sandbox: &Sandbox) {
    let (job, report) = run(sandbox, "odd_half");
    job.clean();
    assert_eq!((&report["ranks"], per_rank(&report, "/rank")), (&json!(2), vec![json!(2), json!(3)]));
    assert_eq!(sandbox.matrix("out", "p2p"), [((2, 3), (1, 1)), ((3, 2), (1, 1))].into());
}
