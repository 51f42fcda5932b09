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

/// Programs and Python packages that were built for an earlier release look these symbols up.
#[test]
fn the_back_end_keeps_every_released_symbol() {
    const RELEASED: &str = "
        rankscope_attach_v1 rankscope_attached_v1 rankscope_call_v1 rankscope_describe_v1 rankscope_duration
        rankscope_finalize rankscope_handle_begin rankscope_handle_end rankscope_init rankscope_init_f
        rankscope_metadata rankscope_metric rankscope_patch_duration rankscope_patch_handle_begin
        rankscope_patch_metric rankscope_patch_task_begin rankscope_perfstubs_v1 rankscope_phase_v1
        rankscope_rebind_v1 rankscope_set_option rankscope_set_patches rankscope_snapshot rankscope_steer
        rankscope_steer_call_v1 rankscope_steer_command rankscope_steer_flag rankscope_steer_integer
        rankscope_steer_real rankscope_step rankscope_step_at rankscope_task_begin rankscope_task_call_v1
        rankscope_task_end rankscope_task_handle";
    let command = "nm -D --defined-only --format=just-symbols $STAGE/lib/librankscope-openmpi.so";
    let listing = Sandbox::new(Mpi::Open).run(command).ok().stdout;
    for symbol in RELEASED.split_whitespace() {
        assert!(listing.lines().any(|exported| exported == symbol), "{symbol} is not exported");
    }
}
