//! All that one picture shows, worked out from the run. It owns its data, so drawing holds no lock, and
//! what a zoom, a pan or a selection changes is not in it.

mod build;
mod difference;
mod field;
mod field_builder;
mod preview;
mod scales;
mod text;
mod threads;

use std::ops::Range;
use std::sync::Arc;

use rankscope_analysis::breakdown::Breakdown;
use rankscope_analysis::efficiency::{Efficiency, NodeBalance};
use rankscope_analysis::patterns::Pattern;
use rankscope_analysis::rank_map::RankMap;
use rankscope_analysis::roll_up::Spread;
use rankscope_analysis::strip::Strip;
use rankscope_analysis::text::DescribedFinding;
use rankscope_analysis::traffic::{Filter, Traffic};
use rankscope_config::view::Query;
use rankscope_model::basis::Basis;
use rankscope_model::communication::TrafficKind;
use rankscope_model::frame::{StepRange, Steps};
use rankscope_model::metric::Metric;
use rankscope_model::stall::{Stall, StallGroup};
use rankscope_model::steering::{SteeringState, TimelineMarker};
use rankscope_model::symbols::Symbols;
use rankscope_store::run::Run;

pub(crate) use self::field::{Block, Field};
pub(crate) use self::preview::Preview;
pub use self::scales::Scales;
pub(crate) use self::threads::Thread;
use self::threads::Threads;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunStatus {
    Live,
    Finished,
    /// It has not finished, and no news is coming: it was killed, or is stuck, or this is a stored picture.
    Unfinished,
}

impl RunStatus {
    /// Of a run from which no more is expected.
    pub fn for_stored(run: &Run) -> Self {
        if run.complete { Self::Finished } else { Self::Unfinished }
    }
}

pub struct Scene {
    /// No two scenes share it.
    pub(crate) serial: u64,
    /// That of the first scene with this site. A revision would not tell two runs apart.
    pub(crate) site_serial: u64,
    pub(crate) query: Query,
    pub(crate) status: RunStatus,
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
    pub scales: Scales,
    /// Its values are one run's less another's, and it has only the three domains.
    pub(crate) is_difference: bool,
}

impl Scene {
    /// The one sentence that sums up these steps: the worst finding, or else a summary.
    pub fn headline(&self) -> &str {
        &self.headline
    }

    /// The name of the recorded program.
    pub fn program(&self) -> &str {
        &self.program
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

    pub fn is_paused(&self) -> bool {
        self.status == RunStatus::Live && self.panel.as_ref().is_some_and(|panel| panel.paused)
    }
}
