//! The communication matrix that the dashboard draws: one kind of traffic and one measure, binned on demand.
//!
//! Rows are senders and columns are receivers. Both are indices into [`Traffic::order`], which holds *slots*:
//! the ranks' positions in the node order of a [`RankMap`]. A collective among many ranks stays one entry for
//! each sender, so nothing here has ranks × ranks entries. A task is a named, timed region of the
//! application.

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

/// A collective is stored as single pairs if its group has at most this many members.
const MAX_EXPANDED_GROUP: u64 = 128;

/// One cell of the matrix.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pair {
    /// The sender's index in [`Traffic::order`]. In a matrix of waiting, it is the index of the waiting rank.
    pub row: u32,
    /// The receiver's index, or the index of the rank which is waited for.
    pub column: u32,
    /// The value of the measure.
    pub value: f32,
}

/// A collective in a large group: the same value from one row to each other member.
struct GroupSend {
    row: u32,
    /// The group's index in [`Traffic::groups`].
    group: u32,
    /// Only the members in this range of columns receive the value.
    columns: Range<u32>,
    value: f32,
}

/// Selects what the matrix shows.
#[derive(Clone, Copy)]
pub struct Filter {
    /// The kind of traffic.
    pub kind: TrafficKind,
    /// The quantity in each cell.
    pub measure: Measure,
    /// If set, only what was sent in this task, or in a task inside it, is shown.
    pub task: Option<SymbolId>,
    /// The order of the rows and columns.
    pub order: RankOrder,
}

/// A sparse communication matrix.
#[derive(Default)]
pub struct Traffic {
    /// The slot of each row.
    pub order: Vec<u32>,
    /// The row of each slot.
    pub rows: Vec<u32>,
    /// The single cells, sorted by row and column.
    pairs: Vec<Pair>,
    /// The collectives of large groups, sorted by row.
    group_sends: Vec<GroupSend>,
    /// The sorted columns of the members of each large group.
    groups: Vec<Vec<u32>>,
    /// The totals within a NUMA domain, within a node, under one switch, and beyond.
    pub by_distance: [f64; 4],
}

impl Traffic {
    /// Builds the matrix of a slice (a range of steps, summed for each rank).
    pub fn new(symbols: &Symbols, rank_map: &RankMap, slice: &Slice, filter: Filter) -> Self {
        let order: Vec<u32> = if filter.order == RankOrder::Node {
            rank_map.all().collect()
        } else {
            rank_map.slots_by_rank().collect()
        };
        let mut rows = vec![0; order.len()];
        (0..).zip(&order).for_each(|(row, &slot)| rows[slot as usize] = row);
        let mut traffic = Self { order, rows, ..Self::default() };
        let row_of = |rank| rank_map.slot(rank).map(|slot| traffic.rows[slot as usize]);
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
            return traffic.finish(rank_map);
        }
        let is_wanted = |link: &TrafficKey| link.kind == filter.kind && is_in_task(link.task);
        // A receive repeats the sender's bytes and messages, so it is left out, except that it has a time of
        // its own. A one-sided fetch is recorded only by the rank that fetches.
        let with_receives = filter.kind == TrafficKind::OneSided || filter.measure == Measure::Time;
        traffic.pairs.reserve(slice.ranks.values().map(|own| own.traffic.len()).sum::<usize>() / 2);
        let mut groups: FxHashMap<SymbolId, u32> = FxHashMap::default();
        for (row, &slot) in (0..).zip(&traffic.order) {
            let rank = rank_map.rank(slot);
            let Some(data) = slice.ranks.get(&rank) else { continue };
            let divisor = slice.basis().divisor_for(data);
            let own_from = traffic.pairs.len();
            // A rank's traffic is sorted by kind and then by peer, with sends first, so the search can stop
            // early.
            let may_follow = |link: &TrafficKey| {
                let is_receive = link.kind == TrafficKind::PointToPoint && matches!(link.peer, Peer::From(_));
                link.kind < filter.kind || (link.kind == filter.kind && (with_receives || !is_receive))
            };
            for (link, stats) in
                data.traffic.iter().take_while(|row| may_follow(row.0)).filter(|row| is_wanted(row.0))
            {
                let mut value = (filter.measure.value_of(stats) as f64 / divisor) as f32;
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
                if group.count() <= MAX_EXPANDED_GROUP {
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
                // A scan sends only to later members. In a large group, those are taken to be the later
                // columns.
                let columns = if only_later { row + 1..u32::MAX } else { 0..u32::MAX };
                traffic.group_sends.push(GroupSend { row, group, columns, value });
            }
            traffic.pairs[own_from..].sort_unstable_by_key(|pair| (pair.row, pair.column));
        }
        traffic.finish(rank_map)
    }

    /// Finishes the construction: merges duplicate cells, and computes the totals by distance.
    fn finish(mut self, rank_map: &RankMap) -> Self {
        self.merge_pairs();
        self.by_distance = self.sum_by_distance(rank_map);
        self
    }

    /// Sorts the pairs, and adds up those of the same cell.
    fn merge_pairs(&mut self) {
        self.pairs.sort_unstable_by_key(|pair| u64::from(pair.row) << 32 | u64::from(pair.column));
        self.pairs.dedup_by(|next, kept| {
            let same = (next.row, next.column) == (kept.row, kept.column);
            kept.value += if same { next.value } else { 0.0 };
            same
        });
    }

    fn sum_by_distance(&self, rank_map: &RankMap) -> [f64; 4] {
        let resources = |row: u32| rank_map.resources[self.order[row as usize] as usize];
        // Switch 0 is the map's unnamed root, so a host directly below it has no known switch.
        let mut sums = [0.0; 4];
        for pair in &self.pairs {
            let (from, to) = (resources(pair.row), resources(pair.column));
            let distance = match from.host == to.host {
                true => usize::from(from.numa.is_none() || from.numa != to.numa),
                false => 2 + usize::from(from.switch == 0 || from.switch != to.switch),
            };
            sums[distance] += f64::from(pair.value);
        }
        // For collectives, members are counted rather than visited. `near` holds a group's sorted columns in
        // each NUMA domain, host and switch, and in the whole machine. Its keys are the group, the distance
        // and the id.
        let mut near: FxHashMap<(u32, usize, u32), Vec<u32>> = FxHashMap::default();
        let enclosing_ids = |row: u32| {
            let own = resources(row);
            [own.numa, Some(own.host), Some(own.switch).filter(|&switch| switch != 0), Some(0)]
        };
        for (group, columns) in (0..).zip(&self.groups) {
            for &column in columns {
                let enclosing_ids =
                    enclosing_ids(column).into_iter().enumerate().filter_map(|(at, id)| Some((at, id?)));
                enclosing_ids
                    .for_each(|(distance, id)| near.entry((group, distance, id)).or_default().push(column));
            }
        }
        for send in &self.group_sends {
            let mut nearer = 0;
            for (distance, id) in enclosing_ids(send.row).into_iter().enumerate() {
                let Some(columns) = id.and_then(|id| near.get(&(send.group, distance, id))) else { continue };
                let reached = within(columns, &send.columns);
                let count = reached.len() - usize::from(reached.binary_search(&send.row).is_ok());
                sums[distance] += f64::from(send.value) * count.saturating_sub(nearer) as f64;
                nearer = count;
            }
        }
        sums
    }

    /// Returns the least positive value and an upper bound on the greatest, or `None` if no value is
    /// positive.
    pub fn bounds(&self) -> Option<[f64; 2]> {
        let mut most = self.pairs.iter().fold(0.0, |most, pair| pair.value.max(most));
        let group_sends = self
            .group_sends
            .chunk_by(|a, b| a.row == b.row)
            .map(|own| own.iter().map(|send| send.value).sum());
        most += group_sends.fold(0.0, f32::max);
        let values =
            self.pairs.iter().map(|pair| pair.value).chain(self.group_sends.iter().map(|send| send.value));
        let least = values.fold(most, |least, value| if value > 0.0 { least.min(value) } else { least });
        (most > 0.0).then_some([least.into(), most.into()])
    }

    /// Cuts the matrix into squares of `side` cells, and returns the busiest pair in each, row by row. The
    /// ranges count squares.
    ///
    /// Collectives of large groups are added to a pair's value only if `side` is 1. In a wider square, the
    /// greater of the two is shown.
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
            let first_from = |at| self.pairs.partition_point(|pair| pair.row < at);
            for &pair in &self.pairs[first_from(senders.start)..first_from(senders.end)] {
                if let Some(&bin) = bin_of.get(pair.column.wrapping_sub(first_column) as usize) {
                    offer(&mut line[bin as usize], pair);
                }
            }
            for send in self.busiest_group_sends(&senders) {
                let wanted = first_column.max(send.columns.start)..columns.end * side;
                let mut rest = within(&self.groups[send.group as usize], &wanted);
                while let Some(&column) = rest.iter().find(|&&column| column != send.row) {
                    let pair = Pair { row: send.row, column, value: send.value };
                    offer(&mut line[(column / side - columns.start) as usize], pair);
                    // Skip to the next square. A square holds at most `side` members, which bounds the
                    // search.
                    let near = &rest[..rest.len().min(side as usize + 1)];
                    rest = &rest[near.partition_point(|&next| next / side <= column / side)..];
                }
            }
        }
        bins
    }

    /// Returns the busiest of these senders for each large group, with its tasks added up. Scans are kept
    /// apart from other collectives.
    fn busiest_group_sends(&self, senders: &Range<u32>) -> Vec<GroupSend> {
        let first_from = |at| self.group_sends.partition_point(|send| send.row < at);
        let key = |send: &GroupSend| (send.group, send.columns.start > 0);
        let mut busiest: FxHashMap<(u32, bool), GroupSend> = FxHashMap::default();
        let group_sends = &self.group_sends[first_from(senders.start)..first_from(senders.end)];
        for same in group_sends.chunk_by(|a, b| a.row == b.row && key(a) == key(b)) {
            let value = same.iter().map(|send| send.value).sum();
            let sum = GroupSend { columns: same[0].columns.clone(), value, ..same[0] };
            if busiest.get(&key(&sum)).is_none_or(|kept| kept.value < value) {
                busiest.insert(key(&sum), sum);
            }
        }
        busiest.into_values().collect()
    }
}

/// Returns the part of a sorted list whose values lie in `range`.
fn within<'a>(sorted: &'a [u32], range: &Range<u32>) -> &'a [u32] {
    let rest = &sorted[sorted.partition_point(|&value| value < range.start)..];
    &rest[..rest.partition_point(|&value| value < range.end)]
}
