//! Whatever goes wrong in rankscope, the simulation ends as it would have without it. A job that is killed
//! leaves a recording that can be read.

use rankscope_tests::{Mpi, Sandbox, per_rank, wait_for};

const PROGRAM: &str = "$BUILT/front --steps 200";

/// Runs a command that starts the example `front`, which must print its result. The one warning must contain
/// `cause`.
fn assert_ends_normally_with_one_warning(sandbox: &Sandbox, line: &str, cause: &str) {
    assert!(sandbox.run(line).ok().printed_once(cause).stdout.contains("checksum"));
}

#[test]
fn the_job_survives_a_folder_that_cannot_be_made() {
    let line = format!("touch file; mpirun -n 4 rankscope run -o file/out -- {PROGRAM}");
    assert_ends_normally_with_one_warning(&Sandbox::new(Mpi::Open), &line, "the run goes on unrecorded");
}

#[test]
fn the_job_survives_a_recording_that_outgrows_its_quota() {
    let sandbox = Sandbox::new(Mpi::Open);
    let line = format!(
        "mpirun -n 4 --mca btl self,tcp prlimit --fsize=20000 rankscope run --graphics cpu -o out -- {PROGRAM}"
    );
    assert_ends_normally_with_one_warning(&sandbox, &format!("PMIX_MCA_gds=hash {line}"), "File too large");
    assert_eq!(sandbox.report("out")["complete"], false);
}

#[test]
fn the_job_survives_a_missing_graphics_adapter() {
    let sandbox = Sandbox::new(Mpi::Open);
    let line = format!("mpirun -n 2 rankscope run --graphics 'no such card' -o out -- {PROGRAM}");
    assert_ends_normally_with_one_warning(&sandbox, &line, "images are drawn on the CPU");
    assert!(sandbox.path("out/snapshots/latest.png").exists());
}

#[test]
fn the_job_survives_a_missing_renderer() {
    let line = "cp $BUILT/front . && PATH=/usr/bin:/bin mpirun -n 2 ./front --steps 200";
    assert_ends_normally_with_one_warning(&Sandbox::new(Mpi::Open), line, "cannot start the renderer");
}

#[test]
fn the_job_survives_a_window_that_cannot_open() {
    let sandbox = Sandbox::new(Mpi::Open);
    let line = format!("mpirun -n 2 rankscope run --display window -o out -- {PROGRAM}");
    assert_ends_normally_with_one_warning(&sandbox, &line, "the run goes on headless");
    assert!(sandbox.path("out/snapshots/latest.png").exists());
}

#[test]
fn a_job_with_hooks_survives_a_bad_variable() {
    let line = format!("RANKSCOPE_DISPLAY=none RANKSCOPE_SNAPSHOT_SIZE=huge mpirun -n 4 {PROGRAM}");
    assert_ends_normally_with_one_warning(&Sandbox::new(Mpi::Open), &line, "RANKSCOPE_SNAPSHOT_SIZE: 'huge'");
}

#[test]
fn disabling_one_rank_disables_the_whole_job() {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox
        .run(&format!("mpirun -n 3 rankscope run -- {PROGRAM} : -n 1 rankscope run --disable -- {PROGRAM}"))
        .clean();
    assert_eq!(sandbox.list("."), [""; 0]);
}

#[test]
fn a_killed_job_leaves_a_recording_that_loads() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let job =
        sandbox.start("mpirun -n 4 rankscope run --display headless -o out -- $BUILT/front --steps 9999999");
    wait_for("steps", || job.stdout().contains("step 1000").then_some(()));
    job.signal(libc::SIGTERM);
    assert_ne!(job.finish().code, 0);
    let report = sandbox.report("out");
    assert_eq!(report["complete"], false);
    assert!(per_rank(&report, "/steps").iter().all(|steps| steps.as_u64() > Some(0)));
}

#[test]
fn every_export_of_a_killed_job_gets_one_warning() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let job =
        sandbox.start("mpirun -n 2 rankscope run --display none -o out -- $BUILT/front --steps 9999999");
    let has_steps = || !sandbox.list("out").is_empty() && sandbox.load("out").common_progress() > 20;
    wait_for("steps", || {
        (has_steps() && sandbox.load("out").ranks.values().all(|it| it.first_step.is_some())).then_some(())
    });
    job.signal(libc::SIGTERM);
    assert_ne!(job.finish().code, 0);
    for arguments in [
        "matrix-csv",
        "metrics-csv out",
        "perfetto",
        "extrap --parameters ranks",
        "vtk",
        "rankfile",
        "slurm-hosts",
        "cray-order",
    ] {
        let export = sandbox.run(&format!("rankscope export out --format {arguments}")).ok();
        assert_ne!(export.printed_once("warning: out is incomplete: the job was killed").stdout, "");
    }
}
