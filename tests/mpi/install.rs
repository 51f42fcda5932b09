//! Installations, as a user gets them, used from a folder outside the checkout.

use rankscope_tests::scenarios::three_languages_work;
use rankscope_tests::{Mpi, Sandbox};

#[test]
fn cmake_picks_mpich_from_a_prefix_with_both() {
    three_languages_work(&Sandbox::new(Mpi::Mpich), "$STAGE");
}

#[test]
fn plain_rankscope_in_pkg_config_is_the_first_installed() {
    let libs = Sandbox::new(Mpi::Open).run("pkg-config --libs rankscope").ok().stdout;
    assert!(libs.contains("-lrankscope-openmpi"), "{libs}");
}

#[test]
fn doctor_tells_what_it_finds_and_completions_are_installed() {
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
