//! Sets of ranks, as users type them: `3, 8-11, node07, sw2`.
//!
//! A set holds slots, which are the ranks' positions in the node order of a [`RankMap`].

use std::ops::Range;

use crate::rank_map::RankMap;

/// A set of ranks, stored as slots in ascending order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Selection(Vec<u32>);

impl FromIterator<u32> for Selection {
    fn from_iter<I: IntoIterator<Item = u32>>(slots: I) -> Self {
        let mut slots: Vec<u32> = slots.into_iter().collect();
        slots.sort_unstable();
        slots.dedup();
        Self(slots)
    }
}

impl Selection {
    /// Reads ranks, ranges of ranks, and names of hosts and switches, in any letter case. A word that equals
    /// no name matches the names that contain it. Also returns the first word that matched nothing.
    pub fn parse<'a>(rank_map: &RankMap, text: &'a str) -> (Self, Option<&'a str>) {
        let (mut chosen, mut unknown) = (vec![false; rank_map.locations.len()], None);
        for word in text.split([',', ' ']).filter(|word| !word.is_empty()) {
            let mut found = false;
            let mut choose = |slot: u32| (chosen[slot as usize], found) = (true, true);
            // A number that is no rank may be part of a name.
            match rank_range(word).filter(|&(first, last)| first != last || rank_map.slot(first).is_some()) {
                // A range that is longer than the job goes to the next arm, which tests each rank instead.
                Some((first, last)) if last.saturating_sub(first) < rank_map.all().end => {
                    (first..=last).filter_map(|rank| rank_map.slot(rank)).for_each(&mut choose);
                }
                Some((first, last)) => {
                    rank_map
                        .all()
                        .filter(|&slot| (first..=last).contains(&rank_map.rank(slot)))
                        .for_each(&mut choose);
                }
                None => named(rank_map, word).into_iter().flatten().for_each(&mut choose),
            }
            unknown = unknown.or((!found).then_some(word));
        }
        (Self(rank_map.all().filter(|&slot| chosen[slot as usize]).collect()), unknown)
    }

    /// Formats the set as ranges of ranks, which [`Self::parse`] reads back.
    pub fn text(&self, rank_map: &RankMap) -> String {
        let mut ranks: Vec<u32> = self.0.iter().map(|&slot| rank_map.rank(slot)).collect();
        ranks.sort_unstable();
        rankscope_model::text::ranges(&ranks)
    }

    /// Returns the slots in ascending order.
    pub fn slots(&self) -> &[u32] {
        &self.0
    }

    /// Returns whether no rank is selected.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns whether the rank in this slot is selected.
    pub fn contains(&self, slot: u32) -> bool {
        self.0.binary_search(&slot).is_ok()
    }

    /// Returns whether any rank in this range of slots is selected.
    pub fn overlaps(&self, slots: &Range<u32>) -> bool {
        self.0.get(self.0.partition_point(|&slot| slot < slots.start)).is_some_and(|&slot| slot < slots.end)
    }

    /// Returns this set with `other` added, or with `other` removed if it already contains all of it.
    pub fn toggled(&self, other: &Self) -> Self {
        if other.0.iter().all(|&slot| self.contains(slot)) {
            return Self(self.0.iter().copied().filter(|&slot| !other.contains(slot)).collect());
        }
        self.0.iter().chain(&other.0).copied().collect()
    }
}

/// Parses `7`, `r7` or `4-9` into the first and last rank. Any other word gives `None`, and is taken for a
/// name.
fn rank_range(word: &str) -> Option<(u32, u32)> {
    let (first, last) = word.split_once('-').unwrap_or((word, word));
    let number = |text: &str| text.strip_prefix(['r', 'R']).unwrap_or(text).parse().ok();
    Some((number(first)?, number(last)?))
}

/// Returns the slots of the hosts and switches that are named `word`, or else of those whose names contain
/// it.
fn named(rank_map: &RankMap, word: &str) -> Vec<Range<u32>> {
    let matching = |matches: &dyn Fn(&str) -> bool| -> Vec<Range<u32>> {
        let hosts = rank_map.hosts.iter().map(|host| (&host.name, &host.slots));
        let names = hosts.chain(rank_map.switches.iter().map(|switch| (&switch.name, &switch.slots)));
        names.filter(|(name, _)| matches(name)).map(|(_, slots)| slots.clone()).collect()
    };
    let whole = matching(&|name| name.eq_ignore_ascii_case(word));
    if !whole.is_empty() {
        return whole;
    }
    matching(&|name| {
        name.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
    })
}
