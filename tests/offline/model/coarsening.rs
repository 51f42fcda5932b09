//! Tests of compaction, which merges a recording's older frames to limit its size. The generated recordings are
//! compacted while they grow and while readers follow them.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::ops::{ControlFlow, Range};
use std::path::PathBuf;

use rankscope_format::{CompactionPlan, Compactor, OpenSegment, ResumeOffset, Segment};
use rankscope_model::application::TaskTime;
use rankscope_model::frame::{Axis, Frame, FrameData, StepRange, Steps, TICK_NS};
use rankscope_model::limits::MARKERS;
use rankscope_model::machine::Placement;
use rankscope_model::record::{Batch, Launch, Metadata, Record};
use rankscope_model::stall::{Stall, StalledThread};
use rankscope_model::steering::{SteeringState, TimelineMarker};
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::table::Bounds;
use rankscope_store::Reader;
use rankscope_store::run::Run;
use tempfile::TempDir;

const RANKS: u32 = 3;
/// The bytes at the end of the file that a compaction copies unchanged.
const TAIL: u64 = 10_000;
/// The bytes that the merged frames should fit in.
const BUDGET: u64 = 20_000;

/// Returns one frame of `rank` over these steps, each of which takes one tick.
fn batch(rank: u32, steps: Range<u64>) -> Record {
    let count = steps.end - steps.start;
    // A new task starts every 500 steps, and each rank gives it a different name.
    let task = SymbolId(1 + (steps.start / 500) as u32);
    let name = format!("task {}", task.0 + rank);
    let symbol = Symbol::Task { parent: SymbolId::NONE, name, reported: false };
    let time = TaskTime { calls: count, compute_ns: steps.start * 7919 % 1000, mpi_ns: rank.into() };
    let data = FrameData {
        span_ns: Bounds(Some((steps.start * TICK_NS, steps.end * TICK_NS))),
        elapsed_ns: count * TICK_NS,
        steps: Steps {
            count,
            numbers: Bounds(Some((steps.start as i64 + 1, steps.end as i64))),
            ..Steps::default()
        },
        tasks: [(task, time)].into_iter().collect(),
        ..FrameData::default()
    };
    let axis = if steps.start == 0 { Axis::Tick } else { Axis::Step };
    Record::Batch(Batch {
        rank,
        new_symbols: steps.start.is_multiple_of(500).then_some(symbol).into_iter().collect(),
        frames: vec![Frame { range: StepRange { axis, start: steps.start, end: steps.end }, data }],
        last: false,
    })
}

/// A simulated job that appends to a recording.
struct Job {
    folder: TempDir,
    path: PathBuf,
    compactor: Compactor,
    steps: u64,
    /// A run that was given every record directly, without compaction.
    expected: Run,
}

impl Job {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let path = Segment::claim(folder.path()).unwrap().0.path();
        let mut job =
            Self { folder, path, compactor: Compactor::default(), steps: 0, expected: Run::default() };
        job.write([Record::Launch(Launch { ranks: RANKS, ..Launch::default() })]);
        job.write((0..RANKS).map(|rank| Record::Placement(Placement { rank, ..Placement::default() })));
        job
    }

    fn write(&mut self, records: impl IntoIterator<Item = Record>) {
        let mut bytes = Vec::new();
        for record in records {
            rankscope_format::encode(&record, &mut bytes).unwrap();
            self.expected.apply(record);
        }
        File::options().append(true).open(&self.path).unwrap().write_all(&bytes).unwrap();
    }

    fn run(&mut self, steps: u64) {
        let records = |step: u64| {
            let metadata =
                Record::Metadata(Metadata { rank: 0, key: "step".into(), value: step.to_string() });
            let steering = Record::Steering(SteeringState { step: step as i64, ..SteeringState::default() });
            (0..RANKS).map(move |rank| batch(rank, step..step + 1)).chain([metadata, steering])
        };
        self.write((self.steps..self.steps + steps).flat_map(records));
        self.steps += steps;
    }

    /// Compacts the recording, and returns its new size.
    fn rewrite(&mut self, budget: u64) -> u64 {
        self.rewrite_within(budget, budget)
    }

    fn rewrite_within(&mut self, budget: u64, hard_limit: u64) -> u64 {
        let (source, copy) = (OpenSegment::open(&self.path).unwrap(), self.folder.path().join("copy"));
        let plan = CompactionPlan { length: source.bytes(), tail: TAIL, budget, hard_limit };
        self.compactor.rewrite(&source, &File::create_new(&copy).unwrap(), plan, &false.into()).unwrap();
        fs::rename(copy, &self.path).unwrap();
        self.path.metadata().unwrap().len()
    }

    fn follower(&self) -> Follower {
        Follower { reader: Reader::new(self.path.clone()), run: Run::default(), launches: 0 }
    }

    /// Asserts that `run` has the totals and the annotations that the job wrote.
    #[track_caller]
    fn assert_same_totals(&self, run: &Run) {
        let totals = |run: &Run| -> Vec<_> {
            let tasks = |total: &FrameData| -> std::collections::BTreeMap<_, _> {
                total.tasks.iter().map(|(&id, &time)| (run.symbols.name(id), time)).collect()
            };
            let totals = run.ranks.values().map(|rank| &rank.total);
            totals.map(|total| (total.steps, total.span_ns, total.elapsed_ns, tasks(total))).collect()
        };
        assert_eq!(totals(run), totals(&self.expected));
        assert_eq!(
            (&run.annotations.metadata, &run.annotations.steering, &run.annotations.markers),
            (
                &self.expected.annotations.metadata,
                &self.expected.annotations.steering,
                &self.expected.annotations.markers
            )
        );
    }
}

/// A reader of the job's recording, with the run that it has built.
struct Follower {
    reader: Reader,
    run: Run,
    /// How many launch records it has read. Each one after the first means that it started again.
    launches: u32,
}

impl Follower {
    fn read(&mut self, mut records: usize) -> &Run {
        let take = |record| {
            self.launches += u32::from(matches!(record, Record::Launch(_)));
            self.run.apply(record);
            records -= 1;
            if records == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        self.reader.poll(take).unwrap();
        assert_eq!(self.reader.damage(), None);
        &self.run
    }

    fn catch_up(&mut self) -> &Run {
        self.read(usize::MAX)
    }
}

/// Returns the number of steps in each frame of `rank`.
fn widths(run: &Run, rank: u32) -> Vec<u64> {
    run.ranks[&rank].timeline(Axis::Step).frames().iter().map(|frame| frame.range.width()).collect()
}

#[test]
fn compaction_bounds_the_size_and_keeps_the_totals_and_the_newest_steps() {
    let mut job = Job::new();
    for _ in 0..20 {
        job.run(300);
        assert!(job.rewrite(BUDGET) < BUDGET + TAIL + 500);
        job.assert_same_totals(job.follower().catch_up());
    }
    let mut follower = job.follower();
    let [first, last] = [0, RANKS - 1].map(|rank| widths(follower.catch_up(), rank));
    // The unchanged tail may begin between the ranks' frames of one step, which only some then keep apart.
    let [own, theirs] = [&first, &last].map(|widths| -> BTreeSet<u64> {
        (1..=widths.len()).map(|count| widths[..count].iter().sum()).collect()
    });
    let tail_start = job.steps - 1 - last.iter().rev().take_while(|&&width| width == 1).count() as u64;
    assert!(
        own.symmetric_difference(&theirs).all(|&boundary| boundary == tail_start),
        "the ranks' frames have the same boundaries: {first:?}, {last:?}"
    );
    assert!(first.ends_with(&[1; 30]) && first.iter().all(|&width| width <= job.steps / 4), "{first:?}");
}

#[test]
fn a_small_budget_keeps_a_few_frames_and_no_budget_keeps_the_totals() {
    let mut job = Job::new();
    job.run(1000);
    job.rewrite_within(1, BUDGET);
    assert_eq!(widths(job.follower().catch_up(), 0)[..7], [127, 128, 128, 128, 128, 128, 128]);
    assert!(job.rewrite(1) < TAIL + 1500);
    job.assert_same_totals(job.follower().catch_up());
}

#[test]
fn a_reader_keeps_its_position_across_a_compaction_or_starts_again() {
    let mut job = Job::new();
    let (mut prompt, mut late, mut halfway) = (job.follower(), job.follower(), job.follower());
    let mut joined = Follower { reader: Reader::joining(job.folder.path().into()), ..job.follower() };
    for round in 1..=3 {
        job.run(300);
        prompt.catch_up();
        job.run(10);
        job.rewrite(BUDGET);
        halfway.read(20);
        job.assert_same_totals(prompt.catch_up());
        job.assert_same_totals(late.catch_up());
        job.assert_same_totals(joined.catch_up());
        assert_eq!(
            [prompt.launches, late.launches, joined.launches, halfway.launches],
            [1, round, round, round]
        );
    }
    job.assert_same_totals(halfway.catch_up());
    assert_eq!(widths(&prompt.run, 0), widths(&job.expected, 0));
}

#[test]
fn a_connection_that_drops_at_any_record_resumes_from_its_offset() {
    for records in [1, 2, 30, 150, 400, usize::MAX] {
        let (mut job, mut run, mut offset) = (Job::new(), Run::default(), ResumeOffset::default());
        for (steps, mut left) in [(300, records), (5, records), (300, records), (5, usize::MAX)] {
            job.run(steps);
            job.rewrite(BUDGET);
            let mut reader =
                rankscope_format::SegmentReader::resume_at(job.path.clone(), offset.record_bytes());
            let take = |mut record: &[u8]| {
                offset.advance(record);
                rankscope_format::decode(&mut record)?.into_iter().for_each(|record| run.apply(record));
                left -= 1;
                Ok(if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            };
            reader.poll_records(take).unwrap();
        }
        job.assert_same_totals(&run);
    }
}

#[test]
fn the_oldest_markers_are_thinned_first() {
    let mut job = Job::new();
    job.write(
        (0..10_000).map(|step| Record::Marker(TimelineMarker { position: 0, step, text: "set".into() })),
    );
    job.rewrite(BUDGET);
    let steps: Vec<i64> = job.expected.annotations.markers.iter().map(|marker| marker.step).collect();
    assert!(steps.len() <= MARKERS && steps[0] == 0 && steps.ends_with(&Vec::from_iter(9000..10_000)));
    job.assert_same_totals(job.follower().catch_up());
}

#[test]
fn only_the_last_stall_is_kept() {
    let stall =
        |at_ns| Record::Stall(Stall { at_ns, threads: vec![StalledThread::default()], ..Stall::default() });
    let mut job = Job::new();
    job.write((1..=3).map(stall));
    job.write(
        (0..10_000).map(|step| Record::Marker(TimelineMarker { position: 0, step, text: "set".into() })),
    );
    job.rewrite(BUDGET);
    assert_eq!(job.follower().catch_up().annotations.stall.as_ref().map(|stall| stall.at_ns), Some(3));
}

#[test]
fn among_100_000_ranks_a_rank_is_waited_for_until_its_frame_is_overdue() {
    let mut run = Run::default();
    run.apply(Record::Launch(Launch { ranks: 100_000, ..Launch::default() }));
    for record in [batch(0, 0..1), batch(1, 0..1), batch(0, 1..1024), batch(1, 1..1024), batch(0, 1024..2048)]
    {
        run.apply(record);
    }
    assert_eq!(run.common_progress(), 1024);
    run.apply(batch(0, 2048..4096));
    assert!(run.is_overdue(&run.ranks[&1], run.newest_ns()));
    assert_eq!(run.common_progress(), 4096);
}
