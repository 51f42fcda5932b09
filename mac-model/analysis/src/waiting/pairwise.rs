//! Attributes the waiting in point-to-point calls to the peers that were late.
//!
//! If a call waits for one message, the time for each peer was measured. If it waits for several, or names no
//! peer, the late peer is estimated. Delay spreads along messages from the ranks that compute most, so the
//! late peer is taken to be the one that is the fewest messages away from those ranks.

use std::collections::VecDeque;

use rankscope_model::communication::{Peer, TrafficKey};
use rankscope_model::symbols::SymbolId;

use super::ranks::Ranks;
use super::site_time::SiteTime;
use super::wait::{LateRanks, Wait};

/// The distances from the busiest ranks, by which the late peer is estimated.
pub(super) struct LatePeers {
    /// For each rank's index, the number of messages between it and the nearest busy rank.
    hops: Vec<u32>,
    /// The rank with the most compute time.
    busiest: Option<u32>,
}

fn peer(link: &TrafficKey) -> Option<u32> {
    if let Peer::To(rank) | Peer::From(rank) = link.peer { Some(rank) } else { None }
}

impl LatePeers {
    /// Measures the distances by a breadth-first search. A rank is busy if its compute time is at least
    /// halfway from the mean to the maximum.
    pub(super) fn new(ranks: &Ranks<'_>) -> Self {
        let loads = || ranks.0.iter().map(|(_, data)| data.compute_ns() as f64);
        let busy = (loads().sum::<f64>() / ranks.0.len() as f64).midpoint(loads().fold(0.0, f64::max));
        let mut hops: Vec<u32> = loads().map(|load| if load >= busy { 0 } else { u32::MAX }).collect();
        let mut queue: VecDeque<usize> = (0..hops.len()).filter(|&index| hops[index] == 0).collect();
        while let Some(index) = queue.pop_front() {
            for next in ranks.data(index).traffic.iter().filter_map(|(link, _)| ranks.index(peer(link)?)) {
                if hops[next] == u32::MAX {
                    hops[next] = hops[index] + 1;
                    queue.push_back(next);
                }
            }
        }
        Self { hops, busiest: ranks.0.iter().max_by_key(|(_, data)| data.compute_ns()).map(|rank| rank.0) }
    }

    /// Appends the waits of one rank at one call site to `waits`.
    pub(super) fn attribute(&self, ranks: &Ranks<'_>, site_time: &SiteTime, waits: &mut Vec<Wait>) {
        let (waiter, data) = ranks.0[site_time.index];
        let mut own: Vec<_> = data.traffic.iter().filter(|(link, _)| link.site == site_time.site).collect();
        let is_receive = |(link, _): &(&TrafficKey, _)| matches!(link.peer, Peer::From(_));
        if own.iter().any(is_receive) {
            own.retain(is_receive);
        }
        let awaited = || {
            own.iter().filter_map(|(link, stats)| {
                Some((peer(link).filter(|&peer| peer != waiter)?, link.task, stats))
            })
        };
        let (messages, all_ns) = awaited().fold((0.0, 0.0), |(messages, ns), (.., stats)| {
            (messages + stats.messages as f64, ns + stats.time_ns as f64)
        });
        // The calls complete several messages each, so the time does not show which was late.
        if messages > site_time.calls as f64 {
            let task =
                awaited().max_by_key(|(.., stats)| stats.time_ns).map_or(SymbolId::NONE, |link| link.1);
            return site_time.attribute(
                ranks,
                &self.latest(ranks, waiter, awaited().map(|link| link.0)),
                site_time.waiting_ns,
                task,
                waits,
            );
        }
        if all_ns == 0.0 {
            // A probe, or a wait for sends or for a nonblocking collective, names no peer. All of the rank's
            // peers are candidates, or the busiest rank if it has none.
            let mut peers = data.traffic.iter().filter_map(|(link, _)| peer(link)).peekable();
            let instead = self.busiest.filter(|_| peers.peek().is_none());
            let peers = peers.chain(instead);
            return site_time.attribute(
                ranks,
                &self.latest(ranks, waiter, peers),
                site_time.waiting_ns,
                SymbolId::NONE,
                waits,
            );
        }
        // With one message in each call, a peer's share is its measured time beyond the mean transfer time.
        let each_transfer_ns =
            (site_time.time_ns - site_time.waiting_ns) / site_time.time_ns * all_ns / messages;
        let excess = || {
            let over = awaited().map(|(late, task, it)| {
                (late, task, it.time_ns as f64 - it.messages as f64 * each_transfer_ns)
            });
            over.filter(|link| link.2 > 0.0)
        };
        let all_ns: f64 = excess().map(|link| link.2).sum();
        excess().for_each(|(late, task, ns)| {
            site_time.attribute(ranks, &[late], site_time.waiting_ns * ns / all_ns, task, waits)
        });
    }

    /// Returns the ranks among `peers` that are nearest to the busy ranks.
    fn latest(&self, ranks: &Ranks<'_>, waiter: u32, peers: impl Iterator<Item = u32>) -> LateRanks {
        let (mut latest, mut least) = (LateRanks::new(), u32::MAX);
        for (peer, index) in
            peers.filter(|&peer| peer != waiter).filter_map(|peer| Some((peer, ranks.index(peer)?)))
        {
            if self.hops[index] < least {
                (latest, least) = (LateRanks::new(), self.hops[index]);
            }
            if self.hops[index] == least && !latest.contains(&peer) {
                latest.try_push(peer);
            }
        }
        latest
    }
}
