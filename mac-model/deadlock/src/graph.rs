//! Who waits for whom. A collective, or a receive from any source, is a node of its own between the ranks, so
//! that the edges are no more than the members.

use std::collections::hash_map::Entry;

use rankscope_model::communication::Members;
use rankscope_model::stall::{CollectiveId, RankWaitState, ThreadState, ThreadWaitState, Wait};
use rustc_hash::{FxHashMap, FxHashSet};

/// Past this many edges from such nodes, their ranks are taken to be able to go on.
pub const MOST_SHARED_EDGES: u64 = 1 << 24;

#[derive(Default)]
pub struct Node {
    /// `None` for a node between ranks.
    pub rank: Option<u32>,
    /// It may go on with no other's help.
    pub is_free: bool,
    /// It seems to wait for others, but a transfer that would end its call cannot be ruled out.
    pub is_unproved: bool,
    pub is_finalizing: bool,
    /// All that could let it go on.
    pub needs: Vec<usize>,
    /// Those of them that most likely hold it up.
    pub blames: Vec<usize>,
}

/// How sure it is that a wait is what holds its call up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Odds {
    /// The other side is in the matching call, or has been.
    Met,
    Unknown,
    Possible,
    Certain,
}

pub struct Graph<'a> {
    /// The first are those of the postures, in their order.
    pub nodes: Vec<Node>,
    postures: &'a [RankWaitState],
    world: &'a Members,
    by_rank: FxHashMap<u32, usize>,
    pub guests: FxHashMap<&'a CollectiveId, FxHashSet<u32>>,
    between: FxHashMap<Between<'a>, usize>,
    shared_edges: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Between<'a> {
    Any(&'a Members),
    Absent(&'a CollectiveId),
    Unfinished,
}

impl<'a> Graph<'a> {
    /// Its ranks have no edges until their threads are added.
    pub fn new(postures: &'a [RankWaitState], world: &'a Members) -> Self {
        let node = |posture: &RankWaitState| Node {
            rank: Some(posture.rank),
            is_finalizing: posture.is_finalizing(),
            ..Node::default()
        };
        let mut guests: FxHashMap<_, FxHashSet<_>> = FxHashMap::default();
        for posture in postures {
            for party in posture.collectives() {
                guests.entry(party).or_default().insert(posture.rank);
            }
        }
        Self {
            nodes: postures.iter().map(node).collect(),
            postures,
            world,
            by_rank: postures.iter().map(|posture| posture.rank).zip(0..).collect(),
            guests,
            between: FxHashMap::default(),
            shared_edges: 0,
        }
    }

    /// Adds a thread of the posture `at`. Returns the nodes that it blames, each with the wait that leads there.
    pub fn add(&mut self, at: usize, thread: &'a ThreadWaitState) -> Vec<(usize, Option<&'a Wait>)> {
        if thread.state == ThreadState::Finalizing {
            let others = self.between(Between::Unfinished, self.world);
            self.nodes[at].blames.push(others);
            return vec![(others, None)];
        }
        let postures = self.postures;
        let edges: Vec<_> =
            thread.waits.iter().map(|wait| (self.follow(&postures[at], wait), wait)).collect();
        let best = edges.iter().map(|((_, odds), _)| *odds).max().filter(|&odds| odds > Odds::Met);
        let blamed = edges.iter().filter(|((_, odds), _)| Some(*odds) == best);
        let blamed: Vec<_> = blamed.map(|&((to, _), wait)| (to, Some(wait))).collect();
        let node = &mut self.nodes[at];
        node.is_free |= blamed.is_empty();
        node.needs.extend(edges.iter().map(|((to, _), _)| to));
        node.blames.extend(blamed.iter().map(|(to, _)| to));
        blamed
    }

    fn follow(&mut self, own: &RankWaitState, wait: &'a Wait) -> (usize, Odds) {
        match wait {
            &Wait::Send { to, envelope: sent, .. } => {
                let is_met = |peer: &RankWaitState| {
                    own.in_flight_to(peer) == Some(0)
                        || peer.receives_from(own.rank).any(|it| it.matches(sent))
                };
                let odds = if self.posture(to).is_some_and(is_met) { Odds::Met } else { Odds::Possible };
                (self.node_of(to), odds)
            }
            &Wait::Receive { from, envelope: wanted } => {
                let is_alike =
                    |wait: &&Wait| matches!(wait, Wait::Receive { from: other, .. } if *other == from);
                let receives = own.waits().filter(is_alike).count() as u64;
                let sends_it = |wait: &Wait| matches!(wait, Wait::Send { to, envelope, .. } if *to == own.rank && wanted.matches(*envelope));
                let odds = match self.posture(from) {
                    Some(peer) if peer.in_flight_to(own).is_some_and(|sent| sent < receives) => Odds::Certain,
                    Some(peer) if peer.waits().any(sends_it) => Odds::Met,
                    _ => Odds::Possible,
                };
                (self.node_of(from), odds)
            }
            Wait::AnySource { members, .. } => (self.between(Between::Any(members), members), Odds::Possible),
            Wait::Collective { members, id: party, .. } => {
                let absent = self.between(Between::Absent(party), members);
                (absent, if self.nodes[absent].blames.is_empty() { Odds::Met } else { Odds::Certain })
            }
            Wait::Steering | Wait::Unknown => {
                (self.between(Between::Any(self.world), self.world), Odds::Unknown)
            }
        }
    }

    fn posture(&self, rank: u32) -> Option<&'a RankWaitState> {
        self.postures.get(*self.by_rank.get(&rank)?)
    }

    /// A rank without a posture is taken to move.
    fn node_of(&mut self, rank: u32) -> usize {
        match self.by_rank.entry(rank) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(place) => {
                self.nodes.push(Node { rank: Some(rank), is_free: true, ..Node::default() });
                *place.insert(self.nodes.len() - 1)
            }
        }
    }

    fn between(&mut self, key: Between<'a>, members: &Members) -> usize {
        if let Some(&known) = self.between.get(&key) {
            return known;
        }
        self.shared_edges = self.shared_edges.saturating_add(members.count());
        let mut node = Node { is_free: self.shared_edges > MOST_SHARED_EDGES, ..Node::default() };
        for rank in members.iter().take(if node.is_free { 0 } else { usize::MAX }) {
            let posture = self.posture(rank);
            let (is_needed, is_blamed) = match key {
                Between::Any(_) => (true, true),
                // Some collectives let a rank leave while others are still at work in them.
                Between::Absent(party) => {
                    (!self.guests[party].contains(&rank), posture.is_none_or(|it| it.has_missed(party)))
                }
                Between::Unfinished => (!posture.is_some_and(RankWaitState::is_finalizing), true),
            };
            if is_needed {
                let to = self.node_of(rank);
                node.needs.push(to);
                node.blames.extend(is_blamed.then_some(to));
            }
        }
        self.nodes.push(node);
        *self.between.entry(key).or_insert(self.nodes.len() - 1)
    }
}
