//! What is wrong with a run, in sentences. Each detector is a pure function in a file of its own.

mod imbalance;
mod summary;

use serde::Serialize;

pub use self::summary::summary;
use super::breakdown::Breakdown;
use super::efficiency::Efficiency;
use super::metric::Metric;
use crate::run::Run;
use crate::slice::Slice;
use crate::view::Measure;

const DETECTORS: &[fn(&Case<'_>) -> Option<Finding>] = &[imbalance::find];

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    /// The culprits, worst first.
    pub ranks: Vec<u32>,
    pub task: Option<String>,
    /// The first and last step concerned. A detector leaves it empty for all those of the slice.
    pub steps: Option<(i64, i64)>,
    pub call_site: Option<String>,
    /// One plain sentence.
    pub message: String,
    /// What to change, and what that would gain.
    pub detail: String,
    /// The figures that it rests on, in short lines.
    pub evidence: Vec<String>,
    /// The elapsed time that mending it could save. Findings are ranked by it.
    pub at_stake_s: f64,
    /// What shows it best: the metric to paint, and the measure of the matrix.
    #[serde(skip)]
    pub paint: Metric,
    #[serde(skip)]
    pub traffic: Option<Measure>,
}

/// A slice, with what several detectors and panes need of it.
pub struct Case<'a> {
    pub run: &'a Run,
    pub slice: &'a Slice,
    pub breakdown: Breakdown,
    pub efficiency: Option<Efficiency>,
    /// That of the rank which took longest.
    pub elapsed_ns: f64,
}

impl<'a> Case<'a> {
    pub fn of(run: &'a Run, slice: &'a Slice) -> Self {
        Self {
            run,
            slice,
            breakdown: Breakdown::of(&run.symbols, slice),
            efficiency: Efficiency::of(slice),
            elapsed_ns: slice.ranks.values().map(|own| own.elapsed_ns).max().unwrap_or(0) as f64,
        }
    }

    /// Worst first.
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings: Vec<Finding> = DETECTORS.iter().filter_map(|find| find(self)).collect();
        findings.sort_by(|a, b| b.at_stake_s.total_cmp(&a.at_stake_s));
        let steps = self.slice.steps().numbers.0;
        findings.iter_mut().for_each(|finding| finding.steps = finding.steps.or(steps));
        findings
    }
}

/// Worst first.
pub fn findings(run: &Run, slice: &Slice) -> Vec<Finding> {
    Case::of(run, slice).findings()
}
