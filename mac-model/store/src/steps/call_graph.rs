//! The order of one rank's MPI calls as a graph, and the ways to take its loops apart.
//!
//! A node is a call site at one depth of the stack. An edge says how often one node came next after another. A *loop*
//! is a strongly connected set of nodes that has an edge inside it.

use std::collections::BTreeMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use rankscope_model::call_order::{CallPoint, Transition, TransitionStats};
use rankscope_model::call_site::CallSite;
use rankscope_model::symbols::Symbols;
use rankscope_model::table::{Table, total};

use super::series::{Event, Marker};

/// The node of the recording's start.
const START: usize = 0;
/// This much computing beside a collective is a cheap step. Beside a message, it may be the packing of a halo.
const MIN_STEP_NS: f64 = 64e3;
/// A shorter gap is no computing, but the time of the loop itself and of its non-blocking calls.
const TIGHT_NS: f64 = 1e3;

pub(super) struct Edge {
    pub from: usize,
    pub to: usize,
    pub count: u64,
    /// The time between the two calls, in which the rank computed.
    pub gap_ns: u64,
    transitions: Vec<Transition>,
}

/// A set of nodes, with an item for each node of the graph.
pub(super) type Nodes = Vec<bool>;

pub(super) struct CallGraph {
    /// The call of each node. A node without one stands for a long computation between two calls.
    pub points: Vec<Option<CallPoint>>,
    /// The edges, with the rarest first.
    pub edges: Vec<Edge>,
}

type Row = (Transition, TransitionStats);

fn sum(rows: &[Row]) -> TransitionStats {
    total(rows.iter().map(|row| &row.1))
}

fn mean_ns(stats: TransitionStats) -> f64 {
    stats.gap_ns as f64 / stats.count.max(1) as f64
}

/// Returns how many of an edge's rows, which are in the order of their gaps, are those of a loop that hardly computes.
/// A loop over neighbours may call from one site only. Then nothing but the long gap shows where a step ends.
fn short_rows(rows: &[Row], symbols: &Symbols) -> Option<usize> {
    let is_collective = |point: CallPoint| symbols.call_site(point.site).is_some_and(CallSite::involves_all);
    let has_collective = is_collective(rows[0].0.from) || is_collective(rows[0].0.to);
    let is_valley = |&at: &usize| {
        let (short, long) = (sum(&rows[..at]), sum(&rows[at..]));
        let (trips, share) =
            (short.count as f64 / long.count as f64, long.gap_ns as f64 / sum(rows).gap_ns as f64);
        // A few slow steps can have most of the time too, but seldom nearly all of it.
        let is_most = share >= if trips < 7.5 { 0.6 } else { 0.9 };
        let is_step = has_collective && mean_ns(short) >= MIN_STEP_NS;
        is_most && !is_step && (0.3..64.0).contains(&trips) && mean_ns(long) >= 8.0 * mean_ns(short)
    };
    // The best cut is the one that has the fewest gaps in the two classes beside it.
    let beside = |&at: &usize| match rows[at].0.gap_class - rows[at - 1].0.gap_class {
        1 => rows[at].1.count.min(rows[at - 1].1.count),
        _ => 0,
    };
    // A loop that sends one item at a time can have any number of turns, but computes next to nothing.
    let ends_tight_loop = |&at: &usize| {
        let (short, long) = (sum(&rows[..at]), sum(&rows[at..]));
        mean_ns(short) < TIGHT_NS
            && mean_ns(long) >= 500.0 * TIGHT_NS
            && 2.0 * long.gap_ns as f64 >= short.gap_ns as f64
    };
    // Its last cut leaves the scheduler's interruptions with the short gaps.
    let tight = || (1..rows.len()).rev().filter(ends_tight_loop).min_by_key(beside);
    (1..rows.len()).filter(is_valley).min_by_key(beside).or_else(tight)
}

impl CallGraph {
    pub(super) fn new(transitions: &Table<Transition, TransitionStats>, symbols: &Symbols) -> Self {
        let mut graph = Self { points: vec![Some(CallPoint::default())], edges: Vec::new() };
        let mut numbers = BTreeMap::from([(CallPoint::default(), START)]);
        for rows in transitions.rows().chunk_by(|a, b| (a.0.from, a.0.to) == (b.0.from, b.0.to)) {
            let [from, to] = [rows[0].0.from, rows[0].0.to]
                .map(|point| *numbers.entry(point).or_insert_with(|| graph.add_node(Some(point))));
            let (short, long) = rows.split_at(short_rows(rows, symbols).unwrap_or(rows.len()));
            graph.add_edge(from, to, short, mean_ns(sum(short)) >= TIGHT_NS);
            if !long.is_empty() {
                let computation = graph.add_node(None);
                graph.add_edge(from, computation, long, false);
                graph.add_edge(computation, to, long, true);
            }
        }
        graph.edges.sort_by_key(|edge| edge.count);
        graph
    }

    fn add_node(&mut self, point: Option<CallPoint>) -> usize {
        self.points.push(point);
        self.points.len() - 1
    }

    fn add_edge(&mut self, from: usize, to: usize, rows: &[Row], has_gap: bool) {
        let TransitionStats { count, gap_ns } = sum(rows);
        let (gap_ns, transitions) =
            (if has_gap { gap_ns } else { 0 }, rows.iter().map(|row| row.0).collect());
        self.edges.push(Edge { from, to, count, gap_ns, transitions });
    }

    /// Returns the edges that have both ends among `nodes`, with the rarest first.
    pub(super) fn inside<'a>(&'a self, nodes: &'a Nodes) -> impl Iterator<Item = &'a Edge> {
        self.edges.iter().filter(|edge| nodes[edge.from] && nodes[edge.to])
    }

    /// Returns the time that the rank has computed between the calls of `nodes`.
    pub(super) fn compute_ns(&self, nodes: &Nodes) -> f64 {
        self.inside(nodes).map(|edge| edge.gap_ns as f64).sum()
    }

    /// Returns the marker of the edges that are `wanted`, and how often they were taken.
    pub(super) fn marker(&self, is_wanted: impl Fn(&Edge) -> bool) -> (Marker, u64) {
        let edges = || self.edges.iter().filter(|edge| is_wanted(edge));
        let events = edges().flat_map(|edge| edge.transitions.iter().copied().map(Event::Transition));
        (events.collect(), edges().fold(0, |sum, edge| edge.count.saturating_add(sum)))
    }

    /// Returns the marker and the count of the entries into `nodes`.
    pub(super) fn entries(&self, nodes: &Nodes) -> (Marker, u64) {
        self.marker(|edge| !nodes[edge.from] && nodes[edge.to])
    }

    /// Returns how often each node was reached.
    pub(super) fn visits(&self) -> Vec<u64> {
        let mut visits = vec![0_u64; self.points.len()];
        self.edges.iter().for_each(|edge| visits[edge.to] = visits[edge.to].saturating_add(edge.count));
        visits
    }

    /// Returns the strongly connected sets that `edges` form, as far as they have any of `nodes`.
    pub(super) fn components(&self, nodes: &Nodes, edges: &[&Edge]) -> Vec<Nodes> {
        let mut graph = DiGraph::<(), ()>::with_capacity(nodes.len(), edges.len());
        nodes.iter().for_each(|_| _ = graph.add_node(()));
        graph.extend_with_edges(edges.iter().map(|edge| (edge.from as u32, edge.to as u32)));
        let as_set = |members: Vec<petgraph::graph::NodeIndex>| {
            let mut set = vec![false; nodes.len()];
            members.iter().for_each(|node| set[node.index()] = true);
            set
        };
        kosaraju_scc(&graph)
            .into_iter()
            .filter(|it| it.iter().any(|node| nodes[node.index()]))
            .map(as_set)
            .collect()
    }

    /// Returns the nodes that can be reached from `first` along these pairs of nodes.
    fn reachable(
        &self,
        first: impl IntoIterator<Item = usize>,
        pairs: impl Iterator<Item = (usize, usize)>,
    ) -> Nodes {
        let (mut pairs, mut open) = (Vec::from_iter(pairs), Vec::from_iter(first));
        let mut seen = vec![false; self.points.len()];
        pairs.sort_unstable();
        while let Some(node) = open.pop() {
            if !std::mem::replace(&mut seen[node], true) {
                let leaving = pairs[pairs.partition_point(|pair| pair.0 < node)..].iter();
                open.extend(leaving.take_while(|pair| pair.0 == node).map(|pair| pair.1));
            }
        }
        seen
    }

    fn connects(&self, from: usize, to: usize, edges: &[&Edge]) -> bool {
        self.reachable([from], edges.iter().map(|edge| (edge.from, edge.to)))[to]
    }

    /// Returns the nodes that the run can reach before it first comes to `nodes`.
    pub(super) fn before(&self, nodes: &Nodes) -> Nodes {
        self.reachable(
            [START],
            self.edges.iter().filter(|edge| !nodes[edge.to]).map(|edge| (edge.from, edge.to)),
        )
    }

    /// Returns the nodes from which the run can reach its last call without coming to `nodes` again.
    pub(super) fn after(&self, nodes: &Nodes) -> Nodes {
        let mut left = self.visits();
        self.edges.iter().for_each(|edge| left[edge.from] = left[edge.from].saturating_sub(edge.count));
        let last = (0..left.len()).filter(|&node| left[node] > 0 && !nodes[node]);
        self.reachable(
            last,
            self.edges.iter().filter(|edge| !nodes[edge.from]).map(|edge| (edge.to, edge.from)),
        )
    }

    /// Takes away the rarest edges of a loop until it falls apart. Returns the last edge that was taken, and those that
    /// are left, or `None` for a loop of one node.
    pub(super) fn open<'a>(&'a self, nodes: &'a Nodes) -> Option<(&'a Edge, Vec<&'a Edge>)> {
        let edges = Vec::from_iter(self.inside(nodes));
        let first = edges.first()?.from;
        let is_whole = |&taken: &usize| {
            let pairs = || edges[taken..].iter().map(|edge| (edge.from, edge.to));
            self.reachable([first], pairs()) == *nodes
                && self.reachable([first], pairs().map(|(a, b)| (b, a))) == *nodes
        };
        let taken = Vec::from_iter(0..=edges.len()).partition_point(is_whole);
        Some((edges.get(taken.checked_sub(1)?)?, edges[taken..].into()))
    }

    /// Puts back each edge that [`Self::open`] has taken, unless it closes the loop again at `cut`.
    pub(super) fn close_inner_loops<'a>(&'a self, nodes: &'a Nodes, cut: &Edge, edges: &mut Vec<&'a Edge>) {
        let all = Vec::from_iter(self.inside(nodes));
        for edge in all[..all.len() - edges.len()].iter().rev() {
            edges.push(edge);
            if self.connects(cut.from, cut.to, edges) {
                edges.pop();
            }
        }
    }
}
