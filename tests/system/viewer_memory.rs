//! The memory of a renderer that follows a very long run must level off, because it merges old frames.

use std::io::Write;
use std::ops::ControlFlow;

use rankscope_format::Segment;
use rankscope_model::frame::Axis;
use rankscope_model::record::{Batch, Record, SnapshotRequest};
use rankscope_store::Reader;
use rankscope_store::run::Run;
use rankscope_tests::scenarios::record_churn;
use rankscope_tests::{Mpi, Sandbox, resident_kib, wait_for};

#[test]
fn a_viewers_memory_levels_off_once_its_history_is_full() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let [.., full, later] = renderer_kib_after_each_quarter(&sandbox, &record_churn(&sandbox));
    // Were nothing merged, each quarter would add 4 MiB or more for each rank.
    assert!(later < full + (8 << 10), "{full} KiB, then {later}");
}

/// Feeds a renderer a long run, and returns its memory after each quarter of it. A real job would take
/// minutes to fill the renderer's history, so the recording `out`, loaded as `once`, is joined to itself many
/// times.
fn renderer_kib_after_each_quarter(sandbox: &Sandbox, once: &Run) -> [u64; 4] {
    let each = (4_usize << 20).div_ceil(once.ranks[&0].timeline(Axis::Step).weight());
    // Before the last quarter, the overview has its 150,000 rows too.
    let each = each.max(80_000_usize.div_ceil(once.overview.bins(Axis::Step).weight()));
    let copies = format!("$(seq -f out/segment-%03g.rankscope 2 {})", 4 * each);
    sandbox.run(&format!("for copy in {copies}; do ln out/segment-001.rankscope $copy; done")).ok();
    let (_, mut file) = Segment::claim(&sandbox.path("long")).unwrap();
    let mut write = |record| {
        let mut bytes = Vec::new();
        rankscope_format::encode(&record, &mut bytes).unwrap();
        file.write_all(&bytes).unwrap();
    };
    // Without a fixed threshold, chance decides whether the allocator keeps the buffers of an image.
    let _viewer = sandbox.start("mkfifo open; MALLOC_MMAP_THRESHOLD_=65536 rankscope render --display headless long <>open; sleep 600");
    let mut reader = Reader::joining(sandbox.path("out"));
    let quarters = [1, 2, 3, 4].map(|quarter| {
        let mut restarts = 0;
        let copy = |record| {
            restarts += usize::from(matches!(record, Record::Marker(_)));
            match record {
                // Each frame gets a record of its own, or the renderer's queue of records would outweigh its history.
                Record::Batch(Batch { rank, new_symbols, frames, .. }) => {
                    write(Record::Batch(Batch { rank, new_symbols, ..Batch::default() }));
                    for frame in frames {
                        write(Record::Batch(Batch { rank, frames: vec![frame], ..Batch::default() }));
                    }
                }
                Record::End => {}
                record => write(record),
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
        resident_kib(sandbox.await_renderer())
    });
    println!("KiB in a renderer after each {each} million steps: {quarters:?}");
    quarters
}
