//! A collective that was put together from sends and receives.

use rankscope_model::communication::{Peer, TrafficKind, TrafficStats};
use rankscope_model::frame::{Axis, FrameData};
use rankscope_model::symbols::SymbolId;

use super::channels::{self, Channels, Edge, Key};

/// Fewer rounds than this are not worth a word, and half of them must follow the set-up.
const LEAST_ROUNDS: u64 = 8;
/// Without step hooks, the first of so many parts of a run is taken for its set-up, unless the rounds are many.
const SET_UP_PARTS: u64 = 3;
const MANY_ROUNDS: u64 = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// From a root to the others.
    Broadcast,
    Gather,
    AllToAll,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sizes {
    Equal,
    /// All the messages of one sender are of one size.
    BySender,
    Unequal,
}

#[derive(Clone, Debug, PartialEq)]
pub struct HandWritten {
    pub shape: Shape,
    /// Messages are passed on, rather than going straight between the root and the others.
    pub is_tree: bool,
    pub sizes: Sizes,
    /// The roots, or all who take part in an all-to-all.
    pub ranks: Vec<u32>,
    /// How many ranks one collective spans.
    pub group: usize,
    pub rounds: u64,
    pub mean_bytes: f64,
    pub task: SymbolId,
    pub sent_at: SymbolId,
    pub received_at: SymbolId,
    /// What the first of `ranks` spends in these calls.
    pub time_ns: u64,
}

/// What a search has seen of one.
pub(super) struct Sighting<'a> {
    pub shape: Shape,
    pub is_tree: bool,
    pub keys: &'a [Key],
    /// All of them or a sample, by sender.
    pub edges: &'a [Edge],
    pub vertices: Vec<u32>,
    pub group: usize,
}

impl Sizes {
    pub(super) fn of(edges: &[Edge]) -> Self {
        let are_equal = |edges: &[Edge]| {
            let sizes = || edges.iter().map(|edge| edge.volume.bytes as f64 / edge.volume.messages as f64);
            sizes().fold(0.0, f64::max) <= 1.01 * sizes().fold(f64::MAX, f64::min)
        };
        match edges.chunk_by(|a, b| a.from == b.from).all(are_equal) {
            true if are_equal(edges) => Self::Equal,
            true => Self::BySender,
            false => Self::Unequal,
        }
    }
}

impl Sighting<'_> {
    /// `None` unless all pairs have as many messages, and those go on after the set-up.
    pub fn confirm(self, channels: &Channels) -> Option<HandWritten> {
        let (flows, first) = (channels.flows, self.edges.first()?);
        let rounds = channels.rounds(self.edges.iter().map(|edge| edge.volume.messages))?;
        if rounds < LEAST_ROUNDS || self.rounds_after_set_up(channels, first)? < LEAST_ROUNDS / 2 {
            return None;
        }
        let sum =
            |of: fn(&TrafficStats) -> u64| self.edges.iter().map(|edge| of(&edge.volume) as f64).sum::<f64>();
        let lead = *self.vertices.first()?;
        let sends = flows.from(lead).filter(|flow| self.keys.contains(&channels::key(flow.1)));
        let times = sends.map(|flow| flow.2.time_ns).chain(self.receipts(channels, lead).map(|it| it.1));
        let time_ns = times.fold(0, u64::saturating_add);
        let received_at = self.receipts(channels, first.to).next().map_or(SymbolId::NONE, |it| it.0);
        Some(HandWritten {
            shape: self.shape,
            is_tree: self.is_tree,
            sizes: Sizes::of(self.edges),
            ranks: self.vertices.iter().map(|&vertex| flows.ranks[vertex as usize]).collect(),
            group: self.group,
            rounds,
            mean_bytes: sum(|volume| volume.bytes) / sum(|volume| volume.messages),
            task: self.keys[0].0,
            sent_at: self.keys[0].1,
            received_at,
            time_ns,
        })
    }

    /// In the whole run.
    fn rounds_after_set_up(&self, channels: &Channels, edge: &Edge) -> Option<u64> {
        let [from, to] = [edge.from, edge.to].map(|vertex| channels.flows.ranks[vertex as usize]);
        let messages = |activity: &FrameData| {
            let own = activity.traffic.iter().filter(|(link, _)| {
                link.kind == TrafficKind::PointToPoint
                    && link.peer == Peer::To(to)
                    && self.keys.contains(&channels::key(link))
            });
            own.fold(0, |sum, (_, volume)| volume.messages.saturating_add(sum))
        };
        let history = channels.run.ranks.get(&from)?;
        let until_ns = match channels.run.axis() {
            Axis::Step => u64::MAX,
            Axis::Tick if messages(&history.total) >= MANY_ROUNDS => 0,
            Axis::Tick => history.total.end_ns() / SET_UP_PARTS,
        };
        let set_up =
            history.timeline(Axis::Tick).frames().iter().take_while(|frame| frame.span_ns.1 <= until_ns);
        Some(set_up.fold(messages(&history.total), |left, frame| {
            left.saturating_sub(messages(&frame.unpack().data))
        }))
    }

    /// The call site and the time of each receive whose count and bytes are those of one of these sends.
    fn receipts<'a>(&'a self, channels: &'a Channels, vertex: u32) -> impl Iterator<Item = (SymbolId, u64)> {
        let flows = channels.flows;
        let links = flows.activity(vertex).into_iter().flat_map(|activity| activity.traffic.iter());
        links.filter_map(move |(link, got)| {
            let (TrafficKind::PointToPoint, Peer::From(sender)) = (link.kind, link.peer) else { return None };
            let is_same = |(to, link, sent): (u32, _, &TrafficStats)| {
                to == vertex
                    && self.keys.contains(&channels::key(link))
                    && (sent.messages, sent.bytes) == (got.messages, got.bytes)
            };
            flows.from(flows.vertex(sender)?).any(is_same).then_some((link.site, got.time_ns))
        })
    }
}
