//! `rankscope compare`: its verdict, its gate (`--fail-above`), its picture, its window and its refusals.

use rankscope_tests::scenarios::generate_paced;
use rankscope_tests::{Lockstep, Picture, Sandbox, Screen, wait_for};
use serde_json::{Value, json};
/// Returns the exit status and the output of `rankscope compare --json`.
fn compare(sandbox: &Sandbox, arguments: &str) -> (i32, Value) {
    let done = sandbox.run(&format!("rankscope compare --json {arguments}"));
    (done.code, serde_json::from_str(&done.stdout).unwrap_or_else(|_| panic!("{}", done.stderr)))
}

#[test]
fn unreadable_and_incomparable_runs_are_refused_with_the_cause() {
    let sandbox = Sandbox::offline();
    sandbox.run("cp -r $SOURCE/tests/fixtures/recordings/v3-hooks hooks && cp -r $SOURCE/tests/fixtures/recordings/v3-lammps lammps").ok();
    sandbox
        .run(
            "cp -r $SOURCE/tests/fixtures/recordings/v3-heat heat && mkdir empty born cut killed && echo kept >kept",
        )
        .ok();
    sandbox.run("head -c 16 heat/*.rankscope >born/segment-001.rankscope").ok();
    sandbox.run("head -c -10 lammps/*.rankscope >cut/segment-001.rankscope").ok();
    sandbox.run("head -c -10 heat/*.rankscope >killed/segment-001.rankscope").ok();
    for (line, cause) in [
        ("compare heat", "<OTHER>"),
        ("compare heat absent", "absent: No such file"),
        ("compare heat empty", "empty holds no rankscope recording"),
        ("compare born heat", "born: no time was recorded"),
        ("compare lammps cut", "cut: it has no steps and did not finish"),
        ("compare lammps killed", "killed did not finish and lammps has no steps"),
        ("compare heat --vs hooks lammps", "not repeats of one run"),
        ("compare lammps lammps --steps 2..9", "no steps of its own"),
        ("compare heat hooks", "different programs"),
        ("compare hooks heat --steps 1005..1009", "heat: no such step"),
        ("compare heat heat --fail-above -5", "a percentage of 0 or more"),
        ("compare heat heat --fail-above nan", "a percentage of 0 or more"),
        ("compare heat heat --fail-on bytes", "--fail-above"),
        ("compare heat heat --fail-above 5 --fail-on instructions", "heat has no count of instructions"),
        ("compare heat heat -o kept", "ends in .png"),
        ("compare heat heat -o x.png --colour-by cold", "no metric 'cold'"),
        ("compare $(yes heat | head -501)", "the limit is 500"),
        ("export heat heat --format vtk -o kept", "only extrap, metrics-csv and tables-csv"),
        ("export heat absent --format metrics-csv -o kept", "absent: No such file"),
        ("export lammps --format vtk -o kept", "no patches"),
        ("export heat heat --format extrap -o kept", "runs that differ"),
        ("export heat heat --format extrap --parameters size -o kept", "heat has no metadata 'size'"),
    ] {
        let refusal = sandbox.run(&format!("rankscope {line}"));
        assert!(
            refusal.messages().last().is_some_and(|line| line.contains(cause)),
            "{line}: {}",
            refusal.stderr
        );
        assert_eq!((refusal.code, &*refusal.stdout), (2, ""), "{line}");
    }
    assert_eq!(std::fs::read_to_string(sandbox.path("kept")).unwrap(), "kept\n");

    // Runs without steps are compared whole.
    let (code, both) = compare(&sandbox, "lammps lammps --fail-above 0");
    assert_eq!(
        (code, &both["per_step"], &both["runs"][1]["parts"][0]["noise_s"]),
        (0, &json!(false), &Value::Null)
    );
}

#[test]
fn a_planted_slowdown_is_named_and_fails_the_gate_while_a_rerun_passes() {
    let sandbox = Sandbox::offline();
    for (folder, flux_ms, halo_bytes) in [
        ("base", [50.0, 50.0], 1000),
        ("rerun", [50.2, 49.9], 1000),
        ("slow", [65.0, 65.0], 1000),
        ("lopsided", [65.0, 50.0], 1500),
    ] {
        generate_paced(&sandbox, folder, Lockstep { steps: 25, halo_bytes, ..Lockstep::PAIR }, flux_ms);
    }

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
    let sandbox = Sandbox::offline();
    generate_paced(&sandbox, "out", Lockstep { ranks: 1, ..Lockstep::PAIR }, [100.0; 2]);
    generate_paced(&sandbox, "out", Lockstep { ranks: 4, ..Lockstep::PAIR }, [40.0; 2]);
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
    let mut sandbox = Sandbox::offline();
    generate_paced(&sandbox, "base", Lockstep::PAIR, [20.0; 2]);
    generate_paced(&sandbox, "slow", Lockstep::PAIR, [80.0; 2]);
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
