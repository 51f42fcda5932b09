//! A Rust program that renders on a thread of its rank 0 (`tests/fixtures/in-process`). It is started by
//! plain `mpirun`, with no `rankscope` command on the `PATH`.

use rankscope_tests::{Mpi, Picture, Sandbox, Screen, per_rank, wait_for};
use serde_json::json;

const LAUNCH: &str = "cp $BUILT/in-process . && PATH=/usr/bin:/bin exec mpirun -n 3 ./in-process";

#[test]
fn the_program_gets_a_window_and_pngs_from_a_thread_and_a_report_while_it_runs() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    let screen = Screen::start(&mut sandbox);
    let mut job = sandbox.start(&format!("touch hold && {LAUNCH} 20"));
    let window = wait_for("the window", || screen.window(&sandbox));
    wait_for("three panes", || screen.picture(&sandbox).has_three_filled_panes().then_some(()));
    let owner = sandbox.run(&format!("cat /proc/$(xdotool getwindowpid {window})/environ")).ok().stdout;
    assert!(owner.contains("OMPI_COMM_WORLD_RANK=0\0"), "the window must be rank 0's own");

    let steps_so_far = || {
        let report = sandbox.report("from-code");
        assert_eq!(report["complete"], false);
        per_rank(&report, "/steps").iter().map(|steps| steps.as_u64().unwrap()).min().unwrap()
    };
    let early = wait_for("steps in the report", || Some(steps_so_far()).filter(|&steps| steps > 0));
    wait_for("more steps in the report", || (steps_so_far() > early).then_some(()));
    assert!(job.is_running());

    sandbox.run("rm hold").ok();
    assert!(job.finish().clean().stderr.contains("rankscope: headline: "));
    let report = sandbox.report("from-code");
    assert_eq!(report["complete"], true);
    assert!(report["overhead"]["renderer_cpu_s"].as_f64() > Some(0.0), "{}", report["overhead"]);
    assert!(Picture::open(sandbox.path("from-code/snapshots/001-final.png")).has_three_filled_panes());
}

#[test]
fn without_a_display_every_hook_reaches_the_recording() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.run(&format!("{LAUNCH} 20")).clean();
    let names = ["001-final.html", "001-final.png", "001-step-001010-ten_.._ignition.png", "latest.png"];
    assert_eq!(sandbox.list("from-code/snapshots"), names);
    let picture = Picture::open(sandbox.path("from-code/snapshots").join(names[1]));
    assert!(picture.width == 1280 && picture.has_three_filled_panes());

    let report = sandbox.report("from-code");
    assert_eq!(
        (&report["step_range"], &report["metadata"]),
        (&json!([1001, 1020]), &json!({"case": "every hook"}))
    );
    assert_eq!(per_rank(&report, "/steps"), [20; 3]);
    assert_eq!(per_rank(&report, "/patches"), [1; 3]);
    assert_eq!(per_rank(&report, "/metrics/particles/mean"), [0.0, 1.0, 2.0]);
    let rank = &report["per_rank"][1];
    assert_eq!(
        rank["metrics"]["energy"],
        json!({"unit": "J", "count": 20, "min": 1.0, "mean": 10.5, "max": 20.0, "last": 20.0})
    );
    assert_eq!(rank["tasks"]["outer/inner/kernel"]["time_s"], 5.0);
    let seconds = |pointer| rank.pointer(pointer).unwrap().as_f64().unwrap();
    let (inner, outer) = (seconds("/tasks/outer~1inner/time_s"), seconds("/tasks/outer/time_s"));
    assert!(0.1 <= inner && inner <= outer && outer <= seconds("/compute_s"), "{rank}");
    assert!(seconds("/cpu_s") > 0.0 && seconds("/max_resident_bytes") > 1e6);
    assert_eq!(
        sandbox.matrix("from-code", "p2p"),
        [(0, 1), (1, 2), (2, 0)].map(|pair| (pair, (20, 160))).into()
    );
}

#[test]
fn a_variable_wins_over_the_setting_in_code() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.run(&format!("export RANKSCOPE_OUTPUT=from-variable RANKSCOPE_DISPLAY=none; {LAUNCH} 2")).clean();
    assert_eq!(sandbox.list("."), ["from-variable", "in-process"]);
    assert_eq!(sandbox.list("from-variable"), ["segment-001.rankscope"]);
}
