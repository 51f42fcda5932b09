//! A *scene* is all the data that one picture shows, worked out from a run for one range of steps and one
//! *query*, the settings that need a new analysis, such as the metric.
//!
//! It owns its data, so drawing holds no lock on the run. It does not depend on zoom, pan or selection, so
//! those need no new scene. Its lists of ranks are indexed by *slot*: a rank's index when ranks are sorted by
//! switch and node.
//!
//! A *patch* is a box of the program's mesh that one rank owns. A *task* is a named, timed part of the
//! program. The *domain panes* are Machine, Application and Communication. A *roll-up* gives each rank the
//! combined value of its node or another group.

mod build;
mod colouring;
mod difference;
mod field;
mod field_builder;
mod gpus;
mod key_figures;
mod preview;
mod scales;
mod text;
mod threads;
mod timeline;

use std::ops::Range;
use std::sync::Arc;

use rankscope_analysis::breakdown::Breakdown;
use rankscope_analysis::efficiency::{Efficiency, NodeBalance};
use rankscope_analysis::patterns::{NeighbourGraph, Pattern};
use rankscope_analysis::rank_map::RankMap;
use rankscope_analysis::sampled::FlameGraph;
use rankscope_analysis::spread::Spread;
use rankscope_analysis::strip::Strip;
use rankscope_analysis::text::DescribedFinding;
use rankscope_analysis::traffic::{Filter, Traffic};
use rankscope_config::view::{Query, View};
use rankscope_model::basis::Basis;
use rankscope_model::communication::TrafficKind;
use rankscope_model::frame::{StepRange, Steps};
use rankscope_model::metric::Metric;
use rankscope_model::stall::{Stall, StallGroup};
use rankscope_model::steering::{SteeringState, TimelineMarker};
use rankscope_model::symbols::Symbols;
use rankscope_store::run::Run;

pub(crate) use self::field::{Block, Field};
pub(crate) use self::field_builder::RankGrid;
pub(crate) use self::gpus::Gpu;
use self::gpus::Gpus;
pub use self::key_figures::KeyFigure;
pub(crate) use self::key_figures::LOAD_BALANCE;
pub(crate) use self::preview::RebalancePreview;
pub use self::scales::Scales;
pub(crate) use self::threads::Thread;
use self::threads::Threads;
pub(crate) use self::timeline::{Row, Timeline};
use crate::scale::Scale;

/// Whether a run is still producing data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RunStatus {
    /// The job is running.
    Live,
    /// The run has ended, and its recording is complete.
    Finished,
    /// The recording is incomplete and no more data is arriving. The job was killed or is stuck, or the
    /// picture is of a recording that is not being followed.
    Unfinished,
}

impl RunStatus {
    /// The status of a run from which no more data is expected.
    pub fn for_stored(run: &Run) -> Self {
        if run.complete { Self::Finished } else { Self::Unfinished }
    }
}

/// The analysed data of one picture. In its lists by slot, NaN stands for missing data.
pub struct Scene {
    /// A number that no other scene has. The panes use it as the key of their caches.
    pub(crate) serial: u64,
    /// The serial number of the first scene that had this rank map. The run's own revision number would not
    /// tell two runs apart.
    pub(crate) rank_map_serial: u64,
    pub(crate) query: Query,
    pub(crate) status: RunStatus,
    pub(crate) program: String,
    pub(crate) symbols: Symbols,
    /// Where each rank runs, and the conversion between ranks and slots.
    pub(crate) rank_map: Arc<RankMap>,
    /// What the simulation offers for steering, or `None` if it does not call the steer hook.
    pub(crate) steering: Option<SteeringState>,
    /// The steering commands and the restarts to mark in the Steps pane.
    pub(crate) markers: Vec<TimelineMarker>,
    /// If the run is stalled, the stall report, and its threads grouped into the lines of a table.
    pub(crate) stall: Option<(Stall, Vec<StallGroup>)>,
    /// The slots whose data is overdue, each with how many nanoseconds it is behind the newest data.
    pub(crate) overdue_slots: Vec<(u32, u64)>,

    /// The steps that are shown. `None` stands for the whole run.
    pub(crate) range: Option<StepRange>,
    /// Whether amounts are given per step, per second or in total.
    pub(crate) basis: Basis,
    /// The application's step numbers and physical time within the range.
    pub(crate) steps: Steps,
    /// Whether the steps are those of the main loop, as it was found in the order of the MPI calls.
    pub(crate) has_inferred_steps: bool,
    /// Each slot's elapsed time in nanoseconds: per step, per second or in total, as `basis` says.
    pub(crate) elapsed: Vec<f64>,
    /// The longest time that any rank took: per step if that is the basis, and otherwise in total.
    pub(crate) longest_ns: f64,
    pub(crate) efficiency: Option<Efficiency>,
    /// How the load imbalance divides between and within nodes. It is `None` on a single node.
    pub(crate) node_balance: Option<NodeBalance>,
    /// The share of the time that rankscope took.
    pub(crate) overhead: Option<f64>,
    /// The performance problems that the analysis detected, worst first.
    pub(crate) findings: Vec<DescribedFinding>,
    pub(crate) headline: String,
    /// Whether the costly analyses were left out, so that there may be more findings.
    pub(crate) lacks_advice: bool,
    /// Each rank's time, divided into tasks and MPI functions.
    pub(crate) breakdown: Breakdown,
    /// The same time, divided into sampled functions in the place of tasks. It is `None` without samples.
    pub(crate) by_function: Option<Breakdown>,
    /// The sampled stacks, and the number of their samples.
    pub(crate) flame: FlameGraph,
    pub(crate) samples: u64,
    /// Each slot's resident memory.
    pub(crate) resident_bytes: Vec<f64>,

    /// All metrics that the run offers.
    pub(crate) metrics: Vec<Metric>,
    /// The metric with which the panes are coloured.
    pub(crate) metric: Metric,
    /// Each slot's own value of the metric.
    pub(crate) own_values: Vec<f64>,
    /// The value that each slot is coloured by. With a roll-up, that is the combined value of its node or
    /// other group, and otherwise its own.
    pub(crate) shown_values: Vec<f64>,
    /// The minimum, mean, maximum and deviation of the slots' own values.
    pub(crate) spread: Option<Spread>,
    /// The slots with the highest own values, highest first.
    pub(crate) highest_slots: Vec<u32>,
    pub(crate) threads: Threads,
    pub(crate) gpus: Gpus,

    pub(crate) patches: Option<Field>,
    pub(crate) preview: Option<RebalancePreview>,
    /// For the whole run of a program that regrids, the cells of a grid that show where the metric's amount lay, and their scale.
    pub(crate) places: Option<(Field, Scale)>,
    pub(crate) grid: Option<RankGrid>,
    /// The ranks as a graph of neighbours, if they are on no grid.
    pub(crate) graph: Option<NeighbourGraph>,
    /// The kinds of traffic that occur in these steps.
    pub(crate) traffic_kinds: Vec<TrafficKind>,
    /// Which traffic the communication matrix shows.
    pub(crate) traffic_filter: Filter,
    pub(crate) traffic: Traffic,
    /// The communication patterns that were recognised, such as a stencil.
    pub(crate) patterns: Vec<Pattern>,
    /// The data of the Steps pane, which covers the whole run.
    pub(crate) strip: Strip,
    /// The data of the Timeline pane, if the run has a trace.
    pub(crate) timeline: Option<Timeline>,
    /// The metrics that have a chart in the Steps pane.
    pub(crate) charts: Vec<Metric>,
    /// The colour scales. An animation replaces them, so that all its pictures share the same scales.
    pub scales: Scales,
    /// Whether the values are one run's values minus another run's. Such a scene fills only the three domain
    /// panes.
    pub(crate) is_difference: bool,
}

impl Scene {
    /// The one sentence that sums up these steps: the worst finding, or else a summary.
    pub fn headline(&self) -> &str {
        &self.headline
    }

    /// The performance problems that the analysis has detected, worst first.
    pub fn findings(&self) -> &[DescribedFinding] {
        &self.findings
    }

    /// Where each rank runs, and the conversion between ranks and slots.
    pub fn rank_map(&self) -> &RankMap {
        &self.rank_map
    }

    /// The name of the recorded program.
    pub fn program(&self) -> &str {
        &self.program
    }

    /// The slot with the highest value among `slots`, which represents them where they share a cell. The
    /// slots' own values break a tie.
    pub(crate) fn highest_slot(&self, slots: impl Iterator<Item = u32>) -> Option<u32> {
        let key = |slot: u32| {
            [self.shown_values[slot as usize], self.own_values[slot as usize]].map(|it| it.max(f64::MIN))
        };
        slots.map(|slot| (key(slot), slot)).reduce(|a, b| if b.0 > a.0 { b } else { a }).map(|worst| worst.1)
    }

    /// The highest value among these slots, or NaN if none has data.
    pub(crate) fn max_value(&self, slots: Range<u32>) -> f64 {
        self.shown_values[slots.start as usize..slots.end as usize]
            .iter()
            .fold(f64::NAN, |most, &value| most.max(value))
    }

    /// Returns the timeline, if `view` shows it. A stalled run needs the Detail pane instead.
    pub(crate) fn shown_timeline(&self, view: &View) -> Option<&Timeline> {
        self.timeline.as_ref().filter(|it| view.timeline.unwrap_or(it.is_in_slice && self.stall.is_none()))
    }

    /// Whether the simulation is alive and has been paused by steering.
    pub fn is_paused(&self) -> bool {
        self.status == RunStatus::Live && self.steering.as_ref().is_some_and(|steering| steering.paused)
    }
}
