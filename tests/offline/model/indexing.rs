//! Tests of the index, which lets a recording be opened without reading its frames. A run that is opened with an
//! index must equal the run that is built by applying every record.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use rankscope_format::index_file::IndexFile;
use rankscope_format::{CompactionPlan, Compactor, OpenSegment, Segment};
use rankscope_model::application::TaskTime;
use rankscope_model::frame::{Axis, Steps};
use rankscope_model::metric::Metric;
use rankscope_model::record::{Batch, Record};
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rankscope_store::{Progress, Reader};
use rankscope_tests::{Sandbox, Synthetic};

/// Its ranks form one block of the index.
const FEW: Synthetic =
    Synthetic { grid: [2, 2, 1], ranks_per_node: 2, patches: [2, 1], frames: 150, steps_per_frame: 2 };
/// Its ranks form three blocks.
const MANY: Synthetic = Synthetic { grid: [10, 10, 3], ranks_per_node: 100, frames: 8, ..FEW };

/// A recording in the folder `out` of a sandbox, to which a test appends.
struct Recording {
    sandbox: Sandbox,
    path: PathBuf,
}

impl Recording {
    fn new(records: &[Record]) -> Self {
        let sandbox = Sandbox::offline();
        let recording = Self { path: Segment::claim(&sandbox.path("out")).unwrap().0.path(), sandbox };
        recording.append(records);
        recording
    }

    /// Returns a recording of the whole of `run`, with an index.
    fn indexed(run: Synthetic) -> Self {
        let recording = Self::new(&Vec::from_iter(run.records()));
        recording.write_index();
        recording
    }

    fn append(&self, records: &[Record]) {
        let mut bytes = Vec::new();
        records.iter().for_each(|record| rankscope_format::encode(record, &mut bytes).unwrap());
        File::options().append(true).open(&self.path).unwrap().write_all(&bytes).unwrap();
    }

    fn segment(&self) -> OpenSegment {
        OpenSegment::open(&self.path).unwrap()
    }

    fn write_index(&self) {
        rankscope_history::index::write(self.segment(), || false).unwrap();
    }

    fn compact(&self) {
        let (source, copy) = (self.segment(), self.sandbox.path("copy"));
        let plan = CompactionPlan { length: source.bytes(), tail: 20_000, budget: 0, hard_limit: u64::MAX };
        Compactor::default()
            .rewrite(&source, &File::create_new(&copy).unwrap(), plan, &false.into())
            .unwrap();
        fs::rename(copy, &self.path).unwrap();
    }

    fn index_is_up_to_date(&self) -> bool {
        IndexFile::open(&self.segment()).is_ok_and(|index| index.covered_bytes() == self.segment().bytes())
    }

    fn open(&self) -> (Run, Reader) {
        let mut run = Run::default();
        let reader = Reader::open(&self.path, &mut run, &Progress::default()).unwrap();
        (run, reader)
    }

    /// Asserts that `run` has what reading every record of the recording gives.
    #[track_caller]
    fn assert_holds(&self, run: &Run) {
        let mut expected = Run::default();
        Reader::new(self.path.clone()).apply_to(&mut expected).unwrap();
        let facts = |run: &Run| {
            let ranks = run.ranks.values().map(|rank| {
                (
                    rank.placement.clone(),
                    rank.total.clone(),
                    rank.finished,
                    rank.first_step,
                    rank.progress(Axis::Step),
                )
            });
            (
                run.launch.clone(),
                run.symbols.all().to_vec(),
                run.nodes.clone(),
                run.complete,
                Vec::from_iter(ranks),
            )
        };
        assert!(facts(run) == facts(&expected));
        for positions in [0..1, 5..11, run.max_progress().saturating_sub(3)..u64::MAX] {
            assert!(Slice::at(run, positions.clone()).ranks == Slice::at(&expected, positions).ranks);
        }
        let [bins, expected_bins] = [run, &expected].map(|run| run.overview.bins(Axis::Step).frames());
        assert_eq!(bins.len(), expected_bins.len());
        for (bin, expected) in bins.iter().zip(expected_bins) {
            assert_eq!(bin.range, expected.range);
            assert_eq!(Vec::from_iter(bin.tasks()), Vec::from_iter(expected.tasks()));
            // The sums are whole nanoseconds, so their order causes no rounding.
            assert_eq!(bin.mean_and_peak(Metric::Compute), expected.mean_and_peak(Metric::Compute));
        }
    }
}

/// Returns the records of `run` with each frame cut in three, as for steps that take long.
fn in_pieces(run: Synthetic) -> Vec<Record> {
    let pieces = |record: Record| {
        let Record::Batch(batch) = &record else { return vec![record] };
        let (mut first, mut last) = (batch.clone(), batch.clone());
        (first.last, first.frames[0].data.steps, last.new_symbols) = (false, Steps::default(), Vec::new());
        let second = Batch { new_symbols: Vec::new(), ..first.clone() };
        [first, second, last].map(Record::Batch).into()
    };
    run.records().flat_map(pieces).collect()
}

#[test]
fn a_growing_recording_opens_the_same_however_far_its_index_is_behind() {
    for records in
        [FEW.records().collect(), MANY.records().collect(), in_pieces(Synthetic { frames: 20, ..FEW })]
    {
        let recording = Recording::new(&[]);
        for part in records.chunks(records.len() / 4 + 1) {
            let (mut followed, mut reader) = recording.open();
            recording.append(part);
            reader.apply_to(&mut followed).unwrap();
            recording.assert_holds(&followed);
            recording.assert_holds(&recording.open().0);
            recording.write_index();
            assert!(recording.index_is_up_to_date());
            recording.assert_holds(&recording.open().0);
        }
    }
}

#[test]
fn a_damaged_index_is_rebuilt_and_gives_no_wrong_total() {
    for run in [FEW, MANY] {
        let recording = Recording::indexed(run);
        let path = recording.path.with_extension("index");
        let whole = fs::read(&path).unwrap();
        let flipped = |at: usize| [&whole[..at], &[whole[at] ^ 4], &whole[at + 1..]].concat();
        let places = (0..5).map(|part| part * whole.len() / 5).chain([whole.len() - 20, whole.len() - 8]);
        for damaged in places.map(flipped).chain([whole[..whole.len() / 2].into(), Vec::new()]) {
            fs::write(&path, damaged).unwrap();
            recording.assert_holds(&recording.open().0);
            assert!(fs::read(&path).unwrap() == whole, "a reader writes the index that rank 0 would");
        }
    }
}

#[test]
fn the_index_of_another_recording_or_of_the_file_before_a_compaction_is_not_believed() {
    let (recording, other) = (Recording::indexed(MANY), Recording::indexed(Synthetic { frames: 4, ..MANY }));
    fs::copy(other.path.with_extension("index"), recording.path.with_extension("index")).unwrap();
    let (before, _) = recording.open();
    recording.assert_holds(&before);

    let bytes = recording.segment().bytes();
    recording.compact();
    assert!(recording.segment().bytes() < bytes && !recording.index_is_up_to_date());
    let (after, _) = recording.open();
    recording.assert_holds(&after);
    assert!(Slice::whole(&after).ranks == Slice::whole(&before).ranks);
    let last_steps = Slice::at(&MANY.run(), 14..16);
    assert!(
        Slice::at(&before, 14..16).ranks == last_steps.ranks,
        "a run goes on reading the file that it opened"
    );
}

#[test]
fn a_cut_recording_gives_every_whole_record_whether_or_not_its_index_covers_the_cut() {
    let records: Vec<_> = MANY.records().collect();
    let recording = Recording::new(&records[..1500]);
    recording.write_index();
    let indexed_bytes = recording.segment().bytes();
    let index = fs::read(recording.path.with_extension("index")).unwrap();
    recording.append(&records[1500..]);
    for bytes in [indexed_bytes + 10_000, indexed_bytes - 1, 30, 16, 7] {
        File::options().write(true).open(&recording.path).unwrap().set_len(bytes).unwrap();
        let (run, reader) = recording.open();
        recording.assert_holds(&run);
        assert_eq!(reader.damage().is_some_and(|text| text.contains("is cut short")), bytes > 16);
        assert!(bytes <= 16 || fs::read(recording.path.with_extension("index")).unwrap() == index);
    }
}

#[test]
fn opening_reads_no_frame_that_the_index_covers_and_a_damaged_one_is_reported_when_it_is_needed() {
    let recording = Recording::indexed(FEW);
    let (whole, bytes) = (recording.sandbox.report("out"), recording.segment().bytes());
    // This byte is in the middle of the run, and lies between the places that the index's fingerprint samples.
    File::options()
        .write(true)
        .open(&recording.path)
        .unwrap()
        .write_all_at(b"damage", bytes * 9 / 16)
        .unwrap();
    let report = recording.sandbox.run("rankscope report out --json").clean().stdout;
    assert_eq!(serde_json::from_str::<serde_json::Value>(&report).unwrap(), whole);
    recording.sandbox.run("rankscope report out --steps 1..20").clean();
    recording.sandbox.run("rankscope report out --steps 100..").ok().printed_once("fails its checksum");
}

#[test]
fn a_reader_that_cannot_write_the_index_opens_the_recording_all_the_same() {
    let recording = Recording::new(&Vec::from_iter(MANY.records()));
    fs::create_dir(recording.path.with_extension("index-part")).unwrap();
    recording.sandbox.run("mkfifo out/segment-001.index; rankscope report out").clean();
    recording.sandbox.run("rm -r out/segment-001.index*; rankscope report out").clean();
    assert!(recording.index_is_up_to_date());
    assert_eq!(recording.sandbox.list("out"), ["segment-001.rankscope"]);
}

#[test]
fn damage_that_spoils_the_fingerprint_does_not_cost_the_recording_its_index() {
    let recording = Recording::indexed(FEW);
    let index = fs::read(recording.path.with_extension("index")).unwrap();
    let at = recording.segment().bytes() - 1000;
    File::options().write(true).open(&recording.path).unwrap().write_all_at(b"damage", at).unwrap();
    recording.sandbox.run("rankscope report out").ok().printed_once("all before it was read");
    assert!(fs::read(recording.path.with_extension("index")).unwrap() == index);
}

#[test]
fn a_follower_shows_no_step_until_it_has_read_every_block_of_a_compacted_recording() {
    let mut records: Vec<_> = MANY.records().collect();
    records.pop();
    let recording = Recording::new(&records);
    let (mut run, mut reader) = recording.open();
    recording.compact();
    let mut launches = 0;
    let apply = |record| {
        launches += u32::from(matches!(record, Record::Launch(_)));
        run.apply(record);
        let slowest = run.ranks.values().map(|rank| rank.progress(Axis::Step)).min().unwrap_or(0);
        assert!(run.common_progress() <= slowest);
        ControlFlow::Continue(())
    };
    reader.poll(apply).unwrap();
    assert_eq!((launches, run.common_progress()), (1, 16), "it stops reading frames from the replaced file");
    recording.assert_holds(&run);
}

#[test]
fn ranks_in_different_blocks_that_number_their_symbols_differently_keep_their_own_tasks() {
    let renamed = |mut record| {
        if let Record::Batch(Batch { rank, new_symbols, .. }) = &mut record
            && let Some(Symbol::Task { name, .. }) = new_symbols.first_mut()
        {
            *name = format!("flux {}", *rank % 7 + *rank / 100);
        }
        record
    };
    // The highest ranks come first, so that the order of the blocks is not the order of the file.
    let mut records: Vec<_> = MANY.records().map(renamed).collect();
    let first_batch = records.iter().position(|record| matches!(record, Record::Batch(_))).unwrap();
    records[first_batch..][..300].reverse();
    let recording = Recording::new(&records[..first_batch + 100]);
    recording.write_index();
    recording.append(&records[first_batch + 100..]);
    let mut expected = Run::default();
    records.into_iter().for_each(|record| expected.apply(record));
    let tasks = |run: &Run| -> Vec<_> {
        let slices = [Slice::whole(run), Slice::at(run, 4..8)];
        let named = |(&id, time): (&SymbolId, &TaskTime)| (run.symbols.name(id), time.total_ns());
        let ranks = slices.iter().flat_map(|slice| slice.ranks.values());
        ranks.map(|data| BTreeMap::from_iter(data.tasks.iter().map(named))).collect()
    };
    assert!(tasks(&recording.open().0) == tasks(&expected));
}

#[test]
fn a_follower_sends_every_record_again_if_the_file_is_replaced_while_it_reads_the_last_ones() {
    let records: Vec<_> = FEW.records().collect();
    let (earlier, last) = records.split_at(records.len() - 3);
    let recording = Recording::new(earlier);
    let (mut run, mut reader) = recording.open();
    recording.append(last);
    let (sender, received) = crossbeam_channel::bounded(0);
    std::thread::spawn(move || reader.follow(&sender, || true).unwrap());
    run.apply(received.recv().unwrap());
    recording.compact();
    let rest: Vec<_> = received.iter().collect();
    assert_eq!(rest.iter().filter(|record| matches!(record, Record::Launch(_))).count(), 1);
    rest.into_iter().for_each(|record| run.apply(record));
    recording.assert_holds(&run);
}
