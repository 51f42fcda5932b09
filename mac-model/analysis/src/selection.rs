//! Sets of ranks, as users type them: `3, 8-11, node07, sw2`.

use std::ops::Range;

use crate::rank_map::RankMap;

/// Slots in ascending order.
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
    /// Ranks, ranges of ranks, and names of hosts and switches, in any letter case. A word that is no whole
    /// name finds those that contain it. Also returns the first word that found nothing.
    pub fn parse<'a>(site: &RankMap, text: &'a str) -> (Self, Option<&'a str>) {
        let (mut chosen, mut unknown) = (vec![false; site.locations.len()], None);
        for word in text.split([',', ' ']).filter(|word| !word.is_empty()) {
            let mut found = false;
            let mut choose = |slot: u32| (chosen[slot as usize], found) = (true, true);
            // A number that is no rank may be part of a name.
            match rank_range(word).filter(|&(first, last)| first != last || site.slot(first).is_some()) {
                Some((first, last)) if last.saturating_sub(first) < site.all().end => {
                    (first..=last).filter_map(|rank| site.slot(rank)).for_each(&mut choose);
                }
                Some((first, last)) => {
                    site.all()
                        .filter(|&slot| (first..=last).contains(&site.rank(slot)))
                        .for_each(&mut choose);
                }
                None => named(site, word).into_iter().flatten().for_each(&mut choose),
            }
            unknown = unknown.or((!found).then_some(word));
        }
        (Self(site.all().filter(|&slot| chosen[slot as usize]).collect()), unknown)
    }

    /// The text that [`Self::parse`] reads back.
    pub fn text(&self, site: &RankMap) -> String {
        let mut ranks: Vec<u32> = self.0.iter().map(|&slot| site.rank(slot)).collect();
        ranks.sort_unstable();
        rankscope_model::text::ranges(&ranks)
    }

    pub fn slots(&self) -> &[u32] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, slot: u32) -> bool {
        self.0.binary_search(&slot).is_ok()
    }

    pub fn overlaps(&self, slots: &Range<u32>) -> bool {
        self.0.get(self.0.partition_point(|&slot| slot < slots.start)).is_some_and(|&slot| slot < slots.end)
    }

    /// With `other` added, or taken away if all of it is here already.
    pub fn toggled(&self, other: &Self) -> Self {
        if other.0.iter().all(|&slot| self.contains(slot)) {
            return Self(self.0.iter().copied().filter(|&slot| !other.contains(slot)).collect());
        }
        self.0.iter().chain(&other.0).copied().collect()
    }
}

/// `7`, `r7` or `4-9`.
fn rank_range(word: &str) -> Option<(u32, u32)> {
    let (first, last) = word.split_once('-').unwrap_or((word, word));
    let number = |text: &str| text.strip_prefix(['r', 'R']).unwrap_or(text).parse().ok();
    Some((number(first)?, number(last)?))
}

fn named(site: &RankMap, word: &str) -> Vec<Range<u32>> {
    let matching = |matches: &dyn Fn(&str) -> bool| -> Vec<Range<u32>> {
        let hosts = site.hosts.iter().map(|host| (&host.name, &host.slots));
        let names = hosts.chain(site.switches.iter().map(|switch| (&switch.name, &switch.slots)));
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
