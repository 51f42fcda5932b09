//! Builds a [`Scene`], the data of one picture, by running the analyses on a *slice*: a run's data summed
//! over a range of steps. A *slot* is a rank's index when ranks are sorted by switch and node.
//!
//! A *query* is the settings that need a new analysis, such as the metric. A *task* is a named, timed part of
//! the program. A *patch* is a box of the program's mesh that one rank owns. A *roll-up* gives each rank the
//! combined value of its node or another group.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rankscope_analysis::breakdown::Breakdown;
use rankscope_analysis::efficiency::NodeBalance;
use rankscope_analysis::findings::AnalysisContext;
use rankscope_analysis::patterns::Arrangement;
use rankscope_analysis::projection::{Origin, roll_up};
use rankscope_analysis::rank_map::RankMap;
use rankscope_analysis::sampled::FlameGraph;
use rankscope_analysis::spread::Spread;
use rankscope_analysis::strip::Strip;
use rankscope_analysis::text::{describe_findings, summary};
use rankscope_analysis::traffic::{Filter, Traffic};
use rankscope_analysis::{matrix, overhead, rebalance};
use rankscope_config::view::{Level, Query, TrafficKindChoice};
use rankscope_model::basis::Basis;
use rankscope_model::communication::TrafficKind;
use rankscope_model::machine::metrics;
use rankscope_model::metric::Metric;
use rankscope_model::steps::StepSource;
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_model::table::total;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::colouring::Colouring;
use super::field_builder::RankGrid;
use super::gpus::Gpus;
use super::threads::Threads;
use super::{RebalancePreview, RunStatus, Scales, Scene, Timeline};
use crate::scale::Scale;
use crate::theme;

/// How many of the highest ranks are listed.
const MAX_LISTED_RANKS: usize = 10;
/// A slice with fewer table entries than this is analysed on one thread. More threads would gain little, and
/// inside a job they would interrupt more ranks.
const MIN_PARALLEL_WEIGHT: usize = 20_000;
/// The serial number of the next scene.
static SERIAL: AtomicU64 = AtomicU64::new(0);

impl Scene {
    /// Analyses `slice` of `run` as `query` asks. A metric or a task in `query` that the run lacks is
    /// ignored.
    ///
    /// The rank map and the colour scales are reused from the `earlier` scene where they still fit, which
    /// saves time and keeps the colours steady.
    pub fn new(run: &Run, slice: &Slice, query: &Query, status: RunStatus, earlier: Option<&Self>) -> Self {
        Self::build(run, slice, query, status, earlier, AnalysisContext::new)
    }

    /// Works as [`Self::new`] does, but [without the costly advice](AnalysisContext::without_advice).
    pub fn without_advice(run: &Run, slice: &Slice, query: &Query, status: RunStatus) -> Self {
        let mut scene = Self::build(run, slice, query, status, None, AnalysisContext::without_advice);
        scene.lacks_advice = true;
        if scene.findings.is_empty() {
            scene.headline = "The traffic and the placement of the ranks are still being analysed.".into();
        }
        scene
    }

    fn build<'a>(
        run: &'a Run,
        slice: &'a Slice,
        query: &Query,
        status: RunStatus,
        earlier: Option<&Self>,
        new_context: fn(&'a Run, &'a Slice) -> AnalysisContext<'a>,
    ) -> Self {
        let symbols = &run.symbols;
        let with_same_rank_map = earlier.filter(|old| old.rank_map.revision == run.layout_revision);
        let rank_map =
            with_same_rank_map.map_or_else(|| Arc::new(RankMap::new(run)), |old| old.rank_map.clone());
        let metric = Metric::find(symbols, &query.colour_by).unwrap_or_default();
        let own = rank_map.by_slot(slice.by_rank(symbols, metric));
        let values = roll_up(&rank_map, &own, query.roll_up, query.reduce);

        let plan = query.rebalance.then(|| rebalance::plan(run, slice)).flatten();
        let colouring = Colouring { run, slice, rank_map: &rank_map, query, metric, plan: plan.as_ref() };
        let field = || colouring.patches(&values);
        let kinds = matrix::kinds(slice);
        let filter = traffic_filter(symbols, query, slice);
        let traffic = || Traffic::new(symbols, &rank_map, slice, filter);
        // The analysis of the findings takes much memory, which is freed before the rest is begun.
        let (findings, headline, efficiency, breakdown, patterns) = {
            let mut context = new_context(run, slice);
            // A view that follows a live run keeps its headline while the run does not change.
            let is_following = status == RunStatus::Live
                && slice.range.is_none_or(|range| range.end >= run.common_progress());
            context.held = earlier.filter(|_| is_following).and_then(|old| old.findings.first()?.class);
            let findings = describe_findings(&context);
            let headline = findings.first().map_or_else(|| summary(&context), |worst| worst.message.clone());
            (findings, headline, context.efficiency, context.breakdown, context.patterns)
        };
        let (patches, traffic) =
            if slice.ranks.values().map(|data| data.weight()).sum::<usize>() < MIN_PARALLEL_WEIGHT {
                (field(), traffic())
            } else {
                run_in_parallel(field, traffic)
            };

        let (inferred_grid, graph) = match patterns.arrangement {
            Some(Arrangement::Grid(places)) => (places, None),
            Some(Arrangement::Graph(graph)) => (Vec::new(), Some(graph)),
            None => (Vec::new(), None),
        };
        let places = patches.as_ref().and_then(|_| colouring.places());

        let end = if status == RunStatus::Live { run.common_progress() } else { run.max_progress() };
        let charts = query.charts.iter().filter_map(|name| Metric::find(symbols, name));
        let charts: Vec<Metric> = charts.filter(|metric| metric.has_course()).collect();
        let basis = slice.basis();
        let elapsed = |basis: Basis| {
            slice.ranks.iter().map(move |(&rank, own)| (rank, own.elapsed_ns as f64 / basis.divisor_for(own)))
        };
        let memory = Metric::find(symbols, metrics::RESIDENT_MEMORY).map(|it| slice.by_rank(symbols, it));
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let mut scene = Self {
            serial,
            rank_map_serial: with_same_rank_map.map_or(serial, |old| old.rank_map_serial),
            query: query.clone(),
            status,
            program: run.program().into(),
            symbols: symbols.clone(),
            steering: run.annotations.steering.clone(),
            markers: run.markers(),
            stall: slice.stall(run).map(|stall| (stall.clone(), stall.groups(&stall.threads))),
            overdue_slots: overdue_slots(run, &rank_map),
            range: slice.range,
            basis,
            steps: slice.steps(),
            has_inferred_steps: run.step_source() == Some(StepSource::Inferred),
            elapsed: rank_map.by_slot(elapsed(basis)),
            longest_ns: elapsed(if basis == Basis::PerStep { basis } else { Basis::Total })
                .fold(0.0, |most, (_, ns)| ns.max(most)),
            efficiency,
            node_balance: (run.nodes.len() > 1).then(|| NodeBalance::compute(run, slice)).flatten(),
            overhead: overhead::share(symbols, slice),
            headline,
            findings,
            breakdown,
            by_function: Breakdown::by_function(symbols, slice),
            flame: FlameGraph::new(symbols, slice),
            samples: total(slice.ranks.values().flat_map(|data| data.stacks.values())).count,
            resident_bytes: rank_map.by_slot(memory.unwrap_or_default()),
            metrics: Metric::all(symbols),
            metric,
            spread: Spread::compute(&own, rank_map.all()),
            highest_slots: highest_slots(&own),
            threads: Threads::new(
                symbols,
                &rank_map,
                slice,
                (query.roll_up == Level::Rank).then_some(metric),
            ),
            gpus: Gpus::new(run, &rank_map, slice, (query.roll_up == Level::Rank).then_some(metric)),
            patches,
            preview: plan.as_ref().map(RebalancePreview::new),
            places,
            grid: RankGrid::new(&rank_map, inferred_grid, &values),
            graph,
            traffic_kinds: kinds,
            traffic_filter: filter,
            traffic,
            patterns: patterns.named,
            strip: Strip::new(run, end, theme::TASKS.len(), &charts),
            timeline: Timeline::new(run, slice, &rank_map),
            charts,
            scales: Scales::default(),
            is_difference: false,
            lacks_advice: false,
            own_values: own,
            shown_values: values,
            rank_map,
        };
        let earlier = earlier.filter(|old| old.query == *query && old.basis == scene.basis);
        scene.scales = fit_scales(&scene, earlier.map(|old| &old.scales));
        scene
    }

    /// Colours the scene by another metric, without a new analysis. `slice` of `run` is what it was made from.
    pub fn colour_by(&mut self, run: &Run, slice: &Slice, metric: Metric) {
        let (symbols, rank_map, query) = (&run.symbols, &self.rank_map, &self.query);
        let plan = query.rebalance.then(|| rebalance::plan(run, slice)).flatten();
        let colouring = Colouring { run, slice, rank_map, query, metric, plan: plan.as_ref() };
        self.own_values = rank_map.by_slot(slice.by_rank(symbols, metric));
        self.shown_values = roll_up(rank_map, &self.own_values, query.roll_up, query.reduce);
        self.patches = colouring.patches(&self.shown_values);
        self.places = self.patches.as_ref().and_then(|_| colouring.places());
        self.grid = self.grid.take().and_then(|grid| grid.recoloured(rank_map, &self.shown_values));
        self.threads =
            Threads::new(symbols, rank_map, slice, (query.roll_up == Level::Rank).then_some(metric));
        self.gpus = Gpus::new(run, rank_map, slice, (query.roll_up == Level::Rank).then_some(metric));
        self.spread = Spread::compute(&self.own_values, rank_map.all());
        self.highest_slots = highest_slots(&self.own_values);
        (self.metric, self.serial) = (metric, SERIAL.fetch_add(1, Ordering::Relaxed));
        self.scales = fit_scales(self, None);
    }

    /// Checks that the run has every metric and task that `query` names. The error names the missing one, and
    /// lists those that the run has.
    pub fn check(run: &Run, query: &Query) -> Result<(), String> {
        let symbols = &run.symbols;
        let lacks = |what: &str, name: &str, is_offered: fn(&Metric) -> bool| {
            let all = Metric::all(symbols).into_iter().filter(is_offered);
            let names: Vec<_> = all.take(40).map(|metric| metric.short_name(symbols)).collect();
            let offer = if names.is_empty() { "none".into() } else { names.join(", ") };
            Err(format!("the run has no {what} '{name}'; it has {offer}"))
        };
        if let Some(name) =
            query.charts.iter().find(|name| Metric::find(symbols, name).is_some_and(|it| !it.has_course()))
        {
            return Err(format!(
                "'{name}' comes from samples of the stacks, so it can colour the panes but has no chart"
            ));
        }
        let mut names = query.charts.iter().chain([&query.colour_by]);
        match names.find(|name| Metric::find(symbols, name).is_none()) {
            Some(name) => lacks("metric", name, |_| true),
            None if query.traffic_task.is_empty() || find_task(symbols, &query.traffic_task).is_some() => {
                Ok(())
            }
            None => lacks("task", &query.traffic_task, |metric| matches!(metric, Metric::Task(_))),
        }
    }
}

/// Chooses the colour scales for `scene`. Each of the `earlier` scales is kept if it still fits.
fn fit_scales(scene: &Scene, earlier: Option<&Scales>) -> Scales {
    let unit = scene.metric.unit(&scene.symbols);
    let linear = |values: &[f64], old: fn(&Scales) -> &Scale| {
        Scale::linear(values.iter().copied(), unit).or_keep(earlier.map(old))
    };
    let painted: Vec<f64> =
        scene.shown_values.iter().copied().chain(scene.threads.values()).chain(scene.gpus.values()).collect();
    let mut rank = linear(&painted, |old| &old.rank);
    let patch = match scene.patches.as_ref().filter(|field| field.origin != Origin::Owner) {
        Some(field) => linear(&field.range, |old| &old.patch),
        None => rank.clone(),
    };
    // A gauge (a level, not a sum over time) means the same on a rank as on a patch, so one scale serves both.
    if scene.metric.is_gauge()
        && scene.shown_values.iter().all(|&value| value.is_nan() || patch.contains(value))
    {
        rank = patch.clone();
    }
    let is_rolled_up = scene.query.roll_up != Level::Rank;
    Scales {
        own: if is_rolled_up { linear(&scene.own_values, |old| &old.own) } else { rank.clone() },
        traffic: Scale::log(
            scene.traffic.bounds().into_iter().flatten(),
            scene.traffic_filter.measure.unit(),
        )
        .or_keep(earlier.map(|old| &old.traffic)),
        rank,
        patch,
    }
}

/// Runs `first` on a new thread and `second` on this one, and returns both results.
///
/// The thread ends with the call. A thread pool is not used, because a scene may be built inside rank 0,
/// where idle workers would stay for the whole job.
fn run_in_parallel<A: Send, B>(first: impl Fn() -> A + Sync, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| match (std::thread::Builder::new().spawn_scoped(scope, &first), second()) {
        (Ok(thread), second) => {
            (thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
        }
        // The process may not start another thread.
        (Err(_), second) => (first(), second),
    })
}

/// Looks up a task by its name.
fn find_task(symbols: &Symbols, name: &str) -> Option<SymbolId> {
    if let Metric::Task(id) = Metric::find(symbols, &format!("task {name}"))? { Some(id) } else { None }
}

/// Resolves the query's traffic settings against the run.
fn traffic_filter(symbols: &Symbols, query: &Query, slice: &Slice) -> Filter {
    let kind = match query.traffic_kind {
        TrafficKindChoice::Auto => matrix::main_kind(symbols, slice),
        TrafficKindChoice::PointToPoint => TrafficKind::PointToPoint,
        TrafficKindChoice::OneSided => TrafficKind::OneSided,
        TrafficKindChoice::Collective => TrafficKind::Collective,
    };
    let task = find_task(symbols, &query.traffic_task).filter(|_| !query.traffic_task.is_empty());
    Filter { kind, measure: query.traffic, task, order: query.order }
}

/// The slots of the unfinished ranks whose data is overdue, each with its delay in nanoseconds.
fn overdue_slots(run: &Run, rank_map: &RankMap) -> Vec<(u32, u64)> {
    let newest_ns = run.newest_ns();
    let overdue =
        run.ranks.iter().filter(|(_, history)| !history.finished && run.is_overdue(history, newest_ns));
    overdue
        .filter_map(|(&rank, history)| Some((rank_map.slot(rank)?, run.data_age_ns(history, newest_ns))))
        .collect()
}

/// The slots with the highest values, highest first.
fn highest_slots(values: &[f64]) -> Vec<u32> {
    let mut slots: Vec<u32> =
        (0..values.len() as u32).filter(|&slot| !values[slot as usize].is_nan()).collect();
    let descending = |a: &u32, b: &u32| values[*b as usize].total_cmp(&values[*a as usize]).then(a.cmp(b));
    if slots.len() > MAX_LISTED_RANKS {
        slots.select_nth_unstable_by(MAX_LISTED_RANKS, descending);
        slots.truncate(MAX_LISTED_RANKS);
    }
    slots.sort_by(descending);
    slots
}
