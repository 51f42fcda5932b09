//! Traffic that fans out from a rank, or in to one: a farm, a broadcast or a gather.

use std::collections::BTreeMap;

use super::Pattern;
use super::channels::{Channel, Channels, Edge};
use super::hand_written::{HandWritten, Shape, Sighting, Sizes};

/// With fewer ranks, a fan is as likely to be a halo exchange.
const LEAST_GROUP: usize = 4;
/// A master that computes less than this share of what its workers do only hands out work.
const IDLE: f64 = 0.25;

/// A rank that both feeds and hears most others, and either serves them as they come or does no work itself.
/// One that works along, in rounds with all, is the root of a broadcast and a gather instead.
pub fn farm(channels: &mut Channels) -> Option<Pattern> {
    let hub =
        channels.open().filter_map(|channel| Some((channel.edges.len(), hub(&channel.edges)?))).max()?.1;
    let is_spoke = |edge: &Edge| edge.from == hub || edge.to == hub;
    let around: Vec<&Channel> =
        channels.open().filter(|it| !it.edges.is_empty() && it.edges.iter().all(is_spoke)).collect();
    let (mut workers, mut bytes_out): (BTreeMap<u32, [u64; 2]>, f64) = (BTreeMap::new(), 0.0);
    for edge in around.iter().flat_map(|channel| &channel.edges) {
        let is_out = edge.from == hub;
        let count =
            &mut workers.entry(if is_out { edge.to } else { edge.from }).or_default()[usize::from(!is_out)];
        *count = count.saturating_add(edge.volume.messages);
        bytes_out += if is_out { edge.volume.bytes as f64 } else { 0.0 };
    }
    workers.retain(|_, counts| !counts.contains(&0));
    let [out, back] = [0, 1].map(|way| workers.values().map(|counts| counts[way] as f64).sum::<f64>());
    if !channels.are_most(workers.len() + 1) || out.min(back) < out.max(back) / 4.0 {
        return None;
    }
    let compute = |vertex: u32| channels.flows.activity(vertex).map_or(0.0, |own| own.compute_ns() as f64);
    let is_idle =
        compute(hub) < IDLE * workers.keys().map(|&it| compute(it)).sum::<f64>() / workers.len() as f64;
    let is_farm = is_idle || channels.rounds(workers.values().map(|counts| counts[1])).is_none();
    // Empty messages call for each rank's part in turn, as a writer does that has no room for all at once.
    if is_farm || bytes_out == 0.0 {
        let keys: Vec<_> = around.iter().map(|channel| channel.key).collect();
        channels.taken.extend(keys);
    }
    is_farm
        .then(|| Pattern::MasterWorker { master: channels.flows.ranks[hub as usize], workers: workers.len() })
}

/// The one vertex that all edges touch.
fn hub(edges: &[Edge]) -> Option<u32> {
    let touches_all = |&vertex: &u32| edges.iter().all(|edge| edge.from == vertex || edge.to == vertex);
    let ends = [edges.first()?.from, edges.first()?.to];
    if ends.iter().all(touches_all) { None } else { ends.into_iter().find(touches_all) }
}

/// Also takes the fans that are too rare to mention, so that they hide no halo exchange.
pub fn collectives(channels: &mut Channels) -> Vec<HandWritten> {
    let (mut found, mut keys) = (Vec::new(), Vec::new());
    for channel in
        channels.open().filter(|channel| (1..channels.flows.ranks.len()).contains(&channel.edges.len()))
    {
        for shape in [Shape::Broadcast, Shape::Gather] {
            let Some((vertices, group, is_tree)) = forest(channels, &channel.edges, shape) else { continue };
            keys.push(channel.key);
            let sighting =
                Sighting { shape, is_tree, keys: &[channel.key], edges: &channel.edges, vertices, group };
            found.extend(sighting.confirm(channels));
        }
    }
    channels.taken.extend(keys);
    found
}

/// The roots, the least group and whether it is a tree, if the edges are stars or one tree over most ranks.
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
    // A chain is a pipeline, and so are two chains from one root.
    let branches =
        || group == LEAST_GROUP || fewest > 2 || inner.iter().any(|&vertex| children[vertex as usize] > 1);
    let is_sound = !is_tree
        || (roots.len() == 1
            && fewest > 1
            && branches()
            && (shape == Shape::Gather || Sizes::of(edges) == Sizes::Equal));
    (is_sound && group >= LEAST_GROUP && channels.are_most(edges.len() + roots.len()))
        .then_some((roots, group, is_tree))
}
