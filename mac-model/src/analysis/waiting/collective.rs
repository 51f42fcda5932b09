//! Charges the waiting in collectives to the last ranks in, or to the root.

use rustc_hash::FxHashMap;
use tinyvec::ArrayVec;

use super::split::{Manner, Stay};
use super::{MOST_LATE, Ranks, Wait, links_at};
use crate::analysis::matrix::members;
use crate::communication::Peer;
use crate::symbols::{Id, Symbols};

/// A receiver of a broadcast looks for its root among this many.
const MOST_ROOTS: usize = 256;

/// The ranks that enter a collective from one site.
#[derive(Default)]
struct Meeting {
    ranks: u64,
    all_ns: f64,
    /// Those that spend least time in it, and so come last. One more than is charged, as none waits for itself.
    quickest: Vec<(f64, u32)>,
}

struct Root {
    site: Id,
    rank: u32,
    /// `None` if its blocks differ, and so went to single ranks.
    group: Option<Id>,
}

pub struct Meetings<'a> {
    symbols: &'a Symbols,
    /// By site and group. Without a site, all those of the group that only some of its members use.
    together: FxHashMap<(Id, Id), Meeting>,
    roots: Vec<Root>,
    /// For the root of a reduction, the compute time and the rank of its busiest sender.
    busiest_senders: FxHashMap<u32, (u64, u32)>,
}

/// The groups that a stay's calls were on, each with its task and its share of the time.
fn groups(ranks: &Ranks<'_>, stay: &Stay) -> Vec<(Id, Id, f64)> {
    let (links, mut task) = (links_at(ranks.0[stay.index].1, stay.site), Id::NONE);
    let mut groups: Vec<_> = links
        .inspect(|(link, _)| task = link.task)
        .filter_map(|(link, volume)| match link.peer {
            Peer::ToGroup(group) | Peer::ToLater(group) => {
                Some((group, link.task, volume.time_ns.max(1) as f64))
            }
            _ => None,
        })
        .collect();
    let all_ns: f64 = groups.iter().map(|group| group.2).sum();
    groups.iter_mut().for_each(|group| group.2 /= all_ns);
    if groups.is_empty() { vec![(Id::NONE, task, 1.0)] } else { groups }
}

impl Meeting {
    fn add(&mut self, rank: u32, ns: f64) {
        (self.ranks, self.all_ns) = (self.ranks + 1, self.all_ns + ns);
        self.quickest.insert(self.quickest.partition_point(|other| other.0 <= ns), (ns, rank));
        self.quickest.truncate(MOST_LATE + 1);
    }

    fn last_in(&self, waiter: u32) -> ArrayVec<[u32; MOST_LATE]> {
        let mut others = self.quickest.iter().filter(|other| other.1 != waiter).peekable();
        let least_ns = others.peek().map_or(0.0, |other| other.0);
        let near_ns = least_ns + (self.all_ns / self.ranks as f64 - least_ns).max(0.0) / 4.0;
        others.take_while(|other| other.0 <= near_ns).take(MOST_LATE).map(|other| other.1).collect()
    }
}

impl<'a> Meetings<'a> {
    pub fn of(symbols: &'a Symbols, ranks: &Ranks<'_>, stays: &[Stay]) -> Self {
        let mut meetings = Self {
            symbols,
            together: FxHashMap::default(),
            roots: Vec::new(),
            busiest_senders: FxHashMap::default(),
        };
        let mut times: FxHashMap<(Id, Id), Vec<(u32, f64)>> = FxHashMap::default();
        for stay in stays {
            let (rank, activity) = ranks.0[stay.index];
            match stay.manner {
                Manner::Pairwise => {}
                Manner::Together => groups(ranks, stay).into_iter().for_each(|(group, _, share)| {
                    times.entry((stay.site, group)).or_default().push((rank, stay.time_ns * share));
                }),
                Manner::FromRoot => {
                    if let Some((link, _)) =
                        links_at(activity, stay.site).next().filter(|_| meetings.roots.len() < MOST_ROOTS)
                    {
                        let group = if let Peer::ToGroup(group) = link.peer { Some(group) } else { None };
                        meetings.roots.push(Root { site: stay.site, rank, group });
                    }
                }
                Manner::ToRoot => links_at(activity, stay.site).for_each(|(link, _)| {
                    if let Peer::To(root) = link.peer {
                        let busiest = meetings.busiest_senders.entry(root).or_default();
                        *busiest = (*busiest).max((activity.compute_ns(), rank));
                    }
                }),
            }
        }
        let mut partial: FxHashMap<Id, Vec<(u32, f64)>> = FxHashMap::default();
        for ((site, group), times) in times {
            if times.len() as u64 >= members(symbols, group).map_or(0, |members| members.count()) {
                meetings.meet((site, group), &times);
            } else {
                partial.entry(group).or_default().extend(times);
            }
        }
        for (group, mut times) in partial {
            times.sort_by_key(|time| time.0);
            meetings.meet((Id::NONE, group), &times);
        }
        meetings
    }

    /// A rank's `times` are side by side.
    fn meet(&mut self, key: (Id, Id), times: &[(u32, f64)]) {
        let meeting = self.together.entry(key).or_default();
        for own in times.chunk_by(|a, b| a.0 == b.0) {
            meeting.add(own[0].0, own.iter().map(|time| time.1).sum());
        }
    }

    pub fn charge(&self, ranks: &Ranks<'_>, stay: &Stay, waits: &mut Vec<Wait>) {
        let (waiter, activity) = ranks.0[stay.index];
        if stay.manner == Manner::Together {
            for (group, task, share) in groups(ranks, stay) {
                let meeting =
                    self.together.get(&(stay.site, group)).or_else(|| self.together.get(&(Id::NONE, group)));
                let late = meeting.map(|meeting| meeting.last_in(waiter)).unwrap_or_default();
                stay.charge(ranks, &late, stay.waiting_ns * share, task, waits);
            }
            return;
        }
        let link = links_at(activity, stay.site).next().map(|(link, _)| link);
        let late = if stay.manner == Manner::FromRoot {
            let holds = |group| {
                members(self.symbols, group).is_some_and(|it| it.receivers(waiter, false) < it.count())
            };
            let roots =
                || self.roots.iter().filter(|root| root.rank != waiter && root.group.is_none_or(holds));
            // A root may call from a branch of its own.
            roots().find(|root| root.site == stay.site).or_else(|| roots().next()).map(|root| root.rank)
        } else {
            let root = if let Some(Peer::To(root)) = link.map(|link| link.peer) { root } else { waiter };
            self.busiest_senders.get(&root).map(|sender| if sender.1 == waiter { root } else { sender.1 })
        };
        stay.charge(ranks, late.as_slice(), stay.waiting_ns, link.map_or(Id::NONE, |link| link.task), waits);
    }
}
