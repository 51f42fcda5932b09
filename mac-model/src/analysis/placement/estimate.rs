//! The gain of a better placement, soon enough for every picture.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Gain, advise, gain_of};
use crate::analysis::flows::Flows;
use crate::run::Run;
use crate::slice::Slice;

/// With no more ranks and links than this together, the advice itself is quick enough.
const MOST_ADVISED: usize = 4000;
/// How many nodes are filled on trial, unless that would take more ranks than the next.
const TRIAL_NODES: usize = 32;
const TRIAL_RANKS: usize = 4096;

/// Also says whether it is exactly what [`advise`] predicts. If not, a few nodes are filled greedily and taken
/// for all, which as a rule finds less.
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
    let (sample, mut taken) = (flows.sample(), FxHashSet::default());
    let (mut all, mut leaving) = (0.0, 0.0);
    for &seed in sample.iter().step_by(sample.len().div_ceil(TRIAL_NODES).max(1)) {
        // Later nodes would have to make do with scraps.
        if taken.len() >= TRIAL_RANKS.min(nodes.len() / 4).max(1) {
            break;
        }
        let members = fill(&flows, seed, sizes[&nodes[seed as usize]], &mut taken);
        for (peer, _, volume) in members.iter().flat_map(|&vertex| flows.from(vertex)) {
            all += volume.bytes as f64;
            leaving += if members.binary_search(&peer).is_ok() { 0.0 } else { volume.bytes as f64 };
        }
    }
    let predicted = if all > 0.0 { (gain.all as f64 * leaving / all) as u64 } else { gain.present };
    (Gain { predicted: predicted.min(gain.present), ..gain }, false)
}

/// Adds the rank that the node sends most to, again and again, and returns them in order. Among equals the
/// one met first wins, which keeps the node round.
fn fill(flows: &Flows, seed: u32, size: usize, taken: &mut FxHashSet<u32>) -> Vec<u32> {
    let mut pulls: FxHashMap<u32, (u64, Reverse<usize>)> = FxHashMap::default();
    let (mut members, mut queue) = (Vec::new(), BinaryHeap::from([((0, Reverse(0)), seed)]));
    while members.len() < size
        && let Some((_, vertex)) = queue.pop()
    {
        if !taken.insert(vertex) {
            continue;
        }
        members.push(vertex);
        for (peer, _, volume) in flows.from(vertex).filter(|flow| !taken.contains(&flow.0)) {
            let met = pulls.len();
            let pull = pulls.entry(peer).or_insert((0, Reverse(met)));
            pull.0 = pull.0.saturating_add(volume.bytes);
            queue.push((*pull, peer));
        }
    }
    members.sort_unstable();
    members
}
