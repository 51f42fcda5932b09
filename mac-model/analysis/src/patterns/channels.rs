//! Splits point-to-point traffic into *channels*: the messages that one call site sent in one task, on all
//! ranks.
//!
//! The pattern searches share one [`Channels`], and mark in it what they have explained. Ranks appear as
//! vertices, which are their indices among the recorded ranks. A task is a named, timed region of the
//! application.

use rankscope_model::communication::{TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::frame::Axis;
use rankscope_model::symbols::SymbolId;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::flows::Flows;

/// Only this many channels are searched, those with the most messages, which bounds the time.
const MAX_CHANNELS: usize = 32;

/// Identifies a channel by its task and its call site.
pub(super) type Key = (SymbolId, SymbolId);

pub(super) fn key(link: &TrafficKey) -> Key {
    (link.task, link.site)
}

/// The traffic of a channel from one vertex to another.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub from: u32,
    pub to: u32,
    pub stats: TrafficStats,
}

/// The messages that one call site sent in one task.
#[derive(Default)]
pub(super) struct Channel {
    pub key: Key,
    /// The edges, sorted by sender. Empty if there are more than two for each rank, which no tree, ring or
    /// master-worker scheme has.
    pub edges: Vec<Edge>,
    /// The number of edges, including those that were not kept.
    pairs: usize,
    messages: u64,
}

/// The busiest channels of a range of steps.
pub(super) struct Channels<'a> {
    pub run: &'a Run,
    pub flows: &'a Flows<'a>,
    all: Vec<Channel>,
    /// The channels that a pattern has explained.
    pub explained: FxHashSet<Key>,
    /// True if all ranks' data ends at the same point of the program: at a step, or at the end of the run.
    ends_together: bool,
}

impl<'a> Channels<'a> {
    pub(super) fn new(run: &'a Run, slice: &Slice, flows: &'a Flows<'a>) -> Self {
        let (mut all, most): (FxHashMap<Key, Channel>, _) = (FxHashMap::default(), 2 * flows.ranks.len());
        for from in 0..flows.count() {
            for (to, link, &stats) in
                flows.from(from).take_while(|flow| flow.1.kind == TrafficKind::PointToPoint)
            {
                let channel =
                    all.entry(key(link)).or_insert_with(|| Channel { key: key(link), ..Channel::default() });
                channel.pairs += 1;
                channel.messages = channel.messages.saturating_add(stats.messages);
                if channel.pairs <= most {
                    channel.edges.push(Edge { from, to, stats });
                }
            }
        }
        let mut all: Vec<Channel> = all.into_values().collect();
        all.sort_by_key(|channel| (std::cmp::Reverse(channel.messages), channel.key));
        all.truncate(MAX_CHANNELS);
        all.iter_mut().filter(|channel| channel.pairs > most).for_each(|channel| channel.edges = Vec::new());
        let ends_together = slice.range.map_or(run.complete, |range| range.axis == Axis::Step);
        Self { run, flows, all, explained: FxHashSet::default(), ends_together }
    }

    /// Returns the channels that no pattern has explained yet, busiest first.
    pub(super) fn unexplained(&self) -> impl Iterator<Item = &Channel> {
        self.all.iter().filter(|channel| !self.explained.contains(&channel.key))
    }

    /// Returns whether this many ranks are more than half of the job, and enough to show a pattern.
    pub(super) fn are_most(&self, ranks: usize) -> bool {
        ranks >= 3 && 2 * ranks > self.flows.ranks.len()
    }

    /// Returns the number of messages that all pairs have in common, or `None` if their counts differ. Where
    /// the ranks' data ends at different points of the program, the counts may differ by a tenth.
    pub(super) fn rounds(&self, counts: impl Iterator<Item = u64>) -> Option<u64> {
        let (least, most) =
            counts.fold((u64::MAX, 0), |(least, most), count| (count.min(least), count.max(most)));
        let slack = if self.ends_together { 0 } else { 1 + most / 10 };
        (most.checked_sub(least)? <= slack).then_some(least)
    }
}
