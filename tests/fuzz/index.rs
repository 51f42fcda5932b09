//! Corrupt indexes of intact recordings.

use std::fs;
use std::path::PathBuf;

use fastrand::Rng;
use rankscope_format::{OpenSegment, Segment};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rankscope_store::{Progress, Reader};
use rankscope_tests::Synthetic;
use tempfile::TempDir;

use crate::recordings::analyse;
use crate::{corrupt, for_seeds};

/// The bytes before an index's first record, and after its last.
const ENDS: [usize; 2] = [16, 8];

/// Writes a recording whose index covers a random part of it. Returns its folder and path, and what it holds.
fn indexed_recording(rng: &mut Rng) -> (TempDir, PathBuf, Synthetic) {
    let grid = if rng.u8(..8) == 0 { [13, 10, 1] } else { [2, 2, 1] };
    let run = Synthetic { grid, ranks_per_node: 2, patches: [2, 1], frames: 3, steps_per_frame: 2 };
    let folder = TempDir::new().unwrap();
    run.write(folder.path());
    let path = Segment::find(folder.path(), None).unwrap().path();
    let whole = fs::read(&path).unwrap();
    fs::write(&path, &whole[..rng.usize(whole.len() / 2..whole.len() * 3 / 2).min(whole.len())]).unwrap();
    rankscope_history::index::write(OpenSegment::open(&path).unwrap(), || false).unwrap();
    fs::write(&path, whole).unwrap();
    (folder, path, run)
}

fn open(path: &std::path::Path) -> Run {
    let mut run = Run::default();
    Reader::open(path, &mut run, &Progress::default()).unwrap();
    run
}

#[test]
fn damage_to_the_bytes_of_an_index_changes_no_total() {
    for_seeds(0..150, |rng| {
        let (_folder, path, expected) = indexed_recording(rng);
        let mut index = fs::read(path.with_extension("index")).unwrap();
        corrupt::bytes(rng, &mut index);
        fs::write(path.with_extension("index"), index).unwrap();
        let (run, expected) = (open(&path), expected.run());
        assert!(run.complete && Slice::whole(&run).ranks == Slice::whole(&expected).ranks);
        assert!(Slice::at(&run, 2..6).ranks == Slice::at(&expected, 2..6).ranks);
    });
}

#[test]
fn opening_survives_a_corrupt_index_whose_checksums_are_right() {
    for_seeds(0..300, |rng| {
        let (_folder, path, _) = indexed_recording(rng);
        let mut index = fs::read(path.with_extension("index")).unwrap();
        let (mut rest, mut records) = (&index[ENDS[0]..index.len() - ENDS[1]], Vec::new());
        while !rest.is_empty() {
            rankscope_format::read_record(&mut rest, records.push_mut(Vec::new())).unwrap();
        }
        // The table of contents gives each record's place, so the corrupt one must not outgrow the original.
        let chosen = rng.usize(..records.len());
        let start = ENDS[0] + records[..chosen].iter().map(Vec::len).sum::<usize>();
        let corrupted = std::iter::repeat_with(|| {
            let mut record = records[chosen].clone();
            corrupt::record(rng, &mut record);
            record
        });
        let fitting = corrupted.take(1000).find(|record| record.len() <= records[chosen].len()).unwrap();
        index[start..][..fitting.len()].copy_from_slice(&fitting);
        fs::write(path.with_extension("index"), index).unwrap();

        let run = open(&path);
        analyse(&run, &Slice::whole(&run));
        analyse(&run, &Slice::at(&run, 2..6));
        // Rank 0 may give up on such an index, but must not crash.
        let _ = rankscope_history::index::write(OpenSegment::open(&path).unwrap(), || false);
    });
}
