//! The `rankscope` command copied on its own, as on a laptop that has neither MPI nor rankscope's libraries.

use rankscope_tests::Sandbox;

#[test]
fn the_command_alone_needs_no_mpi_reads_recordings_and_says_how_to_get_the_library() {
    let sandbox = Sandbox::offline();
    let linked = sandbox.run("mkdir bin && cp $BUILT/rankscope bin && ldd bin/rankscope").ok().stdout;
    assert!(!linked.contains("mpi") && !linked.contains("hwloc"), "{linked}");
    sandbox.run("bin/rankscope snapshot $SOURCE/tests/fixtures/recordings/v3-lammps -o a.png").clean();
    assert_eq!(sandbox.run("bin/rankscope run -- lmp").printed_once("make install").code, 2);
    let diagnosis = sandbox.run("bin/rankscope doctor").clean().stdout;
    assert!(
        diagnosis.contains("missing  Open MPI library") && diagnosis.contains("fix: run `make install"),
        "{diagnosis}"
    );
}
