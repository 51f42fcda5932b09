//! The MPI calls, the hooks and the examples of C, C++, Fortran and Python.

use rankscope_tests::{LINK, Matrix, Mpi, Picture, Sandbox, WARNINGS, per_rank};
use serde_json::json;

on_both_mpis!(
    one_ring_gives_one_matrix_in_every_binding,
    every_hook_in_c,
    every_hook_in_fortran,
    every_hook_in_python,
    the_examples_record_and_keep_their_results,
    rankscope_off_compiles_the_hooks_away,
);

fn one_ring_gives_one_matrix_in_every_binding(sandbox: &Sandbox) {
    let check = |program: &str, binding: &str| {
        assert_eq!(sandbox.record(3, program).clean().stdout, "63 65 64 192\n", "{binding}");
        let ring: Matrix = [(0, 1), (1, 2), (2, 0)].map(|pair| (pair, (5, 20))).into();
        assert_eq!(
            (sandbox.matrix("out", "p2p"), sandbox.received("out")),
            (ring.clone(), ring),
            "{binding}"
        );
        assert_eq!(
            sandbox.matrix("out", "collective").into_values().collect::<Vec<_>>(),
            [(2, 8); 6],
            "{binding}"
        );
        let report = sandbox.report("out");
        // mpi4py uses the large-count calls where there are any.
        let send = if (binding, sandbox.mpi) == ("mpi4py", Mpi::Mpich) {
            "/mpi/MPI_Send_c/calls"
        } else {
            "/mpi/MPI_Send/calls"
        };
        assert_eq!(
            (per_rank(&report, send), &report["complete"]),
            (vec![json!(3); 3], &json!(true)),
            "{binding}"
        );
    };
    sandbox.compile("ring.c", "");
    check("./ring", "C");
    check("$PYTHON $SOURCE/tests/fixtures/programs/ring.py", "mpi4py");
    // mpif.h needs the extra flags, since it declares no interfaces and many unused constants.
    for binding in ["77 -fallow-argument-mismatch -w", "90", "8"] {
        sandbox.compile_fortran("ring.F90", &format!("-DBINDING={binding}"));
        check("./ring", binding);
        sandbox.run("rm 'named in Fortran'").ok();
    }
}

/// Runs a program that makes the calls of `every_hook` in `programs/hooks.c`, and asserts the effect of each.
fn assert_records_every_hook(sandbox: &Sandbox, program: &str) {
    sandbox.run(&format!("RANKSCOPE_SNAPSHOT_SIZE=960x540 mpirun -n 2 {program}")).clean();
    assert_eq!(
        sandbox.list("out/snapshots"),
        ["001-final.html", "001-final.png", "001-step-000101-second.png", "latest.png"]
    );
    let report = sandbox.report("out");
    assert_eq!(
        (&report["step_range"], &report["metadata"]),
        (&json!([100, 103]), &json!({"case": "every hook"}))
    );
    for (pointer, value) in [
        ("/steps", json!(4)),
        ("/patches", json!(1)),
        ("/tasks/outer~1inner/calls", json!(4)),
        ("/tasks/kernel/time_s", json!(3.0)),
        (
            "/metrics/energy",
            json!({"unit": "J", "count": 4, "min": 0.0, "mean": 1.5, "max": 3.0, "last": 3.0}),
        ),
        ("/metrics/density/unit", json!("kg/m³")),
        ("/mpi/MPI_Barrier/calls", json!(4)),
    ] {
        assert_eq!(per_rank(&report, pointer), [value.clone(), value], "{pointer}");
    }
    let run = sandbox.load("out");
    let total = &run.ranks[&1].total;
    let (patch, _) = total.patches.iter().next().unwrap();
    let bounds: Vec<_> = patch.bounds.iter().map(|bounds| bounds.map(|bound| bound.0)).collect();
    assert_eq!((patch.id, patch.level, patch.cells, bounds), (1, 1, 10, vec![[1.0, 2.0], [0.0, 1.0]]));
    assert_eq!((total.patch_tasks.len(), total.patch_gauges.len()), (3, 1));
}

fn every_hook_in_c(sandbox: &Sandbox) {
    sandbox.compile("hooks.c", LINK);
    assert_records_every_hook(sandbox, "./hooks every_hook");
}

fn every_hook_in_fortran(sandbox: &Sandbox) {
    // The module is built from its installed source, as a user of another compiler would build it.
    sandbox.run(&format!("mpif90 {WARNINGS} -std=f2018 -c $STAGE/include/rankscope.F90")).ok();
    sandbox.compile_fortran("every_hook.f90", &format!("rankscope.o {LINK}"));
    assert_records_every_hook(sandbox, "./every_hook");
}

fn every_hook_in_python(sandbox: &Sandbox) {
    assert_records_every_hook(sandbox, "$PYTHON $SOURCE/tests/fixtures/programs/every_hook.py");
}

#[test]
fn python_without_the_library_warns_once_and_goes_on() {
    let line = "PATH=/usr/bin:/bin mpirun -n 2 $PYTHON $SOURCE/examples/jacobi-python/jacobi.py 5";
    assert!(
        Sandbox::new(Mpi::Open)
            .run(line)
            .ok()
            .printed_once("nothing is recorded")
            .stdout
            .starts_with("residual")
    );
}

/// Builds the C, C++ and Fortran examples with these flags.
fn build_examples(sandbox: &Sandbox, flags: &str) {
    for (compiler, source, program) in [
        ("mpicc -std=c99 -pedantic", "heat-c/heat.c", "heat"),
        ("mpicxx -std=c++17 -DOMPI_SKIP_MPICXX", "nbody-cpp/nbody.cpp", "nbody"),
        ("mpif90", "wave-fortran/wave.f90", "wave"),
    ] {
        sandbox.run(&format!("{compiler} {WARNINGS} $SOURCE/examples/{source} -o {program} {flags}")).ok();
    }
}

fn the_examples_record_and_keep_their_results(sandbox: &Sandbox) {
    build_examples(sandbox, LINK);
    let python = "$PYTHON $SOURCE/examples/jacobi-python/jacobi.py";
    for (program, task) in
        [("./heat", "conduct"), ("./nbody", "gravity"), ("./wave", "accelerate"), (python, "relax")]
    {
        let bare = sandbox.run(&format!("RANKSCOPE_DISABLE=1 mpirun -n 1 {program} 30")).clean().stdout;
        assert_eq!(sandbox.run(&format!("mpirun -n 2 {program} 30")).clean().stdout, bare);
        assert!(bare.contains(|digit: char| ('1'..='9').contains(&digit)));
        let rank = &sandbox.report("rankscope-out")["per_rank"][1];
        assert!(rank["steps"] == 30 && rank["patches"].as_u64() > Some(1), "{rank}");
        assert!(
            rank["tasks"][task].is_object() && rank["metrics"] != json!({}) && rank["mpi"] != json!({}),
            "{rank}"
        );
        assert!(
            Picture::open(sandbox.path("rankscope-out/snapshots/latest.png")).has_three_filled_panes(),
            "{program}"
        );
    }
}

fn rankscope_off_compiles_the_hooks_away(sandbox: &Sandbox) {
    sandbox.run(&format!("mpif90 {WARNINGS} -DRANKSCOPE_OFF -c $STAGE/include/rankscope.F90")).ok();
    build_examples(sandbox, "-DRANKSCOPE_OFF -I$STAGE/include rankscope.o -lgfortran");
    for program in ["heat", "nbody", "wave"] {
        assert!(!sandbox.run(&format!("ldd {program}")).ok().stdout.contains("rankscope"));
        assert_eq!(sandbox.run(&format!("mpirun -n 2 ./{program} 3")).ok().stderr, "");
    }
    assert!(!sandbox.path("rankscope-out").exists());
}
