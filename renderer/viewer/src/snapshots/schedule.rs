//! Decides when a running job's snapshots are due, which steps each shows, and what its file is called.
//!
//! A snapshot is due every so many steps or seconds, when the program asks for one, when a *trigger* fires
//! because a step exceeds a limit on time or load imbalance, when the run stalls, and at the end. A
//! *position* is a place on the run's timeline, counted in steps, or in 10 ms *ticks* while the run has no
//! steps. The *progress* is the position up to which the ranks' data has arrived. A *slice* is each rank's
//! data, summed over a range of steps.

use std::collections::VecDeque;
use std::time::Duration;

use rankscope_config::options::Options;
use rankscope_model::frame::{Axis, StepRange, TICK_NS};
use rankscope_model::record::SnapshotRequest;
use rankscope_model::steps::StepSource;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::retention::SnapshotReason;
use super::trigger::TriggerMonitor;

/// The interval between snapshots if there is no window and the user has set no interval.
const HEADLESS_INTERVAL: Duration = Duration::from_secs(30);
/// When more step snapshots than this are due at once, the oldest are skipped.
const MAX_AT_ONCE: u64 = 32;
/// How many requests are remembered, so that one made by every rank gives one image.
const MAX_REMEMBERED_REQUESTS: usize = 1024;
/// Requests with the same name that are at most this many ticks apart count as one request.
const SAME_MOMENT_TICKS: u64 = 100;
/// Triggers start to watch the ticks of a run that has no steps after this long. Before that, it may still be
/// setting up.
const SET_UP_NS: u64 = 5_000_000_000;
/// The most bytes of a requested name that go into a file name.
const NAME_BYTES: usize = 120;

/// A snapshot that is due.
pub(crate) struct SnapshotJob {
    /// The file's name, without its prefix and extension. It contains only characters that are safe there.
    pub(crate) name: String,
    /// The run's data, summed over the steps that the snapshot shows.
    pub(crate) slice: Slice,
    pub(crate) reason: SnapshotReason,
}

/// Remembers which snapshots have been taken, in order to tell which are due next.
#[derive(Default)]
pub(crate) struct Schedule {
    options: Options,
    monitor: TriggerMonitor,
    /// Whether the triggers have been watching steps or ticks. They start afresh when that changes.
    watched: Option<Axis>,
    /// The program's recent requests, each with whether its snapshot is still to be taken.
    requests: VecDeque<(SnapshotRequest, bool)>,
    /// The progress up to which the snapshots by steps have been taken.
    last_step: u64,
    /// The run's time at the latest snapshot by seconds.
    last_ns: u64,
    /// The time of the latest stall report that has been examined.
    stall_ns: u64,
    /// The kind and the ranks of the stall that was last drawn.
    stall: Option<(&'static str, Vec<u32>)>,
}

impl Schedule {
    pub(crate) fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    /// Returns the snapshots that have become due since the last call. `requests` are the program's new
    /// requests, `headless` is whether no window is open, and `ended` whether this is the last call.
    pub(crate) fn due(
        &mut self,
        run: &Run,
        requests: Vec<SnapshotRequest>,
        headless: bool,
        ended: bool,
    ) -> Vec<SnapshotJob> {
        requests.into_iter().for_each(|request| self.remember(request));
        let progress = if ended { run.max_progress() } else { run.common_progress() };
        let mut snapshots = self.every_steps(run, progress);
        snapshots.extend(self.requested(run, progress, ended));
        snapshots.extend(self.triggered(run, progress));
        if ended {
            snapshots.push(SnapshotJob {
                name: "final".into(),
                slice: Slice::whole(run),
                reason: SnapshotReason::Final,
            });
        } else {
            snapshots.extend(self.every_seconds(run, progress, headless));
            snapshots.extend(self.stalled(run));
        }
        snapshots
    }

    /// Queues a request, unless another rank has already made the same one.
    fn remember(&mut self, new: SnapshotRequest) {
        let slack = if new.axis == Axis::Tick { SAME_MOMENT_TICKS } else { 0 };
        let is_same = |(old, _): &(SnapshotRequest, bool)| {
            (&old.name, old.axis) == (&new.name, new.axis) && old.position.abs_diff(new.position) <= slack
        };
        if !self.requests.iter().any(is_same) {
            self.requests.push_back((new, true));
            self.requests.drain(..self.requests.len().saturating_sub(MAX_REMEMBERED_REQUESTS));
        }
    }

    /// The requested snapshots whose data has arrived.
    fn requested(&mut self, run: &Run, progress: u64, ended: bool) -> Vec<SnapshotJob> {
        let mut snapshots = Vec::new();
        for (SnapshotRequest { name, axis, position, step }, open) in
            self.requests.iter_mut().filter(|(_, open)| *open)
        {
            let slice = match (*axis, run.axis()) {
                (Axis::Step, Axis::Step) if ended || progress >= *position => {
                    Slice::before(run, *position, 0)
                }
                (Axis::Tick, Axis::Tick) if ended || progress > *position => Slice::at(run, 0..*position + 1),
                (Axis::Tick, Axis::Step) if run.step_source() == Some(StepSource::Inferred) => {
                    let until_ns = position.saturating_add(1).saturating_mul(TICK_NS);
                    match Slice::for_time(run, &(0..until_ns)) {
                        Some(slice) if ended || slice.range.is_some_and(|range| range.end <= progress) => {
                            slice
                        }
                        _ => continue,
                    }
                }
                // The request was made before the first step, and the set-up counts as part of that step.
                (Axis::Tick, Axis::Step) => Slice::at(run, 0..1),
                (Axis::Step, Axis::Tick) if ended => Slice::whole(run),
                _ => continue,
            };
            let moment = if *axis == Axis::Step { step_name(*step) } else { time_name(*position * TICK_NS) };
            snapshots.push(SnapshotJob {
                name: format!("{moment}-{}", file_safe(name)),
                slice,
                reason: SnapshotReason::Requested,
            });
            *open = false;
        }
        snapshots
    }

    /// The snapshots of steps that are too slow or too imbalanced.
    fn triggered(&mut self, run: &Run, progress: u64) -> Vec<SnapshotJob> {
        let triggers = self.options.triggers;
        // A program without steps may still be setting up, and a set-up is often uneven, so wait before
        // watching it.
        let is_settled = run.axis() == Axis::Step || run.newest_ns() >= SET_UP_NS;
        if triggers.step_ns.or(triggers.imbalance).is_none() || !is_settled {
            return Vec::new();
        }
        if self.watched.replace(run.axis()) != Some(run.axis()) {
            self.monitor = TriggerMonitor::default();
        }
        let snapshot = |(range, cause): (StepRange, String)| {
            let slice = Slice::at(run, range.positions());
            // `worst.0` is the slowest step in the slice.
            let worst = slice.steps().worst.0.filter(|_| cause == "slow");
            let moment = match range.axis {
                Axis::Step => {
                    step_name(worst.map_or_else(|| number_at(&slice, range.end), |step| step.number))
                }
                Axis::Tick => time_name(range.end * TICK_NS),
            };
            SnapshotJob { name: format!("{moment}-{cause}"), slice, reason: SnapshotReason::Requested }
        };
        self.monitor.due(run, progress, triggers).into_iter().map(snapshot).collect()
    }

    /// A snapshot of a stall, if its kind or its ranks differ from those of the stall that was last drawn.
    fn stalled(&mut self, run: &Run) -> Option<SnapshotJob> {
        let Some(stall) = &run.annotations.stall else { return self.stall.take().and(None) };
        let finding = (std::mem::replace(&mut self.stall_ns, stall.at_ns) != stall.at_ns)
            .then(|| rankscope_analysis::text::stall_finding(stall))??;
        let name = format!("{}-{}", time_name(stall.at_ns), finding.kind);
        let drawn = Some((finding.kind, finding.ranks));
        (std::mem::replace(&mut self.stall, drawn.clone()) != drawn).then(|| SnapshotJob {
            name,
            slice: Slice::whole(run),
            reason: SnapshotReason::Requested,
        })
    }

    /// A snapshot for each multiple of `snapshot_steps` that the run has passed.
    fn every_steps(&mut self, run: &Run, progress: u64) -> Vec<SnapshotJob> {
        let every = self.options.snapshot_steps;
        if every == 0 || run.axis() != Axis::Step {
            return Vec::new();
        }
        let (done, reached) = (self.last_step / every, progress / every);
        self.last_step = self.last_step.max(progress);
        let snapshot = |index: u64| {
            let end = (index + 1) * every;
            // The first step includes the set-up, so it is left out unless it is the only one.
            let slice = Slice::at(run, (end - every).max(1).min(end - 1)..end);
            SnapshotJob {
                name: step_name(number_at(&slice, end)),
                slice,
                reason: SnapshotReason::Steps(index + 1),
            }
        };
        (done.max(reached.saturating_sub(MAX_AT_ONCE))..reached).map(snapshot).collect()
    }

    /// A snapshot of the latest interval, if the run's time has passed another multiple of the interval.
    fn every_seconds(&mut self, run: &Run, progress: u64, headless: bool) -> Option<SnapshotJob> {
        let default = (headless && self.options.snapshot_steps == 0).then_some(HEADLESS_INTERVAL);
        let every_ns = self.options.snapshot_interval.or(default)?.as_nanos().try_into().ok()?;
        let moment_ns = run.newest_ns() - run.newest_ns().checked_rem(every_ns)?;
        (moment_ns > self.last_ns && progress > 0).then(|| {
            self.last_ns = moment_ns;
            SnapshotJob {
                name: time_name(moment_ns),
                slice: Slice::before(run, progress, every_ns),
                reason: SnapshotReason::Seconds(moment_ns / every_ns),
            }
        })
    }
}

/// The application's number for the step that ends at `position`. Where the recording is coarse, the slice
/// may reach beyond that step. The number can then be worked out only if the numbers rise by one, and
/// otherwise the number of the slice's last step is used.
fn number_at(slice: &Slice, position: u64) -> i64 {
    match (slice.range, slice.steps().numbers.0) {
        (Some(range), Some((first, last))) if last.abs_diff(first) == range.width() - 1 => {
            last.saturating_sub_unsigned(range.end.saturating_sub(position))
        }
        (_, numbers) => numbers.map_or(position as i64, |(_, last)| last),
    }
}

fn step_name(number: i64) -> String {
    format!("step-{number:06}")
}

fn time_name(ns: u64) -> String {
    format!("time-{:09.2}s", ns as f64 / 1e9)
}

/// Replaces the characters that are unsafe in a file name, and limits the length.
fn file_safe(name: &str) -> String {
    let safe: String =
        name.chars().map(|c| if c.is_alphanumeric() || "-_.+=".contains(c) { c } else { '_' }).collect();
    safe[..safe.floor_char_boundary(NAME_BYTES)].into()
}
