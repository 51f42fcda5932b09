//! Groups in which every rank sends to every other.

use rankscope_model::communication::{TrafficKey, TrafficKind};
use rankscope_model::table::Table;

use super::channels::{self, Channels, Edge, Key};
use super::hand_written::{HandWritten, Shape, Sighting, Sizes};
use crate::graph::Graph;
use crate::lattice::Halo;

/// In a smaller group all are neighbours anyway.
const LEAST_GROUP: usize = 4;
/// In a smaller group, blocks of unequal sizes are as likely to be the halos of an irregular mesh.
const LEAST_UNEQUAL_GROUP: usize = 9;
/// The most ranks of a grid that all touch: three along each of three axes.
const MOST_TOUCHING: usize = 27;
/// Among so many channels, each two are also tried together.
const MOST_PAIRED: usize = 8;

/// Blocking code has one call for the lower ranks and one for the higher, so two channels may make one.
pub fn collectives(channels: &mut Channels) -> Vec<HandWritten> {
    let keys: Vec<Key> = channels.open().map(|channel| channel.key).collect();
    let paired = &keys[..keys.len().min(MOST_PAIRED)];
    let twos = (0..paired.len())
        .flat_map(|first| paired[first + 1..].iter().map(move |&next| vec![paired[first], next]));
    let (sample, mut found) = (channels.flows.sample(), Vec::new());
    for keys in keys.iter().map(|&key| vec![key]).chain(twos) {
        if keys.iter().all(|key| !channels.taken.contains(key))
            && let Some((edges, group)) = cliques(channels, &sample, &keys)
        {
            let sends = |&vertex: &u32| channels.flows.from(vertex).any(|flow| is_among(&keys, flow.1));
            let vertices = (0..channels.flows.count()).filter(sends).collect();
            let sighting = Sighting {
                shape: Shape::AllToAll,
                is_tree: false,
                keys: &keys,
                edges: &edges,
                vertices,
                group,
            };
            found.extend(sighting.confirm(channels));
            channels.taken.extend(keys);
        }
    }
    found
}

fn is_among(keys: &[Key], link: &TrafficKey) -> bool {
    link.kind == TrafficKind::PointToPoint && keys.contains(&channels::key(link))
}

/// The sample's edges and the least group, if most ranks are in such groups and no halo exchange looks the same.
fn cliques(channels: &Channels, sample: &[u32], keys: &[Key]) -> Option<(Vec<Edge>, usize)> {
    let is_wanted = |link: &TrafficKey| is_among(keys, link);
    let row = |from: u32| -> Vec<Edge> {
        let flows = channels.flows.from(from).filter(|flow| is_wanted(flow.1));
        let sums: Table<_, _> = flows.map(|(to, _, volume)| (to, *volume)).collect();
        sums.into_iter().map(|(to, volume)| Edge { from, to, volume }).collect()
    };
    let members = |row: &[Edge]| {
        let mut members: Vec<u32> =
            row.iter().map(|edge| edge.to).chain(row.first().map(|edge| edge.from)).collect();
        members.sort_unstable();
        members
    };
    let (mut edges, mut group, mut senders) = (Vec::new(), usize::MAX, 0);
    for own in sample.iter().map(|&vertex| row(vertex)).filter(|own| !own.is_empty()) {
        if own.len() + 1 < LEAST_GROUP || members(&own) != members(&row(own[0].to)) {
            return None;
        }
        (group, senders) = (group.min(own.len() + 1), senders + 1);
        edges.extend(own);
    }
    // On a small grid every rank touches every other, but corners are smaller than faces.
    let is_halo = || {
        let flows = channels.flows;
        let has_small_corners = |halo: Halo| halo.diagonals.size() < 0.75 * halo.faces.size();
        let scrambled = || Halo::find_scrambled(&Graph::of(flows, &is_wanted), flows, &is_wanted);
        group <= MOST_TOUCHING
            && (Halo::find(channels.run, flows, &is_wanted).is_some_and(has_small_corners)
                || scrambled().is_some_and(has_small_corners))
    };
    let is_plain = || Sizes::of(&edges) != Sizes::Unequal || (group >= LEAST_UNEQUAL_GROUP && !is_halo());
    let is_even = || channels.rounds(edges.iter().map(|edge| edge.volume.messages)).is_some();
    (2 * senders > sample.len() && is_even() && is_plain()).then_some((edges, group))
}
