//! From the ranks' postures to the stall that is recorded.

use std::collections::BTreeSet;

use rankscope_model::communication::Members;
use rankscope_model::stall::{
    CurrentCall, MAX_LISTED_PEERS, RankWaitState, Stall, StalledThread, ThreadState, ThreadWaitState, Wait,
};

use crate::deadlock_sets::{knots, stuck};
use crate::graph::{Graph, Node};
use crate::proof::Prover;

/// `postures` are those of the ranks that stand still, of `world`, all at one moment. The result has no time.
pub fn diagnose(postures: &[RankWaitState], world: &Members) -> Stall {
    diagnose_with(postures, world, |_| true).0
}

/// A rank is taken to be able to go on unless `is_current` holds for the index of its posture. Also returns the
/// indices of the ranks that can never go on, in order.
pub(super) fn diagnose_with(
    postures: &[RankWaitState],
    world: &Members,
    is_current: impl Fn(usize) -> bool,
) -> (Stall, Vec<usize>) {
    let (mut graph, mut prover, mut rows) =
        (Graph::new(postures, world), Prover::new(postures, world), Vec::new());
    for (at, posture) in postures.iter().enumerate() {
        graph.nodes[at].is_free = !is_current(at);
        for thread in &posture.threads {
            let blamed = graph.add(at, thread);
            graph.nodes[at].is_unproved |=
                thread.state == ThreadState::Waiting && !prover.is_blocked(posture, thread);
            rows.push(StalledThread {
                rank: posture.rank,
                since_ns: posture.since_ns,
                current: doing(thread, &blamed, &graph.nodes),
            });
        }
    }
    rows.sort_by_key(|row| row.rank);
    let (nodes, is_stuck) = (&graph.nodes[..], stuck(&graph.nodes));

    let mut cycle: Vec<usize> = culprits(nodes, &is_stuck).into_iter().collect();
    let company = |at: usize| postures[at].collectives().next().map_or(1, |party| graph.guests[party].len());
    cycle.sort_by_key(|&at| (company(at), nodes[at].rank));
    let ranks_stuck: Vec<usize> = (0..postures.len()).filter(|&at| is_stuck[at]).collect();
    let behind = ranks_stuck.len() - cycle.iter().filter(|&&at| is_stuck[at]).count();

    let blamed: BTreeSet<usize> = nodes.iter().flat_map(|node| node.blames.iter().copied()).collect();
    let ranks = |ats: Vec<usize>| ats.into_iter().filter_map(|at| nodes[at].rank).collect();
    let awaited = ranks(blamed.into_iter().filter(|&at| nodes[at].is_free).collect());
    (
        Stall { at_ns: 0, threads: rows, deadlocked: ranks(cycle), blocked_behind: behind as u32, awaited },
        ranks_stuck,
    )
}

/// The ranks in knots. A rank that is alone in its knot may wait for some in `MPI_Finalize`, which then count.
fn culprits(nodes: &[Node], is_stuck: &[bool]) -> BTreeSet<usize> {
    let mut culprits = BTreeSet::new();
    for knot in knots(nodes, is_stuck) {
        let ranks: Vec<usize> = knot.iter().copied().filter(|&at| nodes[at].rank.is_some()).collect();
        if ranks.len() < 2 {
            culprits
                .extend(knot.iter().flat_map(|&at| &nodes[at].blames).filter(|&&to| nodes[to].is_finalizing));
        }
        culprits.extend(ranks);
    }
    // So do the ranks whose collective or wildcard has only those to wait for.
    let is_dead_end = |node: &Node| {
        node.rank.is_none()
            && !node.blames.is_empty()
            && node.blames.iter().all(|&to| nodes[to].is_finalizing)
    };
    let dead_ends: Vec<bool> = nodes.iter().map(is_dead_end).collect();
    culprits.extend(
        (0..nodes.len()).filter(|&at| is_stuck[at] && nodes[at].blames.iter().any(|&to| dead_ends[to])),
    );
    culprits
}

fn doing(thread: &ThreadWaitState, blamed: &[(usize, Option<&Wait>)], nodes: &[Node]) -> CurrentCall {
    let targets: BTreeSet<usize> = blamed.iter().map(|(to, _)| *to).collect();
    let (mut peers, mut unnamed) = (BTreeSet::new(), 0);
    for Node { rank, blames, .. } in targets.iter().map(|&to| &nodes[to]) {
        if rank.is_none() {
            peers.extend(blames.iter().take(MAX_LISTED_PEERS).filter_map(|&to| nodes[to].rank));
            unnamed = blames.len().saturating_sub(MAX_LISTED_PEERS).max(unnamed);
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
        peer_count: (peers.len() + unnamed) as u32,
        peers: peers.into_iter().take(MAX_LISTED_PEERS).collect(),
        any_peer: any(|wait| matches!(wait, Wait::AnySource { .. } | Wait::Steering | Wait::Unknown)),
        tag,
        is_collective: any(|wait| matches!(wait, Wait::Collective { .. })),
    }
}
