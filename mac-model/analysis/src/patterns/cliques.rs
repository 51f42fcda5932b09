//! Recognises an all-to-all that is written by hand: groups in which every rank sends to every other.
//!
//! It searches the channels (the messages of one task and call site) that no other pattern has explained. On
//! a grid so small that all ranks touch, a halo exchange whose corners are as large as its faces passes for
//! an all-to-all. A task is a named, timed region of the application. A vertex is a rank's index among the
//! recorded ranks.

use rankscope_model::communication::{TrafficKey, TrafficKind};
use rankscope_model::table::Table;

use super::channels::{self, Channels, Edge, Key};
use super::hand_written::{HandWritten, PatternMatch, Shape, Sizes};
use crate::graph::Graph;
use crate::process_grid::Halo;

/// In a smaller group, all ranks are neighbours anyway.
const MIN_GROUP: usize = 4;
/// In a smaller group, blocks of unequal sizes are as likely to be the halos of an irregular mesh.
const MIN_UNEQUAL_GROUP: usize = 9;
/// The most ranks of a periodic grid that all touch each other: three along each of three axes.
const MAX_TOUCHING: usize = 27;
/// Among this many of the busiest channels, every two are also tried together.
const MAX_PAIRED: usize = 8;
/// Diagonal messages below this share of the size of face messages are the corners of a halo exchange.
const MAX_CORNER_SIZE: f64 = 0.75;

/// Finds the all-to-alls, and marks their channels as explained. Blocking code has one call for the lower
/// ranks and one for the higher, so two channels may make one collective.
pub(super) fn collectives(channels: &mut Channels) -> Vec<HandWritten> {
    let keys: Vec<Key> = channels.unexplained().map(|channel| channel.key).collect();
    let paired = &keys[..keys.len().min(MAX_PAIRED)];
    let key_pairs = (0..paired.len())
        .flat_map(|first| paired[first + 1..].iter().map(move |&next| vec![paired[first], next]));
    let (sample, mut found) = (channels.flows.sample(), Vec::new());
    for keys in keys.iter().map(|&key| vec![key]).chain(key_pairs) {
        if keys.iter().all(|key| !channels.explained.contains(key))
            && let Some((edges, group)) = cliques(channels, &sample, &keys)
        {
            let sends = |&vertex: &u32| channels.flows.from(vertex).any(|flow| is_among(&keys, flow.1));
            let vertices = (0..channels.flows.count()).filter(sends).collect();
            let candidate = PatternMatch {
                shape: Shape::AllToAll,
                is_tree: false,
                keys: &keys,
                edges: &edges,
                vertices,
                group,
            };
            found.extend(candidate.confirm(channels));
            channels.explained.extend(keys);
        }
    }
    found
}

fn is_among(keys: &[Key], link: &TrafficKey) -> bool {
    link.kind == TrafficKind::PointToPoint && keys.contains(&channels::key(link))
}

/// Tests whether the channels in `keys` connect most sampled ranks in complete groups, and no halo exchange
/// looks the same. Returns the sample's edges and the size of the smallest group.
fn cliques(channels: &Channels, sample: &[u32], keys: &[Key]) -> Option<(Vec<Edge>, usize)> {
    let is_wanted = |link: &TrafficKey| is_among(keys, link);
    let row = |from: u32| -> Vec<Edge> {
        let flows = channels.flows.from(from).filter(|flow| is_wanted(flow.1));
        let sums: Table<_, _> = flows.map(|(to, _, stats)| (to, *stats)).collect();
        sums.into_iter().map(|(to, stats)| Edge { from, to, stats }).collect()
    };
    let members = |row: &[Edge]| {
        let mut members: Vec<u32> =
            row.iter().map(|edge| edge.to).chain(row.first().map(|edge| edge.from)).collect();
        members.sort_unstable();
        members
    };
    let (mut edges, mut group, mut senders) = (Vec::new(), usize::MAX, 0);
    for own in sample.iter().map(|&vertex| row(vertex)).filter(|own| !own.is_empty()) {
        if own.len() + 1 < MIN_GROUP || members(&own) != members(&row(own[0].to)) {
            return None;
        }
        (group, senders) = (group.min(own.len() + 1), senders + 1);
        edges.extend(own);
    }
    // On a small grid every rank touches every other, but corners are smaller than faces.
    let is_halo = || {
        let flows = channels.flows;
        let has_small_corners = |halo: Halo| halo.diagonals.size() < MAX_CORNER_SIZE * halo.faces.size();
        let in_any_order = || Halo::find_in_any_order(&Graph::new(flows, &is_wanted), flows, &is_wanted);
        group <= MAX_TOUCHING
            && (Halo::find(channels.run, flows, &is_wanted).is_some_and(has_small_corners)
                || in_any_order().is_some_and(has_small_corners))
    };
    let is_unambiguous =
        || Sizes::classify(&edges) != Sizes::Unequal || (group >= MIN_UNEQUAL_GROUP && !is_halo());
    let has_equal_counts = || channels.rounds(edges.iter().map(|edge| edge.stats.messages)).is_some();
    (2 * senders > sample.len() && has_equal_counts() && is_unambiguous()).then_some((edges, group))
}
