//! The gain of a better placement, soon enough for every picture.

use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rustc_hash::FxHashMap;

use super::growth::fill;
use super::{Gain, advise, gain_of};
use crate::flows::Flows;

/// With no more ranks and links than this together, the advice itself is quick enough.
const MOST_ADVISED: usize = 4000;
/// How many nodes are filled on trial, unless that would take more ranks than the next.
const TRIAL_NODES: usize = 32;
const TRIAL_RANKS: usize = 4096;

/// Also says whether it is exactly what [`advise`] predicts. If not, a few nodes are filled greedily and taken
/// for all.
pub fn estimate(run: &Run, slice: &Slice) -> (Gain, bool) {
    let flows = Flows::of(run, slice);
    let nodes: Vec<u32> = run.ranks.values().map(|history| history.placement.node).collect();
    let gain = gain_of(&flows, &nodes, &nodes);
    if gain.present == 0 {
        return (gain, true);
    }
    if flows.links() + nodes.len() <= MOST_ADVISED {
        return (advise(run, slice).gain, true);
    }
    let mut sizes: FxHashMap<u32, usize> = FxHashMap::default();
    nodes.iter().for_each(|&node| *sizes.entry(node).or_default() += 1);
    let (sample, mut taken) = (flows.sample(), vec![false; nodes.len()]);
    let edges = |vertex| flows.from(vertex).map(|(peer, _, volume)| (peer, volume.bytes));
    let (mut all, mut leaving, mut tried) = (0.0, 0.0, 0);
    for &seed in sample.iter().step_by(sample.len().div_ceil(TRIAL_NODES).max(1)) {
        // Later nodes would have to make do with scraps.
        if tried >= TRIAL_RANKS.min(nodes.len() / 4).max(1) {
            break;
        }
        let members = fill(seed, sizes[&nodes[seed as usize]], &mut taken, edges);
        tried += members.len();
        for (peer, _, volume) in members.iter().flat_map(|&vertex| flows.from(vertex)) {
            all += volume.bytes as f64;
            leaving += if members.binary_search(&peer).is_ok() { 0.0 } else { volume.bytes as f64 };
        }
    }
    let predicted = if all > 0.0 { (gain.all as f64 * leaving / all) as u64 } else { gain.present };
    (Gain { predicted: predicted.min(gain.present), ..gain }, false)
}
