//! The example `front`, a reaction front that spreads over 256 patches: its result, its recording and its
//! snapshots.

use rankscope_tests::{Mpi, Picture, Sandbox, per_rank};

#[test]
fn the_result_is_the_same_with_and_without_rankscope_and_on_1_and_4_ranks() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let result = |launch: &str| {
        sandbox.run(&format!("{launch} $BUILT/front --steps 300 --print-every 100")).clean().stdout
    };
    let bare = result("RANKSCOPE_DISABLE=1 mpirun -n 1");
    assert_eq!(result("RANKSCOPE_DISABLE=1 mpirun -n 4"), bare);
    assert_eq!(sandbox.list("."), [""; 0]);
    assert_eq!(result("RANKSCOPE_DISPLAY=none mpirun -n 1"), bare);
    assert_eq!(result("RANKSCOPE_DISPLAY=none mpirun -n 4"), bare);
    assert_eq!(result("mpirun -n 4 rankscope run --display none --"), bare);

    let burnt: Vec<f64> = bare.lines().filter_map(|line| line.split_once("burnt ")?.1.parse().ok()).collect();
    assert!(burnt.len() == 3 && burnt.is_sorted_by(|a, b| a < b), "the front must move: {bare}");

    // Each launch added a segment. With the hooks built in and the library preloaded, there is one recorder.
    assert_eq!(sandbox.list("rankscope-out").len(), 3);
    assert_eq!(sandbox.report("rankscope-out --segments 1")["ranks"], 1);
    for segment in ["2", "3"] {
        let source = format!("rankscope-out --segments {segment}");
        let report = sandbox.report(&source);
        assert_eq!(per_rank(&report, "/steps"), [300; 4]);
        assert_eq!(per_rank(&report, "/tasks/react/calls"), [300 * 64; 4]);
        assert_eq!(per_rank(&report, "/tasks/halo/sent/messages"), [600; 4]);
        assert_eq!(sandbox.matrix(&source, "p2p")[&(2, 3)], (300, 300 * 8 * 24 * 8));
    }
}

/// `offline/command/hot_spot.rs` tests the finding and the picture that such a recording gives.
#[test]
fn the_recording_has_the_binding_the_patches_and_the_uneven_work() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    // hwloc is made to show two real CPUs as a machine of two cores. Ranks 0 and 1 are bound to the first.
    let bind = r#"
        cpus=($($PYTHON -c 'import os; print(*sorted(os.sched_getaffinity(0))[:2])'))
        HWLOC_SYNTHETIC="core:2 pu:1(indexes=${cpus[0]},${cpus[1]})" exec taskset -c ${cpus[OMPI_COMM_WORLD_RANK / 2]} "$@""#;
    std::fs::write(sandbox.path("bind"), bind).unwrap();
    sandbox.run("mpirun -n 4 --bind-to none bash bind rankscope run --display headless -o out -- $BUILT/front --steps 300").clean();
    let report = sandbox.report("out");
    let cpus = per_rank(&report, "/cpus");
    assert!(
        cpus[0] == cpus[1]
            && cpus[2] == cpus[3]
            && cpus[0][0].as_u64() < cpus[2][0].as_u64()
            && cpus[2][1].is_null()
    );
    assert_eq!(per_rank(&report, "/patches"), [64; 4]);
    assert!(Picture::open(sandbox.path("out/snapshots/latest.png")).has_three_filled_panes());

    // Reacting cells are the costly ones, and the reaction starts in rank 2's quarter.
    let reacting = per_rank(&report, "/metrics/reacting cells/mean");
    assert!([0, 1, 3].iter().all(|&rank| reacting[rank].as_f64() < reacting[2].as_f64()), "{reacting:?}");
}

#[test]
fn snapshots_come_by_steps_and_by_seconds_and_every_command_takes_a_range_of_steps() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let launch = "mpirun -n 4 rankscope run --display headless --snapshot-size 960x540";
    sandbox.run(&format!("{launch} --snapshot-steps 20 -o out -- $BUILT/front --steps 60")).clean();
    let names = [
        "001-final.html",
        "001-final.png",
        "001-step-000020.png",
        "001-step-000040.png",
        "001-step-000060.png",
        "latest.png",
    ];
    assert_eq!(sandbox.list("out/snapshots"), names);
    sandbox.run("cmp out/snapshots/001-final.png out/snapshots/latest.png").ok();
    // A replay draws what the live renderer drew.
    sandbox
        .run("rankscope snapshot out -o again.png --size 960x540 && cmp again.png out/snapshots/latest.png")
        .clean();

    assert_eq!(per_rank(&sandbox.report("out --steps 11..15"), "/tasks/halo/calls"), [5; 4]);
    assert_eq!(per_rank(&sandbox.report("out --steps ..3"), "/steps"), [3; 4]);
    assert_eq!(sandbox.matrix("out --steps 7", "p2p")[&(0, 1)], (1, 1536));
    sandbox.run("rankscope snapshot out -o step.png --step 30 --size 1280x720").clean();
    let picture = Picture::open(sandbox.path("step.png"));
    assert!((picture.width, picture.height) == (1280, 720) && picture.has_three_filled_panes());

    sandbox
        .run(&format!("{launch} --snapshot-seconds 1 -o timed -- $BUILT/front --steps 999999 --seconds 2.9"))
        .clean();
    assert!(sandbox.list("timed/snapshots").iter().any(|name| name.starts_with("001-time-")));
}

#[test]
fn records_reach_rank_0_through_two_levels_of_relays() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    // Rank 0 receives from at most 16 nodes, so the last node sends its records through the second.
    let launch = sandbox.simulated_nodes(18, 2);
    sandbox
        .run(&format!("mpirun {launch} rankscope run --display none -o out -- $BUILT/front --steps 40"))
        .clean();
    let report = sandbox.report("out");
    assert_eq!(per_rank(&report, "/steps"), [40; 36]);
    assert_eq!(per_rank(&report, "/sent"), per_rank(&report, "/received"));
    assert_eq!(report["per_rank"][35]["host"], "node18");
}
