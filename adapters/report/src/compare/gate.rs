//! Applies a gate to a comparison. A gate is the limit of `--fail-above`: how far a run may exceed the
//! *base*, the first run, in one figure, such as the time per step.

use rankscope_analysis::compare::{Comparison, Figure, Gate, Outcome};

/// The result of applying a gate to every run of a comparison but the base.
pub struct GateResult {
    pub(super) gate: Gate,
    /// The outcome of run `i + 1` is at index `i`, with a sentence that gives the figures.
    pub(super) outcomes: Vec<(Outcome, String)>,
}

/// A run was recorded without the hardware counter that the gate limits.
#[derive(Debug, thiserror::Error)]
#[error("{run} has no count of {figure} from every rank; record it with --counters instructions")]
pub struct MissingCounter {
    run: String,
    figure: Figure,
}

impl GateResult {
    /// Checks each run against the base. Fails if any run lacks the gate's figure.
    pub fn new(gate: Gate, comparison: &Comparison) -> Result<Self, MissingCounter> {
        let (base, others) = (&comparison.runs[0], &comparison.runs[1..]);
        let judge = |other| gate.judge(base, other).map(|result| (result.outcome, result.reason()));
        let outcomes: Option<Vec<_>> = others.iter().map(judge).collect();
        let outcomes = outcomes.ok_or_else(|| {
            let lacking = comparison.runs.iter().find(|run| gate.figure.value_of(run).is_none());
            MissingCounter { run: lacking.unwrap_or(base).name.clone(), figure: gate.figure }
        })?;
        Ok(Self { gate, outcomes })
    }

    /// Returns whether no run exceeds the limit. An excess that is within the noise of the measurement passes.
    pub fn is_passed(&self) -> bool {
        self.outcomes.iter().all(|(outcome, _)| *outcome != Outcome::Above)
    }
}
