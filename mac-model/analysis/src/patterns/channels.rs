//! Point-to-point traffic, told apart by the task and the call site that sent it.

use rankscope_model::communication::{TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::frame::Axis;
use rankscope_model::symbols::SymbolId;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::flows::Flows;

/// Only so many are looked at: those with the most messages.
const MOST_CHANNELS: usize = 32;

/// The task and the call site.
pub type Key = (SymbolId, SymbolId);

pub fn key(link: &TrafficKey) -> Key {
    (link.task, link.site)
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub from: u32,
    pub to: u32,
    pub volume: TrafficStats,
}

#[derive(Default)]
pub struct Channel {
    pub key: Key,
    /// By sender. Empty if there are more than two for each rank, which no tree, ring or farm has.
    pub edges: Vec<Edge>,
    pairs: usize,
    messages: u64,
}

pub struct Channels<'a> {
    pub run: &'a Run,
    pub flows: &'a Flows<'a>,
    all: Vec<Channel>,
    /// Those that a pattern has explained.
    pub taken: FxHashSet<Key>,
    /// All ranks' records end at the same point of the program.
    is_level: bool,
}

impl<'a> Channels<'a> {
    pub fn of(run: &'a Run, slice: &Slice, flows: &'a Flows<'a>) -> Self {
        let (mut all, most): (FxHashMap<Key, Channel>, _) = (FxHashMap::default(), 2 * flows.ranks.len());
        for from in 0..flows.count() {
            for (to, link, &volume) in
                flows.from(from).take_while(|flow| flow.1.kind == TrafficKind::PointToPoint)
            {
                let channel =
                    all.entry(key(link)).or_insert_with(|| Channel { key: key(link), ..Channel::default() });
                channel.pairs += 1;
                channel.messages = channel.messages.saturating_add(volume.messages);
                if channel.pairs <= most {
                    channel.edges.push(Edge { from, to, volume });
                }
            }
        }
        let mut all: Vec<Channel> = all.into_values().collect();
        all.sort_by_key(|channel| (std::cmp::Reverse(channel.messages), channel.key));
        all.truncate(MOST_CHANNELS);
        all.iter_mut().filter(|channel| channel.pairs > most).for_each(|channel| channel.edges = Vec::new());
        let is_level = slice.range.map_or(run.complete, |window| window.axis == Axis::Step);
        Self { run, flows, all, taken: FxHashSet::default(), is_level }
    }

    pub fn open(&self) -> impl Iterator<Item = &Channel> {
        self.all.iter().filter(|channel| !self.taken.contains(&channel.key))
    }

    /// Whether so many ranks are most of the job, and enough to show a shape.
    pub fn are_most(&self, ranks: usize) -> bool {
        ranks >= 3 && 2 * ranks > self.flows.ranks.len()
    }

    /// The count of messages that all these pairs have, as far as the records can tell.
    pub fn rounds(&self, counts: impl Iterator<Item = u64>) -> Option<u64> {
        let (least, most) =
            counts.fold((u64::MAX, 0), |(least, most), count| (count.min(least), count.max(most)));
        let slack = if self.is_level { 0 } else { 1 + most / 10 };
        (most.checked_sub(least)? <= slack).then_some(least)
    }
}
