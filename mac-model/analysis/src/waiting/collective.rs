//! Charges the waiting in collectives to the last ranks in, or to the root.

use rankscope_model::communication::{Peer, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::rank_traffic::members;
use rankscope_model::symbols::{SymbolId, Symbols};
use rustc_hash::FxHashMap;

use super::split::{SiteTime, WaitKind};
use super::{Late, MOST_LATE, Ranks, Wait};

/// Ranks that enter one collective.
#[derive(Default)]
struct Meeting {
    ranks: u64,
    all_ns: f64,
    /// Those that spend least time in it, and so come last. One more than is charged, as none waits for itself.
    quickest: Vec<(f64, u32)>,
}

impl Meeting {
    fn add(&mut self, rank: u32, ns: f64) {
        (self.ranks, self.all_ns) = (self.ranks + 1, self.all_ns + ns);
        self.quickest.insert(self.quickest.partition_point(|other| other.0 <= ns), (ns, rank));
        self.quickest.truncate(MOST_LATE + 1);
    }

    fn last_in(&self, waiter: u32) -> Late {
        let mut others = self.quickest.iter().filter(|other| other.1 != waiter).peekable();
        let least_ns = others.peek().map_or(0.0, |other| other.0);
        let near_ns = least_ns + (self.all_ns / self.ranks as f64 - least_ns).max(0.0) / 4.0;
        others.take_while(|other| other.0 <= near_ns).take(MOST_LATE).map(|other| other.1).collect()
    }
}

/// Whom a root sends to: a group, or with blocks that differ, single ranks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Audience {
    Group(SymbolId),
    OfRoot(u32),
}

#[derive(Default)]
pub struct Meetings {
    /// By site and group. Without a site, all those of the group that only some of its members use.
    together: FxHashMap<(SymbolId, SymbolId), Meeting>,
    /// The roots that send from a site to an audience, and which of those each rank hears from each site.
    roots: FxHashMap<(SymbolId, Audience), Meeting>,
    heard: FxHashMap<(SymbolId, u32), (SymbolId, Audience)>,
    /// For the root of a reduction, the compute time and the rank of its busiest sender.
    busiest_senders: FxHashMap<u32, (u64, u32)>,
}

/// Those of collectives come last.
fn links<'a>(
    ranks: &Ranks<'a>,
    stay: &SiteTime,
) -> impl Iterator<Item = (&'a TrafficKey, &'a TrafficStats)> + use<'a> {
    let (all, site) = (ranks.0[stay.index].1.traffic.iter().rev(), stay.site);
    all.take_while(|(link, _)| link.kind == TrafficKind::Collective)
        .filter(move |(link, _)| link.site == site)
}

fn receivers(ranks: &Ranks<'_>, stay: &SiteTime) -> impl Iterator<Item = u32> {
    links(ranks, stay).filter_map(|(link, _)| if let Peer::To(rank) = link.peer { Some(rank) } else { None })
}

/// The groups that a stay's calls were on, each with its share of the time.
fn groups(ranks: &Ranks<'_>, stay: &SiteTime) -> Vec<(SymbolId, f64)> {
    let of_link = |(link, volume): (&TrafficKey, &TrafficStats)| {
        Some((link.peer.group()?, volume.time_ns.max(1) as f64))
    };
    let mut groups: Vec<_> = links(ranks, stay).filter_map(of_link).collect();
    let all_ns: f64 = groups.iter().map(|group| group.1).sum();
    groups.iter_mut().for_each(|group| group.1 /= all_ns);
    if groups.is_empty() { vec![(SymbolId::NONE, 1.0)] } else { groups }
}

impl Meetings {
    pub fn of(symbols: &Symbols, ranks: &Ranks<'_>, stays: &[SiteTime]) -> Self {
        let mut meetings = Self::default();
        let mut times: FxHashMap<(SymbolId, SymbolId), Vec<(u32, f64)>> = FxHashMap::default();
        let any_waits_for_root =
            stays.iter().any(|stay| stay.manner == WaitKind::FromRoot && stay.waiting_ns > 0.0);
        for stay in stays {
            let (rank, activity) = ranks.0[stay.index];
            match stay.manner {
                WaitKind::Together => groups(ranks, stay).into_iter().for_each(|(group, share)| {
                    times.entry((stay.site, group)).or_default().push((rank, stay.time_ns * share));
                }),
                WaitKind::FromRoot if any_waits_for_root => meetings.add_root(symbols, ranks, stay),
                WaitKind::ToRoot => receivers(ranks, stay).for_each(|root| {
                    let busiest = meetings.busiest_senders.entry(root).or_default();
                    *busiest = (*busiest).max((activity.compute_ns(), rank));
                }),
                _ => {}
            }
        }
        let mut partial: FxHashMap<SymbolId, Vec<(u32, f64)>> = FxHashMap::default();
        for ((site, group), times) in times {
            if times.len() as u64 >= members(symbols, group).map_or(0, |members| members.count()) {
                meetings.meet((site, group), &times);
            } else {
                partial.entry(group).or_default().extend(times);
            }
        }
        for (group, mut times) in partial {
            times.sort_by_key(|time| time.0);
            meetings.meet((SymbolId::NONE, group), &times);
        }
        meetings
    }

    /// A rank's `times` are side by side.
    fn meet(&mut self, key: (SymbolId, SymbolId), times: &[(u32, f64)]) {
        let meeting = self.together.entry(key).or_default();
        for own in times.chunk_by(|a, b| a.0 == b.0) {
            meeting.add(own[0].0, own.iter().map(|time| time.1).sum());
        }
    }

    fn add_root(&mut self, symbols: &Symbols, ranks: &Ranks<'_>, stay: &SiteTime) {
        let root = ranks.0[stay.index].0;
        for (link, _) in links(ranks, stay) {
            let key = (stay.site, link.peer.group().map_or(Audience::OfRoot(root), Audience::Group));
            let roots = self.roots.entry(key).or_default();
            let group =
                link.peer.group().filter(|_| roots.ranks == 0).and_then(|group| members(symbols, group));
            let single = if let Peer::To(rank) = link.peer { Some(rank) } else { None };
            if single.is_none() || roots.ranks == 0 {
                roots.add(root, stay.time_ns);
            }
            for receiver in group.into_iter().flat_map(|group| group.iter()).chain(single) {
                self.heard.insert((stay.site, receiver), key);
                // A root may call from a branch of its own.
                if ranks
                    .index(receiver)
                    .is_some_and(|index| ranks.0[index].1.call_sites.get(&stay.site).is_none())
                {
                    self.heard.insert((SymbolId::NONE, receiver), key);
                }
            }
        }
    }

    pub fn charge(&self, ranks: &Ranks<'_>, stay: &SiteTime, waits: &mut Vec<Wait>) {
        let waiter = ranks.0[stay.index].0;
        let task = links(ranks, stay).next().map_or(SymbolId::NONE, |(link, _)| link.task);
        let mut charge = |late: Option<Late>, share: f64| {
            stay.charge(ranks, &late.unwrap_or_default(), stay.waiting_ns * share, task, waits);
        };
        match stay.manner {
            // Blocks that differ name their receivers, and no group.
            WaitKind::Together if receivers(ranks, stay).next().is_some() => {
                let mut meeting = Meeting::default();
                for (rank, index) in
                    receivers(ranks, stay).filter_map(|rank| Some((rank, ranks.index(rank)?)))
                {
                    ranks.0[index]
                        .1
                        .call_sites
                        .get(&stay.site)
                        .inspect(|own| meeting.add(rank, own.time_ns as f64));
                }
                charge(Some(meeting.last_in(waiter)), 1.0);
            }
            WaitKind::Together => groups(ranks, stay).into_iter().for_each(|(group, share)| {
                let meeting =
                    [stay.site, SymbolId::NONE].iter().find_map(|&site| self.together.get(&(site, group)));
                charge(meeting.map(|meeting| meeting.last_in(waiter)), share);
            }),
            WaitKind::FromRoot => {
                let key =
                    [stay.site, SymbolId::NONE].iter().find_map(|&site| self.heard.get(&(site, waiter)));
                charge(key.map(|key| self.roots[key].last_in(waiter)), 1.0);
            }
            WaitKind::ToRoot | WaitKind::Pairwise => {
                let root = receivers(ranks, stay).next().unwrap_or(waiter);
                let busiest = self.busiest_senders.get(&root).map(|sender| sender.1);
                charge(
                    busiest
                        .map(|sender| [if sender == waiter { root } else { sender }].into_iter().collect()),
                    1.0,
                );
            }
        }
    }
}
