//! `rankscope compare`, on real runs with a planted slowdown.

use rankscope_tests::scenarios::record_paced;
use rankscope_tests::{Mpi, Picture, Sandbox, Screen, wait_for};
use serde_json::{Value, json};

fn compare(sandbox: &Sandbox, arguments: &str) -> (i32, Value) {
    let done = sandbox.run(&format!("rankscope compare --json {arguments}"));
    (done.code, serde_json::from_str(&done.stdout).unwrap_or_else(|_| panic!("{}", done.stderr)))
}

#[test]
fn a_planted_slowdown_is_named_and_fails_the_gate_while_a_rerun_passes() {
    let sandbox = Sandbox::new(Mpi::Open);
    let runs = [("base", 2, "25 50 50 1000"), ("rerun", 2, "25 50 50 1000"), ("slow", 2, "25 65 65 1000")];
    record_paced(&sandbox, &[&runs[..], &[("lopsided", 2, "25 65 50 1500")]].concat());

    sandbox.run("rankscope compare base rerun --fail-above 10").clean();
    let failed = sandbox.run("rankscope compare base slow --fail-above 10%");
    assert_eq!(failed.code, 1, "{}", failed.stdout);
    assert!(failed.stdout.starts_with("slow is slower than base"), "{}", failed.stdout);
    assert!(failed.stdout.lines().next().unwrap().contains("task “solve/flux”"), "{}", failed.stdout);
    assert!(failed.stdout.contains("FAIL slow: time per step"), "{}", failed.stdout);
    assert_eq!(sandbox.run("rankscope compare base slow --fail-above 10 | true").code, 1);

    let (code, all) = compare(&sandbox, "base slow rerun lopsided --fail-above 10 -o all.png");
    assert_eq!((code, &all["gate"]["failed"]), (1, &json!([1, 3])), "{all}");
    let cause = &all["runs"][1]["cause"];
    assert!((20.0..40.0).contains(&cause["change_percent"].as_f64().unwrap()), "{cause}");
    assert_eq!(all["runs"][3]["cause"]["name"], "solve/flux");
    assert!(all["ranking"].as_array().unwrap()[..2].iter().all(|run| run == 0 || run == 2), "{all}");
    assert_eq!(Picture::open(sandbox.path("all.png")).width, 1920);

    // Counts repeat exactly, however the times go.
    for (figure, failed) in [("bytes", json!([3])), ("messages", json!([])), ("CALLS", json!([]))] {
        let (_, all) =
            compare(&sandbox, &format!("base slow rerun lopsided --fail-above 0 --fail-on {figure}"));
        assert_eq!(all["gate"]["failed"], failed, "{figure}");
    }
    assert_eq!(compare(&sandbox, "base lopsided --steps 5..20").1["runs"][1]["bytes"], 3000.0);

    // One of the two ranks and patches is red and the other pale, and both halos have grown.
    sandbox
        .run("rankscope compare base lopsided -o up.png && rankscope compare lopsided base -o down.png")
        .clean();
    let [up, down] = ["up.png", "down.png"].map(|name| Picture::open(sandbox.path(name)));
    for pane in [Picture::MACHINE, Picture::APPLICATION, Picture::COMMUNICATION] {
        let ([lower, same, higher], opposite) = (up.changes(pane), down.changes(pane));
        assert!(lower < 0.001 && higher > 0.02 && (same > 0.02 || pane == Picture::COMMUNICATION), "{pane}");
        assert!(opposite[0] > 0.02 && opposite[2] < 0.001, "{pane}");
    }
}

#[test]
fn runs_with_other_ranks_get_a_speed_up_and_launches_of_one_folder_can_be_compared() {
    let sandbox = Sandbox::new(Mpi::Open);
    record_paced(&sandbox, &[("out", 1, "9 100 100 8"), ("out", 4, "9 40 40 8")]);
    let (code, both) = compare(&sandbox, "out/segment-001.rankscope out -o scaling.png");
    let [speed_up, efficiency] =
        ["speed_up", "efficiency"].map(|name| both["runs"][1][name].as_f64().unwrap());
    assert!(
        code == 0 && (1.5..2.5).contains(&speed_up) && (efficiency - speed_up / 4.0).abs() < 1e-9,
        "{both}"
    );
    assert!(
        sandbox.run("rankscope compare out out/segment-001.rankscope").clean().stdout.contains("Efficiency")
    );
}

#[test]
fn the_window_turns_from_all_runs_to_a_difference_and_closes_with_the_gates_status() {
    let mut sandbox = Sandbox::new(Mpi::Open);
    record_paced(&sandbox, &[("base", 2, "9 20 20 8"), ("slow", 2, "9 80 80 8")]);
    let screen = Screen::start(&mut sandbox);
    let job = sandbox.start("cp -r base same && rankscope compare base same slow --window --fail-above 10");
    let window = wait_for("the window", || screen.window(&sandbox));
    let shows =
        |title: &str| wait_for(title, || screen.title(&sandbox, &window).ends_with(title).then_some(()));
    let press =
        |key: &str| sandbox.run(&format!("xdotool windowfocus {window} mousemove 5 5 key {key}")).ok();
    shows("slow against base - all runs");
    press("v");
    shows("slow against base - task solve/flux");
    wait_for("red ranks", || (screen.picture(&sandbox).changes(Picture::MACHINE)[2] > 0.02).then_some(()));
    press("Left");
    shows("same against base - compute time");
    press("s");
    wait_for("the snapshot", || sandbox.path("compare-001.png").exists().then_some(()));
    press("q");
    assert_eq!(job.finish().code, 1);
    assert!(Picture::open(sandbox.path("compare-001.png")).changes(Picture::MACHINE)[1] > 0.02);
}
