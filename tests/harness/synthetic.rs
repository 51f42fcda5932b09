//! Generates a run of any size, for tests and benchmarks that need a recording but no MPI job.
//!
//! The ranks form a periodic grid, in which each exchanges a halo with up to 26 neighbours. Each rank owns
//! some patches, which are boxes of the simulated domain, and a costly spot moves through the domain as the
//! run goes on. A frame holds what one rank did over a range of steps.

use std::io::Write;
use std::ops::Range;
use std::path::Path;

use rankscope_format::Segment;
use rankscope_model::application::{Patch, PatchStats, TaskTime};
use rankscope_model::call_site::{CallSite, CodeAddress};
use rankscope_model::communication::{CallStats, Peer, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::frame::{Axis, Frame, FrameData, StepRange, Steps};
use rankscope_model::gauge::{Gauge, OrderedF64};
use rankscope_model::machine::{
    Cpus, Gpu, HardwareKind, HardwareObject, Node, NodeDevices, Placement, metrics,
};
use rankscope_model::record::{Batch, Launch, Record};
use rankscope_model::symbols::{Domain, MergeRule, MetricDescriptor, Symbol, SymbolId};
use rankscope_model::table::{Bounds, Max};
use rankscope_store::run::Run;

/// The length of every step.
pub const STEP_NS: u64 = 40_000_000;
const NODES_PER_LEAF_SWITCH: u32 = 8;
const LEAVES_PER_SPINE_SWITCH: u32 = 16;
/// This id and those below follow the order of [`Synthetic::symbols`].
pub(crate) const FLUX: SymbolId = SymbolId(1);
pub(crate) const REACT: SymbolId = SymbolId(2);
pub(crate) const HALO: SymbolId = SymbolId(3);
const WAITALL: SymbolId = SymbolId(4);
const ALLREDUCE: SymbolId = SymbolId(5);
const MEMORY: SymbolId = SymbolId(6);
pub(crate) const WORLD: SymbolId = SymbolId(7);
pub(crate) const ISEND_SITE: SymbolId = SymbolId(8);
pub(crate) const WAITALL_SITE: SymbolId = SymbolId(9);
pub(crate) const ALLREDUCE_SITE: SymbolId = SymbolId(10);

/// The shape of a generated run.
#[derive(Clone, Copy)]
pub struct Synthetic {
    /// The number of ranks along x, y and z. With one rank along z, the patches are two-dimensional.
    pub grid: [u32; 3],
    /// The number of ranks on each node, which is also its number of cores.
    pub ranks_per_node: u32,
    /// The number of patches along x and y in each rank's part of the domain.
    pub patches: [u32; 2],
    /// The number of frames of each rank.
    pub frames: u64,
    /// The number of steps that each frame covers.
    pub steps_per_frame: u64,
}

impl Synthetic {
    /// Returns the number of ranks.
    pub fn ranks(&self) -> u32 {
        self.grid.iter().product()
    }

    /// Returns the run as a reader would have it after loading the recording.
    pub fn run(&self) -> Run {
        let mut run = Run::default();
        self.records().for_each(|record| run.apply(record));
        run
    }

    /// Adds the recording to `folder` as its next segment.
    pub fn write(&self, folder: &Path) {
        write_recording(folder, self.records());
    }

    /// Returns all records of the run, in the order in which a job would write them.
    pub fn records(&self) -> impl Iterator<Item = Record> {
        let ranks = self.ranks();
        let launch = Launch { command: vec!["synthetic".into()], ranks, ..Launch::default() };
        let symbols = self.symbols();
        let batch = move |(index, rank): (u64, u32)| {
            let new_symbols = if index == 0 { symbols.clone() } else { Vec::new() };
            Record::Batch(Batch {
                rank,
                new_symbols,
                frames: vec![
                    self.frame(rank, index * self.steps_per_frame..(index + 1) * self.steps_per_frame),
                ],
                last: index + 1 == self.frames,
            })
        };
        let batches =
            (0..self.frames).flat_map(move |index| (0..ranks).map(move |rank| (index, rank))).map(batch);
        let initial = (0..ranks).flat_map(|rank| self.initial_records(rank));
        [Record::Launch(launch)].into_iter().chain(initial).chain(batches).chain([Record::End])
    }

    /// Returns the records that a rank sends at its start: its placement and then, for the first rank of a
    /// node, that node's devices and hardware.
    pub fn initial_records(&self, rank: u32) -> Vec<Record> {
        let (number, cores) = (rank / self.ranks_per_node, self.ranks_per_node);
        let (leader, host) = (number * cores, format!("node{number:03}"));
        let placement = Placement { rank, node: leader, host: host.clone(), cpus: Cpus(vec![rank - leader]) };
        let mut records = vec![Record::Placement(placement)];
        if rank == leader {
            let parts = |kind, size: u32, bytes| {
                let cpus = move |index: u32| Cpus((index * size..(index + 1) * size).collect());
                (0..cores / size).map(move |index| HardwareObject { kind, index, cpus: cpus(index), bytes })
            };
            let half = cores.div_ceil(2);
            let parts =
                (parts(HardwareKind::Package, half, 0).chain(parts(HardwareKind::Numa, half, 128 << 30)))
                    .chain(parts(HardwareKind::Cache(3), half.min(32), 32 << 20))
                    .chain(parts(HardwareKind::Cache(2), 1, 1 << 20))
                    .chain(parts(HardwareKind::Core, 1, 0));
            let cpus = Cpus((0..cores).collect());
            let leaf = number / NODES_PER_LEAF_SWITCH;
            let gpu =
                |index| Gpu { name: format!("gpu{index}"), model: "synthetic".into(), cpus: cpus.clone() };
            let switches = vec![format!("spine{}", leaf / LEAVES_PER_SPINE_SWITCH), format!("leaf{leaf}")];
            let gpus = (0..cores / 32).map(gpu).collect();
            records.push(Record::NodeDevices(NodeDevices { leader, switches, gpus }));
            records.push(Record::Node(Node {
                leader,
                host,
                allowed: cpus.clone(),
                cpus,
                objects: parts.collect(),
            }));
        }
        records
    }

    /// Returns the names that the frames refer to, in the order of their ids from 1.
    pub fn symbols(&self) -> Vec<Symbol> {
        let tasks = ["flux", "react", "halo"].map(|name| Symbol::Task {
            parent: SymbolId::NONE,
            name: name.into(),
            reported: false,
        });
        let functions = ["MPI_Waitall", "MPI_Allreduce"].map(|name| Symbol::Function(name.into()));
        let (name, unit) = (metrics::RESIDENT_MEMORY.into(), "bytes".into());
        let memory = Symbol::Metric(MetricDescriptor {
            name,
            unit,
            domain: Domain::Machine,
            merge_rule: MergeRule::Gauge,
        });
        let world = Symbol::Group((0..self.ranks()).collect());
        let sites = [("MPI_Isend", 0x1100), ("MPI_Waitall", 0x1200), ("MPI_Allreduce", 0x1300)].map(
            |(function, offset)| {
                Symbol::Site(CallSite {
                    function: function.into(),
                    address: CodeAddress { module: "synthetic".into(), offset },
                })
            },
        );
        tasks.into_iter().chain(functions).chain([memory, world]).chain(sites).collect()
    }

    /// Returns the position of a rank in the grid.
    fn coordinates(&self, rank: u32) -> [u32; 3] {
        let [across, along, _] = self.grid;
        [rank % across, rank / across % along, rank / across / along]
    }

    /// Returns a rank's frame for the steps at `positions`, which count from 0.
    pub fn frame(&self, rank: u32, positions: Range<u64>) -> Frame {
        let (steps, start) = (positions.end - positions.start, positions.start);
        let index = start / self.steps_per_frame;
        let (elapsed_ns, end_ns) = (steps * STEP_NS, (start + steps) * STEP_NS);
        let progress = index as f64 / self.frames as f64;
        let (spot, coordinates) = ([0.3 + 0.3 * progress, 0.35, 0.55], self.coordinates(rank));
        let (count, axes) = (self.patches[0] * self.patches[1], if self.grid[2] > 1 { 3 } else { 2 });
        let patch = |number: u32| {
            let (parts, part) = (
                [self.patches[0], self.patches[1], 1],
                [number % self.patches[0], number / self.patches[0], 0],
            );
            let edge = |axis: usize, end: u32| {
                f64::from(coordinates[axis] * parts[axis] + part[axis] + end)
                    / f64::from(self.grid[axis] * parts[axis])
            };
            let distance: f64 =
                (0..axes).map(|axis| (edge(axis, 0).midpoint(edge(axis, 1)) - spot[axis]).powi(2)).sum();
            let id = u64::from(rank * count + number);
            let noise = ((id + index).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54) as f64 / 1024.0;
            let share = |of_step: f64| TaskTime {
                calls: steps,
                compute_ns: (elapsed_ns as f64 * of_step / f64::from(count)) as u64,
                mpi_ns: 0,
            };
            let heat = (0.4 + 0.6 * progress) * (-distance / 0.03).exp();
            let tasks = [((id, FLUX), share(0.2 + 0.02 * noise)), ((id, REACT), share(0.05 + 0.6 * heat))];
            let bounds = (0..axes).map(|axis| [0, 1].map(|end| OrderedF64(edge(axis, end)))).collect();
            let stats = PatchStats { owned_ns: elapsed_ns, steps, until_ns: Max(end_ns) };
            ((Patch { id, level: 0, cells: 4096, bounds }, stats), tasks)
        };
        let (patches, tasks): (Vec<_>, Vec<_>) = (0..count).map(patch).unzip();
        let (patches, patch_tasks) = (patches.into(), tasks.concat().into());
        let mut data = FrameData { elapsed_ns, patches, patch_tasks, ..FrameData::default() };
        data.tasks = data.patch_tasks.iter().map(|(&(_, task), &time)| (task, time)).collect();
        data.mpi_ns = elapsed_ns - data.tasks.values().map(|time| time.compute_ns).sum::<u64>();
        let waiting_ns = elapsed_ns / 20;
        *data.tasks.row(HALO) = TaskTime { calls: steps, compute_ns: 0, mpi_ns: waiting_ns };
        *data.functions.row(WAITALL) = CallStats { calls: steps, time_ns: waiting_ns, bytes: 0 };
        *data.functions.row(ALLREDUCE) =
            CallStats { calls: steps, time_ns: data.mpi_ns - waiting_ns, bytes: 8 * steps };
        data.call_sites =
            [WAITALL_SITE, ALLREDUCE_SITE].into_iter().zip(data.functions.values().copied()).collect();
        *data.gauges.row(MEMORY) = Gauge::from_sample(f64::from(500 + coordinates[0]) * 1e6, end_ns);
        let sum = TrafficStats { messages: steps, bytes: 8 * steps, time_ns: data.mpi_ns - waiting_ns };
        let collective = (
            TrafficKey {
                kind: TrafficKind::Collective,
                peer: Peer::ToGroup(WORLD),
                task: SymbolId::NONE,
                site: ALLREDUCE_SITE,
            },
            sum,
        );
        data.traffic = self.halo(rank, steps, waiting_ns).chain([collective]).collect();
        data.span_ns = Bounds(Some((end_ns - elapsed_ns, end_ns)));
        data.steps = Steps {
            count: steps,
            numbers: Bounds(Some((start as i64 + 1, (start + steps) as i64))),
            ..Steps::default()
        };
        Frame { range: StepRange { axis: Axis::Step, start, end: start + steps }, data }
    }

    /// Returns the traffic of a rank with its neighbours. In each step a face takes 128 KiB, an edge 4 KiB
    /// and a corner 128 bytes.
    fn halo(
        &self,
        rank: u32,
        steps: u64,
        waiting_ns: u64,
    ) -> impl Iterator<Item = (TrafficKey, TrafficStats)> {
        let (coordinates, grid) = (self.coordinates(rank), self.grid);
        let offsets = (0..27).map(|index| [index % 3, index / 3 % 3, index / 9]);
        let offsets = offsets.filter(move |offset| {
            *offset != [1; 3] && (0..3).all(|axis| grid[axis] > 1 || offset[axis] == 1)
        });
        offsets.flat_map(move |offset| {
            let [x, y, z] =
                [0, 1, 2].map(|axis| (coordinates[axis] + grid[axis] + offset[axis] - 1) % grid[axis]);
            let bytes = steps * (128 << (5 * offset.iter().filter(|&&along| along == 1).count()));
            let peer = (z * grid[1] + y) * grid[0] + x;
            let link = |peer, site, time_ns| {
                (
                    TrafficKey { kind: TrafficKind::PointToPoint, peer, task: HALO, site },
                    TrafficStats { messages: steps, bytes, time_ns },
                )
            };
            [link(Peer::To(peer), ISEND_SITE, 0), link(Peer::From(peer), WAITALL_SITE, waiting_ns / 26)]
        })
    }
}

/// Writes `records` into `folder` as its next segment, which is the file of one launch.
pub fn write_recording(folder: &Path, records: impl IntoIterator<Item = Record>) {
    let mut file = std::io::BufWriter::new(Segment::claim(folder).unwrap().1);
    for record in records {
        let mut bytes = Vec::new();
        rankscope_format::encode(&record, &mut bytes).unwrap();
        file.write_all(&bytes).unwrap();
    }
    file.flush().unwrap();
}
