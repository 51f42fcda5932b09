//! The steps that are inferred in real programs from Debian, and the boxes of PETSc's grids.

use rankscope_tests::{Mpi, Sandbox, assert_inferred_steps};

use crate::inputs::{set_up_pitz_daily, set_up_water_box};

#[test]
fn gromacs_has_its_steps_with_and_without_a_rank_for_pme() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    set_up_water_box(&sandbox);
    // GROMACS counts its steps from 0.
    sandbox.record(2, "gmx_mpi mdrun -ntomp 1 -nsteps 1000").ok();
    assert_inferred_steps(&sandbox.report("out"), 1001);
    sandbox.record(4, "gmx_mpi mdrun -ntomp 1 -nsteps 1000 -npme 1").ok();
    let report = sandbox.report("out");
    assert_inferred_steps(&report, 1001);
    assert_eq!(report["roles"][1]["ranks"], serde_json::json!([3]));
}

#[test]
fn openfoam_has_its_steps() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    set_up_pitz_daily(&mut sandbox);
    let log = sandbox.record(2, "simpleFoam -parallel").ok().stdout;
    assert_inferred_steps(
        &sandbox.report("out"),
        log.lines().filter(|line| line.starts_with("Time = ")).count() as u64,
    );
}

#[test]
fn petscs_time_steppers_have_their_steps_and_their_boxes() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("heat_petsc.c", "-O2 -g $(pkg-config --cflags --libs petsc)");
    for (ranks, flags) in [
        (2, "-ts_type rk -ts_dt 0.1 -ts_max_steps 2000"),
        (2, "-ts_type beuler -ts_dt 0.5 -ts_max_steps 100 -snes_fd_color"),
        (4, "-ts_type cn -ts_dt 2 -ts_max_steps 100 -snes_fd_color"),
    ] {
        let job = sandbox.record(ranks, &format!("./heat_petsc -ts_max_time 1e9 {flags}")).clean();
        assert_inferred_steps(&sandbox.report("out"), job.stdout.trim().parse().unwrap());
    }
    let run = sandbox.load("out");
    let patches = run.ranks.values().flat_map(|rank| rank.total.patches.iter().map(|row| row.0));
    let boxes =
        Vec::from_iter(patches.map(|it| (it.cells, Vec::from_iter(it.bounds.iter().map(|ends| ends[0].0)))));
    assert_eq!(
        boxes,
        [[0.0, 0.0], [60.0, 0.0], [0.0, 40.0], [60.0, 40.0]].map(|corner| (2400, corner.to_vec()))
    );
}
