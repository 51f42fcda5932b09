//! The staged installation as a user meets it: through CMake, pkg-config, `rankscope doctor` and shell
//! completions.

use rankscope_tests::scenarios::assert_user_projects_record;
use rankscope_tests::{Mpi, Sandbox};

#[test]
fn cmake_picks_mpich_from_a_prefix_with_both() {
    assert_user_projects_record(&Sandbox::new(Mpi::Mpich), "$STAGE");
}

#[test]
fn plain_rankscope_in_pkg_config_is_the_first_installed() {
    let libs = Sandbox::new(Mpi::Open).run("pkg-config --libs rankscope").ok().stdout;
    assert!(libs.contains("-lrankscope-openmpi"), "{libs}");
}

#[test]
fn doctor_lists_what_it_finds_and_completions_are_installed() {
    let sandbox = Sandbox::new(Mpi::Open);
    let diagnosis =
        sandbox.run("HWLOC_SYNTHETIC='pack:2 numa:2 core:3 pu:2' rankscope doctor").clean().stdout;
    for found in [
        "using Open MPI v",
        "using MPICH Version",
        "2 packages, 4 NUMA domains, 12 cores",
        "ok       graphics",
        "missing  display",
    ] {
        assert!(diagnosis.contains(found), "{diagnosis}");
    }
    let complete = "set +e; source $STAGE/share/bash-completion/completions/rankscope
                    COMP_WORDS=(rankscope run --disp); COMP_CWORD=2; _rankscope rankscope --disp run; echo ${COMPREPLY[@]}";
    assert_eq!(sandbox.run(complete).ok().stdout, "--display\n");
}
