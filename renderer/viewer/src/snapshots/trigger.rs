//! Snapshots of steps that pass a limit, and of those just before.

use rankscope_config::options::Triggers;
use rankscope_model::frame::StepRange;
use rankscope_model::metric::Metric;
use rankscope_store::overview::OverviewBin;
use rankscope_store::run::Run;

/// After this many firings, there is one at most in each [`REST_NS`], so that a jittery run fills no disk.
const FREE_FIRINGS: u32 = 8;
const REST_NS: u64 = 60_000_000_000;

#[derive(Default)]
pub(crate) struct Watch {
    /// All steps before this position have been looked at.
    seen: u64,
    /// Whether each limit was passed in the last of them. A trigger fires as a limit is crossed.
    is_above: [bool; 2],
    firings: u32,
    fired_ns: u64,
}

impl Watch {
    /// The windows to save, each with the end of its file's name, oldest first.
    pub(crate) fn due(&mut self, run: &Run, frontier: u64, triggers: Triggers) -> Vec<(StepRange, String)> {
        let columns = run.overview.bins(run.axis());
        let mut due = Vec::new();
        for column in columns.overlapping(&(self.seen..frontier)) {
            let StepRange { start, end, .. } = column.range;
            if end > frontier {
                break;
            }
            self.seen = end;
            let is_above = passed(column, triggers);
            let was_above = std::mem::replace(&mut self.is_above, is_above);
            let crossed = (0..2)
                .find(|&limit| is_above[limit] && !was_above[limit])
                .map(|limit| ["slow", "uneven"][limit]);
            if let Some(cause) =
                crossed.filter(|_| self.firings < FREE_FIRINGS || run.newest_ns() >= self.fired_ns + REST_NS)
            {
                (self.firings, self.fired_ns) = (self.firings + 1, run.newest_ns());
                let earlier = columns.overlapping(&(0..start));
                let earlier = &earlier[earlier.len().saturating_sub(triggers.before)..];
                due.extend(earlier.iter().map(|column| (column.range, format!("before-{cause}"))));
                due.push((column.range, cause.into()));
            }
        }
        due
    }
}

fn passed(column: &OverviewBin, triggers: Triggers) -> [bool; 2] {
    let [mean, busiest] = column.mean_and_peak(Metric::Compute).unwrap_or_default();
    [
        triggers.step_ns.zip(column.worst.0).is_some_and(|(limit, worst)| worst.time_ns as f64 > limit),
        triggers.imbalance.is_some_and(|limit| busiest > limit * mean),
    ]
}
