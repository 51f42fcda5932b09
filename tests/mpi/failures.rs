//! Jobs that die, that lose their disk or their renderer, or that run for long. Most are cases of
//! `programs/failures.c`, which step until the test creates the file `end`.

use std::os::unix::fs::MetadataExt;

use rankscope_tests::{Finished, LINK, Mpi, Running, Sandbox, per_rank, wait_for};

const HEADLESS: &str = "rankscope run --display headless --graphics cpu --snapshot-size 640x360 -o out --";

on_both_mpis!(
    a_dying_job_keeps_its_status_and_all_but_its_last_second,
    mpi_finalize_in_a_signal_handler_does_not_hang
);

/// Returns an exclusive sandbox in which `failures.c` has been built.
fn with_failures() -> Sandbox {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("failures.c", LINK);
    sandbox
}

fn signal(id: i32, signal: i32) {
    // SAFETY: `kill` takes no pointers, so no argument can make it access memory.
    assert_eq!(unsafe { libc::kill(id, signal) }, 0);
}

/// Returns the time at which each step ended, in seconds, from the lines that the program printed.
fn step_times(stdout: &str) -> Vec<f64> {
    stdout.lines().filter_map(|line| line.strip_prefix("step ")?.split(' ').nth(1)?.parse().ok()).collect()
}

/// Waits until the job has been stepping for more than this many seconds.
fn await_seconds(job: &Running, seconds: f64) {
    wait_for("steps", || {
        let times = step_times(&job.stdout());
        (times.last()? - times[0] > seconds).then_some(())
    });
}

fn a_dying_job_keeps_its_status_and_all_but_its_last_second(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    sandbox.compile("failures.c", LINK);
    for case in ["aborts", "is_killed"] {
        let bare = sandbox.run(&format!("touch end; RANKSCOPE_DISABLE=1 mpirun -n 3 ./failures {case}")).code;
        assert!(if case == "aborts" { bare == 7 } else { bare % 128 == libc::SIGKILL }, "{case}: {bare}");
        let job = sandbox.start(&format!("rm end; mpirun -n 3 {HEADLESS} ./failures {case}"));
        await_seconds(&job, 1.3);
        sandbox.touch("end");
        let job = job.finish();
        assert_eq!((job.code, job.messages()), (bare, vec![]), "{case}");
        wait_for("no process to be left", || sandbox.processes().is_empty().then_some(()));

        let (times, report) = (step_times(&job.stdout), sandbox.report("out"));
        let expected = times.iter().filter(|&&time| time < times[times.len() - 1] - 1.0).count() as u64;
        let steps = per_rank(&report, "/steps");
        assert!(
            steps.len() == 3 && steps.iter().all(|steps| steps.as_u64() >= Some(expected)),
            "{steps:?} of {expected}"
        );
        assert_eq!(report["complete"], false);
    }
}

fn mpi_finalize_in_a_signal_handler_does_not_hang(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    assert_finalize_in_a_handler_ends(sandbox, "-n 3");
}

#[test]
fn mpi_finalize_in_a_signal_handler_does_not_hang_the_tree_of_nodes() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    let launch = sandbox.simulated_nodes(3, 1);
    assert_finalize_in_a_handler_ends(&sandbox, &launch);
}

fn assert_finalize_in_a_handler_ends(sandbox: &Sandbox, launch: &str) {
    sandbox.compile("failures.c", &format!("-rdynamic {LINK}"));
    let job = |ranks: &str| {
        sandbox.run(&format!("mpirun {launch} env INTERRUPTED={ranks} rankscope run --display none -o out -- ./failures finalizes_in_a_handler"))
    };
    job("none").clean();
    assert_eq!(per_rank(&sandbox.report("out"), "/steps"), [3; 3]);
    job("12").ok().printed_once("MPI_Finalize inside a hook");
    assert_eq!(per_rank(&sandbox.report("out"), "/steps")[0], 3);
    job("0").ok().printed_once("MPI_Finalize inside a hook");
    assert_eq!(sandbox.report("out")["complete"], false);
}

#[test]
fn a_failed_set_up_on_one_rank_leaves_the_job_unrecorded_with_one_warning() {
    let sandbox = with_failures();
    sandbox.compile("no_attributes.c", "-shared -fPIC");
    let rank = format!("{HEADLESS} ./failures goes_on");
    let job = sandbox.run(&format!(
        "touch end; mpirun -n 2 {rank} : -n 1 env LD_PRELOAD=$PWD/no_attributes {rank} : -n 1 {rank}"
    ));
    assert_eq!(step_times(&job.ok().printed_once("rank 2: MPI refuses an attribute").stdout).len(), 1);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_full_disk_gives_one_warning() {
    let sandbox = with_failures();
    sandbox.compile("full_disk.c", "-shared -fPIC");
    let start = |room: u32| {
        sandbox.start(&format!(
            "ROOM={room} mpirun -n 2 env LD_PRELOAD=$PWD/full_disk rankscope run --display none -o out ./failures goes_on"
        ))
    };
    let job = start(6000);
    wait_for("the warning", || job.stderr().contains("No space left").then_some(()));
    sandbox.touch("end");
    job.finish().ok().printed_once("No space left on device");
    assert_eq!(sandbox.report("out")["complete"], false);

    start(0).finish().ok().printed_once("No space left on device");
    assert!(!sandbox.path("out/segment-002.rankscope").exists(), "it would hide the launch before");
}

#[test]
fn a_disk_that_fills_for_the_renderer_first_gives_one_warning() {
    let sandbox = with_failures();
    // The limit on a file's size, unlike a preload, reaches the renderer.
    let job = sandbox.start(&format!(
        "PMIX_MCA_gds=hash RANKSCOPE_SNAPSHOT_STEPS=2 mpirun -n 2 --mca btl self,tcp prlimit --fsize=30000 \
         {HEADLESS} ./failures goes_on"
    ));
    wait_for("the warning", || job.stderr().contains("File too large").then_some(()));
    let recording = sandbox.path("out/segment-001.rankscope");
    wait_for("the recording to fill", || (recording.metadata().unwrap().len() == 30_000).then_some(()));
    sandbox.touch("end");
    job.finish().ok().printed_once("File too large");
    assert_eq!(sandbox.list("out/snapshots"), [""; 0]);
}

#[test]
fn a_read_only_folder_gives_one_warning() {
    let sandbox = with_failures();
    // Root can write to any folder, unless it drops the capability to.
    let is_root = sandbox.path("failures").metadata().unwrap().uid() == 0;
    let unprivileged =
        if is_root { "setpriv --bounding-set -dac_override --inh-caps -dac_override" } else { "" };
    let line =
        format!("touch end; mkdir -m 555 out; {unprivileged} mpirun -n 4 {HEADLESS} ./failures goes_on");
    assert_eq!(step_times(&sandbox.run(&line).ok().printed_once("Permission denied").stdout).len(), 1);
    assert_eq!(sandbox.list("out"), [""; 0]);
}

/// Waits until the recording has grown by this many steps.
fn await_more_steps(sandbox: &Sandbox, more: u64) {
    let first = sandbox.load("out").max_progress();
    wait_for("more steps", || (sandbox.load("out").max_progress() >= first + more).then_some(()));
}

/// Asserts that the recording has as many steps as the case `floods` printed at its end.
fn assert_has_every_step(sandbox: &Sandbox, job: &Finished) {
    let (steps, report): (u64, _) = (job.stdout.trim().parse().unwrap(), sandbox.report("out"));
    assert_eq!(per_rank(&report, "/steps"), [steps; 2]);
    assert_eq!(per_rank(&report, "/mpi/MPI_Allreduce/calls"), [steps; 2]);
}

#[test]
fn a_stopped_renderer_does_not_block_the_job_and_catches_up() {
    let sandbox = with_failures();
    let job = sandbox.start(&format!("mpirun -n 2 {HEADLESS} ./failures floods"));
    wait_for("the banner", || job.stderr().contains("recording").then_some(()));
    let renderer = sandbox.await_renderer();
    signal(renderer, libc::SIGSTOP);
    // This backlog is many times what the queues on the way to a renderer hold, and more bytes than a pipe holds.
    let records = sandbox.load("out").revision + 20_000;
    wait_for("a backlog", || (sandbox.load("out").revision > records).then_some(()));
    signal(renderer, libc::SIGCONT);
    sandbox.touch("end");
    assert_has_every_step(&sandbox, &job.finish().clean());
    assert!(sandbox.path("out/snapshots/001-final.png").exists());
}

#[test]
fn a_killed_renderer_and_twenty_killed_watchers_cost_one_warning() {
    let sandbox = with_failures();
    let job = sandbox.start(&format!("mpirun -n 2 {HEADLESS} ./failures goes_on"));
    await_seconds(&job, 0.0);
    signal(sandbox.await_renderer(), libc::SIGKILL);
    for _ in 0..20 {
        let watcher = sandbox.start("exec rankscope report out --watch");
        wait_for("a report", || watcher.stdout().contains("running").then_some(()));
        watcher.signal(libc::SIGKILL);
    }
    await_more_steps(&sandbox, 10);
    sandbox.touch("end");
    let steps = step_times(&job.finish().ok().printed_once("the renderer has died").stdout).len();
    assert_eq!(per_rank(&sandbox.report("out"), "/mpi/MPI_Allreduce/calls"), [steps; 2]);
}

#[test]
fn memory_levels_off_in_a_million_steps_of_churn() {
    rankscope_tests::scenarios::record_churn(&Sandbox::exclusive(Mpi::Open));
}

#[test]
fn four_ranks_or_sixty_four_give_the_same_files_and_one_banner() {
    let sandbox = with_failures();
    for ranks in [4, 64] {
        let job =
            sandbox.run(&format!("touch end; rm -rf out; mpirun -n {ranks} {HEADLESS} ./failures goes_on"));
        assert_eq!(job.clean().stderr.matches("rankscope: ").count(), 4, "the banner, and the last lines");
        assert_eq!(sandbox.list("."), ["end", "failures", "out"]);
        assert_eq!(sandbox.list("out"), ["segment-001.rankscope", "snapshots"]);
        assert_eq!(sandbox.list("out/snapshots"), ["001-final.html", "001-final.png", "latest.png"]);
        assert_eq!(per_rank(&sandbox.report("out"), "/steps"), vec![1; ranks]);
    }
}

#[test]
fn two_jobs_at_once_in_one_folder_get_a_segment_each() {
    let sandbox = with_failures();
    // Two launchers that start at once would race to create the same temporary folder.
    let jobs = [2, 3].map(|ranks| {
        let line =
            format!("mkdir {ranks}; TMPDIR=$PWD/{ranks} mpirun -n {ranks} {HEADLESS} ./failures goes_on");
        (ranks, sandbox.start(&line))
    });
    jobs.iter().for_each(|(_, job)| await_seconds(job, 0.3));
    sandbox.touch("end");
    for (ranks, job) in jobs {
        let job = job.finish().clean();
        let segment = if job.stderr.contains("segment-001") { 1 } else { 2 };
        let report = sandbox.report(&format!("out --segments {segment}"));
        assert_eq!(report["complete"], true);
        assert_eq!(per_rank(&report, "/steps"), vec![step_times(&job.stdout).len(); ranks]);
    }
    assert_eq!(sandbox.list("out"), ["segment-001.rankscope", "segment-002.rankscope", "snapshots"]);
    assert_eq!(
        sandbox.list("out/snapshots"),
        ["001-final.html", "001-final.png", "002-final.html", "002-final.png", "latest.png"]
    );
}
