//! The gate for continuous integration: tests whether a figure of a run has grown by more than a limit over
//! the same figure of the base, the run that it is compared with.

use rankscope_config::choice;

use super::change::Change;
use super::entry::ProfileEntry;
use super::profile::Profile;

choice!(
    /// The figure that a gate limits.
    Figure: Time "time", Bytes "bytes", Messages "messages", Calls "calls", Instructions "instructions"
);

impl Figure {
    /// Returns the figure per step, or in total for a run without steps. Returns `None` if the run did not
    /// measure it.
    pub fn value_of(self, run: &Profile) -> Option<f64> {
        match self {
            Self::Time => Some(run.mean(&ProfileEntry::ALL)),
            Self::Bytes => Some(run.counts.bytes),
            Self::Messages => Some(run.counts.messages),
            Self::Calls => Some(run.counts.calls),
            Self::Instructions => run.counts.instructions,
        }
    }
}

/// Whether a run passes the gate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// It passes: the growth is within the limit.
    Within,
    /// It passes: the growth is above the limit, but within the noise, as when a few steps were slow.
    Noise,
    /// It fails.
    Above,
}

/// A limit on the growth of one figure.
#[derive(Clone, Copy, Debug)]
pub struct Gate {
    /// The figure.
    pub figure: Figure,
    /// The growth that is allowed, in percent of the base's value.
    pub percent: f64,
}

/// The result of testing one run against a [`Gate`], with the figures behind it.
#[derive(Clone, Copy, Debug)]
pub struct Judgement<'a> {
    /// Whether the run passes.
    pub outcome: Outcome,
    pub(crate) gate: Gate,
    pub(crate) run: &'a Profile,
    /// The figure in the base run.
    pub(crate) before: f64,
    /// The figure in the judged run.
    pub(crate) after: f64,
    /// Half the width of the 95% interval of the difference. Only time has noise.
    pub(crate) noise: Option<f64>,
    /// Whether the figure is a time that has changed by no more than the usual noise from run to run.
    pub(crate) is_usual_noise: bool,
}

impl Gate {
    /// Tests `run` against the limit. Returns `None` unless both runs measured the figure.
    pub fn judge<'a>(self, base: &Profile, run: &'a Profile) -> Option<Judgement<'a>> {
        let (before, after) = (self.figure.value_of(base)?, self.figure.value_of(run)?);
        let change = (self.figure == Figure::Time).then(|| Change::new(&ProfileEntry::ALL, base, run));
        let noise = change.as_ref().and_then(|change| change.noise);
        let is_usual_noise = change.is_some_and(|change| after - before <= change.usual_ns);
        // The last factor keeps growth by exactly the limit from failing through rounding.
        let outcome = match after > before * (1.0 + self.percent / 100.0) * (1.0 + 1e-12) {
            false => Outcome::Within,
            true if noise.is_some_and(|noise| after - before <= noise) => Outcome::Noise,
            true => Outcome::Above,
        };
        Some(Judgement { outcome, gate: self, run, before, after, noise, is_usual_noise })
    }
}
