//! The parallel efficiencies of the POP method (Performance Optimisation and Productivity).
//!
//! Useful time is time outside MPI, file I/O and sleep. A rank that a restart added or removed counts for the share of the time
//! in which it ran. A slice is a range of steps, with each rank's measurements summed over it.

use std::collections::BTreeMap;

use rankscope_model::frame::FrameData;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use serde::Serialize;

/// The efficiencies of a range of steps, each from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Efficiency {
    /// The mean useful time over the greatest. Over many steps, it is an upper bound on the load balance of
    /// the single steps.
    pub load_balance: f64,
    /// The greatest useful time over the elapsed time.
    pub communication: f64,
    /// The product of the other two: the mean useful time over the elapsed time.
    pub parallel: f64,
}

impl Efficiency {
    /// The POP method calls for a closer look below this.
    pub const ACCEPTABLE: f64 = 0.8;

    /// Returns `None` until some useful time has been recorded.
    pub fn compute(slice: &Slice) -> Option<Self> {
        Self::with_useful(slice, FrameData::useful_ns)
    }

    /// Works as [`Self::compute`] does, but takes file I/O and sleep as useful too, and so describes only MPI.
    pub fn outside_mpi(slice: &Slice) -> Option<Self> {
        Self::with_useful(slice, FrameData::compute_ns)
    }

    fn with_useful(slice: &Slice, useful_ns: fn(&FrameData) -> u64) -> Option<Self> {
        let (ranks, active_fraction) = (|| slice.ranks.values(), slice.active_fraction());
        let loads = ranks().map(|data| useful_ns(data) as f64 / active_fraction(data));
        let most = loads.reduce(f64::max).filter(|&most| most > 0.0)?;
        let mean = ranks().map(|data| useful_ns(data) as f64).sum::<f64>()
            / ranks().map(|data| active_fraction(data)).sum::<f64>();
        let elapsed = slice.ranks.values().map(|data| data.elapsed_ns).max()? as f64;
        Some(Self { load_balance: mean / most, communication: most / elapsed, parallel: mean / elapsed })
    }
}

/// The load balance, split into two factors: between nodes and within them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct NodeBalance {
    /// The mean useful time of all ranks divided by the mean useful time on the busiest node.
    pub between_nodes: f64,
    /// The busiest node's mean useful time over the greatest of any rank.
    pub within_nodes: f64,
}

impl NodeBalance {
    /// Returns `None` until some useful time has been recorded.
    pub fn compute(run: &Run, slice: &Slice) -> Option<Self> {
        // For each node: its useful time, and its number of ranks.
        let (active_fraction, mut nodes) = (slice.active_fraction(), BTreeMap::new());
        let (mut all_ns, mut ranks) = (0.0, 0.0);
        for (&rank, data) in &slice.ranks {
            let node: &mut (f64, f64) = nodes.entry(run.node_of(rank)).or_default();
            *node = (node.0 + data.useful_ns() as f64, node.1 + active_fraction(data));
            (all_ns, ranks) = (all_ns + data.useful_ns() as f64, ranks + active_fraction(data));
        }
        let between_nodes = all_ns / ranks / nodes.values().map(|node| node.0 / node.1).reduce(f64::max)?;
        Some(Self { between_nodes, within_nodes: Efficiency::compute(slice)?.load_balance / between_nodes })
    }
}

/// Cuts a slice into at most `max_count` consecutive slices, as far as the recording's resolution allows.
/// They hold only the ranks' times, which is enough for the efficiencies.
pub fn subranges<'a>(run: &'a Run, slice: &Slice, max_count: u64) -> impl Iterator<Item = Slice> + use<'a> {
    let all = slice.range.map_or(0..run.max_progress(), |range| range.positions());
    let width = (all.end - all.start).div_ceil(max_count).checked_next_power_of_two().unwrap_or(u64::MAX);
    let mut start = all.start;
    std::iter::from_fn(move || {
        let subrange = (start < all.end)
            .then(|| Slice::times_at(run, start..start.saturating_add(width).min(all.end)))?;
        start = subrange.range?.end;
        Some(subrange)
    })
}
