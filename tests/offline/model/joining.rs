//! Tests that the launches of a restarted job are joined into one timeline, on generated recordings.

use std::io::Write;
use std::ops::{ControlFlow, RangeInclusive};
use std::time::{Duration, Instant};

use rankscope_analysis::efficiency::Efficiency;
use rankscope_analysis::text::findings;
use rankscope_format::{Segment, encode};
use rankscope_model::application::{Patch, PatchStats, TaskTime};
use rankscope_model::frame::{Axis, Frame, FrameData, StepRange, Steps, TICK_NS};
use rankscope_model::gauge::{OrderedF64, Sample};
use rankscope_model::machine::{Node, Placement};
use rankscope_model::record::{Batch, Launch, Record};
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::table::{Bounds, Max};
use rankscope_store::Reader;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use tempfile::TempDir;

/// A launch whose ranks all compute for three quarters of each step, and step once a tick.
#[derive(Clone, Copy)]
struct Job {
    /// The host of each rank, one letter for each.
    hosts: &'static str,
    /// The number of the first step.
    first: i64,
    steps: u64,
    /// The number of steps in a frame.
    width: u64,
    task: &'static str,
    /// Whether the step numbers are the application's own, and not a count of step hooks.
    gives_numbers: bool,
    has_steps: bool,
    /// Whether the launch reaches `MPI_Finalize`.
    ends: bool,
}

const JOB: Job = Job {
    hosts: "aabb",
    first: 1,
    steps: 20,
    width: 1,
    task: "old",
    gives_numbers: true,
    has_steps: true,
    ends: true,
};

impl Job {
    fn frame(&self, rank: u32, start: u64, end: u64) -> Frame {
        let (count, end_ns) = (end - start, end * TICK_NS);
        let elapsed_ns = count * TICK_NS;
        let steps = Steps {
            count,
            numbers: Bounds(Some((self.first + start as i64, self.first + end as i64 - 1))),
            physical_time: Max(self
                .gives_numbers
                .then_some(Sample { at_ns: end_ns, value: OrderedF64(0.0) })),
            ..Steps::default()
        };
        let patch = Patch {
            id: rank.into(),
            bounds: [[OrderedF64(0.0), OrderedF64(1.0)]].into_iter().collect(),
            ..Patch::default()
        };
        let data = FrameData {
            span_ns: Bounds(Some((end_ns - elapsed_ns, end_ns))),
            elapsed_ns,
            mpi_ns: elapsed_ns / 4,
            steps: if self.has_steps { steps } else { Steps::default() },
            tasks: [(SymbolId(1), TaskTime { calls: count, ..TaskTime::default() })].into_iter().collect(),
            patches: [(patch, PatchStats { until_ns: Max(end_ns), ..PatchStats::default() })]
                .into_iter()
                .collect(),
            ..FrameData::default()
        };
        let axis = if start > 0 && self.has_steps { Axis::Step } else { Axis::Tick };
        Frame { range: StepRange { axis, start, end }, data }
    }

    fn record(&self, folder: &TempDir) {
        let mut records =
            vec![Record::Launch(Launch { ranks: self.hosts.len() as u32, ..Launch::default() })];
        for (rank, host) in (0..).zip(self.hosts.chars()) {
            let (node, host) = (self.hosts.find(host).unwrap() as u32, host.to_string());
            records.push(Record::Node(Node { leader: node, host: host.clone(), ..Node::default() }));
            records.push(Record::Placement(Placement { rank, node, host, ..Placement::default() }));
            let later =
                (1..self.steps).step_by(self.width as usize).map(|at| (at, self.steps.min(at + self.width)));
            let frames = [(0, 1)].into_iter().chain(later).map(|(start, end)| self.frame(rank, start, end));
            let new_symbols =
                vec![Symbol::Task { parent: SymbolId::NONE, name: self.task.into(), reported: false }];
            records.push(Record::Batch(Batch {
                rank,
                new_symbols,
                frames: frames.collect(),
                last: self.ends,
            }));
        }
        records.extend(self.ends.then_some(Record::End));
        let mut bytes = Vec::new();
        records.iter().for_each(|record| encode(record, &mut bytes).unwrap());
        Segment::claim(folder.path()).unwrap().1.write_all(&bytes).unwrap();
    }
}

/// Reads one record in each poll, so that stopping and continuing is tested at every record.
fn read_all(reader: &mut Reader, run: &mut Run) {
    let mut before = None;
    while before.replace(run.revision) != Some(run.revision) {
        let one = |record| {
            run.apply(record);
            ControlFlow::Break(())
        };
        reader.poll(one).unwrap();
    }
}

fn joined(jobs: &[Job]) -> Run {
    let (folder, mut run) = (TempDir::new().unwrap(), Run::default());
    jobs.iter().for_each(|job| job.record(&folder));
    read_all(&mut Reader::joining(folder.path().into()), &mut run);
    run
}

/// Returns each rank's number of calls of `task`.
fn calls(run: &Run, slice: &Slice, task: &str) -> Vec<u64> {
    let in_data = |data: &FrameData| {
        data.tasks.iter().filter(|(id, _)| run.symbols.name(**id) == task).map(|(_, time)| time.calls).sum()
    };
    slice.ranks.values().map(|own| in_data(own)).collect()
}

fn patch_owners(slice: &Slice) -> Vec<u32> {
    let owns_one =
        |own: &FrameData| own.patches.iter().any(|(patch, data)| own.owns_patch_at_end(patch, data));
    slice.ranks.iter().filter(|(_, own)| owns_one(own)).map(|(&rank, _)| rank).collect()
}

fn steps(run: &Run, numbers: RangeInclusive<i64>) -> Slice {
    Slice::for_steps(run, &numbers).unwrap()
}

/// Returns the position and the step number of each restart.
fn markers(run: &Run) -> Vec<(u64, i64)> {
    run.annotations.markers.iter().map(|marker| (marker.position, marker.step)).collect()
}

const KILLED: Job = Job { ends: false, ..JOB };
const RESTART: Job = Job { hosts: "aa", first: 13, task: "new", ..JOB };

#[test]
fn repeated_steps_come_from_the_later_launch_even_inside_a_frame() {
    for width in [1, 4, 8, 32] {
        let run = joined(&[Job { width, ..KILLED }, RESTART]);
        let whole = Slice::whole(&run);
        assert_eq!(calls(&run, &whole, "old"), [12; 4]);
        assert_eq!(calls(&run, &whole, "new"), [20, 20, 0, 0]);
        assert_eq!((markers(&run), run.common_progress(), run.complete), (vec![(12, 12)], 32, true));
        assert_eq!(run.newest_ns(), 32 * TICK_NS);
        let first = steps(&run, 13..=13);
        assert_eq!((calls(&run, &first, "new"), first.range.unwrap().positions()), (vec![1, 1], 12..13));
    }
}

#[test]
fn ranks_absent_from_the_restart_are_finished_own_no_patches_and_are_not_idle() {
    let run = joined(&[KILLED, Job { ends: false, ..RESTART }]);
    assert_eq!(run.ranks.values().map(|rank| rank.finished).collect::<Vec<_>>(), [false, false, true, true]);
    assert_eq!(patch_owners(&steps(&run, 12..=12)), [0, 1, 2, 3]);
    for slice in [Slice::whole(&run), steps(&run, 10..=20)] {
        assert_eq!(patch_owners(&slice), [0, 1]);
        let Efficiency { load_balance, communication, .. } = Efficiency::compute(&slice).unwrap();
        assert!((load_balance - 1.0).abs() < 1e-9 && (communication - 0.75).abs() < 1e-9);
        assert_eq!(findings(&run, &slice), []);
    }
}

#[test]
fn ranks_that_come_later_start_at_the_restart() {
    let run = joined(&[Job { hosts: "a", ..KILLED }, Job { hosts: "aaa", ends: false, ..RESTART }]);
    assert_eq!((run.launch.ranks, run.common_progress()), (3, 32));
    assert_eq!(steps(&run, 13..=13).range.unwrap().positions(), 12..13);
}

#[test]
fn each_rank_is_on_the_node_where_it_last_ran() {
    let run = joined(&[Job { hosts: "aaabbc", ..KILLED }, Job { hosts: "db", ..RESTART }]);
    let hosts: String = run.ranks.values().map(|rank| &*run.nodes[&rank.placement.node].host).collect();
    assert_eq!((&*hosts, run.nodes.len()), ("dbabbc", 4));
}

#[test]
fn a_launch_that_is_repeated_whole_or_has_no_steps_is_only_marked() {
    let run = joined(&[
        KILLED,
        Job { task: "lost", ends: false, ..RESTART },
        Job { has_steps: false, ..KILLED },
        RESTART,
    ]);
    assert_eq!((markers(&run), run.common_progress()), (vec![(12, 12); 3], 32));
    assert_eq!(calls(&run, &Slice::whole(&run), "lost"), [0; 4]);
    let again = joined(&[KILLED, Job { first: 1, ..RESTART }]);
    assert_eq!((markers(&again), again.common_progress(), again.ranks.len()), (vec![(0, 0)], 20, 2));
}

#[test]
fn launches_without_numbers_or_without_steps_follow_one_another() {
    let counted = Job { gives_numbers: false, ..JOB };
    let run = joined(&[counted; 3]);
    assert_eq!(
        (markers(&run), Slice::whole(&run).steps().numbers.0),
        (vec![(20, 20), (40, 40)], Some((1, 60)))
    );
    let run = joined(&[Job { has_steps: false, ..JOB }, Job { has_steps: false, ..RESTART }]);
    assert_eq!((run.axis(), markers(&run), run.common_progress()), (Axis::Tick, vec![(20, 20)], 40));
    assert_eq!(calls(&run, &steps(&run, 21..=25), "new"), [5, 5]);
}

#[test]
fn a_launch_that_begins_during_reading_replaces_the_steps_that_it_repeats() {
    let (folder, mut run) = (TempDir::new().unwrap(), Run::default());
    KILLED.record(&folder);
    let mut reader = Reader::joining(folder.path().into());
    read_all(&mut reader, &mut run);
    assert_eq!(run.common_progress(), 20);
    RESTART.record(&folder);
    let deadline = Instant::now() + Duration::from_secs(30);
    while !run.complete && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(20));
        read_all(&mut reader, &mut run);
    }
    assert_eq!((calls(&run, &Slice::whole(&run), "old"), run.common_progress()), (vec![12; 4], 32));
}
