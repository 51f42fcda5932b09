//! Generates the recording of a small job whose times the test dictates.
//!
//! In every step each rank does some work, sends a halo to the next rank of a ring, and
//! waits in `MPI_Barrier` for the slowest rank. Tests of what rankscope concludes from times use such a recording,
//! because a pause of the machine can change the times of a real job.

use std::path::Path;

use rankscope_model::application::{Patch, TaskTime};
use rankscope_model::communication::{CallStats, Peer, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::frame::{Axis, Frame, FrameData, StepRange, Steps, WorstStep};
use rankscope_model::gauge::OrderedF64;
use rankscope_model::machine::{Cpus, HardwareKind, HardwareObject, Node, Placement};
use rankscope_model::record::{Batch, Launch, Metadata, Record};
use rankscope_model::symbols::{Symbol, SymbolId, Symbols};
use rankscope_model::table::{Bounds, Max};

use crate::synthetic::write_recording;

const NS_PER_MS: f64 = 1e6;
/// The time that the slowest rank spends in the barrier.
const BARRIER_NS: u64 = 10_000;

/// The shape of a generated job. All ranks are on one node, and leave no core free.
#[derive(Clone, Copy)]
pub struct Lockstep {
    /// The name of the program, as reports and window titles show it.
    pub program: &'static str,
    /// The number of ranks.
    pub ranks: u32,
    /// How many consecutive ranks are bound to each core.
    pub ranks_per_core: u32,
    /// The number of steps. Each has a frame of its own.
    pub steps: u64,
    /// The bytes that a rank sends in a step. They are also recorded as the metadata `halo`.
    pub halo_bytes: u64,
}

/// What one rank does in a step, before the barrier. Tasks are named by paths such as `solve/flux`.
#[derive(Default)]
pub struct StepWork {
    symbols: Symbols,
    data: FrameData,
}

impl StepWork {
    /// Adds compute time outside any task.
    pub fn compute(&mut self, ms: f64) {
        self.data.elapsed_ns += (ms * NS_PER_MS) as u64;
    }

    /// Adds compute time in a task, on the square patch with this id, lower corner and side.
    pub fn patch_task(&mut self, (id, corner, side): (u64, [f64; 2], f64), path: &str, ms: f64) {
        let bounds = corner.iter().map(|&lower| [lower, lower + side].map(OrderedF64)).collect();
        let (task, ns) = (self.task_id(path), (ms * NS_PER_MS) as u64);
        self.data.patches.row(Patch { id, level: 0, cells: 100, bounds });
        for time in [self.data.patch_tasks.row((id, task)), self.data.tasks.row(task)] {
            time.calls += 1;
            time.compute_ns += ns;
        }
        self.data.elapsed_ns += ns;
        // The enclosing task is entered too, and has no time of its own.
        if let Some((outer, _)) = path.rsplit_once('/') {
            self.patch_task((id, corner, side), outer, 0.0);
        }
    }

    /// Sets the time that one thread spends in a task. It does not add to the length of the rank's step.
    pub fn thread_task(&mut self, thread: u32, path: &str, compute_ms: f64, mpi_ms: f64) {
        let [compute_ns, mpi_ns] = [compute_ms, mpi_ms].map(|ms| (ms * NS_PER_MS) as u64);
        let task = self.task_id(path);
        *self.data.thread_tasks.row((thread, task)) = TaskTime { calls: 1, compute_ns, mpi_ns };
    }

    /// Sets a counter whose unit is nanoseconds.
    pub fn time_counter(&mut self, counter: Symbol, ms: f64) {
        *self.data.counters.row(self.symbols.intern(counter)) = (ms * NS_PER_MS) as u64;
    }

    /// Adds an `MPI_Alltoall` that takes no time, and sends this many bytes to each other rank of `ranks`.
    pub fn all_to_all(&mut self, ranks: u32, bytes: u64) {
        let peer = Peer::ToGroup(self.symbols.intern(Symbol::Group((0..ranks).collect())));
        let task = self.task_id("transpose");
        let key = TrafficKey { kind: TrafficKind::Collective, peer, task, site: SymbolId::NONE };
        *self.data.traffic.row(key) = TrafficStats { messages: 1, bytes, time_ns: 0 };
    }

    fn task_id(&mut self, path: &str) -> SymbolId {
        path.split('/').fold(SymbolId::NONE, |parent, name| {
            self.symbols.intern(Symbol::Task { parent, name: name.into(), reported: false })
        })
    }
}

impl Lockstep {
    /// Ten steps on two ranks. Tests override the fields that matter to them.
    pub const PAIR: Self = Self { program: "solver", ranks: 2, ranks_per_core: 1, steps: 10, halo_bytes: 8 };

    /// Adds the recording to `folder` as its next segment. `describe` gives the work of a rank in every step.
    pub fn write(&self, folder: &Path, describe: impl Fn(u32, &mut StepWork)) {
        self.write_varying(folder, |rank, _, work| describe(rank, work));
    }

    /// Works as [`Self::write`] does, but `describe` is also given the number of the step, counted from 1.
    pub fn write_varying(&self, folder: &Path, describe: impl Fn(u32, u64, &mut StepWork)) {
        let mut ranks = Vec::from_iter((0..self.ranks).map(|_| (StepWork::default(), Vec::new())));
        let mut start_ns = 0;
        for step in 0..self.steps {
            (0..).zip(&mut ranks).for_each(|(rank, (work, _))| describe(rank, step + 1, work));
            let step_ns = ranks.iter().map(|(work, _)| work.data.elapsed_ns).max().unwrap() + BARRIER_NS;
            for (rank, (work, frames)) in (0..).zip(&mut ranks) {
                self.add_communication(rank, work, step_ns);
                frames.push(frame(step, start_ns, std::mem::take(&mut work.data)));
            }
            start_ns += step_ns;
        }

        let launch = Launch { command: vec![self.program.into()], ranks: self.ranks, ..Launch::default() };
        let halo = Metadata { rank: 0, key: "halo".into(), value: self.halo_bytes.to_string() };
        let mut records = vec![Record::Launch(launch), Record::Metadata(halo)];
        records.extend(self.machine_records());
        for (rank, (work, frames)) in (0..).zip(ranks) {
            let new_symbols = work.symbols.all()[1..].into();
            records.push(Record::Batch(Batch { rank, new_symbols, frames, last: true }));
        }
        records.push(Record::End);
        write_recording(folder, records);
    }

    /// Returns the records that describe the node, which has one NUMA domain, and the core of each rank.
    fn machine_records(&self) -> Vec<Record> {
        let cores = self.ranks / self.ranks_per_core;
        let (host, cpus) = (String::from("node000"), Cpus((0..cores).collect()));
        let numa = HardwareObject { kind: HardwareKind::Numa, index: 0, cpus: cpus.clone(), bytes: 1 << 30 };
        let core =
            |index| HardwareObject { kind: HardwareKind::Core, index, cpus: Cpus(vec![index]), bytes: 0 };
        let objects = [numa].into_iter().chain((0..cores).map(core)).collect();
        let node = Node { leader: 0, host: host.clone(), allowed: cpus.clone(), cpus, objects };
        let placement = |rank| {
            let cpus = Cpus(vec![rank / self.ranks_per_core]);
            Record::Placement(Placement { rank, node: 0, host: host.clone(), cpus })
        };
        (0..self.ranks).map(placement).chain([Record::Node(node)]).collect()
    }

    /// Adds the halo messages, and a barrier that fills the rest of the step.
    fn add_communication(&self, rank: u32, StepWork { symbols, data }: &mut StepWork, step_ns: u64) {
        let barrier_ns = step_ns - data.elapsed_ns;
        (data.elapsed_ns, data.mpi_ns) = (step_ns, barrier_ns);
        let [barrier, sendrecv] =
            ["MPI_Barrier", "MPI_Sendrecv"].map(|name| symbols.intern(Symbol::Function(name.into())));
        *data.functions.row(barrier) = CallStats { calls: 1, time_ns: barrier_ns, bytes: 0 };
        *data.functions.row(sendrecv) = CallStats { calls: 1, time_ns: 0, bytes: 2 * self.halo_bytes };
        let world = symbols.intern(Symbol::Group((0..self.ranks).collect()));
        for (kind, peer, bytes, time_ns) in [
            (TrafficKind::PointToPoint, Peer::To((rank + 1) % self.ranks), self.halo_bytes, 0),
            (TrafficKind::PointToPoint, Peer::From((rank + self.ranks - 1) % self.ranks), self.halo_bytes, 0),
            (TrafficKind::Collective, Peer::ToGroup(world), 0, barrier_ns),
        ] {
            let key = TrafficKey { kind, peer, task: SymbolId::NONE, site: SymbolId::NONE };
            *data.traffic.row(key) = TrafficStats { messages: 1, bytes, time_ns };
        }
    }
}

/// Makes the frame of the step at `position`, counted from 0, out of a rank's data.
fn frame(position: u64, start_ns: u64, mut data: FrameData) -> Frame {
    let (time_ns, number) = (data.elapsed_ns, position as i64 + 1);
    let end_ns = start_ns + time_ns;
    data.span_ns = Bounds(Some((end_ns - time_ns, end_ns)));
    let worst = Max(Some(WorstStep { time_ns, number }));
    data.steps = Steps { count: 1, numbers: Bounds(Some((number, number))), worst, ..Steps::default() };
    for patch in data.patches.values_mut() {
        (patch.owned_ns, patch.steps, patch.until_ns) = (time_ns, 1, Max(end_ns));
    }
    Frame { range: StepRange { axis: Axis::Step, start: position, end: position + 1 }, data }
}
