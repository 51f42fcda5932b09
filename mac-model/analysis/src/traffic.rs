//! The communication matrix as it is explored: one kind and one measure, in one order, binned on demand.
//!
//! A collective among many ranks stays one entry for each sender, so nothing here is ranks × ranks.

mod difference;

use std::ops::Range;

use rankscope_config::view::{Measure, RankOrder};
use rankscope_model::communication::{Peer, TrafficKey, TrafficKind};
use rankscope_model::rank_traffic::members;
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_store::slice::Slice;
use rustc_hash::FxHashMap;

use crate::rank_map::RankMap;
use crate::waiting::Waiting;

/// Collectives are spread over pairs where a group has at most this many members.
const MOST_SPREAD: u64 = 128;

/// Rows and columns are places in [`Traffic::order`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pair {
    pub row: u32,
    pub column: u32,
    pub value: f32,
}

/// The same value from one row to each other member of a large group.
struct Fan {
    row: u32,
    group: u32,
    /// The columns that it reaches lie in this range.
    columns: Range<u32>,
    value: f32,
}

#[derive(Clone, Copy)]
pub struct Filter {
    pub kind: TrafficKind,
    pub measure: Measure,
    /// Only what was sent in this task, or in one inside it.
    pub task: Option<SymbolId>,
    pub order: RankOrder,
}

#[derive(Default)]
pub struct Traffic {
    /// Slots, by row.
    pub order: Vec<u32>,
    /// Rows, by slot.
    pub rows: Vec<u32>,
    /// Sorted by row and column.
    pairs: Vec<Pair>,
    fans: Vec<Fan>,
    /// The sorted columns of each group that a fan reaches.
    groups: Vec<Vec<u32>>,
    /// The sums within a NUMA domain, within a node, under one switch, and beyond.
    pub by_distance: [f64; 4],
}

impl Traffic {
    pub fn new(symbols: &Symbols, site: &RankMap, slice: &Slice, filter: Filter) -> Self {
        let order: Vec<u32> = if filter.order == RankOrder::Node {
            site.all().collect()
        } else {
            site.slots_by_rank().collect()
        };
        let mut rows = vec![0; order.len()];
        (0..).zip(&order).for_each(|(row, &slot)| rows[slot as usize] = row);
        let mut traffic = Self { order, rows, ..Self::default() };
        let row_of = |rank| site.slot(rank).map(|slot| traffic.rows[slot as usize]);
        let is_in_task =
            |inner| filter.task.is_none_or(|task| symbols.enclosing(inner).any(|open| open == task));
        if filter.measure == Measure::Waiting {
            let waits =
                Waiting::estimate(symbols, slice).waits.into_iter().filter(|wait| is_in_task(wait.task));
            let pairs = waits.filter_map(|wait| {
                let value = (wait.ns / slice.basis().divisor_for(&slice.ranks[&wait.waiter])) as f32;
                Some(Pair { row: row_of(wait.waiter)?, column: row_of(wait.late)?, value })
            });
            traffic.pairs = pairs.collect();
            return traffic.summed(site);
        }
        let is_wanted = |link: &TrafficKey| link.kind == filter.kind && is_in_task(link.task);
        // A receive repeats the sender's bytes and messages, but has a time of its own.
        let with_receives = filter.kind == TrafficKind::OneSided || filter.measure == Measure::Time;
        traffic.pairs.reserve(slice.ranks.values().map(|own| own.traffic.len()).sum::<usize>() / 2);
        let mut groups: FxHashMap<SymbolId, u32> = FxHashMap::default();
        for (row, &slot) in (0..).zip(&traffic.order) {
            let rank = site.rank(slot);
            let Some(activity) = slice.ranks.get(&rank) else { continue };
            let divisor = slice.basis().divisor_for(activity);
            let own_from = traffic.pairs.len();
            // Links are sorted by kind and then by peer, with sends first.
            let may_follow = |link: &TrafficKey| {
                let is_receive = link.kind == TrafficKind::PointToPoint && matches!(link.peer, Peer::From(_));
                link.kind < filter.kind || (link.kind == filter.kind && (with_receives || !is_receive))
            };
            for (link, volume) in
                activity.traffic.iter().take_while(|row| may_follow(row.0)).filter(|row| is_wanted(row.0))
            {
                let mut value = (filter.measure.value_of(volume) as f64 / divisor) as f32;
                let pair = |column| Pair { row, column, value };
                let id = match link.peer {
                    Peer::ToGroup(id) | Peer::ToLaterMembers(id) => id,
                    Peer::To(peer) => {
                        traffic.pairs.extend(row_of(peer).map(pair));
                        continue;
                    }
                    Peer::From(peer) if with_receives => {
                        traffic.pairs.extend(row_of(peer).map(|from| Pair { row: from, ..pair(row) }));
                        continue;
                    }
                    _ => continue,
                };
                let Some(group) = members(symbols, id) else { continue };
                let only_later = matches!(link.peer, Peer::ToLaterMembers(_));
                if filter.measure == Measure::Time {
                    value /= group.receiver_count(rank, only_later).max(1) as f32;
                }
                if group.count() <= MOST_SPREAD {
                    let peers = group.iter().skip_while(|&peer| only_later && peer != rank);
                    let columns = peers.filter(|&peer| peer != rank).filter_map(row_of);
                    traffic.pairs.extend(columns.map(|column| Pair { row, column, value }));
                    continue;
                }
                let group = *groups.entry(id).or_insert_with(|| {
                    let mut columns: Vec<u32> = group.iter().filter_map(row_of).collect();
                    columns.sort_unstable();
                    traffic.groups.push(columns);
                    traffic.groups.len() as u32 - 1
                });
                // In a large group, the later members are taken to be the later columns.
                let columns = if only_later { row + 1..u32::MAX } else { 0..u32::MAX };
                traffic.fans.push(Fan { row, group, columns, value });
            }
            traffic.pairs[own_from..].sort_unstable_by_key(|pair| (pair.row, pair.column));
        }
        traffic.summed(site)
    }

    fn summed(mut self, site: &RankMap) -> Self {
        self.join_pairs();
        self.by_distance = self.sum_by_reach(site);
        self
    }

    fn join_pairs(&mut self) {
        self.pairs.sort_unstable_by_key(|pair| u64::from(pair.row) << 32 | u64::from(pair.column));
        self.pairs.dedup_by(|next, kept| {
            let same = (next.row, next.column) == (kept.row, kept.column);
            kept.value += if same { next.value } else { 0.0 };
            same
        });
    }

    fn sum_by_reach(&self, site: &RankMap) -> [f64; 4] {
        let address = |row: u32| site.resources[self.order[row as usize] as usize];
        let mut sums = [0.0; 4];
        for pair in &self.pairs {
            let (from, to) = (address(pair.row), address(pair.column));
            let reach = match from.host == to.host {
                true => usize::from(from.numa.is_none() || from.numa != to.numa),
                false => 2 + usize::from(from.switch == 0 || from.switch != to.switch),
            };
            sums[reach] += f64::from(pair.value);
        }
        // Each group's columns, sorted under each NUMA domain, host and switch that they are in.
        let mut near: FxHashMap<(u32, usize, u32), Vec<u32>> = FxHashMap::default();
        let circles = |row: u32| {
            let own = address(row);
            [own.numa, Some(own.host), Some(own.switch).filter(|&switch| switch != 0), Some(0)]
        };
        for (group, columns) in (0..).zip(&self.groups) {
            for &column in columns {
                let circles = circles(column).into_iter().enumerate().filter_map(|(at, id)| Some((at, id?)));
                circles.for_each(|(reach, id)| near.entry((group, reach, id)).or_default().push(column));
            }
        }
        for fan in &self.fans {
            let mut nearer = 0;
            for (reach, id) in circles(fan.row).into_iter().enumerate() {
                let Some(columns) = id.and_then(|id| near.get(&(fan.group, reach, id))) else { continue };
                let reached = within(columns, &fan.columns);
                let count = reached.len() - usize::from(reached.binary_search(&fan.row).is_ok());
                sums[reach] += f64::from(fan.value) * count.saturating_sub(nearer) as f64;
                nearer = count;
            }
        }
        sums
    }

    /// The least and the greatest value above zero, if there is one.
    pub fn bounds(&self) -> Option<[f64; 2]> {
        let mut most = self.pairs.iter().fold(0.0, |most, pair| pair.value.max(most));
        let fans = self.fans.chunk_by(|a, b| a.row == b.row).map(|own| own.iter().map(|fan| fan.value).sum());
        most += fans.fold(0.0, f32::max);
        let values = self.pairs.iter().map(|pair| pair.value).chain(self.fans.iter().map(|fan| fan.value));
        let least = values.fold(most, |least, value| if value > 0.0 { least.min(value) } else { least });
        (most > 0.0).then_some([least.into(), most.into()])
    }

    /// The busiest pair in each square of `side` rows and columns, row by row. The ranges count squares.
    /// Large collectives add to a pair only where `side` is 1; in a wider square the greatest part stands.
    pub fn binned(&self, rows: Range<u32>, columns: Range<u32>, side: u32) -> Vec<Option<Pair>> {
        let mut bins: Vec<Option<Pair>> = vec![None; rows.len() * columns.len()];
        let bin_of: Vec<u32> =
            columns.clone().flat_map(|at| std::iter::repeat_n(at - columns.start, side as usize)).collect();
        let first_column = columns.start * side;
        let offer = |bin: &mut Option<Pair>, pair: Pair| match bin {
            Some(kept) if side == 1 => kept.value += pair.value,
            Some(kept) if kept.value >= pair.value => {}
            _ => *bin = Some(pair),
        };
        for (row, line) in rows.zip(bins.chunks_mut(columns.len().max(1))) {
            let senders = row * side..(row + 1) * side;
            let part = |at| self.pairs.partition_point(|pair| pair.row < at);
            for &pair in &self.pairs[part(senders.start)..part(senders.end)] {
                if let Some(&bin) = bin_of.get(pair.column.wrapping_sub(first_column) as usize) {
                    offer(&mut line[bin as usize], pair);
                }
            }
            for fan in self.busiest_fans(&senders) {
                let wanted = first_column.max(fan.columns.start)..columns.end * side;
                let mut rest = within(&self.groups[fan.group as usize], &wanted);
                while let Some(&column) = rest.iter().find(|&&column| column != fan.row) {
                    let pair = Pair { row: fan.row, column, value: fan.value };
                    offer(&mut line[(column / side - columns.start) as usize], pair);
                    // A square holds at most `side` members, which bounds the search.
                    let near = &rest[..rest.len().min(side as usize + 1)];
                    rest = &rest[near.partition_point(|&next| next / side <= column / side)..];
                }
            }
        }
        bins
    }

    /// For each group and direction, the busiest of these senders, with all its tasks added up.
    fn busiest_fans(&self, senders: &Range<u32>) -> Vec<Fan> {
        let part = |at| self.fans.partition_point(|fan| fan.row < at);
        let key = |fan: &Fan| (fan.group, fan.columns.start > 0);
        let mut busiest: FxHashMap<(u32, bool), Fan> = FxHashMap::default();
        let fans = &self.fans[part(senders.start)..part(senders.end)];
        for same in fans.chunk_by(|a, b| a.row == b.row && key(a) == key(b)) {
            let value = same.iter().map(|fan| fan.value).sum();
            let sum = Fan { columns: same[0].columns.clone(), value, ..same[0] };
            if busiest.get(&key(&sum)).is_none_or(|kept| kept.value < value) {
                busiest.insert(key(&sum), sum);
            }
        }
        busiest.into_values().collect()
    }
}

fn within<'a>(sorted: &'a [u32], range: &Range<u32>) -> &'a [u32] {
    let rest = &sorted[sorted.partition_point(|&value| value < range.start)..];
    &rest[..rest.partition_point(|&value| value < range.end)]
}
