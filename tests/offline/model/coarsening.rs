//! Synthetic recordings that are rewritten while they grow and are read.

use std::fs::{self, File};
use std::io::Write;
use std::ops::{ControlFlow, Range};
use std::path::PathBuf;

use rankscope_format::{CompactionPlan, Compactor, ResumeOffset, Segment};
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
const TAIL: u64 = 10_000;
const BUDGET: u64 = 20_000;

fn batch(rank: u32, steps: Range<u64>) -> Record {
    let count = steps.end - steps.start;
    // A new task now and then, which each rank names in its own way.
    let task = SymbolId(1 + (steps.start / 500) as u32);
    let name = format!("task {}", task.0 + rank);
    let symbol = Symbol::Task { parent: SymbolId::NONE, name, reported: false };
    let time = TaskTime { calls: count, compute_ns: steps.start * 7919 % 1000, mpi_ns: rank.into() };
    let activity = FrameData {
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
        frames: vec![Frame { range: StepRange { axis, start: steps.start, end: steps.end }, data: activity }],
        last: false,
    })
}

struct Job {
    folder: TempDir,
    path: PathBuf,
    coarsener: Compactor,
    steps: u64,
    /// Has had every message as it was written.
    truth: Run,
}

impl Job {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let path = Segment::claim(folder.path()).unwrap().0.path();
        let mut job = Self { folder, path, coarsener: Compactor::default(), steps: 0, truth: Run::default() };
        job.write([Record::Launch(Launch { ranks: RANKS, ..Launch::default() })]);
        job.write((0..RANKS).map(|rank| Record::Placement(Placement { rank, ..Placement::default() })));
        job
    }

    fn write(&mut self, messages: impl IntoIterator<Item = Record>) {
        let mut bytes = Vec::new();
        for message in messages {
            rankscope_format::encode(&message, &mut bytes).unwrap();
            self.truth.apply(message);
        }
        File::options().append(true).open(&self.path).unwrap().write_all(&bytes).unwrap();
    }

    fn run(&mut self, steps: u64) {
        let messages = |step: u64| {
            let metadata =
                Record::Metadata(Metadata { rank: 0, key: "step".into(), value: step.to_string() });
            let panel = Record::Steering(SteeringState { step: step as i64, ..SteeringState::default() });
            (0..RANKS).map(move |rank| batch(rank, step..step + 1)).chain([metadata, panel])
        };
        self.write((self.steps..self.steps + steps).flat_map(messages));
        self.steps += steps;
    }

    fn rewrite(&mut self, budget: u64) -> u64 {
        self.rewrite_within(budget, budget)
    }

    fn rewrite_within(&mut self, budget: u64, most: u64) -> u64 {
        let (source, copy) = (File::open(&self.path).unwrap(), self.folder.path().join("copy"));
        let plan =
            CompactionPlan { length: source.metadata().unwrap().len(), tail: TAIL, budget, hard_limit: most };
        self.coarsener.rewrite(&source, &File::create_new(&copy).unwrap(), plan, &false.into()).unwrap();
        fs::rename(copy, &self.path).unwrap();
        self.path.metadata().unwrap().len()
    }

    fn follower(&self) -> Follower {
        Follower { reader: Reader::new(self.path.clone()), run: Run::default(), launches: 0 }
    }

    #[track_caller]
    fn is_told_by(&self, run: &Run) {
        let totals = |run: &Run| -> Vec<_> {
            let tasks = |total: &FrameData| -> std::collections::BTreeMap<_, _> {
                total.tasks.iter().map(|(&id, &time)| (run.symbols.name(id), time)).collect()
            };
            let totals = run.ranks.values().map(|rank| &rank.total);
            totals.map(|total| (total.steps, total.span_ns, total.elapsed_ns, tasks(total))).collect()
        };
        assert_eq!(totals(run), totals(&self.truth));
        assert_eq!(
            (&run.annotations.metadata, &run.annotations.steering, &run.annotations.markers),
            (
                &self.truth.annotations.metadata,
                &self.truth.annotations.steering,
                &self.truth.annotations.markers
            )
        );
    }
}

struct Follower {
    reader: Reader,
    run: Run,
    launches: u32,
}

impl Follower {
    fn read(&mut self, mut messages: usize) -> &Run {
        let take = |message| {
            self.launches += u32::from(matches!(message, Record::Launch(_)));
            self.run.apply(message);
            messages -= 1;
            if messages == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        self.reader.poll(take).unwrap();
        assert_eq!(self.reader.damage(), None);
        &self.run
    }

    fn catch_up(&mut self) -> &Run {
        self.read(usize::MAX)
    }
}

fn widths(run: &Run, rank: u32) -> Vec<u64> {
    run.ranks[&rank].timeline(Axis::Step).frames().iter().map(|frame| frame.range.width()).collect()
}

#[test]
fn the_size_stays_flat_the_totals_exact_and_the_newest_steps_apart() {
    let mut job = Job::new();
    for _ in 0..20 {
        job.run(300);
        assert!(job.rewrite(BUDGET) < BUDGET + TAIL + 500);
        job.is_told_by(job.follower().catch_up());
    }
    let mut follower = job.follower();
    let [first, last] = [0, RANKS - 1].map(|rank| widths(follower.catch_up(), rank));
    assert_eq!(first, last, "the ranks' frames have the same boundaries");
    assert!(first.ends_with(&[1; 30]) && first.iter().all(|&width| width <= job.steps / 4), "{first:?}");
}

#[test]
fn with_little_room_an_outline_remains_and_with_none_the_totals() {
    let mut job = Job::new();
    job.run(1000);
    job.rewrite_within(1, BUDGET);
    assert_eq!(widths(job.follower().catch_up(), 0)[..7], [127, 128, 128, 128, 128, 128, 128]);
    assert!(job.rewrite(1) < TAIL + 1500);
    job.is_told_by(job.follower().catch_up());
}

#[test]
fn a_follower_goes_on_where_it_was_or_else_starts_again() {
    let mut job = Job::new();
    let (mut prompt, mut late, mut halfway) = (job.follower(), job.follower(), job.follower());
    let mut joined = Follower { reader: Reader::joining(job.folder.path().into()), ..job.follower() };
    for round in 1..=3 {
        job.run(300);
        prompt.catch_up();
        job.run(10);
        job.rewrite(BUDGET);
        halfway.read(20);
        job.is_told_by(prompt.catch_up());
        job.is_told_by(late.catch_up());
        job.is_told_by(joined.catch_up());
        assert_eq!(
            [prompt.launches, late.launches, joined.launches, halfway.launches],
            [1, round, round, round]
        );
    }
    job.is_told_by(halfway.catch_up());
    assert_eq!(widths(&prompt.run, 0), widths(&job.truth, 0));
}

#[test]
fn a_link_that_drops_at_any_record_is_resumed_from_its_bookmark() {
    for records in [1, 2, 30, 150, 400, usize::MAX] {
        let (mut job, mut run, mut bookmark) = (Job::new(), Run::default(), ResumeOffset::default());
        for (steps, mut left) in [(300, records), (5, records), (300, records), (5, usize::MAX)] {
            job.run(steps);
            job.rewrite(BUDGET);
            let mut reader =
                rankscope_format::SegmentReader::resume_at(job.path.clone(), bookmark.record_bytes());
            let take = |mut record: &[u8]| {
                bookmark.advance(record);
                rankscope_format::decode(&mut record)?.into_iter().for_each(|message| run.apply(message));
                left -= 1;
                Ok(if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            };
            reader.poll_records(take).unwrap();
        }
        job.is_told_by(&run);
    }
}

#[test]
fn marks_are_thinned_from_the_oldest() {
    let mut job = Job::new();
    job.write(
        (0..10_000).map(|step| Record::Marker(TimelineMarker { position: 0, step, text: "set".into() })),
    );
    job.rewrite(BUDGET);
    let steps: Vec<i64> = job.truth.annotations.markers.iter().map(|mark| mark.step).collect();
    assert!(steps.len() <= MARKERS && steps[0] == 0 && steps.ends_with(&Vec::from_iter(9000..10_000)));
    job.is_told_by(job.follower().catch_up());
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
fn among_100_000_ranks_one_whose_frame_is_on_its_way_is_waited_for() {
    let mut run = Run::default();
    run.apply(Record::Launch(Launch { ranks: 100_000, ..Launch::default() }));
    for message in
        [batch(0, 0..1), batch(1, 0..1), batch(0, 1..1024), batch(1, 1..1024), batch(0, 1024..2048)]
    {
        run.apply(message);
    }
    assert_eq!(run.common_progress(), 1024);
    run.apply(batch(0, 2048..4096));
    assert!(run.is_overdue(&run.ranks[&1], run.newest_ns()));
    assert_eq!(run.common_progress(), 4096);
}
