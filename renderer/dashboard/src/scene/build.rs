//! Builds a scene.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rankscope_analysis::efficiency::NodeBalance;
use rankscope_analysis::findings::AnalysisContext;
use rankscope_analysis::patches::{Origin, Projection, project};
use rankscope_analysis::rank_map::RankMap;
use rankscope_analysis::roll_up::{Spread, roll_up};
use rankscope_analysis::strip::Strip;
use rankscope_analysis::text::describe_findings;
use rankscope_analysis::traffic::{Filter, Traffic};
use rankscope_analysis::{matrix, overhead, rebalance};
use rankscope_config::view::{Level, Query, TrafficKindChoice};
use rankscope_model::basis::Basis;
use rankscope_model::communication::TrafficKind;
use rankscope_model::machine::metrics;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::field_builder::{self, Boxes};
use super::threads::Threads;
use super::{Preview, RunStatus, Scales, Scene, preview};
use crate::scale::Scale;
use crate::theme;

/// How many of the highest ranks are listed.
const HIGHEST: usize = 10;
/// A smaller slice is analysed on one thread: more would gain little, and would interrupt more ranks.
const LEAST_PARALLEL_WEIGHT: usize = 20_000;
static SERIAL: AtomicU64 = AtomicU64::new(0);

impl Scene {
    /// The site and the scales are taken over from the `earlier` scene where they still serve. A name in
    /// the `query` that the run lacks is passed over.
    pub fn new(run: &Run, slice: &Slice, query: &Query, status: RunStatus, earlier: Option<&Self>) -> Self {
        let symbols = &run.symbols;
        let on_same_site = earlier.filter(|old| old.site.revision == run.layout_revision);
        let site = on_same_site.map_or_else(|| Arc::new(RankMap::new(run)), |old| old.site.clone());
        let metric = Metric::find(symbols, &query.colour_by).unwrap_or_default();
        let own = site.by_slot(slice.by_rank(symbols, metric));
        let values = roll_up(&site, &own, query.roll_up, query.reduce);

        let plan = query.rebalance.then(|| rebalance::plan(run, slice)).flatten();
        let field = || {
            let count = slice.ranks.values().map(|activity| activity.patches.len()).sum();
            let Projection { patches, origin } = match &plan {
                Some(plan) => {
                    preview::moved(project(symbols, slice, metric, Vec::new), plan, Boxes::new(&site, count))
                }
                None => project(symbols, slice, metric, || Boxes::new(&site, count)),
            };
            patches.into_field(if query.roll_up == Level::Rank { origin } else { Origin::Owner }, &values)
        };
        let kinds = matrix::kinds(slice);
        let filter = filter(symbols, query, &kinds);
        let traffic = || Traffic::new(symbols, &site, slice, filter);
        let examine = || {
            let case = AnalysisContext::new(run, slice);
            (describe_findings(&case), case)
        };
        let (patches, (traffic, (findings, case))) = if slice
            .ranks
            .values()
            .map(|activity| activity.weight())
            .sum::<usize>()
            < LEAST_PARALLEL_WEIGHT
        {
            (field(), (traffic(), examine()))
        } else {
            side_by_side(field, || side_by_side(traffic, examine))
        };

        let end = if status == RunStatus::Live { run.common_progress() } else { run.max_progress() };
        let charts: Vec<Metric> =
            query.charts.iter().filter_map(|name| Metric::find(symbols, name)).collect();
        let basis = slice.basis();
        let elapsed = |basis: Basis| {
            slice.ranks.iter().map(move |(&rank, own)| (rank, own.elapsed_ns as f64 / basis.divisor_for(own)))
        };
        let memory = Metric::find(symbols, metrics::RESIDENT_MEMORY).map(|it| slice.by_rank(symbols, it));
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let mut scene = Self {
            serial,
            site_serial: on_same_site.map_or(serial, |old| old.site_serial),
            query: query.clone(),
            status,
            program: run.program().into(),
            symbols: symbols.clone(),
            panel: run.annotations.steering.clone(),
            marks: run.annotations.markers.clone(),
            stall: slice.stall(run).map(|stall| (stall.clone(), stall.groups(&stall.threads))),
            silent: silent(run, &site),
            window: slice.range,
            basis,
            steps: slice.steps(),
            elapsed: site.by_slot(elapsed(basis)),
            longest_ns: elapsed(if basis == Basis::PerStep { basis } else { Basis::Total })
                .fold(0.0, |most, (_, ns)| ns.max(most)),
            efficiency: case.efficiency,
            node_balance: (run.nodes.len() > 1).then(|| NodeBalance::compute(run, slice)).flatten(),
            overhead: overhead::share(symbols, slice),
            headline: findings
                .first()
                .map_or_else(|| rankscope_analysis::text::summary(&case), |it| it.message.clone()),
            findings,
            breakdown: case.breakdown,
            resident_bytes: site.by_slot(memory.unwrap_or_default()),
            metrics: Metric::all(symbols),
            metric,
            spread: Spread::compute(&own, site.all()),
            highest: highest(&own),
            threads: Threads::of(symbols, &site, slice, (query.roll_up == Level::Rank).then_some(metric)),
            patches,
            preview: plan.as_ref().map(Preview::of),
            grid: field_builder::of_grid(&site, &values),
            kinds,
            filter,
            traffic,
            patterns: case.patterns.named,
            strip: Strip::new(run, end, theme::TASKS.len(), &charts),
            charts,
            scales: Scales::default(),
            is_difference: false,
            own,
            values,
            site,
        };
        let earlier = earlier.filter(|old| old.query == *query && old.basis == scene.basis);
        scene.scales = fit_scales(&scene, earlier.map(|old| &old.scales));
        scene
    }

    /// Says which name in `query` the run lacks, and which it has.
    pub fn check(run: &Run, query: &Query) -> Result<(), String> {
        let symbols = &run.symbols;
        let lacks = |what: &str, name: &str, is_offered: fn(&Metric) -> bool| {
            let all = Metric::all(symbols).into_iter().filter(is_offered);
            let names: Vec<_> = all.take(40).map(|metric| metric.short_name(symbols)).collect();
            let offer = if names.is_empty() { "none".into() } else { names.join(", ") };
            Err(format!("the run has no {what} '{name}'; it has {offer}"))
        };
        let mut names = query.charts.iter().chain([&query.colour_by]);
        match names.find(|name| Metric::find(symbols, name).is_none()) {
            Some(name) => lacks("metric", name, |_| true),
            None if query.traffic_task.is_empty() || task(symbols, &query.traffic_task).is_some() => Ok(()),
            None => lacks("task", &query.traffic_task, |metric| matches!(metric, Metric::Task(_))),
        }
    }
}

/// Each is kept from the `earlier` ones for as long as it serves.
fn fit_scales(scene: &Scene, earlier: Option<&Scales>) -> Scales {
    let unit = scene.metric.unit(&scene.symbols);
    let linear = |values: &[f64], old: fn(&Scales) -> &Scale| {
        Scale::linear(values.iter().copied(), unit).or_keep(earlier.map(old))
    };
    let painted: Vec<f64> = scene.values.iter().copied().chain(scene.threads.values()).collect();
    let mut rank = linear(&painted, |old| &old.rank);
    let patch = match scene.patches.as_ref().filter(|field| field.origin != Origin::Owner) {
        Some(field) => linear(&field.range, |old| &old.patch),
        None => rank.clone(),
    };
    // A gauge means the same on a rank as on a patch, so one scale serves both.
    if scene.metric.is_gauge() && scene.values.iter().all(|&value| value.is_nan() || patch.holds(value)) {
        rank = patch.clone();
    }
    let is_rolled_up = scene.query.roll_up != Level::Rank;
    Scales {
        own: if is_rolled_up { linear(&scene.own, |old| &old.own) } else { rank.clone() },
        traffic: Scale::log(scene.traffic.bounds().into_iter().flatten(), scene.filter.measure.unit())
            .or_keep(earlier.map(|old| &old.traffic)),
        rank,
        patch,
    }
}

fn side_by_side<A: Send, B>(first: impl FnOnce() -> A + Send, second: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let (first, second) = (scope.spawn(first), second());
        (first.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), second)
    })
}

fn task(symbols: &Symbols, name: &str) -> Option<SymbolId> {
    if let Metric::Task(id) = Metric::find(symbols, &format!("task {name}"))? { Some(id) } else { None }
}

fn filter(symbols: &Symbols, query: &Query, kinds: &[TrafficKind]) -> Filter {
    let kind = match query.traffic_kind {
        TrafficKindChoice::Auto => kinds.first().copied().unwrap_or(TrafficKind::PointToPoint),
        TrafficKindChoice::PointToPoint => TrafficKind::PointToPoint,
        TrafficKindChoice::OneSided => TrafficKind::OneSided,
        TrafficKindChoice::Collective => TrafficKind::Collective,
    };
    let task = task(symbols, &query.traffic_task).filter(|_| !query.traffic_task.is_empty());
    Filter { kind, measure: query.traffic, task, order: query.order }
}

fn silent(run: &Run, site: &RankMap) -> Vec<(u32, u64)> {
    let newest_ns = run.newest_ns();
    let silent =
        run.ranks.iter().filter(|(_, history)| !history.finished && run.is_overdue(history, newest_ns));
    silent
        .filter_map(|(&rank, history)| Some((site.slot(rank)?, run.data_age_ns(history, newest_ns))))
        .collect()
}

fn highest(values: &[f64]) -> Vec<u32> {
    let mut slots: Vec<u32> =
        (0..values.len() as u32).filter(|&slot| !values[slot as usize].is_nan()).collect();
    let falling = |a: &u32, b: &u32| values[*b as usize].total_cmp(&values[*a as usize]).then(a.cmp(b));
    if slots.len() > HIGHEST {
        slots.select_nth_unstable_by(HIGHEST, falling);
        slots.truncate(HIGHEST);
    }
    slots.sort_by(falling);
    slots
}
