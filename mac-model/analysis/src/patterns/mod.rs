//! The shapes in a run's traffic: halo exchanges, rings, farms, and collectives that were written by hand.

mod channels;
mod cliques;
mod fans;
mod hand_written;
mod words;

use channels::{Channel, Channels, Key};
pub use hand_written::{HandWritten, Shape, Sizes};
use rankscope_model::communication::TrafficKey;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rustc_hash::FxHashSet;

use crate::flows::Flows;
use crate::graph::Graph;
use crate::lattice::Halo;

/// With more links than this, a grid is only found if it is declared or in rank order.
const MOST_UNSCRAMBLED: usize = 500_000;
/// A rank with more peers than this is not talking to its neighbours.
const MOST_NEIGHBOURS: usize = 64;

#[derive(Clone, Debug, PartialEq)]
pub enum Pattern {
    Halo {
        /// Without the axes of length 1.
        grid: Vec<u32>,
        /// Unknown along an axis of 2.
        periodic: Vec<Option<bool>>,
        has_corners: bool,
        /// The grid is that of a Cartesian communicator.
        is_declared: bool,
    },
    /// Ranks answer each other, but on no grid.
    IrregularHalo {
        most_neighbours: usize,
    },
    Ring {
        ranks: usize,
    },
    MasterWorker {
        master: u32,
        workers: usize,
    },
}

#[derive(Debug, Default)]
pub struct Patterns {
    pub named: Vec<Pattern>,
    pub hand_written: Vec<HandWritten>,
}

impl Patterns {
    /// Each step takes the channels that it explains, and leaves the rest to the next.
    pub fn detect(run: &Run, slice: &Slice) -> Self {
        let flows = Flows::of(run, slice);
        let mut channels = Channels::of(run, slice, &flows);
        let farm = fans::farm(&mut channels);
        let mut hand_written = fans::collectives(&mut channels);
        hand_written.extend(cliques::collectives(&mut channels));
        let ring = ring(&mut channels);

        let is_left = |link: &TrafficKey| !channels.taken.contains(&channels::key(link));
        let scrambled = || Halo::find_scrambled(&Graph::of(&flows, &is_left), &flows, &is_left);
        let halo = Halo::find(run, &flows, &is_left)
            .or_else(|| (flows.links() <= MOST_UNSCRAMBLED).then(scrambled)?);
        let halo = halo.map(|halo| Pattern::Halo {
            has_corners: halo.has_corners(),
            grid: halo.lattice.dims,
            periodic: halo.periodic,
            is_declared: halo.is_declared,
        });
        let halo = halo.or_else(|| irregular_halo(&flows, &is_left));
        Self { named: [halo, ring, farm].into_iter().flatten().collect(), hand_written }
    }
}

/// A circle through most ranks. If messages also go round the other way, it is part of a halo exchange.
fn ring(channels: &mut Channels) -> Option<Pattern> {
    let sparse: Vec<&Channel> = channels.open().filter(|channel| !channel.edges.is_empty()).collect();
    let pairs = |channel: &Channel| channel.edges.iter().map(|edge| (edge.from, edge.to)).collect::<Vec<_>>();
    // The rank that starts a token often has a call of its own.
    let (keys, ranks) = sparse.chunks(1).chain([&sparse[..]]).find_map(|some| {
        let keys: Vec<Key> = some.iter().map(|channel| channel.key).collect();
        let mut pairs: Vec<_> = some.iter().flat_map(|channel| pairs(channel)).collect();
        pairs.sort_unstable();
        pairs.dedup();
        let is_answered = |&(from, to): &(u32, u32)| {
            channels
                .flows
                .from(to)
                .any(|(peer, link, _)| peer == from && !channels.taken.contains(&channels::key(link)))
        };
        let is_ring = channels.are_most(pairs.len()) && is_circle(&pairs) && !pairs.iter().all(is_answered);
        is_ring.then_some((keys, pairs.len()))
    })?;
    channels.taken.extend(keys);
    Some(Pattern::Ring { ranks })
}

/// `pairs` are sorted.
fn is_circle(pairs: &[(u32, u32)]) -> bool {
    let next = |&from: &u32| pairs.binary_search_by_key(&from, |pair| pair.0).ok().map(|at| pairs[at].1);
    let Some(&(first, second)) = pairs.first() else { return false };
    let back = std::iter::successors(Some(second), next).take(pairs.len()).position(|vertex| vertex == first);
    back == Some(pairs.len() - 1)
}

fn irregular_halo(flows: &Flows, is_left: &dyn Fn(&TrafficKey) -> bool) -> Option<Pattern> {
    let peers = |vertex| flows.from(vertex).filter(|flow| is_left(flow.1)).map(|flow| flow.0);
    let (sample, mut most_neighbours) = (flows.sample(), 0);
    let (mut talking, mut pairs, mut answered) = (0, 0, 0);
    for &vertex in &sample {
        let own: FxHashSet<u32> = peers(vertex).collect();
        if own.len() > MOST_NEIGHBOURS {
            return None;
        }
        most_neighbours = most_neighbours.max(own.len());
        talking += usize::from(own.len() > 1);
        pairs += own.len();
        answered += own.iter().filter(|&&peer| peers(peer).any(|back| back == vertex)).count();
    }
    (2 * talking > sample.len() && 10 * answered >= 9 * pairs)
        .then_some(Pattern::IrregularHalo { most_neighbours })
}
