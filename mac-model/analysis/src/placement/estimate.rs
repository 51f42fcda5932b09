//! Estimates the gain of a better placement quickly enough for every picture, where the full search would be
//! too slow.
//!
//! The gain is the drop in the bytes that pass between nodes. A slice is a range of steps, with each rank's
//! measurements summed over it.

use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rustc_hash::FxHashMap;

use super::advice::advise;
use super::gain::{Gain, count_bytes};
use super::greedy_fill::fill;
use crate::flows::Flows;

/// With at most this many ranks and entries of traffic together, the full search is quick enough.
const MAX_SIZE_FOR_FULL_SEARCH: usize = 4000;
/// The estimate fills at most this many nodes.
const TRIAL_NODES: usize = 32;
/// It stops sooner once those nodes hold this many ranks.
const TRIAL_RANKS: usize = 4096;

/// Returns the gain, and whether it is exactly what [`advise`] predicts. If it is not, a few nodes were
/// filled greedily, and their share of off-node bytes was taken as the share for all nodes.
pub fn estimate(run: &Run, slice: &Slice) -> (Gain, bool) {
    let flows = Flows::new(run, slice);
    let nodes: Vec<u32> = run.ranks.values().map(|history| history.placement.node).collect();
    let gain = count_bytes(&flows, &nodes, &nodes);
    if gain.present == 0 {
        return (gain, true);
    }
    if flows.links() + nodes.len() <= MAX_SIZE_FOR_FULL_SEARCH {
        return (advise(run, slice).gain, true);
    }
    let mut sizes: FxHashMap<u32, usize> = FxHashMap::default();
    nodes.iter().for_each(|&node| *sizes.entry(node).or_default() += 1);
    let (sample, mut taken) = (flows.sample(), vec![false; nodes.len()]);
    let edges = |vertex| flows.from(vertex).map(|(peer, _, stats)| (peer, stats.bytes));
    let (mut all, mut leaving, mut tried) = (0.0, 0.0, 0);
    for &seed in sample.iter().step_by(sample.len().div_ceil(TRIAL_NODES).max(1)) {
        // Only a quarter of the ranks are used, since later nodes would get scattered leftovers and skew the
        // estimate.
        if tried >= TRIAL_RANKS.min(nodes.len() / 4).max(1) {
            break;
        }
        let members = fill(seed, sizes[&nodes[seed as usize]], &mut taken, edges);
        tried += members.len();
        for (peer, _, stats) in members.iter().flat_map(|&vertex| flows.from(vertex)) {
            all += stats.bytes as f64;
            leaving += if members.binary_search(&peer).is_ok() { 0.0 } else { stats.bytes as f64 };
        }
    }
    let predicted = if all > 0.0 { (gain.all as f64 * leaving / all) as u64 } else { gain.present };
    (Gain { predicted: predicted.min(gain.present), ..gain }, false)
}
