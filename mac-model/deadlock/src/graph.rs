//! The wait-for graph of a stalled job, built from the wait state of each stalled rank.
//!
//! A node here is a vertex of the graph, not a host. Each rank is a node. A collective, or a receive from any
//! source, is a group node between the ranks that wait in it and the ranks that it waits for. That keeps the number
//! of edges linear in the number of members.

use std::collections::hash_map::Entry;

use rankscope_model::communication::Members;
use rankscope_model::stall::{CollectiveId, RankWaitState, ThreadState, ThreadWaitState, Wait};
use rustc_hash::{FxHashMap, FxHashSet};

/// Once group nodes have this many edges in all, further ones count as able to continue. This bounds the work.
pub(crate) const MAX_GROUP_EDGES: u64 = 1 << 24;

/// A rank, or a group node.
#[derive(Default)]
pub(crate) struct WaitNode {
    /// The world rank, or `None` for a group node.
    pub rank: Option<u32>,
    /// Whether the node may continue without another's help.
    pub can_continue: bool,
    /// Whether the rank seems to wait for others, but a transfer that would end its call cannot be ruled out.
    pub is_unproved: bool,
    /// Whether the rank is in `MPI_Finalize`.
    pub is_finalizing: bool,
    /// The indices of all nodes that could let this one continue.
    pub needs: Vec<usize>,
    /// The indices of the nodes that most likely hold this one up.
    pub blames: Vec<usize>,
}

/// How sure it is that one operation is what holds its call up, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Certainty {
    /// The other side is in the matching call, or has been.
    Matched,
    Unknown,
    Possible,
    Certain,
}

/// The graph while it is built.
pub(crate) struct WaitGraph<'a> {
    /// The nodes. The first ones are those of the stalled ranks, in the order of `states`.
    pub nodes: Vec<WaitNode>,
    states: &'a [RankWaitState],
    world: &'a Members,
    /// The index of each rank's node.
    by_rank: FxHashMap<u32, usize>,
    /// The ranks that are in each collective call.
    pub participants: FxHashMap<&'a CollectiveId, FxHashSet<u32>>,
    group_nodes: FxHashMap<GroupKey<'a>, usize>,
    group_edges: u64,
}

/// What a group node waits for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum GroupKey<'a> {
    /// Any one of these ranks.
    Any(&'a Members),
    /// The members that are not in this collective call.
    Absent(&'a CollectiveId),
    /// The ranks that are not in `MPI_Finalize`.
    Unfinished,
}

impl<'a> WaitGraph<'a> {
    /// Returns a graph with a node for each stalled rank. They have no edges until their threads are added.
    pub(crate) fn new(states: &'a [RankWaitState], world: &'a Members) -> Self {
        let node = |state: &RankWaitState| WaitNode {
            rank: Some(state.rank),
            is_finalizing: state.is_finalizing(),
            ..WaitNode::default()
        };
        let mut participants: FxHashMap<_, FxHashSet<_>> = FxHashMap::default();
        for state in states {
            for id in state.collectives() {
                participants.entry(id).or_default().insert(state.rank);
            }
        }
        Self {
            nodes: states.iter().map(node).collect(),
            states,
            world,
            by_rank: states.iter().map(|state| state.rank).zip(0..).collect(),
            participants,
            group_nodes: FxHashMap::default(),
            group_edges: 0,
        }
    }

    /// Adds the edges of one thread of `states[at]`. Returns the nodes that it blames, each with the operation that
    /// leads there.
    pub(crate) fn add(&mut self, at: usize, thread: &'a ThreadWaitState) -> Vec<(usize, Option<&'a Wait>)> {
        if thread.state == ThreadState::Finalizing {
            let others = self.group_node(GroupKey::Unfinished, self.world);
            self.nodes[at].blames.push(others);
            return vec![(others, None)];
        }
        let states = self.states;
        let edges: Vec<_> =
            thread.waits.iter().map(|wait| (self.target_of(&states[at], wait), wait)).collect();
        let best = edges
            .iter()
            .map(|((_, certainty), _)| *certainty)
            .max()
            .filter(|&certainty| certainty > Certainty::Matched);
        let blamed = edges.iter().filter(|((_, certainty), _)| Some(*certainty) == best);
        let blamed: Vec<_> = blamed.map(|&((to, _), wait)| (to, Some(wait))).collect();
        let node = &mut self.nodes[at];
        node.can_continue |= blamed.is_empty();
        node.needs.extend(edges.iter().map(|((to, _), _)| to));
        node.blames.extend(blamed.iter().map(|(to, _)| to));
        blamed
    }

    /// Returns the node that `wait` waits for, and how sure it is that this operation is still incomplete.
    fn target_of(&mut self, own: &RankWaitState, wait: &'a Wait) -> (usize, Certainty) {
        match wait {
            &Wait::Send { to, envelope: sent, .. } => {
                let is_matched = |peer: &RankWaitState| {
                    own.in_flight_to(peer) == Some(0)
                        || peer.receives_from(own.rank).any(|it| it.matches(sent))
                };
                let certainty = if self.state(to).is_some_and(is_matched) {
                    Certainty::Matched
                } else {
                    Certainty::Possible
                };
                (self.node_of(to), certainty)
            }
            &Wait::Receive { from, envelope: wanted } => {
                let is_alike =
                    |wait: &&Wait| matches!(wait, Wait::Receive { from: other, .. } if *other == from);
                let receives = own.waits().filter(is_alike).count() as u64;
                let sends_it = |wait: &Wait| matches!(wait, Wait::Send { to, envelope, .. } if *to == own.rank && wanted.matches(*envelope));
                let certainty = match self.state(from) {
                    Some(peer) if peer.in_flight_to(own).is_some_and(|sent| sent < receives) => {
                        Certainty::Certain
                    }
                    Some(peer) if peer.waits().any(sends_it) => Certainty::Matched,
                    _ => Certainty::Possible,
                };
                (self.node_of(from), certainty)
            }
            Wait::AnySource { members, .. } => {
                (self.group_node(GroupKey::Any(members), members), Certainty::Possible)
            }
            Wait::Collective { members, id, .. } => {
                let absent = self.group_node(GroupKey::Absent(id), members);
                (
                    absent,
                    if self.nodes[absent].blames.is_empty() {
                        Certainty::Matched
                    } else {
                        Certainty::Certain
                    },
                )
            }
            Wait::Steering | Wait::Unknown => {
                (self.group_node(GroupKey::Any(self.world), self.world), Certainty::Unknown)
            }
        }
    }

    /// Returns the wait state of `rank`, if it is stalled.
    fn state(&self, rank: u32) -> Option<&'a RankWaitState> {
        self.states.get(*self.by_rank.get(&rank)?)
    }

    /// Returns the index of a rank's node. A rank without a wait state gets a node that can continue.
    fn node_of(&mut self, rank: u32) -> usize {
        match self.by_rank.entry(rank) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(slot) => {
                self.nodes.push(WaitNode { rank: Some(rank), can_continue: true, ..WaitNode::default() });
                *slot.insert(self.nodes.len() - 1)
            }
        }
    }

    /// Returns the index of the group node for `key`, and first creates it with edges to `members` if it is new.
    fn group_node(&mut self, key: GroupKey<'a>, members: &Members) -> usize {
        if let Some(&known) = self.group_nodes.get(&key) {
            return known;
        }
        self.group_edges = self.group_edges.saturating_add(members.count());
        let mut node = WaitNode { can_continue: self.group_edges > MAX_GROUP_EDGES, ..WaitNode::default() };
        for rank in members.iter().take(if node.can_continue { 0 } else { usize::MAX }) {
            let state = self.state(rank);
            let (is_needed, is_blamed) = match key {
                GroupKey::Any(_) => (true, true),
                // Some collectives let a rank leave while others are still at work in them.
                GroupKey::Absent(id) => {
                    (!self.participants[id].contains(&rank), state.is_none_or(|it| it.has_missed(id)))
                }
                GroupKey::Unfinished => (!state.is_some_and(RankWaitState::is_finalizing), true),
            };
            if is_needed {
                let to = self.node_of(rank);
                node.needs.push(to);
                node.blames.extend(is_blamed.then_some(to));
            }
        }
        self.nodes.push(node);
        *self.group_nodes.entry(key).or_insert(self.nodes.len() - 1)
    }
}
