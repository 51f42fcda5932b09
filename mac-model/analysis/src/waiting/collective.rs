//! Attributes the waiting in collectives to the ranks that entered last, or to the root.
//!
//! Where all members wait for each other, the last to enter is taken to be the one that spent least time in
//! the call. In a broadcast or scatter, the receivers wait for the root. In a reduction or gather, the root
//! waits for its busiest sender. A *group* is the set of members of a communicator, and a *site* is an MPI
//! call site.

use rankscope_model::communication::{Peer, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::rank_traffic::members;
use rankscope_model::symbols::{SymbolId, Symbols};
use rustc_hash::FxHashMap;

use super::ranks::Ranks;
use super::site_time::{SiteTime, WaitKind};
use super::wait::{LateRanks, MAX_LATE, Wait};

/// The times that the ranks spent in one collective.
#[derive(Default)]
struct CollectiveGroup {
    ranks: u64,
    all_ns: f64,
    /// The least times with their ranks, in ascending order. It keeps one more than [`MAX_LATE`], since no
    /// rank waits for itself.
    quickest: Vec<(f64, u32)>,
}

impl CollectiveGroup {
    fn add(&mut self, rank: u32, ns: f64) {
        (self.ranks, self.all_ns) = (self.ranks + 1, self.all_ns + ns);
        self.quickest.insert(self.quickest.partition_point(|other| other.0 <= ns), (ns, rank));
        self.quickest.truncate(MAX_LATE + 1);
    }

    /// Returns the ranks that `waiter` waits for: the quickest other rank, and those whose time is within a
    /// quarter of the way from that rank's to the mean.
    fn last_in(&self, waiter: u32) -> LateRanks {
        let mut others = self.quickest.iter().filter(|other| other.1 != waiter).peekable();
        let least_ns = others.peek().map_or(0.0, |other| other.0);
        let near_ns = least_ns + (self.all_ns / self.ranks as f64 - least_ns).max(0.0) / 4.0;
        others.take_while(|other| other.0 <= near_ns).take(MAX_LATE).map(|other| other.1).collect()
    }
}

/// The ranks that a root sends to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Recipients {
    /// All members of a group.
    Group(SymbolId),
    /// The single ranks that this root sends blocks of different sizes to.
    ListedBy(u32),
}

/// What is needed to attribute the waiting in any collective.
#[derive(Default)]
pub(super) struct Collectives {
    /// The collectives in which all wait, keyed by site and group. If only some members use a site, the
    /// others call from elsewhere; all such sites of a group are merged under [`SymbolId::NONE`].
    symmetric: FxHashMap<(SymbolId, SymbolId), CollectiveGroup>,
    /// The times of the roots that send from a site to the same recipients.
    roots: FxHashMap<(SymbolId, Recipients), CollectiveGroup>,
    /// For a site and a receiving rank, the key in `roots` of the roots that it receives from.
    root_keys: FxHashMap<(SymbolId, u32), (SymbolId, Recipients)>,
    /// For the root of a reduction, the compute time and the rank of its busiest sender.
    busiest_senders: FxHashMap<u32, (u64, u32)>,
}

/// Returns a rank's collective traffic at one site. Its traffic is sorted with the collectives last.
fn links<'a>(
    ranks: &Ranks<'a>,
    site_time: &SiteTime,
) -> impl Iterator<Item = (&'a TrafficKey, &'a TrafficStats)> + use<'a> {
    let (all, site) = (ranks.data(site_time.index).traffic.iter().rev(), site_time.site);
    all.take_while(|(link, _)| link.kind == TrafficKind::Collective)
        .filter(move |(link, _)| link.site == site)
}

/// Returns the single ranks that a rank sent to in the collectives at one site.
fn receivers(ranks: &Ranks<'_>, site_time: &SiteTime) -> impl Iterator<Item = u32> {
    links(ranks, site_time)
        .filter_map(|(link, _)| if let Peer::To(rank) = link.peer { Some(rank) } else { None })
}

/// Returns the groups on which a rank called collectives at one site, each with its share of the time. Calls
/// that record no group, such as `MPI_Win_fence` or `MPI_Comm_split`, are taken to involve every rank at the
/// site.
fn groups(ranks: &Ranks<'_>, site_time: &SiteTime) -> Vec<(SymbolId, f64)> {
    let group_and_time =
        |(link, stats): (&TrafficKey, &TrafficStats)| Some((link.peer.group()?, stats.time_ns.max(1) as f64));
    let mut groups: Vec<_> = links(ranks, site_time).filter_map(group_and_time).collect();
    let all_ns: f64 = groups.iter().map(|group| group.1).sum();
    groups.iter_mut().for_each(|group| group.1 /= all_ns);
    if groups.is_empty() { vec![(SymbolId::NONE, 1.0)] } else { groups }
}

impl Collectives {
    pub(super) fn new(symbols: &Symbols, ranks: &Ranks<'_>, site_times: &[SiteTime]) -> Self {
        let mut collectives = Self::default();
        let mut times: FxHashMap<(SymbolId, SymbolId), Vec<(u32, f64)>> = FxHashMap::default();
        let any_waits_for_root = site_times
            .iter()
            .any(|site_time| site_time.kind == WaitKind::FromRoot && site_time.waiting_ns > 0.0);
        for site_time in site_times {
            let (rank, data) = ranks.0[site_time.index];
            match site_time.kind {
                WaitKind::Symmetric => groups(ranks, site_time).into_iter().for_each(|(group, share)| {
                    times.entry((site_time.site, group)).or_default().push((rank, site_time.time_ns * share));
                }),
                WaitKind::FromRoot if any_waits_for_root => collectives.add_root(symbols, ranks, site_time),
                WaitKind::ToRoot => receivers(ranks, site_time).for_each(|root| {
                    let busiest = collectives.busiest_senders.entry(root).or_default();
                    *busiest = (*busiest).max((data.compute_ns(), rank));
                }),
                _ => {}
            }
        }
        let mut partial: FxHashMap<SymbolId, Vec<(u32, f64)>> = FxHashMap::default();
        for ((site, group), times) in times {
            if times.len() as u64 >= members(symbols, group).map_or(0, |members| members.count()) {
                collectives.add_times((site, group), &times);
            } else {
                partial.entry(group).or_default().extend(times);
            }
        }
        for (group, mut times) in partial {
            times.sort_by_key(|time| time.0);
            collectives.add_times((SymbolId::NONE, group), &times);
        }
        collectives
    }

    /// Adds the ranks' times to one collective. The entries of one rank must be adjacent in `times`.
    fn add_times(&mut self, key: (SymbolId, SymbolId), times: &[(u32, f64)]) {
        let collective = self.symmetric.entry(key).or_default();
        for own in times.chunk_by(|a, b| a.0 == b.0) {
            collective.add(own[0].0, own.iter().map(|time| time.1).sum());
        }
    }

    /// Records a rank as the root for each rank that it sent to at this site. A receiver sent nothing, and
    /// adds nothing.
    fn add_root(&mut self, symbols: &Symbols, ranks: &Ranks<'_>, site_time: &SiteTime) {
        let root = ranks.rank(site_time.index);
        for (link, _) in links(ranks, site_time) {
            let key =
                (site_time.site, link.peer.group().map_or(Recipients::ListedBy(root), Recipients::Group));
            let roots = self.roots.entry(key).or_default();
            let group =
                link.peer.group().filter(|_| roots.ranks == 0).and_then(|group| members(symbols, group));
            let single = if let Peer::To(rank) = link.peer { Some(rank) } else { None };
            if single.is_none() || roots.ranks == 0 {
                roots.add(root, site_time.time_ns);
            }
            for receiver in group.into_iter().flat_map(|group| group.iter()).chain(single) {
                self.root_keys.insert((site_time.site, receiver), key);
                // The root may call from a branch of its own, so that its receivers have a different site.
                if ranks
                    .index(receiver)
                    .is_some_and(|index| ranks.data(index).call_sites.get(&site_time.site).is_none())
                {
                    self.root_keys.insert((SymbolId::NONE, receiver), key);
                }
            }
        }
    }

    /// Appends the waits of one rank at one site to `waits`.
    pub(super) fn attribute(&self, ranks: &Ranks<'_>, site_time: &SiteTime, waits: &mut Vec<Wait>) {
        let waiter = ranks.rank(site_time.index);
        let task = links(ranks, site_time).next().map_or(SymbolId::NONE, |(link, _)| link.task);
        let mut attribute = |late: Option<LateRanks>, share: f64| {
            site_time.attribute(ranks, &late.unwrap_or_default(), site_time.waiting_ns * share, task, waits);
        };
        match site_time.kind {
            // A collective with blocks of different sizes records its receivers, and no group.
            WaitKind::Symmetric if receivers(ranks, site_time).next().is_some() => {
                let mut collective = CollectiveGroup::default();
                for (rank, index) in
                    receivers(ranks, site_time).filter_map(|rank| Some((rank, ranks.index(rank)?)))
                {
                    if let Some(calls) = ranks.data(index).call_sites.get(&site_time.site) {
                        collective.add(rank, calls.time_ns as f64);
                    }
                }
                attribute(Some(collective.last_in(waiter)), 1.0);
            }
            WaitKind::Symmetric => groups(ranks, site_time).into_iter().for_each(|(group, share)| {
                let collective = [site_time.site, SymbolId::NONE]
                    .iter()
                    .find_map(|&site| self.symmetric.get(&(site, group)));
                attribute(collective.map(|collective| collective.last_in(waiter)), share);
            }),
            WaitKind::FromRoot => {
                let key = [site_time.site, SymbolId::NONE]
                    .iter()
                    .find_map(|&site| self.root_keys.get(&(site, waiter)));
                attribute(key.map(|key| self.roots[key].last_in(waiter)), 1.0);
            }
            WaitKind::ToRoot | WaitKind::Pairwise => {
                // A sender waits for the busiest sender, and the busiest sender can only wait for the root.
                let root = receivers(ranks, site_time).next().unwrap_or(waiter);
                let busiest = self.busiest_senders.get(&root).map(|sender| sender.1);
                attribute(
                    busiest
                        .map(|sender| [if sender == waiter { root } else { sender }].into_iter().collect()),
                    1.0,
                );
            }
        }
    }
}
