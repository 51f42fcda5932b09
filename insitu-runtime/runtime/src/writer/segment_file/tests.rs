//! Tests that a segment (one launch's file of records) keeps to its size limit, and loses nothing when it is
//! compacted by merging old frames. A *frame* is what the rank did over a range of steps or of time.

use std::ops::{ControlFlow, Range};
use std::path::Path;

use rankscope_format::index_file::IndexFile;
use rankscope_format::{Segment, SegmentReader};
use rankscope_model::frame::{Axis, Frame, FrameData, StepRange};
use rankscope_model::record::{Batch, Launch, Metadata, Record};
use tempfile::TempDir;

use super::*;

const LIMIT: u64 = 100_000;

fn records(values: impl IntoIterator<Item = Record>) -> Vec<u8> {
    let mut bytes = Vec::new();
    values.into_iter().for_each(|record| rankscope_format::encode(&record, &mut bytes).unwrap());
    bytes
}

/// Encodes one frame for each position, with one nanosecond in it.
fn ticks(positions: Range<u64>) -> Vec<u8> {
    records(positions.map(|start| {
        let window = StepRange { axis: Axis::Tick, start, end: start + 1 };
        let frame = Frame { range: window, data: FrameData { elapsed_ns: 1, ..FrameData::default() } };
        Record::Batch(Batch { frames: vec![frame], ..Batch::default() })
    }))
}

fn started(folder: &TempDir) -> SegmentFile {
    let (segment, file) = Segment::claim(folder.path()).unwrap();
    let mut segment_file = SegmentFile::new(file, segment.path(), 1, Some(LIMIT));
    segment_file.append(&records([Record::Launch(Launch { ranks: 1, ..Launch::default() })])).unwrap();
    segment_file
}

fn elapsed_ns(path: &Path) -> u64 {
    let mut sum = 0;
    let add = |record| {
        if let Record::Batch(batch) = record {
            sum += batch.frames.iter().map(|frame| frame.data.elapsed_ns).sum::<u64>();
        }
        ControlFlow::Continue(())
    };
    SegmentReader::new(path.into()).poll(add).unwrap();
    sum
}

#[test]
fn at_every_moment_the_file_is_within_its_limit_and_has_all_that_was_appended() {
    let folder = TempDir::new().unwrap();
    let mut segment_file = started(&folder);
    for start in (0..20_000).step_by(200) {
        segment_file.append(&ticks(start..start + 200)).unwrap();
        assert!(segment_file.path.metadata().unwrap().len() <= LIMIT);
        assert_eq!(elapsed_ns(&segment_file.path), start + 200);
    }
    segment_file.append(&ticks(20_000..24_000)).unwrap();
    assert!(segment_file.compaction.is_some() && !segment_file.has_warned);
    drop(segment_file);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1, "the unfinished copy is removed");
}

#[test]
fn a_file_that_has_taken_the_name_is_left_alone() {
    let folder = TempDir::new().unwrap();
    let (mut segment_file, moved) = (started(&folder), folder.path().join("moved"));
    segment_file.append(&ticks(0..4000)).unwrap();
    fs::rename(&segment_file.path, &moved).unwrap();
    fs::write(&segment_file.path, "another job's").unwrap();
    segment_file.adopt_compaction(Duration::from_secs(60));
    segment_file.append(&ticks(4000..12_000)).unwrap();
    assert!(segment_file.has_warned && segment_file.compaction.is_none());
    assert_eq!(fs::read_to_string(&segment_file.path).unwrap(), "another job's");
    assert_eq!(elapsed_ns(&moved), 12_000);
}

#[test]
fn where_no_copy_can_be_made_the_recording_goes_on() {
    let folder = TempDir::new().unwrap();
    let mut segment_file = started(&folder);
    fs::create_dir(segment_file.path.with_extension("part")).unwrap();
    (0..4).for_each(|part| segment_file.append(&ticks(part * 2000..(part + 1) * 2000)).unwrap());
    assert!(segment_file.has_warned);
    assert_eq!(elapsed_ns(&segment_file.path), 8000);
}

#[test]
fn a_growing_file_is_indexed_and_a_compaction_does_away_with_the_index() {
    let (folder, far) = (TempDir::new().unwrap(), Duration::from_secs(60));
    let (segment, file) = Segment::claim(folder.path()).unwrap();
    let mut segment_file = SegmentFile::new(file, segment.path(), 1, Some(8_000_000));
    let covered =
        || IndexFile::open(&OpenSegment::open(&segment.path()).unwrap()).map(|it| it.covered_bytes()).ok();
    let value = "x".repeat(1_000_000);
    let large = records([Record::Metadata(Metadata { rank: 0, key: "deck".into(), value })]);
    segment_file.append(&records([Record::Launch(Launch { ranks: 1, ..Launch::default() })])).unwrap();
    segment_file.append(&[ticks(0..100), large.repeat(4)].concat()).unwrap();
    assert!(segment_file.indexer.wait_until(Instant::now() + far));
    assert_eq!(covered(), None, "4 MB are not worth an index");
    segment_file.append(&large).unwrap();
    assert!(segment_file.indexer.wait_until(Instant::now() + far));
    assert_eq!(covered(), Some(segment_file.bytes));

    segment_file.append(&large).unwrap();
    segment_file.adopt_compaction(far);
    assert!(!segment.path().with_extension("index").exists());
    let bytes = segment_file.bytes;
    segment_file.begin_last_index();
    segment_file.finish_last_index(Instant::now() + far);
    assert_eq!((covered(), elapsed_ns(&segment.path())), (Some(bytes), 100));
}
