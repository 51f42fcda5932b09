//! Many ranks, and recordings that reach their size limit. Rank 0 then compacts the recording: it merges old
//! frames, and replaces the file.

use std::os::unix::fs::MetadataExt;

use rankscope_format::OpenSegment;
use rankscope_format::index_file::IndexFile;
use rankscope_model::frame::Axis;
use rankscope_tests::scenarios::assert_ring_on_eight_nodes_is_counted;
use rankscope_tests::{Mpi, Picture, Sandbox, per_rank, wait_for};
use serde_json::Value;

const SEGMENT: &str = "out/segment-001.rankscope";
/// A job that runs until it is stopped, and whose recording is compacted every few seconds.
pub(crate) const TINY_JOB: &str =
    "RANKSCOPE_RECORDING_MEGABYTES=0.1 mpirun -n 2 $BUILT/front --steps 9999999";
const SMALL_JOB: &str = "RANKSCOPE_RECORDING_MEGABYTES=0.3 mpirun -n 2 $BUILT/front --steps 9999999";

#[test]
fn a_ring_of_64_ranks_is_counted_exactly() {
    assert_ring_on_eight_nodes_is_counted(64);
}

/// Waits until the recording has been compacted `count` more times, which shows as a new inode.
pub(crate) fn await_compactions(sandbox: &Sandbox, count: u32) {
    let (mut left, mut inode) = (count, sandbox.path(SEGMENT).metadata().unwrap().ino());
    wait_for("the recording to be compacted", || {
        let file = sandbox.path(SEGMENT).metadata().unwrap();
        left -= u32::from(std::mem::replace(&mut inode, file.ino()) != file.ino());
        (left == 0).then_some(())
    });
}

#[test]
fn a_recording_keeps_to_its_size_and_its_watchers_and_controllers_go_on() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let job = sandbox.start_steerable(SMALL_JOB);
    let watchers = ["1", "all"]
        .map(|which| sandbox.start(&format!("rankscope report out --watch --json --segments {which}")));
    await_compactions(&sandbox, 3);
    let steps = sandbox.control("do stop");
    job.finish().clean();

    assert_eq!(sandbox.list("out"), ["segment-001.rankscope"]);
    assert!(sandbox.path(SEGMENT).metadata().unwrap().len() <= 300_000);
    let volume = (steps as u64, steps as u64 * 16 * 24 * 8);
    assert_eq!(sandbox.matrix("out", "p2p"), [((0, 1), volume), ((1, 0), volume)].into());
    let report = sandbox.report("out");
    assert_eq!(per_rank(&report, "/steps"), [steps; 2]);
    for watcher in watchers {
        let last: Value =
            serde_json::from_str(watcher.finish().clean().stdout.lines().last().unwrap()).unwrap();
        for field in ["/steps", "/sent", "/tasks", "/mpi"] {
            assert_eq!(per_rank(&last, field), per_rank(&report, field));
        }
    }
    let run = sandbox.load("out");
    let frames = run.ranks[&0].timeline(Axis::Step).frames();
    assert!(frames[0].range.width() > frames[frames.len() - 2].range.width());
}

#[test]
fn the_renderer_goes_on_across_compactions_and_draws_what_a_later_reader_does() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let images = "RANKSCOPE_GRAPHICS=cpu RANKSCOPE_SELECT=0 RANKSCOPE_TRAFFIC=messages RANKSCOPE_SNAPSHOT_SIZE=1280x720";
    let job = sandbox.start_steerable(&format!("RANKSCOPE_DISPLAY=headless {images} {TINY_JOB}"));
    await_compactions(&sandbox, 2);
    sandbox.control("do stop");
    job.finish().clean();
    sandbox.run(&format!("{images} rankscope snapshot out -o later.png")).clean();
    let [live, later] =
        ["out/snapshots/001-final.png", "later.png"].map(|name| Picture::open(sandbox.path(name)));
    // The Communication pane shows totals, which a record that was lost or taken twice would change.
    assert!(live.has_the_cells_of(&later, Picture::COMMUNICATION));
}

#[test]
fn a_kill_after_a_compaction_loses_nothing_that_had_been_read() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let job = sandbox.start_steerable(SMALL_JOB);
    await_compactions(&sandbox, 1);
    let seen = sandbox.load("out").max_progress();
    await_compactions(&sandbox, 1);
    job.signal(libc::SIGTERM);
    assert_ne!(job.finish().code, 0);
    let run = sandbox.load("out");
    assert!(!run.complete && run.max_progress() >= seen && seen > 0);
    assert!(
        run.ranks.values().all(|rank| rank.total.steps.count == rank.progress(Axis::Step)),
        "no step is missing"
    );
}

#[test]
fn a_job_leaves_an_index_that_gives_the_report_which_its_records_give() {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox.compile("regridding.c", &format!("-pthread {}", rankscope_tests::LINK));
    // Each rank's first frames hold one step each, so 60 steps of 2,000 tasks are worth an index at any speed.
    sandbox.record(2, "./regridding 1 60 2000").clean();
    assert_eq!(sandbox.list("out"), ["segment-001.rankscope"]);
    let segment = OpenSegment::open(&sandbox.path(SEGMENT)).unwrap();
    assert_eq!(IndexFile::open(&segment).unwrap().covered_bytes(), segment.bytes());
    let reports = || ["out", "out --steps 20..50"].map(|arguments| sandbox.report(arguments));
    let indexed = reports();
    assert_eq!(per_rank(&indexed[0], "/tasks/flux/calls"), [180; 2]);
    // A folder in the index's place keeps a reader from saving one.
    sandbox.run("rm out/*.index; mkdir out/segment-001.index").ok();
    assert!(reports() == indexed);
}

#[test]
fn snapshots_are_thinned_and_other_files_are_kept() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let others = ["001-step-000003.png", "002-step-000001.png", "mine.png"];
    sandbox.compile("stepping_ring.c", rankscope_tests::LINK);
    sandbox.run(&format!("mkdir -p out/snapshots; cd out/snapshots; touch {}", others.join(" "))).ok();
    let options =
        "--display headless --graphics cpu --snapshot-size 640x360 --snapshot-steps 1 --snapshot-count 10";
    sandbox.run(&format!("mpirun -n 2 rankscope run {options} -o out -- ./stepping_ring")).clean();
    let mut expected = [1, 2, 4, 6, 8, 10].map(|step| format!("001-step-{step:06}.png")).to_vec();
    expected.extend(
        others.into_iter().chain(["001-final.html", "001-final.png", "latest.png"]).map(String::from),
    );
    expected.sort();
    assert_eq!(sandbox.list("out/snapshots"), expected);
}
