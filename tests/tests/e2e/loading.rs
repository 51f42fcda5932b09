//! The library in processes that it was not meant for, or is in twice.

use rankscope_tests::{LINK, Mpi, Sandbox};

use crate::per_rank;

on_both_mpis!(
    a_shell_and_the_launcher_are_unaffected,
    linked_and_preloaded_counts_once,
    the_other_mpis_library_says_so,
    the_application_has_its_own_hwloc
);

const RESULT: &str = "63 65 64 192\n";

fn a_shell_and_the_launcher_are_unaffected(sandbox: &Sandbox) {
    let preload = "export RANKSCOPE_DISPLAY=none LD_PRELOAD=$STAGE/lib/librankscope-$MPI.so;";
    let shell = sandbox.run(&format!("{preload} bash -c 'echo a | cat; ls' && mpirun -n 2 echo b")).ok();
    assert_eq!((&*shell.stdout, &*shell.stderr, sandbox.list(".")), ("a\nb\nb\n", "", vec![]));

    // The ring starts a child with system().
    sandbox.compile("ring.c", "");
    assert_eq!(sandbox.run(&format!("{preload} mpirun -n 3 ./ring")).clean().stdout, RESULT);
    assert_eq!(sandbox.list("rankscope-out"), ["segment-001.rankscope"]);
}

fn linked_and_preloaded_counts_once(sandbox: &Sandbox) {
    sandbox.compile("ring.c", LINK);
    sandbox.run("mpirun -n 3 ./ring").clean();
    assert_eq!(sandbox.list("."), ["ring"], "linking alone starts nothing");
    // Another installation's copy, behind a script.
    sandbox
        .run(r#"cp -r $STAGE copy && printf '#!/bin/sh\nexec ./ring\n' >wrapped && chmod +x wrapped"#)
        .ok();
    sandbox.run("mpirun -n 3 copy/bin/rankscope run --display none -o out wrapped").clean();
    assert_eq!(per_rank(&sandbox.report("out"), "/mpi/MPI_Send/calls"), [3; 3]);
}

fn the_other_mpis_library_says_so(sandbox: &Sandbox) {
    sandbox.compile("ring.c", "");
    let other = if sandbox.mpi == Mpi::Open { Mpi::Mpich } else { Mpi::Open };
    let check = || {
        let job = sandbox.run(&format!("mpirun -n 3 rankscope run --mpi {} ./ring", other.name())).ok();
        assert_eq!(job.said_once("Open MPI").said_once("MPICH").stdout, RESULT);
        assert!(!sandbox.path("rankscope-out").exists());
    };
    check();
    // It reaches the C library only through the Fortran one.
    sandbox.compile_fortran("ring.F90", "-DBINDING=8");
    check();
}

/// Open MPI has sessions only from version 5.
#[test]
fn a_program_with_only_a_session_runs_unrecorded() {
    let sandbox = Sandbox::new(Mpi::Mpich);
    sandbox.compile("session_only.c", "");
    assert_eq!(sandbox.record(2, "./session_only").ok().said_once("nothing was recorded").stdout, "2\n2\n");
    assert_eq!(sandbox.list("."), ["session_only"]);
}

fn the_application_has_its_own_hwloc(sandbox: &Sandbox) {
    sandbox.compile("own_hwloc.c", "-lhwloc");
    sandbox.record(2, "./own_hwloc").clean();
    assert!(!sandbox.load("out").nodes[&0].cores().is_empty());

    sandbox.compile("own_hwloc.c", "-DANCIENT -rdynamic -lhwloc");
    sandbox.record(2, "./own_hwloc").ok().said_once("the program brings hwloc 1.11");
    assert_eq!(per_rank(&sandbox.report("out"), "/mpi/MPI_Barrier/calls"), [1, 1]);
}
