//! Whether a run has passed a limit on its growth over the base.

use rankscope_config::choice;
use rankscope_model::text;
use rankscope_model::text::number;

use super::change::{Change, relative};
use super::part::ProfileEntry;
use super::profile::Profile;

choice!(Figure: Time "time", Bytes "bytes", Messages "messages", Calls "calls", Instructions "instructions");

impl Figure {
    /// For a step, or for the whole of a run without steps. `None` if the run did not measure it.
    pub fn value_of(self, run: &Profile) -> Option<f64> {
        match self {
            Self::Time => Some(run.mean(&ProfileEntry::ALL)),
            Self::Bytes => Some(run.counts.bytes),
            Self::Messages => Some(run.counts.messages),
            Self::Calls => Some(run.counts.calls),
            Self::Instructions => run.counts.instructions,
        }
    }

    pub fn show(self, value: f64) -> String {
        match self {
            Self::Time => text::duration(value),
            Self::Bytes => text::bytes(value),
            _ => text::quantity(value, ""),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Within,
    /// Above the limit, but a few steps made it so, and the next run may well not be.
    Noise,
    Above,
}

#[derive(Clone, Copy, Debug)]
pub struct Gate {
    pub figure: Figure,
    pub percent: f64,
}

pub struct Judgement {
    pub outcome: Outcome,
    reason: String,
}

impl Judgement {
    pub fn reason(&self) -> String {
        self.reason.clone()
    }
}

impl Gate {
    /// With the reason in words. `None` unless both runs measured the figure.
    pub fn judge(self, base: &Profile, other: &Profile) -> Option<Judgement> {
        let (before, after) = (self.figure.value_of(base)?, self.figure.value_of(other)?);
        let noise = Change::of(&ProfileEntry::ALL, base, other).noise.filter(|_| self.figure == Figure::Time);
        // Growth by just the limit must not fail through rounding.
        let (outcome, words) = match after > before * (1.0 + self.percent / 100.0) * (1.0 + 1e-12) {
            false => (Outcome::Within, "within"),
            true if noise.is_some_and(|noise| after - before <= noise) => (Outcome::Noise, "above"),
            true => (Outcome::Above, "above"),
        };
        let mut reason = format!(
            "{}: {}{} went from {} to {} ({}), {words} the limit of {}%",
            other.name,
            self.figure,
            if base.steps.is_some() { " per step" } else { "" },
            self.figure.show(before),
            self.figure.show(after),
            relative(before, after),
            self.percent
        );
        if let (Outcome::Noise, Some(noise)) = (outcome, noise) {
            reason += &format!(" but within the noise of ±{}%, so it passes", number(noise / before * 100.0));
        }
        Some(Judgement { outcome, reason })
    }
}
