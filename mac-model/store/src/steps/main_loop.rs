//! Finds the main loop of one rank: the outermost loop of MPI calls that repeats often.
//!
//! The search starts with all calls that repeat, and takes away the rarest edges of their graph until it falls apart.
//! If a large *inner* loop is left, the *outer* calls around it are of one of two kinds. They are either extra work
//! that only some steps do, such as output, or they are the step, and the inner loop is a solver. Both can give the same
//! order of calls, so [`Search::inner_steps`] weighs the evidence. The search goes on in the inner loop while it is the
//! step. Loops that follow one another are *phases*, and their steps add up.

use std::cmp::Reverse;

use rankscope_model::frame::FrameData;
use rankscope_model::symbols::Symbols;

use super::call_graph::{CallGraph, Nodes};
use super::series::{Marker, Series};

/// A loop repeats often if it has this many turns.
const OFTEN: u64 = 8;
/// An inner loop may be the step if it has this share of the compute time of the loop around it,
const MOST: f64 = 0.5;
/// or this share if it is running both before and after all outer calls,
const MUCH: f64 = 0.3;
/// or this share if the outer calls come exactly every so many turns, as costly output does.
const SOME: f64 = 0.1;
/// An inner loop with fewer turns in each outer turn is one over stages, directions or correctors.
pub(super) const MIN_PERIOD: u64 = 5;
/// With only [`SOME`] of the time, it needs this many, since it could be a loop over neighbours.
const MIN_PERIOD_IF_MINOR: u64 = 10;
/// At most this many periods are tried.
const MAX_PERIODS: usize = 1000;
/// Outer calls that are made for less than this share of the inner loop's time belong to a phase of it.
const THROUGHOUT: f64 = 0.7;
/// A phase counts if it has this share of the time of all loops, and its turns are not much shorter than the longest phase's,
const MINOR_PHASE: f64 = 0.1;
const SHORTER_TURN: f64 = 5.0;
/// or if it has this share. The rest is set-up.
const MAJOR_PHASE: f64 = 0.3;
/// The main loop is clear if its phases have this share of the time of all loops, and this share of the run.
const CLEAR_AMONG_LOOPS: f64 = 0.75;
const CLEAR_IN_RUN: f64 = 0.3;
/// A program with more loops than this that each have this share of the time of all loops is a suite of kernels.
const MAX_LOOPS: usize = 4;
const NOTABLE: f64 = 0.01;

/// One phase of the main loop.
#[derive(Clone, Debug)]
pub(super) struct Phase {
    /// The events of which one happens in each turn.
    pub marker: Marker,
    pub turns: u64,
}

pub(super) struct Search<'a> {
    pub graph: &'a CallGraph,
    /// All that the rank has done.
    pub total: &'a FrameData,
    pub series: &'a Series,
    pub symbols: &'a Symbols,
    /// Whether the rank has made its last call.
    pub is_finished: bool,
}

impl Search<'_> {
    /// Returns the phases of the main loop, or none if there is no clear one.
    pub(super) fn phases(&self) -> Vec<Phase> {
        let graph = self.graph;
        // An edge of a loop is taken one time less than the loop turns.
        let frequent = Vec::from_iter(graph.edges.iter().filter(|edge| edge.count >= OFTEN - 1));
        let mut touched = vec![false; graph.points.len()];
        frequent.iter().for_each(|edge| touched[edge.to] = true);
        let loops = graph.components(&touched, &frequent).into_iter();
        let loops = loops.filter(|nodes| frequent.iter().any(|edge| nodes[edge.from] && nodes[edge.to]));
        let visits = graph.visits();
        let in_mpi_ns = |node: usize| {
            let calls = self.total.call_sites.get(&graph.points[node]?.site)?;
            Some(calls.time_ns as f64 * visits[node] as f64 / calls.calls.max(1) as f64)
        };
        let timed = |nodes: Nodes| {
            let mpi_ns: f64 = (0..nodes.len()).filter(|&node| nodes[node]).filter_map(in_mpi_ns).sum();
            (graph.compute_ns(&nodes) + mpi_ns, self.step_of(&nodes, &[]))
        };
        let mut phases = Vec::from_iter(loops.map(timed).filter(|(_, phase)| phase.turns >= OFTEN));
        for (ns, phase) in &phases {
            rankscope_log::debug(format_args!("a loop has {} turns in {:.3} s", phase.turns, ns / 1e9));
        }
        let all_ns: f64 = phases.iter().map(|phase| phase.0).sum();
        let longest = phases.iter().max_by(|a, b| a.0.total_cmp(&b.0));
        let turn_ns = longest.map_or(0.0, |(ns, phase)| ns / phase.turns as f64);
        let notable = phases.iter().filter(|phase| phase.0 >= NOTABLE * all_ns).count();
        phases.retain(|(ns, phase)| {
            let has_like_turns = SHORTER_TURN * ns / phase.turns as f64 >= turn_ns;
            *ns >= all_ns * if has_like_turns { MINOR_PHASE } else { MAJOR_PHASE }
        });
        let kept_ns: f64 = phases.iter().map(|phase| phase.0).sum();
        let is_clear = notable <= MAX_LOOPS
            && kept_ns >= CLEAR_AMONG_LOOPS * all_ns
            && kept_ns >= CLEAR_IN_RUN * self.total.elapsed_ns as f64;
        phases.into_iter().filter(|_| is_clear).map(|phase| phase.1).collect()
    }

    /// Returns the step in the loop of `nodes`. `rarer` marks the extra work that has been taken off the loop so far.
    fn step_of(&self, nodes: &Nodes, rarer: &[Phase]) -> Phase {
        let graph = self.graph;
        let Some((cut, mut edges)) = graph.open(nodes) else {
            let (marker, turns) = graph.marker(|edge| nodes[edge.to]);
            return Phase { marker, turns };
        };
        let parts = graph.components(nodes, &edges);
        if let Some(step) = self.inner_steps(nodes, &parts, rarer) {
            return step;
        }
        // An inner loop that mostly turns once has lost its rare edge too.
        graph.close_inner_loops(nodes, cut, &mut edges);
        let whole_parts = graph.components(nodes, &edges);
        if whole_parts.len() != parts.len()
            && let Some(step) = self.inner_steps(nodes, &whole_parts, rarer)
        {
            return step;
        }
        // Extra work can take the place of a part, or enter one a second time. Where two parts agree, neither has happened.
        let mut entries = Vec::from_iter(whole_parts.iter().map(|part| self.entries(part)));
        entries.sort_by_key(|entries| Reverse(entries.turns));
        let agree = |pair: &[Phase]| pair[0].turns - pair[1].turns <= 1 + pair[0].turns / 200;
        let most = entries.windows(2).position(agree).map_or(0, |at| at + 1);
        // Calls that look alike in two places of the loop make a part that is entered twice in each turn.
        let once = entries.iter().rposition(|part| self.is_few_times(&entries[most], part));
        entries.swap_remove(once.unwrap_or(most))
    }

    fn entries(&self, part: &Nodes) -> Phase {
        let (marker, turns) = self.graph.entries(part);
        Phase { marker, turns }
    }

    /// Returns the step in one of the `parts` into which the loop of `nodes` has fallen, if the other parts are extra work.
    fn inner_steps(&self, nodes: &Nodes, parts: &[Nodes], rarer: &[Phase]) -> Option<Phase> {
        let (graph, all_ns) = (self.graph, self.graph.compute_ns(nodes));
        let mut shares = Vec::from_iter(parts.iter().map(|part| (graph.compute_ns(part) / all_ns, part)));
        shares.retain(|&(share, _)| share >= SOME);
        shares.sort_by(|a, b| b.0.total_cmp(&a.0));
        shares.into_iter().find_map(|(share, inner)| {
            let is_outer = |node: usize| nodes[node] && !inner[node];
            let mut outer =
                Vec::from_iter(parts.iter().filter(|&part| part != inner).map(|part| self.entries(part)));
            outer.sort_by_key(|entries| Reverse(entries.turns));
            outer.dedup_by_key(|entries| entries.turns);
            let rare = outer.first()?;
            let extra_work = [&outer, rarer].concat();
            // A loop around a solver makes some call of its own before the first solve, or after the last.
            let (before, after) = (graph.before(inner), self.is_finished.then(|| graph.after(inner)));
            let is_enclosed = (0..nodes.len())
                .filter(|&node| is_outer(node))
                .all(|node| !before[node] && after.as_ref().is_none_or(|after| !after[node]));
            let has_calls = (0..nodes.len()).any(|node| is_outer(node) && graph.points[node].is_some());
            if is_enclosed && (has_calls || share >= MOST) {
                let step = self.step_of(inner, &extra_work);
                // Outer calls that most turns make are merely skipped in some, whatever their share of the time.
                let is_step =
                    share >= MUCH || (rare.turns..rare.turns.saturating_mul(2)).contains(&step.turns);
                if is_step {
                    return (!has_calls || !self.is_few_times(&step, rare)).then_some(step);
                }
            }
            if !has_calls || self.surrounds(&is_outer, &before) {
                return None;
            }
            let step = self.step_of(inner, &extra_work);
            let least = if share >= MOST { MIN_PERIOD } else { MIN_PERIOD_IF_MINOR };
            let is_periodic = || {
                step.turns >= least.saturating_mul(rare.turns.saturating_sub(1))
                    && !self.is_solver(inner, &is_outer, step.turns)
                    && extra_work.iter().any(|work| self.is_periodic(work, &step))
            };
            let is_phase = || {
                let [outer_ns, inner_ns] =
                    [&rare.marker, &step.marker].map(|it| self.series.active_ns(it) as f64);
                share >= MOST && outer_ns < THROUGHOUT * inner_ns
            };
            (rare.turns < OFTEN || is_periodic() || is_phase()).then_some(step)
        })
    }

    /// Returns whether the outer calls begin a turn before the inner loop and end it afterwards. Extra work is done in
    /// one piece, so the run never enters it in the middle.
    fn surrounds(&self, is_outer: &dyn Fn(usize) -> bool, before: &Nodes) -> bool {
        let visits = self.graph.visits();
        self.graph.edges.iter().any(|edge| {
            let (ends_turn, begins_turn) =
                (is_outer(edge.from) && !before[edge.from], is_outer(edge.to) && before[edge.to]);
            ends_turn
                && begins_turn
                && visits[edge.from] == visits[edge.to]
                && 2 * edge.count >= visits[edge.to]
        })
    }

    /// Returns whether the inner loop has the calls of an iterative solver, and the outer calls are not those of output.
    /// That decides if the solver always takes the same number of iterations.
    fn is_solver(&self, inner: &Nodes, is_outer: &dyn Fn(usize) -> bool, turns: u64) -> bool {
        let (graph, visits) = (self.graph, self.graph.visits());
        let calls = |is_in: &dyn Fn(usize) -> bool, starts: &[&str]| -> f64 {
            let site = |node: usize| self.symbols.call_site(graph.points[node]?.site);
            let is_wanted = |&node: &usize| {
                is_in(node)
                    && site(node).is_some_and(|it| starts.iter().any(|start| it.function.starts_with(start)))
            };
            (0..visits.len()).filter(is_wanted).map(|node| visits[node] as f64).sum()
        };
        let (is_inner, halos) =
            (|node: usize| inner[node], ["MPI_Send", "MPI_Recv", "MPI_Wait", "MPI_Neighbor"]);
        let reductions = calls(&is_inner, &["MPI_Allreduce"]) / turns as f64;
        let exchanges_outside_only = calls(&is_inner, &halos) == 0.0 && calls(is_outer, &halos) > 0.0;
        let has_extra_work = (0..visits.len())
            .any(|node| inner[node] && graph.points[node].is_some() && visits[node] < turns / 2);
        (reductions > 1.9 || (reductions > 0.9 && exchanges_outside_only))
            && !has_extra_work
            && calls(is_outer, &["MPI_Reduce", "MPI_Gather", "MPI_File"]) == 0.0
    }

    /// Returns whether `work` is done every so many turns of `step`, where that is a number that a user would choose.
    fn is_periodic(&self, work: &Phase, step: &Phase) -> bool {
        let is_round = |period: &u64| *period <= 10 || period.is_multiple_of(5) || period.is_power_of_two();
        work.turns >= OFTEN && {
            let periods = (step.turns / work.turns.saturating_add(self.launches())).max(2)
                ..=step.turns / (work.turns - 3);
            self.has_period(work, step, periods.take(MAX_PERIODS).filter(is_round))
        }
    }

    /// Returns whether `inner` turns the same few times in each turn of `outer`, as a loop over stages or correctors does.
    fn is_few_times(&self, inner: &Phase, outer: &Phase) -> bool {
        let fits =
            |factor: &u64| inner.turns.abs_diff(outer.turns.saturating_mul(*factor)) <= 1 + inner.turns / 100;
        (2..MIN_PERIOD).find(fits).is_some_and(|factor| self.has_period(outer, inner, [factor].into_iter()))
    }

    /// Returns whether `rare` comes after the same number of turns of `frequent` each time, and that is one of `periods`.
    fn has_period(&self, rare: &Phase, frequent: &Phase, mut periods: impl Iterator<Item = u64>) -> bool {
        let counts = Vec::from_iter(
            self.series.intervals().iter().map(|it| [it.count(&frequent.marker), it.count(&rare.marker)]),
        );
        // A run also does periodic work at its start and at its end.
        let allowed_breaks = 2 * self.launches() - 1 + rare.turns / 20;
        periods.any(|period| {
            // The turns since the last rare event stay within a band as wide as the period.
            let (mut since, mut band, mut breaks) = (0.0_f64, [0.0_f64; 2], 0);
            for &[turns, times] in &counts {
                since += turns as f64 - period as f64 * times as f64;
                band = [band[0].min(since), band[1].max(since)];
                if band[1] - band[0] > period as f64 + 1.0 {
                    (band, breaks) = ([since; 2], breaks + 1);
                }
            }
            breaks <= allowed_breaks
        })
    }

    fn launches(&self) -> u64 {
        self.total.launches.0.map_or(1, |(first, last)| u64::from(first.abs_diff(last)) + 1)
    }
}
