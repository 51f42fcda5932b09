//! Describes a collective that a program writes by hand, out of sends and receives.
//!
//! A pattern search proposes a [`PatternMatch`], which is confirmed here if it repeats often enough. A
//! *round* is one execution of the collective, and a *vertex* is a rank's index among the recorded ranks. A
//! task is a named, timed region of the application. A channel is the messages that one call site sent in one
//! task.

use rankscope_model::communication::{Peer, TrafficKind, TrafficStats};
use rankscope_model::frame::{Axis, FrameData};
use rankscope_model::symbols::SymbolId;
use rankscope_store::StoredFrame;

use super::channels::{self, Channels, Edge, Key};

/// Fewer rounds than this are not worth reporting. Half this many must also come after the set-up, which in a
/// run with step hooks ends at the first of them.
const MIN_ROUNDS: u64 = 8;
/// Without step hooks, the run is cut into this many parts, and the first is taken for the set-up.
const SET_UP_PARTS: u64 = 3;
/// Without step hooks, a collective with this many rounds counts wherever in the run they fall.
const MANY_ROUNDS: u64 = 64;

/// The direction of a collective's messages.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// From a root to the other ranks. This includes a scatter.
    Broadcast,
    /// From the other ranks to a root. This includes a reduction.
    Gather,
    /// From every rank to every other.
    AllToAll,
}

/// How the sizes of a collective's messages differ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sizes {
    /// All have the same size.
    Equal,
    /// The messages of each sender have the same size.
    BySender,
    /// The messages of one sender differ in size.
    Unequal,
}

/// A collective that is written by hand.
#[derive(Clone, Debug, PartialEq)]
pub struct HandWritten {
    /// The direction of its messages.
    pub shape: Shape,
    /// True if messages are forwarded, rather than going straight between the root and the others.
    pub is_tree: bool,
    /// How the sizes of its messages differ.
    pub sizes: Sizes,
    /// The roots, or all ranks that take part in an all-to-all.
    pub ranks: Vec<u32>,
    /// The number of ranks in one collective.
    pub group: usize,
    /// How often it was executed.
    pub rounds: u64,
    /// The mean size of a message.
    pub mean_bytes: f64,
    /// The task that sends, or [`SymbolId::NONE`].
    pub task: SymbolId,
    /// The call site that sends.
    pub sent_at: SymbolId,
    /// The call site that receives, or [`SymbolId::NONE`] if it was not identified.
    pub received_at: SymbolId,
    /// The time that the first of `ranks` spends in these calls.
    pub time_ns: u64,
}

/// Traffic that has the shape of a collective, before its repetition is checked.
pub(super) struct PatternMatch<'a> {
    pub shape: Shape,
    pub is_tree: bool,
    /// The tasks and call sites that send.
    pub keys: &'a [Key],
    /// The pairs of sender and receiver, or a sample of them, sorted by sender.
    pub edges: &'a [Edge],
    /// The roots, or all who take part in an all-to-all.
    pub vertices: Vec<u32>,
    pub group: usize,
}

impl Sizes {
    /// Classifies edges that are sorted by sender. Mean sizes within 1% of each other count as equal.
    pub(super) fn classify(edges: &[Edge]) -> Self {
        let are_equal = |edges: &[Edge]| {
            let sizes = || edges.iter().map(|edge| edge.stats.bytes as f64 / edge.stats.messages as f64);
            sizes().fold(0.0, f64::max) <= 1.01 * sizes().fold(f64::MAX, f64::min)
        };
        match edges.chunk_by(|a, b| a.from == b.from).all(are_equal) {
            true if are_equal(edges) => Self::Equal,
            true => Self::BySender,
            false => Self::Unequal,
        }
    }
}

impl PatternMatch<'_> {
    /// Returns the collective if all pairs have the same number of messages, and enough of them follow the
    /// set-up.
    pub(super) fn confirm(self, channels: &Channels) -> Option<HandWritten> {
        let (flows, first) = (channels.flows, self.edges.first()?);
        let rounds = channels.rounds(self.edges.iter().map(|edge| edge.stats.messages))?;
        if rounds < MIN_ROUNDS || self.rounds_after_set_up(channels, first)? < MIN_ROUNDS / 2 {
            return None;
        }
        let sum = |field: fn(&TrafficStats) -> u64| {
            self.edges.iter().map(|edge| field(&edge.stats) as f64).sum::<f64>()
        };
        let lead = *self.vertices.first()?;
        let sends = flows.from(lead).filter(|flow| self.keys.contains(&channels::key(flow.1)));
        let times =
            sends.map(|flow| flow.2.time_ns).chain(self.matching_receives(channels, lead).map(|it| it.1));
        let time_ns = times.fold(0, u64::saturating_add);
        let received_at = self.matching_receives(channels, first.to).next().map_or(SymbolId::NONE, |it| it.0);
        Some(HandWritten {
            shape: self.shape,
            is_tree: self.is_tree,
            sizes: Sizes::classify(self.edges),
            ranks: self.vertices.iter().map(|&vertex| flows.ranks[vertex as usize]).collect(),
            group: self.group,
            rounds,
            mean_bytes: sum(|stats| stats.bytes) / sum(|stats| stats.messages),
            task: self.keys[0].0,
            sent_at: self.keys[0].1,
            received_at,
            time_ns,
        })
    }

    /// Counts the messages along one edge that came after the set-up, in the whole run.
    fn rounds_after_set_up(&self, channels: &Channels, edge: &Edge) -> Option<u64> {
        let [from, to] = [edge.from, edge.to].map(|vertex| channels.flows.ranks[vertex as usize]);
        let messages = |data: &FrameData| {
            let own = data.traffic.iter().filter(|(link, _)| {
                link.kind == TrafficKind::PointToPoint
                    && link.peer == Peer::To(to)
                    && self.keys.contains(&channels::key(link))
            });
            own.fold(0, |sum, (_, stats)| stats.messages.saturating_add(sum))
        };
        let history = channels.run.ranks.get(&from)?;
        // In a run with step hooks, the measurements on the axis of clock ticks are those from before the
        // first step.
        let until_ns = match channels.run.axis() {
            Axis::Step => u64::MAX,
            Axis::Tick if messages(&history.total) >= MANY_ROUNDS => 0,
            Axis::Tick => history.total.end_ns() / SET_UP_PARTS,
        };
        let set_up =
            history.timeline(Axis::Tick).frames().iter().take_while(|frame| frame.span_ns().1 <= until_ns);
        Some(
            StoredFrame::unpack_all(set_up)
                .fold(messages(&history.total), |left, frame| left.saturating_sub(messages(&frame.data))),
        )
    }

    /// Returns the call site and the time of each of a vertex's receives that matches one of these sends in
    /// its number of messages and bytes.
    fn matching_receives<'a>(
        &'a self,
        channels: &'a Channels,
        vertex: u32,
    ) -> impl Iterator<Item = (SymbolId, u64)> {
        let flows = channels.flows;
        let links = flows.data(vertex).into_iter().flat_map(|data| data.traffic.iter());
        links.filter_map(move |(link, received)| {
            let (TrafficKind::PointToPoint, Peer::From(sender)) = (link.kind, link.peer) else { return None };
            let is_same = |(to, link, sent): (u32, _, &TrafficStats)| {
                to == vertex
                    && self.keys.contains(&channels::key(link))
                    && (sent.messages, sent.bytes) == (received.messages, received.bytes)
            };
            flows.from(flows.vertex(sender)?).any(is_same).then_some((link.site, received.time_ns))
        })
    }
}
