//! Decides which steps a run is shown with: those that it has recorded, those of its main loop, those of a function
//! that the user names afterwards, or none.
//!
//! All but the first come from the calls of one *reference rank*. `series` counts that rank's calls over time, and
//! `main_loop` or `named` choose the *marker*, which is the calls that end a step. `boundaries` then says which
//! recorded 10 ms intervals belong to which steps. All ranks are given the same answer.

mod boundaries;
mod call_graph;
mod main_loop;
mod named;
mod series;

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use rankscope_history::overview::Overview;
use rankscope_history::{RankHistory, StepMap};
use rankscope_model::frame::{Axis, FrameData};
use rankscope_model::steps::{StepOn, StepSource};
use rankscope_model::symbols::Symbols;
use rankscope_model::table::total;

use self::call_graph::CallGraph;
use self::main_loop::{Phase, Search};
pub(crate) use self::named::Names;
use self::series::{Marker, Series};

/// While a run goes on, its main loop is looked for again when the run has grown by this factor.
const GROWTH: f64 = 1.25;
/// A named function fires too often if it gives this many times the steps of the main loop.
const TOO_OFTEN: f64 = 1.9;
/// A rank confirms a loop if it makes some call once in each turn, or up to this many times.
const MAX_CALLS_IN_TURN: u64 = 8;
/// The order of the calls is whole if it has this share of the calls at its sites. Its counting may have been given up.
const WHOLE_ORDER: f64 = 0.98;

/// A function that ends several steps in each turn of the main loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Overcount {
    /// The function's name, as the user gave it.
    pub name: String,
    /// The steps that it gives.
    pub steps: u64,
    /// The turns of the main loop.
    pub turns: u64,
    /// Functions that give about one step for each turn.
    pub better: Vec<String>,
}

/// What the decision rests on.
pub(crate) struct Recorded<'a> {
    pub ranks: &'a BTreeMap<u32, RankHistory>,
    pub overview: &'a Overview,
    pub names: Names<'a>,
    /// What has ended the recorded steps, if there are any.
    pub source: Option<StepSource>,
    /// The option that the job was given.
    pub step_on: StepOn,
    pub is_complete: bool,
}

/// The steps to show.
#[derive(Default)]
pub(crate) struct Decision {
    /// It is `None` for the recorded steps.
    pub map: Option<StepMap>,
    pub source: Option<StepSource>,
    pub overcount: Option<Overcount>,
}

/// What is kept from one decision to the next, so that a growing run is not read again.
#[derive(Debug, Default)]
pub(crate) struct StepFinder {
    series: BTreeMap<u32, Series>,
    axis: Option<Axis>,
    /// The reference rank and the marker of the main loop, and the run's length when it was last looked for.
    main_loop: Option<(u32, Marker)>,
    searched_ns: Option<u64>,
    /// The rank and the marker of the last map, and the steps that have ended before that rank's series begins.
    mapped: Option<(u32, Marker, u64)>,
}

impl StepFinder {
    /// Decides on the steps. `choice` is the reader's own option, which overrides the job's.
    pub(crate) fn decide(&mut self, run: &Recorded<'_>, choice: Option<&StepOn>) -> Decision {
        let axis = if run.source.is_some() { Axis::Step } else { Axis::Tick };
        if self.axis != Some(axis) {
            *self = Self { axis: Some(axis), ..Self::default() };
        }
        let as_recorded = Decision { source: run.source, ..Decision::default() };
        // A rank's frames after its only step are on neither axis of the run.
        if axis == Axis::Tick && run.ranks.values().any(|rank| rank.recorded_steps().1.is_some()) {
            return as_recorded;
        }
        match (choice, run.source, &run.step_on) {
            (None, Some(StepSource::StepOn), StepOn::Function(name)) => Decision {
                overcount: self.overcount(run, name, |rank| rank.recorded_steps().0.count),
                ..as_recorded
            },
            (None, None, StepOn::Auto) | (Some(StepOn::Auto), None | Some(StepSource::StepOn), _) => {
                let map = self.main_loop(run).and_then(|(rank, marker)| self.map(run, rank, &marker));
                self.decision(run, map, StepSource::Inferred)
            }
            (None | Some(StepOn::Auto), ..) => as_recorded,
            (Some(StepOn::None), ..) => self.decision(run, None, StepSource::Inferred),
            (Some(StepOn::Function(name)), ..) => {
                let marker = |rank: &RankHistory| {
                    run.names.marker(
                        name,
                        &rank.total,
                        &CallGraph::new(&rank.total.transitions, run.names.symbols),
                    )
                };
                let mut ranks = references(run).into_iter().chain(stepping_ranks(run));
                let found = ranks.find_map(|(&number, rank)| {
                    Some((number, marker(rank))).filter(|(_, marker)| marker.count_in(&rank.total) > 1)
                });
                let steps =
                    found.as_ref().map_or(0, |(rank, marker)| marker.count_in(&run.ranks[rank].total));
                let map = found.and_then(|(rank, marker)| self.map(run, rank, &marker));
                let overcount = self.overcount(run, name, |_| steps);
                Decision { overcount, ..self.decision(run, map, StepSource::StepOn) }
            }
        }
    }

    /// Returns the decision for the steps of `map`, or for no steps.
    fn decision(&mut self, run: &Recorded<'_>, map: Option<StepMap>, source: StepSource) -> Decision {
        let source = map.is_some().then_some(source);
        let by_time = || {
            let (&rank, _) = stepping_ranks(run).next().filter(|_| run.source.is_some())?;
            boundaries::for_ticks(self.series(run, rank), run.overview)
        };
        Decision { map: map.or_else(by_time), source, overcount: None }
    }

    fn series(&mut self, run: &Recorded<'_>, rank: u32) -> &Series {
        let series = self.series.entry(rank).or_default();
        series.update(&run.ranks[&rank], self.axis.unwrap_or(Axis::Tick));
        series
    }

    fn map(&mut self, run: &Recorded<'_>, rank: u32, marker: &Marker) -> Option<StepMap> {
        let series = self.series(run, rank);
        let in_series = total(&Vec::from_iter(series.intervals().iter().map(|it| it.count(marker))));
        let earlier_steps = marker.count_in(&run.ranks[&rank].total).saturating_sub(in_series);
        let map = boundaries::for_steps(series, marker, earlier_steps, run.overview);
        self.mapped = Some((rank, marker.clone(), earlier_steps));
        map
    }

    /// Returns the time of these steps of the last map, to within a frame. Steps are taken to be even within one.
    pub(crate) fn time_of(&self, steps: &RangeInclusive<i64>) -> Option<Range<u64>> {
        let (rank, marker, earlier_steps) = self.mapped.as_ref()?;
        // This gives the earliest and the latest time at which the step can have ended.
        let end_of = |step: i64| {
            let mut left = u64::try_from(step).ok()?.checked_sub(*earlier_steps).filter(|&left| left > 0)?;
            self.series.get(rank)?.intervals().iter().find_map(|interval| {
                let ((start_ns, end_ns), count) = (interval.span_ns, interval.count(marker));
                let at = |events: u64| {
                    start_ns + (end_ns.saturating_sub(start_ns) as f64 * events as f64 / count as f64) as u64
                };
                let found = (left <= count).then(|| [at(left - 1), at(left)]);
                left = left.saturating_sub(count);
                found
            })
        };
        let start_ns = if *steps.start() <= 1 { 0 } else { end_of(steps.start() - 1)?[0] };
        Some(start_ns..end_of(*steps.end()).map_or(u64::MAX, |ns| ns[1]))
    }

    /// Returns a reference rank and the marker of its main loop, if another reference rank confirms that loop.
    fn main_loop(&mut self, run: &Recorded<'_>) -> Option<(u32, Marker)> {
        let references = references(run);
        let now_ns = references.iter().map(|(_, rank)| rank.total.end_ns()).max().unwrap_or(0);
        let is_due = |ns| now_ns > ns && (run.is_complete || now_ns as f64 >= GROWTH * ns as f64);
        let is_gone = |(rank, _): &(u32, _)| references.iter().all(|reference| reference.0 != rank);
        if self.searched_ns.is_none_or(is_due) || self.main_loop.as_ref().is_some_and(is_gone) {
            self.searched_ns = Some(now_ns);
            self.main_loop = references.iter().find_map(|&(&number, rank)| {
                let (graph, data) =
                    (CallGraph::new(&rank.total.transitions, run.names.symbols), &*rank.total);
                let search = Search {
                    graph: &graph,
                    series: self.series(run, number),
                    symbols: run.names.symbols,
                    is_finished: rank.finished,
                    total: data,
                };
                let phases = search.phases();
                let others =
                    Vec::from_iter(references.iter().filter(|it| *it.0 != number).map(|it| &*it.1.total));
                let is_confirmed = |phase: &Phase| {
                    others.is_empty() || others.iter().any(|it| confirms(it, phase, data, run.names.symbols))
                };
                let marker = Marker::union(phases.iter().map(|phase| &phase.marker));
                (!phases.is_empty() && phases.iter().all(is_confirmed)).then_some((number, marker))
            });
        }
        self.main_loop.clone()
    }

    /// Checks the function `name` against the main loop. `steps` returns how many steps it gives on a rank.
    fn overcount(
        &mut self,
        run: &Recorded<'_>,
        name: &str,
        steps: impl Fn(&RankHistory) -> u64,
    ) -> Option<Overcount> {
        let (number, marker) = self.main_loop(run)?;
        let (rank, data) = (&run.ranks[&number], &run.ranks[&number].total);
        let (steps, turns) = (steps(rank), marker.count_in(data));
        (steps as f64 >= TOO_OFTEN * turns as f64).then(|| {
            let better =
                run.names.suggestions(turns, data, &CallGraph::new(&data.transitions, run.names.symbols));
            Overcount { name: name.into(), steps, turns, better }
        })
    }
}

/// Returns the ranks whose frames are on the recorded axis.
fn stepping_ranks<'a>(run: &Recorded<'a>) -> impl Iterator<Item = (&'a u32, &'a RankHistory)> + use<'a> {
    let has_steps = run.source.is_some();
    run.ranks.iter().filter(move |(_, rank)| rank.recorded_steps().1.is_some() == has_steps)
}

/// Returns the ranks that have the whole order of their calls. The one that computes most comes first, because its gaps
/// between calls say the most.
fn references<'a>(run: &Recorded<'a>) -> Vec<(&'a u32, &'a RankHistory)> {
    let is_whole = |data: &FrameData| {
        let mut sites = Vec::from_iter(data.transitions.iter().map(|(key, _)| key.to.site));
        sites.sort_unstable();
        sites.dedup();
        let calls: f64 =
            sites.iter().filter_map(|site| data.call_sites.get(site)).map(|it| it.calls as f64).sum();
        calls > 0.0 && total(data.transitions.values()).count as f64 >= WHOLE_ORDER * calls
    };
    let mut ranks = Vec::from_iter(stepping_ranks(run).filter(|(_, rank)| is_whole(&rank.total)));
    ranks.sort_by_key(|(_, rank)| std::cmp::Reverse(rank.total.compute_ns()));
    ranks
}

/// Returns whether the rank that has done `other` took part in the turns of `phase`, which was found in `own`.
fn confirms(other: &FrameData, phase: &Phase, own: &FrameData, symbols: &Symbols) -> bool {
    // In a run that goes on, the data of one rank reaches further than the other's.
    let lag = own.end_ns().abs_diff(other.end_ns()) as f64 / own.elapsed_ns.max(1) as f64;
    let tolerance = 1.0 + phase.turns as f64 * (0.002 + 2.0 * lag).min(0.25);
    let matches =
        |count: u64, in_turn: u64| (count as f64 / in_turn as f64 - phase.turns as f64).abs() <= tolerance;
    let visits = CallGraph::new(&other.transitions, symbols).visits();
    matches(phase.marker.count_in(other), 1)
        || visits.into_iter().any(|count| (1..=MAX_CALLS_IN_TURN).any(|in_turn| matches(count, in_turn)))
}
