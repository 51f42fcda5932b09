//! How often one rank has made each MPI call over time, and the markers that pick some of those calls.
//!
//! A *transition* is one call that comes next after another. A *position* is a recorded step or 10 ms tick.

use rankscope_history::{RankHistory, StoredFrame};
use rankscope_model::call_order::Transition;
use rankscope_model::frame::{Axis, Frame, FrameData, StepRange};
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::{Merge, Table};
use rankscope_model::timeline::{Timeline, TimelineItem};

/// The most rows that a series keeps, which is about 15 MB.
const MAX_ROWS: usize = 500_000;
/// This many frames are read before the series is brought within its budget again.
const FRAMES_AT_ONCE: usize = 4096;

/// Something that can be counted in a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Event {
    Transition(Transition),
    /// A call from this site.
    Call(SymbolId),
}

/// A set of events, such as those that end a step.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Marker(Vec<Event>);

impl FromIterator<Event> for Marker {
    fn from_iter<I: IntoIterator<Item = Event>>(events: I) -> Self {
        let mut events = Vec::from_iter(events);
        events.sort_unstable();
        events.dedup();
        Self(events)
    }
}

impl Marker {
    pub(super) fn union<'a>(markers: impl IntoIterator<Item = &'a Self>) -> Self {
        markers.into_iter().flat_map(|marker| marker.0.iter().copied()).collect()
    }

    /// Returns how often the events have happened in `data`.
    pub(super) fn count_in(&self, data: &FrameData) -> u64 {
        let count = |event: &Event| match event {
            Event::Transition(key) => data.transitions.get(key).map(|stats| stats.count),
            Event::Call(site) => data.call_sites.get(site).map(|stats| stats.calls),
        };
        self.0.iter().filter_map(count).fold(0, u64::saturating_add)
    }
}

/// The events of one frame, or of several.
#[derive(Debug)]
pub(super) struct Interval {
    pub range: StepRange,
    pub span_ns: (u64, u64),
    counts: Table<Event, u64>,
}

impl Interval {
    fn new(Frame { range, data }: Frame) -> Self {
        let transitions = data.transitions.iter().map(|(&key, stats)| (Event::Transition(key), stats.count));
        let calls = data.call_sites.iter().map(|(&site, stats)| (Event::Call(site), stats.calls));
        Self {
            range,
            span_ns: data.span_ns.0.unwrap_or_default(),
            counts: transitions.chain(calls).collect(),
        }
    }

    pub(super) fn count(&self, marker: &Marker) -> u64 {
        marker
            .0
            .iter()
            .filter_map(|event| self.counts.get(event))
            .fold(0, |sum, &count| sum.saturating_add(count))
    }
}

impl TimelineItem for Interval {
    fn range(&self) -> StepRange {
        self.range
    }

    fn weight(&self) -> usize {
        2 + self.counts.len()
    }

    fn merge_with(&mut self, other: &Self) {
        self.range.cover(&other.range);
        self.span_ns = (self.span_ns.0.min(other.span_ns.0), self.span_ns.1.max(other.span_ns.1));
        self.counts.merge(&other.counts);
    }
}

/// One rank's events, in order of time.
#[derive(Debug, Default)]
pub(super) struct Series(Timeline<Interval>);

impl Series {
    /// Reads the frames on `axis` that are new since the last call.
    pub(super) fn update(&mut self, history: &RankHistory, axis: Axis) {
        let frames = history.recorded_timeline(axis);
        // The newest frame may have grown, and either side may have merged it with older ones.
        let mut start = self.intervals().last().map_or(0, |last| last.range.start);
        loop {
            start =
                frames.overlapping(&(start..u64::MAX)).first().map_or(start, |it| it.range.start.min(start));
            match self.0.remove(&(start..u64::MAX)).first() {
                Some(first) if first.range.start < start => start = first.range.start,
                _ => break,
            }
        }
        for chunk in frames.overlapping(&(start..u64::MAX)).chunks(FRAMES_AT_ONCE) {
            StoredFrame::unpack_all(chunk).for_each(|frame| self.0.insert(Interval::new(frame)));
            if self.0.weight() > MAX_ROWS {
                self.0.coarsen_keeping_boundaries(MAX_ROWS * 2 / 3, &[]);
            }
        }
    }

    pub(super) fn intervals(&self) -> &[Interval] {
        self.0.frames()
    }

    /// Returns the time from the first event of `marker` to the last, without the three longest pauses between them.
    pub(super) fn active_ns(&self, marker: &Marker) -> u64 {
        let spans =
            Vec::from_iter(self.intervals().iter().filter(|it| it.count(marker) > 0).map(|it| it.span_ns));
        let mut pauses_ns = Vec::from_iter(spans.windows(2).map(|pair| pair[1].0.saturating_sub(pair[0].1)));
        pauses_ns.sort_unstable();
        let usual_ns = pauses_ns.get(pauses_ns.len() / 2).copied().unwrap_or(0);
        pauses_ns.iter_mut().rev().take(3).for_each(|ns| *ns = usual_ns.min(*ns));
        let lengths_ns = spans.iter().map(|(start, end)| end.saturating_sub(*start));
        lengths_ns.chain(pauses_ns).fold(usual_ns, u64::saturating_add)
    }
}
