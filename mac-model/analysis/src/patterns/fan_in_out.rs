//! Recognises traffic that fans out from one rank or in to one: a master-worker scheme, a broadcast or a
//! gather.
//!
//! It searches the channels (the messages of one task and call site) that no other pattern has explained.
//! Ranks appear as vertices, which are their indices among the recorded ranks. A task is a named, timed
//! region of the application.

use std::collections::BTreeMap;

use super::channels::{Channel, Channels, Edge};
use super::hand_written::{HandWritten, PatternMatch, Shape, Sizes};
use super::pattern::Pattern;

/// With fewer ranks, such traffic is as likely to be a halo exchange.
const MIN_GROUP: usize = 4;
/// A master that computes less than this share of what its workers do only hands out work.
const MAX_MASTER_LOAD: f64 = 0.25;

/// Finds a rank that both sends to and receives from most others, and that either serves them unequally often
/// or does little work itself. A rank that works too, and serves all in equal rounds, is the root of a
/// broadcast and a gather instead.
pub(super) fn master_worker(channels: &mut Channels) -> Option<Pattern> {
    let hub = channels
        .unexplained()
        .filter_map(|channel| Some((channel.edges.len(), hub(&channel.edges)?)))
        .max()?
        .1;
    let touches_hub = |edge: &Edge| edge.from == hub || edge.to == hub;
    let around: Vec<&Channel> = channels
        .unexplained()
        .filter(|it| !it.edges.is_empty() && it.edges.iter().all(touches_hub))
        .collect();
    // For each worker: the messages from the hub, and those to it.
    let (mut workers, mut bytes_out): (BTreeMap<u32, [u64; 2]>, f64) = (BTreeMap::new(), 0.0);
    for edge in around.iter().flat_map(|channel| &channel.edges) {
        let is_out = edge.from == hub;
        let count =
            &mut workers.entry(if is_out { edge.to } else { edge.from }).or_default()[usize::from(!is_out)];
        *count = count.saturating_add(edge.stats.messages);
        bytes_out += if is_out { edge.stats.bytes as f64 } else { 0.0 };
    }
    workers.retain(|_, counts| !counts.contains(&0));
    let [out, back] = [0, 1].map(|way| workers.values().map(|counts| counts[way] as f64).sum::<f64>());
    if !channels.are_most(workers.len() + 1) || out.min(back) < out.max(back) / 4.0 {
        return None;
    }
    let compute = |vertex: u32| channels.flows.data(vertex).map_or(0.0, |own| own.compute_ns() as f64);
    let is_idle = compute(hub)
        < MAX_MASTER_LOAD * workers.keys().map(|&it| compute(it)).sum::<f64>() / workers.len() as f64;
    let is_master_worker = is_idle || channels.rounds(workers.values().map(|counts| counts[1])).is_none();
    // Empty messages ask for each rank's data in turn, as a writer does that has no room for all of it at
    // once. That is deliberate, so the channels are marked as explained and are not reported as a gather.
    if is_master_worker || bytes_out == 0.0 {
        let keys: Vec<_> = around.iter().map(|channel| channel.key).collect();
        channels.explained.extend(keys);
    }
    is_master_worker
        .then(|| Pattern::MasterWorker { master: channels.flows.ranks[hub as usize], workers: workers.len() })
}

/// Returns the vertex that all edges touch, if there is exactly one.
fn hub(edges: &[Edge]) -> Option<u32> {
    let touches_all = |&vertex: &u32| edges.iter().all(|edge| edge.from == vertex || edge.to == vertex);
    let ends = [edges.first()?.from, edges.first()?.to];
    if ends.iter().all(touches_all) { None } else { ends.into_iter().find(touches_all) }
}

/// Finds broadcasts and gathers. The channels of those that are too rare to report are also marked as
/// explained, so that they do not hide a halo exchange.
pub(super) fn collectives(channels: &mut Channels) -> Vec<HandWritten> {
    let (mut found, mut keys) = (Vec::new(), Vec::new());
    for channel in channels
        .unexplained()
        .filter(|channel| (1..channels.flows.ranks.len()).contains(&channel.edges.len()))
    {
        for shape in [Shape::Broadcast, Shape::Gather] {
            let Some((vertices, group, is_tree)) = forest(channels, &channel.edges, shape) else { continue };
            keys.push(channel.key);
            let candidate =
                PatternMatch { shape, is_tree, keys: &[channel.key], edges: &channel.edges, vertices, group };
            found.extend(candidate.confirm(channels));
        }
    }
    channels.explained.extend(keys);
    found
}

/// Tests whether the edges form stars, or one tree, over most ranks. Returns the roots, the size of the
/// smallest group, and whether it is a tree.
fn forest(channels: &Channels, edges: &[Edge], shape: Shape) -> Option<(Vec<u32>, usize, bool)> {
    let downwards =
        |edge: &Edge| if shape == Shape::Broadcast { (edge.from, edge.to) } else { (edge.to, edge.from) };
    let (mut children, mut has_parent) =
        (vec![0; channels.flows.ranks.len()], vec![false; channels.flows.ranks.len()]);
    for (parent, child) in edges.iter().map(downwards) {
        children[parent as usize] += 1;
        if std::mem::replace(&mut has_parent[child as usize], true) {
            return None;
        }
    }
    let parents = (0..channels.flows.count()).filter(|&vertex| children[vertex as usize] > 0);
    let (inner, roots): (Vec<u32>, Vec<u32>) = parents.partition(|&vertex| has_parent[vertex as usize]);
    let fewest = roots.iter().map(|&root| children[root as usize]).min()?;
    let (group, is_tree) = if inner.is_empty() { (fewest + 1, false) } else { (edges.len() + 1, true) };
    // A tree must branch: one chain is a pipeline, and so are two chains from one root.
    let branches =
        || group == MIN_GROUP || fewest > 2 || inner.iter().any(|&vertex| children[vertex as usize] > 1);
    let is_valid = !is_tree
        || (roots.len() == 1
            && fewest > 1
            && branches()
            && (shape == Shape::Gather || Sizes::classify(edges) == Sizes::Equal));
    (is_valid && group >= MIN_GROUP && channels.are_most(edges.len() + roots.len()))
        .then_some((roots, group, is_tree))
}
