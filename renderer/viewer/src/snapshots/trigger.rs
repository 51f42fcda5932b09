//! Finds the steps that exceed the user's limit on step time or on load imbalance, so that they and the steps
//! just before them get snapshots.
//!
//! It reads the run's *overview*, which sums all ranks in bins along the timeline. A *position* on that
//! timeline is counted in steps, or in 10 ms ticks if the run has no steps.
//!
//! [`Triggers`] holds the two limits, and how many earlier bins get a snapshot too. A trigger *fires* when a
//! bin exceeds its limit and the bin before did not.

use rankscope_config::options::Triggers;
use rankscope_model::frame::StepRange;
use rankscope_model::metric::Metric;
use rankscope_store::overview::OverviewBin;
use rankscope_store::run::Run;

/// After this many firings, there is at most one in each [`COOLDOWN_NS`], so that a jittery run does not fill
/// the disk.
const FREE_FIRINGS: u32 = 8;
const COOLDOWN_NS: u64 = 60_000_000_000;

/// Remembers how far the run has been checked, and how often the triggers have fired.
#[derive(Default)]
pub(crate) struct TriggerMonitor {
    /// All steps before this position have been checked.
    checked_until: u64,
    /// Whether the last checked bin exceeded the limit on time, and the limit on imbalance. A trigger fires
    /// only when its limit is crossed.
    is_above: [bool; 2],
    firings: u32,
    /// The run's time at the latest firing.
    fired_ns: u64,
}

impl TriggerMonitor {
    /// Checks the new bins up to the position `progress`. Returns the ranges that need a snapshot, oldest
    /// first, each with the suffix of its file's name.
    pub(crate) fn due(&mut self, run: &Run, progress: u64, triggers: Triggers) -> Vec<(StepRange, String)> {
        let bins = run.overview.bins(run.axis());
        let mut due = Vec::new();
        for bin in bins.overlapping(&(self.checked_until..progress)) {
            let StepRange { start, end, .. } = bin.range;
            if end > progress {
                break;
            }
            self.checked_until = end;
            let is_above = exceeded_limits(bin, triggers);
            let was_above = std::mem::replace(&mut self.is_above, is_above);
            let crossed = (0..2)
                .find(|&limit| is_above[limit] && !was_above[limit])
                .map(|limit| ["slow", "uneven"][limit]);
            if let Some(cause) = crossed
                .filter(|_| self.firings < FREE_FIRINGS || run.newest_ns() >= self.fired_ns + COOLDOWN_NS)
            {
                (self.firings, self.fired_ns) = (self.firings + 1, run.newest_ns());
                let earlier = bins.overlapping(&(0..start));
                let earlier = &earlier[earlier.len().saturating_sub(triggers.before)..];
                due.extend(earlier.iter().map(|bin| (bin.range, format!("before-{cause}"))));
                due.push((bin.range, cause.into()));
            }
        }
        due
    }
}

/// Whether the bin exceeds the limit on step time, and the limit on the ratio of the longest compute time to
/// the mean. `bin.worst.0` is the bin's slowest step.
fn exceeded_limits(bin: &OverviewBin, triggers: Triggers) -> [bool; 2] {
    let [mean, busiest] = bin.mean_and_peak(Metric::Compute).unwrap_or_default();
    [
        triggers.step_ns.zip(bin.worst.0).is_some_and(|(limit, worst)| worst.time_ns as f64 > limit),
        triggers.imbalance.is_some_and(|limit| busiest > limit * mean),
    ]
}
