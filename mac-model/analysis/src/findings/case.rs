//! A slice, with what several detectors and panes need of it.

use std::cell::OnceCell;

use rankscope_model::frame::Axis;
use rankscope_model::symbols::SymbolId;
use rankscope_model::time_category::TimeCategory;
use rankscope_store::overview::OverviewBin;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use crate::breakdown::Breakdown;
use crate::efficiency::Efficiency;
use crate::patterns::Patterns;
use crate::waiting::Waiting;

/// A smaller share of the elapsed time, or a shorter time, may be the machine's noise.
const LEAST_SHARE: f64 = 0.15;
const LEAST_NS: f64 = 50e6;

pub struct AnalysisContext<'a> {
    pub run: &'a Run,
    pub slice: &'a Slice,
    pub breakdown: Breakdown,
    pub patterns: Patterns,
    pub efficiency: Option<Efficiency>,
    /// That of the rank which took longest.
    pub elapsed_ns: f64,
    waiting: OnceCell<Waiting>,
}

impl<'a> AnalysisContext<'a> {
    pub fn new(run: &'a Run, slice: &'a Slice) -> Self {
        Self {
            run,
            slice,
            breakdown: Breakdown::new(&run.symbols, slice),
            patterns: Patterns::detect(run, slice),
            efficiency: Efficiency::compute(slice),
            elapsed_ns: slice.ranks.values().map(|own| own.elapsed_ns).max().unwrap_or(0) as f64,
            waiting: OnceCell::new(),
        }
    }

    pub fn waiting(&self) -> &Waiting {
        self.waiting.get_or_init(|| Waiting::estimate(&self.run.symbols, self.slice))
    }

    /// Whether losing this much of the elapsed time is worth a finding.
    pub(super) fn matters(&self, lost_ns: f64) -> bool {
        lost_ns >= LEAST_NS.max(LEAST_SHARE * self.elapsed_ns)
    }

    /// The overview's part for the slice.
    pub(super) fn columns(&self) -> &'a [OverviewBin] {
        let positions = self.slice.range.map_or(0..u64::MAX, |window| window.positions());
        self.run.overview.bins(self.run.axis()).overlapping(&positions)
    }

    /// Those columns in which steps ended.
    pub(super) fn step_columns(&self) -> impl Iterator<Item = &'a OverviewBin> + Clone + use<'a> {
        self.columns()
            .iter()
            .filter(|column| column.range.axis == Axis::Step && column.step_numbers.0.is_some())
    }

    /// The task in which this rank's compute time passes the mean the most, if it does so by a twentieth.
    pub(super) fn task_in_excess(&self, rank: u32) -> Option<SymbolId> {
        let pieces = self.breakdown.means.iter().zip(self.breakdown.mean_of([rank]));
        let computing = pieces.filter(|((piece, _), _)| !matches!(piece, TimeCategory::Function(_)));
        match computing.max_by(|a, b| (a.1 - a.0.1).total_cmp(&(b.1 - b.0.1)))? {
            (&(TimeCategory::Task(task), mean), own)
                if own > 1.05 * mean && own - mean > 0.01 * self.breakdown.means[0].1 =>
            {
                Some(task)
            }
            _ => None,
        }
    }
}
