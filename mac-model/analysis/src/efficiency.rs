//! The POP efficiencies, with useful time being time outside MPI.

use std::collections::BTreeMap;
use std::fmt;

use rankscope_model::text::percent;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Efficiency {
    /// Mean useful time over the greatest. Over many steps it is an upper bound on that of each step.
    pub load_balance: f64,
    /// The greatest useful time over the elapsed time.
    pub communication: f64,
    /// Their product.
    pub parallel: f64,
}

impl Efficiency {
    /// The POP method calls for a closer look below this.
    pub const ACCEPTABLE: f64 = 0.8;

    /// `None` until some useful time has been recorded.
    pub fn compute(slice: &Slice) -> Option<Self> {
        let (ranks, presence) = (|| slice.ranks.values(), slice.active_fraction());
        let loads = ranks().map(|activity| activity.compute_ns() as f64 / presence(activity));
        let most = loads.reduce(f64::max).filter(|&most| most > 0.0)?;
        let mean = ranks().map(|own| own.compute_ns() as f64).sum::<f64>()
            / ranks().map(|own| presence(own)).sum::<f64>();
        let elapsed = slice.ranks.values().map(|activity| activity.elapsed_ns).max()? as f64;
        Some(Self { load_balance: mean / most, communication: most / elapsed, parallel: mean / elapsed })
    }
}

/// The two factors of the load balance.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct NodeBalance {
    /// Mean useful time over that of the busiest node's ranks.
    pub between_nodes: f64,
    /// That node's mean over the greatest useful time of any rank.
    pub within_nodes: f64,
}

impl NodeBalance {
    pub fn compute(run: &Run, slice: &Slice) -> Option<Self> {
        let (presence, mut nodes) = (slice.active_fraction(), BTreeMap::new());
        let (mut all_ns, mut ranks) = (0.0, 0.0);
        for (&rank, own) in &slice.ranks {
            let node: &mut (f64, f64) = nodes.entry(run.node_of(rank)).or_default();
            *node = (node.0 + own.compute_ns() as f64, node.1 + presence(own));
            (all_ns, ranks) = (all_ns + own.compute_ns() as f64, ranks + presence(own));
        }
        let between_nodes = all_ns / ranks / nodes.values().map(|node| node.0 / node.1).reduce(f64::max)?;
        Some(Self { between_nodes, within_nodes: Efficiency::compute(slice)?.load_balance / between_nodes })
    }
}

impl fmt::Display for NodeBalance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Load balance is {} between nodes × {} within them.",
            percent(self.between_nodes),
            percent(self.within_nodes)
        )
    }
}

/// The slice cut into at most `most` stretches of steps, as far as the recording's resolution allows.
pub fn subranges<'a>(run: &'a Run, slice: &Slice, most: u64) -> impl Iterator<Item = Slice> + use<'a> {
    let all = slice.range.map_or(0..run.max_progress(), |window| window.positions());
    let width = (all.end - all.start).div_ceil(most).checked_next_power_of_two().unwrap_or(u64::MAX);
    let mut start = all.start;
    std::iter::from_fn(move || {
        let stretch =
            (start < all.end).then(|| Slice::at(run, start..start.saturating_add(width).min(all.end)))?;
        start = stretch.range?.end;
        Some(stretch)
    })
}
