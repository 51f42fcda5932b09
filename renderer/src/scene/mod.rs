//! All that one picture shows, worked out from the run. It owns its data, so drawing holds no lock, and
//! what a zoom, a pan or a selection changes is not in it.

mod boxes;
mod difference;
mod field;
mod preview;
mod scales;
mod threads;
mod words;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use rankscope_analysis::breakdown::Breakdown;
use rankscope_analysis::efficiency::{Efficiency, NodeBalance};
use rankscope_analysis::findings::AnalysisContext;
use rankscope_analysis::patches::{Origin, Projection, project};
use rankscope_analysis::patterns::Pattern;
use rankscope_analysis::rank_map::RankMap;
use rankscope_analysis::roll_up::{Spread, roll_up};
use rankscope_analysis::strip::Strip;
use rankscope_analysis::text::{DescribedFinding, describe_findings};
use rankscope_analysis::traffic::{Filter, Traffic};
use rankscope_analysis::{matrix, overhead, rebalance};
use rankscope_config::view::{Level, Query, TrafficKindChoice};
use rankscope_model::basis::Basis;
use rankscope_model::communication::TrafficKind;
use rankscope_model::frame::{StepRange, Steps};
use rankscope_model::machine::metrics;
use rankscope_model::metric::Metric;
use rankscope_model::stall::{Stall, StallGroup};
use rankscope_model::steering::{SteeringState, TimelineMarker};
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use self::boxes::Boxes;
pub use self::field::{Block, Field};
pub use self::preview::Preview;
pub use self::scales::Scales;
pub use self::threads::Thread;
use self::threads::Threads;
use crate::theme;

/// How many of the highest ranks are listed.
const HIGHEST: usize = 10;
/// A smaller slice is analysed on one thread: more would gain little, and would interrupt more ranks.
const LEAST_PARALLEL_WEIGHT: usize = 20_000;
static SERIAL: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Live,
    Finished,
    /// It has not finished, and no news is coming: it was killed, or is stuck, or this is a stored picture.
    Unfinished,
}

impl Status {
    /// Of a run from which no more is expected.
    pub fn at_rest(run: &Run) -> Self {
        if run.complete { Self::Finished } else { Self::Unfinished }
    }
}

pub struct Scene {
    /// No two scenes share it.
    pub(crate) serial: u64,
    /// That of the first scene with this site. A revision would not tell two runs apart.
    pub(crate) site_serial: u64,
    pub(crate) query: Query,
    pub(crate) status: Status,
    pub(crate) program: String,
    pub(crate) symbols: Symbols,
    pub(crate) site: Arc<RankMap>,
    pub(crate) panel: Option<SteeringState>,
    pub(crate) marks: Vec<TimelineMarker>,
    pub(crate) stall: Option<(Stall, Vec<StallGroup>)>,
    /// How far each slot's news is behind the newest, for those where that is long.
    pub(crate) silent: Vec<(u32, u64)>,

    /// `None` is the whole run.
    pub(crate) window: Option<StepRange>,
    pub(crate) basis: Basis,
    pub(crate) steps: Steps,
    /// Each slot's elapsed time on the basis. Here and below, NaN stands for no data.
    pub(crate) elapsed: Vec<f64>,
    /// The longest time that a rank took: for a step, or else for the slice.
    pub(crate) longest_ns: f64,
    pub(crate) efficiency: Option<Efficiency>,
    /// On more than one node.
    pub(crate) node_balance: Option<NodeBalance>,
    /// The share of the time that rankscope took.
    pub(crate) overhead: Option<f64>,
    pub(crate) findings: Vec<DescribedFinding>,
    pub(crate) headline: String,
    pub(crate) breakdown: Breakdown,
    pub(crate) resident_bytes: Vec<f64>,

    pub(crate) metrics: Vec<Metric>,
    pub(crate) metric: Metric,
    /// Each slot's own value of the metric, and the one that it is painted with, after the roll-up.
    pub(crate) own: Vec<f64>,
    pub(crate) values: Vec<f64>,
    pub(crate) spread: Option<Spread>,
    pub(crate) highest: Vec<u32>,
    pub(crate) threads: Threads,

    pub(crate) patches: Option<Field>,
    pub(crate) preview: Option<Preview>,
    /// The ranks in their Cartesian grid, if they have one.
    pub(crate) grid: Option<(Vec<u32>, Field)>,
    pub(crate) kinds: Vec<TrafficKind>,
    pub(crate) filter: Filter,
    pub(crate) traffic: Traffic,
    pub(crate) patterns: Vec<Pattern>,
    pub(crate) strip: Strip,
    pub(crate) charts: Vec<Metric>,
    pub(crate) scales: Scales,
    /// Its values are one run's less another's, and it has only the three domains.
    pub(crate) is_difference: bool,
}

impl Scene {
    /// The site and the scales are taken over from the `earlier` scene where they still serve. A name in
    /// the `query` that the run lacks is passed over.
    pub fn new(run: &Run, slice: &Slice, query: &Query, status: Status, earlier: Option<&Self>) -> Self {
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

        let end = if status == Status::Live { run.common_progress() } else { run.max_progress() };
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
            grid: boxes::of_grid(&site, &values),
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
        scene.scales = Scales::of(&scene, earlier.map(|old| &old.scales));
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

    /// The slot with the highest value, which stands for a group that shares a cell.
    pub(crate) fn worst(&self, slots: impl Iterator<Item = u32>) -> Option<u32> {
        let key =
            |slot: u32| [self.values[slot as usize], self.own[slot as usize]].map(|it| it.max(f64::MIN));
        slots.map(|slot| (key(slot), slot)).reduce(|a, b| if b.0 > a.0 { b } else { a }).map(|worst| worst.1)
    }

    /// The highest value among these slots.
    pub(crate) fn most(&self, slots: Range<u32>) -> f64 {
        self.values[slots.start as usize..slots.end as usize]
            .iter()
            .fold(f64::NAN, |most, &value| most.max(value))
    }

    pub(crate) fn is_paused(&self) -> bool {
        self.status == Status::Live && self.panel.as_ref().is_some_and(|panel| panel.paused)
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
