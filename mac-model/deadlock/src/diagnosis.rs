//! Turns the wait states of the stalled ranks into the [`Stall`] that is recorded: who waits for whom, and who is
//! deadlocked.
//!
//! A node here is a vertex of the wait-for graph: a rank, or a group of ranks. A node blames the nodes that most
//! likely hold it up.

use std::collections::BTreeSet;

use rankscope_model::communication::Members;
use rankscope_model::stall::{
    CurrentCall, MAX_LISTED_PEERS, RankWaitState, Stall, StalledThread, ThreadState, ThreadWaitState, Wait,
};

use crate::deadlock_sets::{deadlock_sets, find_stuck};
use crate::graph::{WaitGraph, WaitNode};
use crate::proof::Prover;

/// Diagnoses a stall. `states` are those of the stalled ranks of `world`, all at one moment. The caller sets
/// [`Stall::at_ns`].
pub fn diagnose(states: &[RankWaitState], world: &Members) -> Stall {
    diagnose_with(states, world, |_| true).0
}

/// Works as [`diagnose`] does, but a rank counts as able to continue unless `is_current` holds for its index in
/// `states`. Also returns the sorted indices of the ranks that can never continue.
pub(crate) fn diagnose_with(
    states: &[RankWaitState],
    world: &Members,
    is_current: impl Fn(usize) -> bool,
) -> (Stall, Vec<usize>) {
    let (mut graph, mut prover, mut threads) =
        (WaitGraph::new(states, world), Prover::new(states, world), Vec::new());
    for (at, state) in states.iter().enumerate() {
        graph.nodes[at].can_continue = !is_current(at);
        for thread in &state.threads {
            let blamed = graph.add(at, thread);
            graph.nodes[at].is_unproved |=
                thread.state == ThreadState::Waiting && !prover.is_blocked(state, thread);
            threads.push(StalledThread {
                rank: state.rank,
                since_ns: state.since_ns,
                current: describe_call(thread, &blamed, &graph.nodes),
            });
        }
    }
    threads.sort_by_key(|thread| thread.rank);
    let (nodes, is_stuck) = (&graph.nodes[..], find_stuck(&graph.nodes));

    let mut deadlocked: Vec<usize> = deadlocked_nodes(nodes, &is_stuck).into_iter().collect();
    // A rank whose call few others share is the likely cause, so it is listed first.
    let ranks_in_same_call =
        |at: usize| states[at].collectives().next().map_or(1, |id| graph.participants[id].len());
    deadlocked.sort_by_key(|&at| (ranks_in_same_call(at), nodes[at].rank));
    let ranks_stuck: Vec<usize> = (0..states.len()).filter(|&at| is_stuck[at]).collect();
    let blocked_behind = ranks_stuck.len() - deadlocked.iter().filter(|&&at| is_stuck[at]).count();

    let blamed: BTreeSet<usize> = nodes.iter().flat_map(|node| node.blames.iter().copied()).collect();
    let ranks = |indices: Vec<usize>| indices.into_iter().filter_map(|at| nodes[at].rank).collect();
    let awaited = ranks(blamed.into_iter().filter(|&at| nodes[at].can_continue).collect());
    (
        Stall {
            at_ns: 0,
            threads,
            deadlocked: ranks(deadlocked),
            blocked_behind: blocked_behind as u32,
            awaited,
        },
        ranks_stuck,
    )
}

/// Returns the nodes of the ranks that wait only for one another. If such a set has a single rank, the ranks in
/// `MPI_Finalize` that it waits for are included.
fn deadlocked_nodes(nodes: &[WaitNode], is_stuck: &[bool]) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    for set in deadlock_sets(nodes, is_stuck) {
        let ranks: Vec<usize> = set.iter().copied().filter(|&at| nodes[at].rank.is_some()).collect();
        if ranks.len() < 2 {
            found.extend(set.iter().flat_map(|&at| &nodes[at].blames).filter(|&&to| nodes[to].is_finalizing));
        }
        found.extend(ranks);
    }
    // A rank is also deadlocked if its collective or wildcard receive waits only for ranks in `MPI_Finalize`.
    let is_dead_end = |node: &WaitNode| {
        node.rank.is_none()
            && !node.blames.is_empty()
            && node.blames.iter().all(|&to| nodes[to].is_finalizing)
    };
    let dead_ends: Vec<bool> = nodes.iter().map(is_dead_end).collect();
    found.extend(
        (0..nodes.len()).filter(|&at| is_stuck[at] && nodes[at].blames.iter().any(|&to| dead_ends[to])),
    );
    found
}

/// Summarises a thread for the recording. `blamed` holds the nodes that most likely hold it up, each with the
/// operation that leads there. A node without a rank stands for the ranks that it blames.
fn describe_call(
    thread: &ThreadWaitState,
    blamed: &[(usize, Option<&Wait>)],
    nodes: &[WaitNode],
) -> CurrentCall {
    let targets: BTreeSet<usize> = blamed.iter().map(|(to, _)| *to).collect();
    let (mut peers, mut unlisted) = (BTreeSet::new(), 0);
    for WaitNode { rank, blames, .. } in targets.iter().map(|&to| &nodes[to]) {
        if rank.is_none() {
            peers.extend(blames.iter().take(MAX_LISTED_PEERS).filter_map(|&to| nodes[to].rank));
            unlisted = blames.len().saturating_sub(MAX_LISTED_PEERS).max(unlisted);
        }
        peers.extend(*rank);
    }
    let any = |is: fn(&Wait) -> bool| blamed.iter().any(|(_, wait)| wait.is_some_and(is));
    let tag = if let [(_, Some(only))] = blamed { only.tag() } else { None };
    CurrentCall {
        state: if thread.state == ThreadState::Waiting && blamed.is_empty() {
            ThreadState::Busy
        } else {
            thread.state
        },
        call: thread.call.clone(),
        task: thread.task.clone(),
        peer_count: (peers.len() + unlisted) as u32,
        peers: peers.into_iter().take(MAX_LISTED_PEERS).collect(),
        any_peer: any(|wait| matches!(wait, Wait::AnySource { .. } | Wait::Steering | Wait::Unknown)),
        tag,
        is_collective: any(|wait| matches!(wait, Wait::Collective { .. })),
    }
}
