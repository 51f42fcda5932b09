//! Jobs that die, lose their disk or their viewer, or go on for long: mostly cases of `programs/mishaps.c`.

use std::io::Write;
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rankscope_format::Segment;
use rankscope_model::frame::Axis;
use rankscope_model::record::{Batch, Record, SnapshotRequest};
use rankscope_store::Reader;
use rankscope_store::run::Run;
use rankscope_tests::{Finished, LINK, Mpi, Running, Sandbox, wait_for};

use crate::per_rank;

const HEADLESS: &str = "rankscope run --display headless --graphics cpu --snapshot-size 640x360 -o out --";

on_both_mpis!(a_dying_job_keeps_its_status_and_all_but_its_last_second, finalizing_in_a_signal_handler);

fn with_mishaps() -> Sandbox {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox.compile("mishaps.c", LINK);
    sandbox
}

fn touch(sandbox: &Sandbox, file: &str) {
    std::fs::write(sandbox.path(file), "").unwrap();
}

/// The ids of the processes that work in the sandbox.
fn processes(sandbox: &Sandbox) -> Vec<i32> {
    let folder = sandbox.path("").canonicalize().unwrap();
    let ids = std::fs::read_dir("/proc").unwrap().flatten();
    let ids = ids.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter(|id| std::fs::read_link(format!("/proc/{id}/cwd")).is_ok_and(|cwd| cwd == folder)).collect()
}

fn renderer(sandbox: &Sandbox) -> i32 {
    wait_for("the renderer", || {
        let words = |id: &i32| std::fs::read_to_string(format!("/proc/{id}/cmdline")).unwrap_or_default();
        processes(sandbox).into_iter().find(|id| words(id).contains("\0render\0"))
    })
}

fn signal(id: i32, signal: i32) {
    // SAFETY: it has no preconditions.
    assert_eq!(unsafe { libc::kill(id, signal) }, 0);
}

/// When each step ended, in seconds.
fn step_times(stdout: &str) -> Vec<f64> {
    stdout.lines().filter_map(|line| line.strip_prefix("step ")?.split(' ').nth(1)?.parse().ok()).collect()
}

fn await_seconds(job: &Running, seconds: f64) {
    wait_for("steps", || {
        let times = step_times(&job.stdout());
        (times.last()? - times[0] > seconds).then_some(())
    });
}

fn a_dying_job_keeps_its_status_and_all_but_its_last_second(sandbox: &Sandbox) {
    sandbox.compile("mishaps.c", LINK);
    for case in ["aborts", "is_killed"] {
        let bare = sandbox.run(&format!("touch end; RANKSCOPE_DISABLE=1 mpirun -n 3 ./mishaps {case}")).code;
        assert!(if case == "aborts" { bare == 7 } else { bare % 128 == libc::SIGKILL }, "{case}: {bare}");
        let job = sandbox.start(&format!("rm end; mpirun -n 3 {HEADLESS} ./mishaps {case}"));
        await_seconds(&job, 1.3);
        touch(sandbox, "end");
        let job = job.finish();
        assert_eq!((job.code, job.messages()), (bare, vec![]), "{case}");
        wait_for("no process to be left", || processes(sandbox).is_empty().then_some(()));

        let (times, report) = (step_times(&job.stdout), sandbox.report("out"));
        let due = times.iter().filter(|&&time| time < times[times.len() - 1] - 1.0).count() as u64;
        let steps = per_rank(&report, "/steps");
        assert!(
            steps.len() == 3 && steps.iter().all(|steps| steps.as_u64() >= Some(due)),
            "{steps:?} of {due}"
        );
        assert_eq!(report["complete"], false);
    }
}

fn finalizing_in_a_signal_handler(sandbox: &Sandbox) {
    sandbox.compile("mishaps.c", &format!("-rdynamic {LINK}"));
    let job = |ranks: &str| {
        sandbox.run(&format!("INTERRUPTED={ranks} mpirun -n 3 rankscope run --display none -o out -- ./mishaps finalizes_in_a_handler"))
    };
    job("none").clean();
    assert_eq!(per_rank(&sandbox.report("out"), "/steps"), [3; 3]);
    job("12").ok().said_once("MPI_Finalize inside a hook");
    assert_eq!(per_rank(&sandbox.report("out"), "/steps")[0], 3);
    job("0").ok().said_once("MPI_Finalize inside a hook");
    assert_eq!(sandbox.report("out")["complete"], false);
}

#[test]
fn set_up_fails_on_rank_2() {
    let sandbox = with_mishaps();
    sandbox.compile("no_attributes.c", "-shared -fPIC");
    let rank = format!("{HEADLESS} ./mishaps goes_on");
    let job = sandbox.run(&format!(
        "touch end; mpirun -n 2 {rank} : -n 1 env LD_PRELOAD=$PWD/no_attributes {rank} : -n 1 {rank}"
    ));
    assert_eq!(step_times(&job.ok().said_once("rank 2: MPI refuses an attribute").stdout).len(), 1);
    assert!(!sandbox.path("out").exists());
}

#[test]
fn a_full_disk() {
    let sandbox = with_mishaps();
    sandbox.compile("full_disk.c", "-shared -fPIC");
    let start = |room: u32| {
        sandbox.start(&format!(
            "ROOM={room} mpirun -n 2 env LD_PRELOAD=$PWD/full_disk rankscope run --display none -o out ./mishaps goes_on"
        ))
    };
    let job = start(6000);
    wait_for("the warning", || job.stderr().contains("No space left").then_some(()));
    touch(&sandbox, "end");
    job.finish().ok().said_once("No space left on device");
    assert_eq!(sandbox.report("out")["complete"], false);

    start(0).finish().ok().said_once("No space left on device");
    assert!(!sandbox.path("out/segment-002.rankscope").exists(), "it would hide the launch before");
}

#[test]
fn a_disk_that_is_full_for_the_renderer_first() {
    let sandbox = with_mishaps();
    // The limit on a file's size, unlike a preload, reaches the renderer.
    let job = sandbox.start(&format!(
        "PMIX_MCA_gds=hash RANKSCOPE_SNAPSHOT_STEPS=2 mpirun -n 2 --mca btl self,tcp prlimit --fsize=30000 \
         {HEADLESS} ./mishaps goes_on"
    ));
    wait_for("the warning", || job.stderr().contains("File too large").then_some(()));
    let recording = sandbox.path("out/segment-001.rankscope");
    wait_for("the recording to fill", || (recording.metadata().unwrap().len() == 30_000).then_some(()));
    touch(&sandbox, "end");
    job.finish().ok().said_once("File too large");
    assert_eq!(sandbox.list("out/snapshots"), [""; 0]);
}

#[test]
fn a_read_only_folder() {
    let sandbox = with_mishaps();
    // Root writes anywhere, unless it gives that up.
    let is_root = sandbox.path("mishaps").metadata().unwrap().uid() == 0;
    let plainly = if is_root { "setpriv --bounding-set -dac_override --inh-caps -dac_override" } else { "" };
    let line = format!("touch end; mkdir -m 555 out; {plainly} mpirun -n 4 {HEADLESS} ./mishaps goes_on");
    assert_eq!(step_times(&sandbox.run(&line).ok().said_once("Permission denied").stdout).len(), 1);
    assert_eq!(sandbox.list("out"), [""; 0]);
}

fn await_more_steps(sandbox: &Sandbox, more: u64) {
    let first = sandbox.load("out").max_progress();
    wait_for("more steps", || (sandbox.load("out").max_progress() >= first + more).then_some(()));
}

fn assert_has_every_step(sandbox: &Sandbox, job: &Finished) {
    let (steps, report): (u64, _) = (job.stdout.trim().parse().unwrap(), sandbox.report("out"));
    assert_eq!(per_rank(&report, "/steps"), [steps; 2]);
    assert_eq!(per_rank(&report, "/mpi/MPI_Allreduce/calls"), [steps; 2]);
}

#[test]
fn a_stopped_renderer_holds_nothing_up_and_then_catches_up() {
    let sandbox = with_mishaps();
    let job = sandbox.start(&format!("mpirun -n 2 {HEADLESS} ./mishaps floods"));
    wait_for("the banner", || job.stderr().contains("recording").then_some(()));
    let renderer = renderer(&sandbox);
    signal(renderer, libc::SIGSTOP);
    // Many times what the queues on the way to a renderer hold, and more bytes than a pipe does.
    let records = sandbox.load("out").revision + 20_000;
    wait_for("a backlog", || (sandbox.load("out").revision > records).then_some(()));
    signal(renderer, libc::SIGCONT);
    touch(&sandbox, "end");
    assert_has_every_step(&sandbox, &job.finish().clean());
    assert!(sandbox.path("out/snapshots/001-final.png").exists());
}

#[test]
fn a_killed_renderer_and_twenty_killed_watchers_cost_one_warning() {
    let sandbox = with_mishaps();
    let job = sandbox.start(&format!("mpirun -n 2 {HEADLESS} ./mishaps goes_on"));
    await_seconds(&job, 0.0);
    signal(renderer(&sandbox), libc::SIGKILL);
    for _ in 0..20 {
        let watcher = sandbox.start("exec rankscope report out --watch");
        wait_for("a report", || watcher.stdout().contains("running").then_some(()));
        watcher.signal(libc::SIGKILL);
    }
    await_more_steps(&sandbox, 10);
    touch(&sandbox, "end");
    let steps = step_times(&job.finish().ok().said_once("the renderer has died").stdout).len();
    assert_eq!(per_rank(&sandbox.report("out"), "/mpi/MPI_Allreduce/calls"), [steps; 2]);
}

fn resident_kib(id: i32) -> u64 {
    let status = std::fs::read_to_string(Path::new("/proc").join(id.to_string()).join("status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
fn memory_levels_off_in_a_million_steps_of_churn() {
    churn(&Sandbox::new(Mpi::Open));
}

#[test]
#[ignore = "it takes a minute: make test TESTS='a_viewers_memory -- --ignored'"]
fn a_viewers_memory_levels_off_once_its_history_is_full() {
    let sandbox = Sandbox::new(Mpi::Open);
    let [.., full, later] = a_renderers_kib_in_quarters_of_the_churn_repeated(&sandbox, &churn(&sandbox));
    // Were nothing merged, each quarter would add 4 MiB or more for each rank.
    assert!(later < full + (8 << 10), "{full} KiB, then {later}");
}

fn churn(sandbox: &Sandbox) -> Run {
    sandbox.compile("churn.c", LINK);
    let job = sandbox.start(&format!("RANKSCOPE_SNAPSHOT_SECONDS=0 mpirun -n 2 {HEADLESS} ./churn"));
    let [_, half, _, end] = [1, 2, 3, 4].map(|quarter| {
        let [first, second] = [0, 1].map(|rank| {
            let start = format!("{quarter} {rank} ");
            wait_for("a quarter", || {
                job.stdout().lines().find_map(|line| line.strip_prefix(&start)?.parse().ok())
            })
        });
        let kib: [u64; 3] = [first, second, resident_kib(renderer(sandbox))];
        touch(sandbox, &quarter.to_string());
        kib
    });
    job.finish().clean();
    println!("KiB in the two ranks and the renderer: {half:?} at half, {end:?} at the end");
    // Eight bytes a step would pass the first bound. The renderer fills a history of 4 MiB a rank.
    for (process, allowed) in [3 << 10, 3 << 10, 12 << 10].into_iter().enumerate() {
        assert!(end[process] < half[process] + allowed, "{half:?}, then {end:?}");
    }
    let run = sandbox.load("out");
    for rank in run.ranks.values() {
        assert_eq!(rank.total.steps.count, 1_000_000);
        assert!(rank.total.patches.len() < 100 && rank.timeline(Axis::Step).weight() <= 4 << 20);
    }
    assert!(run.symbols.all().len() < 30);
    run
}

/// The job would take minutes to fill a viewer's history. So its recording is joined to itself, and goes to a
/// renderer as one long run.
fn a_renderers_kib_in_quarters_of_the_churn_repeated(sandbox: &Sandbox, once: &Run) -> [u64; 4] {
    let each = (4_usize << 20).div_ceil(once.ranks[&0].timeline(Axis::Step).weight());
    // Before the last quarter, the overview has its 150,000 rows too.
    let each = each.max(80_000_usize.div_ceil(once.overview.bins(Axis::Step).weight()));
    let copies = format!("$(seq -f out/segment-%03g.rankscope 2 {})", 4 * each);
    sandbox.run(&format!("for copy in {copies}; do ln out/segment-001.rankscope $copy; done")).ok();
    let (_, mut file) = Segment::claim(&sandbox.path("long")).unwrap();
    let mut write = |message| {
        let mut record = Vec::new();
        rankscope_format::encode(&message, &mut record).unwrap();
        file.write_all(&record).unwrap();
    };
    // The allocator would keep an image's buffers, or not, by chance.
    let _viewer = sandbox.start("mkfifo open; MALLOC_MMAP_THRESHOLD_=65536 rankscope render --display headless long <>open; sleep 600");
    let mut reader = Reader::joining(sandbox.path("out"));
    let quarters = [1, 2, 3, 4].map(|quarter| {
        let mut restarts = 0;
        let copy = |message| {
            restarts += usize::from(matches!(message, Record::Marker(_)));
            match message {
                // A frame at a time, or the renderer's queue of messages would outweigh its history.
                Record::Batch(Batch { rank, new_symbols, frames, .. }) => {
                    write(Record::Batch(Batch { rank, new_symbols, ..Batch::default() }));
                    for frame in frames {
                        write(Record::Batch(Batch { rank, frames: vec![frame], ..Batch::default() }));
                    }
                }
                Record::End => {}
                message => write(message),
            }
            if restarts < each { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        reader.poll(copy).unwrap();
        write(Record::Snapshot(SnapshotRequest {
            name: quarter.to_string(),
            axis: Axis::Step,
            position: 1,
            step: 1,
        }));
        let image = sandbox.path(&format!("long/snapshots/001-step-000001-{quarter}.png"));
        wait_for("the renderer to catch up", || image.exists().then_some(()));
        resident_kib(renderer(sandbox))
    });
    println!("KiB in a renderer after each {each} million steps: {quarters:?}");
    quarters
}

#[test]
fn four_ranks_or_sixty_four_give_the_same_files_and_one_banner() {
    let sandbox = with_mishaps();
    for ranks in [4, 64] {
        let job =
            sandbox.run(&format!("touch end; rm -rf out; mpirun -n {ranks} {HEADLESS} ./mishaps goes_on"));
        assert_eq!(job.clean().stderr.matches("rankscope: ").count(), 4, "the banner, and the last lines");
        assert_eq!(sandbox.list("."), ["end", "mishaps", "out"]);
        assert_eq!(sandbox.list("out"), ["segment-001.rankscope", "snapshots"]);
        assert_eq!(sandbox.list("out/snapshots"), ["001-final.png", "latest.png"]);
        assert_eq!(per_rank(&sandbox.report("out"), "/steps"), vec![1; ranks]);
    }
}

#[test]
fn two_jobs_at_once_in_one_folder_get_a_segment_each() {
    let sandbox = with_mishaps();
    // Two launchers that start at once race for their own temporary folder.
    let jobs = [2, 3].map(|ranks| {
        let line =
            format!("mkdir {ranks}; TMPDIR=$PWD/{ranks} mpirun -n {ranks} {HEADLESS} ./mishaps goes_on");
        (ranks, sandbox.start(&line))
    });
    jobs.iter().for_each(|(_, job)| await_seconds(job, 0.3));
    touch(&sandbox, "end");
    for (ranks, job) in jobs {
        let job = job.finish().clean();
        let segment = if job.stderr.contains("segment-001") { 1 } else { 2 };
        let report = sandbox.report(&format!("out --segments {segment}"));
        assert_eq!(report["complete"], true);
        assert_eq!(per_rank(&report, "/steps"), vec![step_times(&job.stdout).len(); ranks]);
    }
    assert_eq!(sandbox.list("out"), ["segment-001.rankscope", "segment-002.rankscope", "snapshots"]);
    assert_eq!(sandbox.list("out/snapshots"), ["001-final.png", "002-final.png", "latest.png"]);
}
