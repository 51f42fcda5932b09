//! Charges the waiting in point-to-point calls to the late peers.

use std::collections::VecDeque;

use rankscope_model::communication::{Peer, TrafficKey};
use rankscope_model::symbols::SymbolId;

use super::split::SiteTime;
use super::{Late, Ranks, Wait};

pub struct Lateness {
    /// For each rank, how many messages lie between it and the nearest of the busiest ranks. Delay spreads from
    /// those, so of a rank's peers the nearest to them is the last.
    hops: Vec<u32>,
    busiest: Option<u32>,
}

fn peer(link: &TrafficKey) -> Option<u32> {
    if let Peer::To(rank) | Peer::From(rank) = link.peer { Some(rank) } else { None }
}

impl Lateness {
    pub fn of(ranks: &Ranks<'_>) -> Self {
        let loads = || ranks.0.iter().map(|(_, activity)| activity.compute_ns() as f64);
        let busy = (loads().sum::<f64>() / ranks.0.len() as f64).midpoint(loads().fold(0.0, f64::max));
        let mut hops: Vec<u32> = loads().map(|load| if load >= busy { 0 } else { u32::MAX }).collect();
        let mut queue: VecDeque<usize> = (0..hops.len()).filter(|&index| hops[index] == 0).collect();
        while let Some(index) = queue.pop_front() {
            for next in ranks.0[index].1.traffic.iter().filter_map(|(link, _)| ranks.index(peer(link)?)) {
                if hops[next] == u32::MAX {
                    hops[next] = hops[index] + 1;
                    queue.push_back(next);
                }
            }
        }
        Self {
            hops,
            busiest: ranks.0.iter().max_by_key(|(_, activity)| activity.compute_ns()).map(|rank| rank.0),
        }
    }

    pub fn charge(&self, ranks: &Ranks<'_>, stay: &SiteTime, waits: &mut Vec<Wait>) {
        let (waiter, activity) = ranks.0[stay.index];
        let mut own: Vec<_> = activity.traffic.iter().filter(|(link, _)| link.site == stay.site).collect();
        let is_receive = |(link, _): &(&TrafficKey, _)| matches!(link.peer, Peer::From(_));
        if own.iter().any(is_receive) {
            own.retain(is_receive);
        }
        let awaited = || {
            own.iter().filter_map(|(link, volume)| {
                Some((peer(link).filter(|&peer| peer != waiter)?, link.task, volume))
            })
        };
        let (messages, all_ns) = awaited().fold((0.0, 0.0), |(messages, ns), (.., volume)| {
            (messages + volume.messages as f64, ns + volume.time_ns as f64)
        });
        if messages > stay.calls as f64 {
            let task =
                awaited().max_by_key(|(.., volume)| volume.time_ns).map_or(SymbolId::NONE, |link| link.1);
            return stay.charge(
                ranks,
                &self.latest(ranks, waiter, awaited().map(|link| link.0)),
                stay.waiting_ns,
                task,
                waits,
            );
        }
        if all_ns == 0.0 {
            // A probe, or a wait for sends or for a collective, names no peer.
            let mut peers = activity.traffic.iter().filter_map(|(link, _)| peer(link)).peekable();
            let instead = self.busiest.filter(|_| peers.peek().is_none());
            let peers = peers.chain(instead);
            return stay.charge(
                ranks,
                &self.latest(ranks, waiter, peers),
                stay.waiting_ns,
                SymbolId::NONE,
                waits,
            );
        }
        // With one message in a call, each peer's time is measured.
        let each_transfer_ns = (stay.time_ns - stay.waiting_ns) / stay.time_ns * all_ns / messages;
        let excess = || {
            let over = awaited().map(|(late, task, it)| {
                (late, task, it.time_ns as f64 - it.messages as f64 * each_transfer_ns)
            });
            over.filter(|link| link.2 > 0.0)
        };
        let all_ns: f64 = excess().map(|link| link.2).sum();
        excess().for_each(|(late, task, ns)| {
            stay.charge(ranks, &[late], stay.waiting_ns * ns / all_ns, task, waits)
        });
    }

    fn latest(&self, ranks: &Ranks<'_>, waiter: u32, peers: impl Iterator<Item = u32>) -> Late {
        let (mut latest, mut least) = (Late::new(), u32::MAX);
        for (peer, index) in
            peers.filter(|&peer| peer != waiter).filter_map(|peer| Some((peer, ranks.index(peer)?)))
        {
            if self.hops[index] < least {
                (latest, least) = (Late::new(), self.hops[index]);
            }
            if self.hops[index] == least && !latest.contains(&peer) {
                latest.try_push(peer);
            }
        }
        latest
    }
}
