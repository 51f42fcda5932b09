//! Tests of placement advice, rebalancing and pattern detection, on generated runs whose best answers follow
//! from arithmetic. This file builds those runs.

mod patterns;
mod placement;
mod rebalance;

use std::collections::BTreeMap;

use rankscope_analysis::text::{DescribedFinding, findings};
use rankscope_model::application::{Patch, PatchStats, TaskTime};
use rankscope_model::call_site::{CallSite, CodeAddress};
use rankscope_model::communication::{Peer, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::frame::{Axis, Frame, FrameData, StepRange, Steps};
use rankscope_model::machine::Placement;
use rankscope_model::record::{Batch, Launch, Record};
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::table::{Bounds, Max};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

const STEPS: u64 = 100;
const ELAPSED_NS: u64 = 1_000_000_000;
/// The id of the only task.
const WORK: SymbolId = SymbolId(1);
/// The number of call sites. The last receives, and the others send.
const SITES: u32 = 8;

/// A generated run, in which each rank has one frame that covers all steps.
struct Job {
    ranks: Vec<FrameData>,
    /// The node of each rank, given as the lowest rank on it.
    nodes: Vec<u32>,
    /// The traffic of each rank before its first step hook.
    set_up: BTreeMap<u32, FrameData>,
}

impl Job {
    fn new(ranks: u32) -> Self {
        let data = FrameData {
            span_ns: Bounds(Some((0, ELAPSED_NS))),
            elapsed_ns: ELAPSED_NS,
            mpi_ns: ELAPSED_NS / 2,
            steps: Steps { count: STEPS, numbers: Bounds(Some((1, STEPS as i64))), ..Steps::default() },
            ..FrameData::default()
        };
        Self { ranks: vec![data; ranks as usize], nodes: vec![0; ranks as usize], set_up: BTreeMap::new() }
    }

    /// Places each `size` consecutive ranks on one node.
    fn on_nodes_of(mut self, size: u32) -> Self {
        (0..).zip(&mut self.nodes).for_each(|(rank, node)| *node = rank / size * size);
        self
    }

    /// Records `messages` of `size` bytes at both ends. Each byte takes a nanosecond at each end.
    fn send(&mut self, site: u32, (from, to): (u32, u32), messages: u64, size: u64) {
        for (rank, peer, site) in [(from, Peer::To(to), site), (to, Peer::From(from), SITES - 1)] {
            let stats = self.ranks[rank as usize].traffic.row(link(site, peer));
            stats.messages += messages;
            stats.bytes += messages * size;
            stats.time_ns += messages * size;
        }
    }

    fn send_in_set_up(&mut self, site: u32, (from, to): (u32, u32), messages: u64) {
        let stats = TrafficStats { messages, bytes: 8 * messages, time_ns: 0 };
        *self.set_up.entry(from).or_default().traffic.row(link(site, Peer::To(to))) = stats;
    }

    /// Adds a halo exchange in each step. `ranks` gives the rank at each position of the grid. A message
    /// across a face has `size` bytes, one across an edge a 16th of that, and one across a corner a 256th.
    fn halo(&mut self, dims: &[u32], periodic: &[bool], corners: bool, ranks: &[u32], size: u64) {
        // Each digit of `code` in base 3 is a shift of -1, 0 or 1 along one axis.
        for (position, code) in (0..ranks.len())
            .flat_map(|position| (0..3_u32.pow(dims.len() as u32)).map(move |it| (position, it)))
        {
            let (mut rest, mut other, mut stride, mut shifted_axes) = (position as i64, Some(0), 1, 0);
            for (axis, dim) in dims.iter().map(|&dim| i64::from(dim)).enumerate().rev() {
                let shift = i64::from(code / 3_u32.pow(axis as u32) % 3) - 1;
                let at = Some(rest % dim + shift).filter(|at| periodic[axis] || (0..dim).contains(at));
                other = other.zip(at).map(|(other, at)| other + at.rem_euclid(dim) * stride);
                (rest, stride, shifted_axes) = (rest / dim, stride * dim, shifted_axes + shift.abs());
            }
            if let Some(other) = other.filter(|_| shifted_axes == 1 || (corners && shifted_axes > 1)) {
                self.send(
                    0,
                    (ranks[position], ranks[other as usize]),
                    STEPS,
                    size >> (4 * (shifted_axes - 1)),
                );
            }
        }
    }

    /// Sets a rank's compute time. The rest of its time is in MPI.
    fn compute(&mut self, rank: u32, ns: u64) {
        self.ranks[rank as usize].mpi_ns = ELAPSED_NS - ns;
    }

    /// Gives a rank a patch, and adds the patch's cost to the rank's compute time.
    fn patch(&mut self, rank: u32, patch: Patch, ns: u64, is_timed: bool) {
        let own = &mut self.ranks[rank as usize];
        own.mpi_ns -= ns;
        if is_timed {
            *own.patch_tasks.row((patch.id, WORK)) = TaskTime { calls: STEPS, compute_ns: ns, mpi_ns: 0 };
        }
        *own.patches.row(patch) =
            PatchStats { owned_ns: ELAPSED_NS, steps: STEPS, until_ns: Max(ELAPSED_NS) };
    }

    fn run(&self) -> (Run, Slice) {
        let mut run = Run::default();
        run.apply(Record::Launch(Launch { ranks: self.ranks.len() as u32, ..Launch::default() }));
        let site = |offset: u32| {
            let address = CodeAddress { module: "solver".into(), offset: offset.into() };
            Symbol::Site(CallSite {
                function: if offset == SITES - 1 { "MPI_Recv" } else { "MPI_Send" }.into(),
                address,
            })
        };
        let work = Symbol::Task { parent: SymbolId::NONE, name: "work".into(), reported: false };
        let symbols: Vec<_> = [work].into_iter().chain((0..SITES).map(site)).collect();
        for ((rank, data), &node) in (0..).zip(&self.ranks).zip(&self.nodes) {
            run.apply(Record::Placement(Placement {
                rank,
                node,
                host: format!("n{node}"),
                ..Placement::default()
            }));
            let frame = |axis, end, data: &FrameData| Frame {
                range: StepRange { axis, start: 0, end },
                data: data.clone(),
            };
            let set_up = self.set_up.get(&rank).map(|data| frame(Axis::Tick, 1, data));
            let frames = set_up.into_iter().chain([frame(Axis::Step, STEPS, data)]).collect();
            run.apply(Record::Batch(Batch { rank, new_symbols: symbols.clone(), frames, last: true }));
        }
        run.apply(Record::End);
        let slice = Slice::whole(&run);
        (run, slice)
    }

    /// Returns the findings whose kind starts with `prefix`.
    fn findings(&self, prefix: &str) -> Vec<DescribedFinding> {
        let (run, slice) = self.run();
        findings(&run, &slice).into_iter().filter(|finding| finding.kind.starts_with(prefix)).collect()
    }
}

fn link(site: u32, peer: Peer) -> TrafficKey {
    TrafficKey { kind: TrafficKind::PointToPoint, peer, task: SymbolId::NONE, site: SymbolId(site + 2) }
}

/// Returns a pseudo-random number that depends only on the arguments.
fn noise(seed: u64, index: u64) -> u64 {
    let mixed = (seed << 32 | index).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 20
}

/// Returns the numbers below `count` in a pseudo-random order, or in ascending order for seed 0.
fn shuffled(count: u32, seed: u64) -> Vec<u32> {
    let mut ranks: Vec<u32> = (0..count).collect();
    ranks.sort_by_key(|&rank| if seed == 0 { 0 } else { noise(seed, rank.into()) });
    ranks
}

/// Returns a run with a halo exchange on a grid, whose ranks are shuffled by `seed`.
fn stencil(dims: &[u32], periodic: bool, corners: bool, seed: u64) -> Job {
    let mut job = Job::new(dims.iter().product());
    job.halo(dims, &vec![periodic; dims.len()], corners, &shuffled(dims.iter().product(), seed), FACE);
    job
}

/// The size in bytes of a message across a face.
const FACE: u64 = 1 << 18;
