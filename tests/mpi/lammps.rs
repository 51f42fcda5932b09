//! Debian's unmodified LAMMPS. Its results must be those of a run without rankscope, and its traffic must
//! match what Open MPI's own monitoring counts.

use rankscope_store::slice::Slice;
use rankscope_tests::{
    Finished, Matrix, Mpi, Picture, Sandbox, Screen, assert_inferred_steps, per_rank, wait_for,
};

/// Returns the table of thermodynamic results that LAMMPS printed.
fn thermodynamics(job: &Finished) -> Vec<&str> {
    let table = job.stdout.lines().skip_while(|line| !line.trim_start().starts_with("Step"));
    table.take_while(|line| !line.starts_with("Loop time")).collect()
}

/// Runs an example input with and without rankscope, compares results and traffic, and returns the traffic
/// matrix.
fn assert_matches_a_bare_run(sandbox: &Sandbox, launch: &str, input: &str) -> Matrix {
    let program = format!("lmp -in /usr/share/lammps/examples/{input}");
    let (bare, truth) = sandbox.monitored(launch, &program);
    let ours =
        sandbox.run(&format!("mpirun {launch} rankscope run --display headless -o out -- {program}")).clean();
    assert!(thermodynamics(&bare).len() > 5);
    assert_eq!(thermodynamics(&ours), thermodynamics(&bare));
    assert_eq!(sandbox.matrix("out", "p2p"), truth);
    assert_eq!(sandbox.list("out/snapshots"), ["001-final.html", "001-final.png", "latest.png"]);
    assert!(Picture::open(sandbox.path("out/snapshots/latest.png")).has_three_filled_panes());
    assert_eq!(sandbox.report("out")["complete"], true);
    truth
}

#[test]
fn melt_on_4_ranks() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let matrix = assert_matches_a_bare_run(&sandbox, "-n 4", "melt/in.melt");
    assert_eq!(matrix.len(), 8);
    assert_eq!(per_rank(&sandbox.report("out"), "/steps"), [250; 4]);
    assert_eq!(sandbox.report("out")["steps_source"], "framework");
    let pattern = &sandbox.report("out")["patterns"][0];
    assert_eq!(pattern["description"], "2-D halo exchange on a grid of 2 × 2, faces only");
    assert_eq!(pattern["cartesian"], true);
}

#[test]
fn melt_with_a_live_window_that_needs_no_graphics_driver() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    // After its run, LAMMPS waits for the file `seen`, so that the window cannot close too early for the test.
    let hold = "shell \"timeout 60 sh -c 'until test -e seen; do sleep 0.05; done'\"";
    let melt = std::fs::read_to_string("/usr/share/lammps/examples/melt/in.melt").unwrap();
    std::fs::write(sandbox.path("in.melt"), format!("{melt}\nrun 500\n{hold}\n")).unwrap();
    sandbox.run("touch seen").ok();
    let (bare, truth) = sandbox.monitored("-n 4", "lmp -in in.melt");

    let screen = Screen::start(&mut sandbox);
    let job = sandbox.start("rm seen; mpirun -n 4 rankscope run -o out -- lmp -in in.melt");
    let window = wait_for("the window", || screen.window(&sandbox));
    wait_for("three panes", || screen.picture(&sandbox).has_three_filled_panes().then_some(()));
    assert!(screen.title(&sandbox, &window).starts_with("rankscope - lmp - "));
    // The renderer may load a graphics driver only on a machine that has a GPU.
    let has_gpu =
        ["/dev/dri", "/dev/nvidiactl", "/dev/dxg"].iter().any(|path| std::fs::exists(path).unwrap());
    assert!(has_gpu || !screen.has_loaded_vulkan(&sandbox, &window));
    sandbox.run("touch seen").ok();

    assert_eq!(thermodynamics(&job.finish().clean()), thermodynamics(&bare));
    assert_eq!(truth.len(), 8);
    assert_eq!(sandbox.matrix("out", "p2p"), truth);
}

#[test]
fn melt_on_8_ranks_over_2_nodes() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    let launch = sandbox.simulated_nodes(2, 4);
    assert_eq!(assert_matches_a_bare_run(&sandbox, &launch, "melt/in.melt").len(), 24);
    assert_eq!(per_rank(&sandbox.report("out"), "/host"), [["node01"; 4], ["node02"; 4]].concat());
}

/// This input receives from any source and is chaotic, so no two runs send the same messages. The monitoring
/// must therefore watch the recorded run. On one node, rankscope sends no messages of its own.
#[test]
fn balance_on_4_ranks() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    // The order in which messages arrive changes the rounding, and the full run then sometimes loses atoms and
    // fails. 500 steps are too few for the trajectories to drift apart, and include 10 checks of the balance.
    sandbox.run("sed 's/^run.*/run 500/' /usr/share/lammps/examples/balance/in.balance > in.balance").ok();
    let program = "rankscope run --display none -o out -- lmp -in in.balance";
    let (_, truth) = sandbox.monitored("-n 4", program);
    assert!(truth.len() >= 8);
    assert_eq!(sandbox.matrix("out", "p2p"), truth);
}

#[test]
fn reverse_comm_gives_the_250_steps_of_melt() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let program = "lmp -in /usr/share/lammps/examples/melt/in.melt";
    sandbox
        .run(&format!("mpirun -n 4 rankscope run --display none --step-on reverse_comm -o out -- {program}"))
        .clean();
    let steps = per_rank(&sandbox.report("out"), "/steps");
    assert!(steps.iter().all(|steps| (250..=265).contains(&steps.as_u64().unwrap())), "{steps:?}");
    // After the set-up, the steps are exact: 8 sends in each step, and 2 more in every twentieth.
    let sends = per_rank(&sandbox.report("out --steps 41..200"), "/mpi/MPI_Send/calls");
    assert_eq!(sends, [160 * 8 + 8 * 2; 4]);
}

#[test]
fn without_the_adapter_the_steps_of_three_inputs_are_inferred() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.run("cp /usr/share/lammps/examples/{melt/in.melt,crack/in.crack,peptide/*.peptide} .").ok();
    for (input, steps) in [("in.melt", 250), ("in.crack", 5000), ("in.peptide", 300)] {
        sandbox
            .run(&format!(
                "mpirun -n 2 rankscope run --display none --frameworks none -o out -- lmp -in {input}"
            ))
            .clean();
        let report = sandbox.report("out");
        assert_inferred_steps(&report, steps);
        assert_eq!(per_rank(&report, "/patches"), [0, 0]);
    }
}

#[test]
fn the_subdomains_have_the_atoms_and_follow_the_balancer() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let set_up = "units lj\nlattice fcc 0.8442\nregion box block 0 24 0 6 0 6\ncreate_box 1 box\nregion left block 0 7.9 0 6 0 6\n\
        create_atoms 1 region left\nmass 1 1\npair_style lj/cut 2.5\npair_coeff 1 1 1 1\nfix 1 all nve\nreset_timestep 1000\n";
    // The last run is that of a new system in the same process.
    std::fs::write(
        sandbox.path("in"),
        format!("{set_up}run 1000\nbalance 1 shift x 20 1\nrun 1000\nclear\n{set_up}run 0\n"),
    )
    .unwrap();
    sandbox.record(2, "lmp -in in").clean();
    let report = sandbox.report("out");
    assert_eq!(
        (&report["step_range"], per_rank(&report, "/steps")),
        (&serde_json::json!([1001, 3000]), vec![2000.into(); 2])
    );

    let run = sandbox.load("out");
    let first_rank = |steps| {
        let data = Slice::for_steps(&run, &steps).unwrap().ranks[&0].clone();
        let (patch, _) =
            data.patches.iter().find(|(patch, stats)| data.owns_patch_at_end(patch, stats)).unwrap();
        (patch.bounds[0][1].0 / (24.0 * (4.0_f64 / 0.8442).cbrt()), patch.cells)
    };
    let ((before, all_atoms), (after, half)) = (first_rank(1500..=1510), first_rank(2900..=2910));
    assert!((before - 0.5).abs() < 1e-9 && after < 0.25, "{before}, {after}");
    assert!(all_atoms > 1000 && half.abs_diff(576) < 150, "{all_atoms}, {half}");
    sandbox
        .run("rankscope snapshot out --steps 1100..1900 --colour-by PairLJCut::compute -o pair.png")
        .clean();
    assert!(Picture::open(sandbox.path("pair.png")).has_three_filled_panes());
}

#[test]
fn steps_before_a_reset_of_their_numbers_are_neither_lost_nor_mixed_up() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let melt = std::fs::read_to_string("/usr/share/lammps/examples/melt/in.melt").unwrap();
    let set_up = melt.rsplit_once("\nrun").unwrap().0;
    let record = |commands: &str| {
        std::fs::write(sandbox.path("in"), format!("{set_up}\n{commands}")).unwrap();
        sandbox.run("mpirun -n 2 rankscope run --display none -o out -- lmp -in in").clean();
    };
    let steps =
        |flags: &str| sandbox.report(&format!("out {flags}"))["per_rank"][0]["steps"].as_u64().unwrap();
    record("run 300\nreset_timestep 0\nrun 200\n");
    assert_eq!(steps(""), 500);
    assert!((11..100).contains(&steps("--steps 100..110")));
    record("reset_timestep 100\nrun 150\n");
    assert_eq!(steps("--segments all"), 550);
    record(&"reset_timestep 0\nrun 1\n".repeat(5));
    assert_eq!(steps(""), 5);
}

#[test]
fn a_run_of_one_step_says_why_it_cannot_be_given_other_steps() {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox.run("sed 's/^run.*/run 1/' /usr/share/lammps/examples/melt/in.melt > in").ok();
    sandbox.record(2, "lmp -in in").clean();
    sandbox.run("rankscope report out --step-on MPI_Send").ok().printed_once("exactly one step");
}
