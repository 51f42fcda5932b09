//! Charges the waiting in point-to-point calls to the late peers.

use std::collections::VecDeque;

use tinyvec::ArrayVec;

use super::split::Stay;
use super::{MOST_LATE, Ranks, Wait, links_at};
use crate::communication::{Link, Peer};
use crate::symbols::Id;

/// For each rank, how many messages lie between it and the nearest of the busiest ranks. Delay spreads from
/// those, so of a rank's peers the nearest to them is the last.
pub struct Lateness(Vec<u32>);

fn peer(link: &Link) -> Option<u32> {
    if let Peer::To(rank) | Peer::From(rank) = link.peer { Some(rank) } else { None }
}

impl Lateness {
    pub fn of(ranks: &Ranks<'_>) -> Self {
        let loads = || ranks.0.iter().map(|(_, activity)| activity.compute_ns() as f64);
        let busy = (loads().sum::<f64>() / ranks.0.len() as f64).midpoint(loads().fold(0.0, f64::max));
        let mut hops: Vec<u32> = loads().map(|load| if load >= busy { 0 } else { u32::MAX }).collect();
        let mut queue: VecDeque<usize> = (0..hops.len()).filter(|&index| hops[index] == 0).collect();
        while let Some(index) = queue.pop_front() {
            for next in ranks.0[index].1.links.iter().filter_map(|(link, _)| ranks.index(peer(link)?)) {
                if hops[next] == u32::MAX {
                    hops[next] = hops[index] + 1;
                    queue.push_back(next);
                }
            }
        }
        Self(hops)
    }

    pub fn charge(&self, ranks: &Ranks<'_>, stay: &Stay, waits: &mut Vec<Wait>) {
        let (waiter, activity) = ranks.0[stay.index];
        let receives = links_at(activity, stay.site).any(|(link, _)| matches!(link.peer, Peer::From(_)));
        let awaited = || {
            let own = links_at(activity, stay.site)
                .filter(|(link, _)| matches!(link.peer, Peer::From(_)) == receives);
            own.filter_map(|(link, volume)| {
                Some((peer(link).filter(|&peer| peer != waiter)?, link.task, volume))
            })
        };
        let (messages, all_ns) = awaited().fold((0.0, 0.0), |(messages, ns), (.., volume)| {
            (messages + volume.messages as f64, ns + volume.time_ns as f64)
        });
        if messages > stay.calls as f64 {
            let task = awaited().max_by_key(|(.., volume)| volume.time_ns).map_or(Id::NONE, |link| link.1);
            return stay.charge(
                ranks,
                &self.latest(ranks, waiter, awaited().map(|link| link.0)),
                stay.waiting_ns,
                task,
                waits,
            );
        }
        if all_ns == 0.0 {
            // A probe, or a wait for sends, names no peer.
            let peers = activity.links.iter().filter_map(|(link, _)| peer(link));
            return stay.charge(ranks, &self.latest(ranks, waiter, peers), stay.waiting_ns, Id::NONE, waits);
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

    fn latest(
        &self,
        ranks: &Ranks<'_>,
        waiter: u32,
        peers: impl Iterator<Item = u32>,
    ) -> ArrayVec<[u32; MOST_LATE]> {
        let (mut latest, mut least) = (ArrayVec::new(), u32::MAX);
        for (peer, index) in
            peers.filter(|&peer| peer != waiter).filter_map(|peer| Some((peer, ranks.index(peer)?)))
        {
            if self.0[index] < least {
                (latest, least) = (ArrayVec::new(), self.0[index]);
            }
            if self.0[index] == least && !latest.contains(&peer) {
                latest.try_push(peer);
            }
        }
        latest
    }
}
