//! When a running job's snapshots are due, and what each shows.

use std::collections::VecDeque;
use std::time::Duration;

use rankscope_config::options::Options;
use rankscope_model::frame::{Axis, StepRange, TICK_NS};
use rankscope_model::record::SnapshotRequest;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::retention::Occasion;
use super::trigger::Watch;

const HEADLESS_INTERVAL: Duration = Duration::from_secs(30);
/// When more step snapshots than this are due at once, the oldest are skipped.
const MOST_AT_ONCE: u64 = 32;
/// How many requests are remembered, so that one made by every rank gives one image.
const REMEMBERED: usize = 1024;
/// Ranks that ask for one name within this many ticks mean the same moment.
const SAME_MOMENT_TICKS: u64 = 100;
/// A run with no steps after this long is watched by its ticks.
const SET_UP_NS: u64 = 5_000_000_000;
const NAME_BYTES: usize = 120;

pub(crate) struct Shot {
    /// Safe as part of a file name.
    pub(crate) name: String,
    pub(crate) slice: Slice,
    pub(crate) occasion: Occasion,
}

#[derive(Default)]
pub(crate) struct Schedule {
    options: Options,
    watch: Watch,
    /// The axis that is watched.
    watched: Option<Axis>,
    /// Each request, and whether it is still to be met.
    requests: VecDeque<(SnapshotRequest, bool)>,
    last_step: u64,
    last_ns: u64,
    /// When the stall that was last looked at was told, and the kind and ranks of the last that was drawn.
    stall_ns: u64,
    stall: Option<(&'static str, Vec<u32>)>,
}

impl Schedule {
    pub(crate) fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    pub(crate) fn due(
        &mut self,
        run: &Run,
        requests: Vec<SnapshotRequest>,
        headless: bool,
        ended: bool,
    ) -> Vec<Shot> {
        requests.into_iter().for_each(|request| self.remember(request));
        let frontier = if ended { run.max_progress() } else { run.common_progress() };
        let mut shots = self.every_steps(run, frontier);
        shots.extend(self.requested(run, frontier, ended));
        shots.extend(self.triggered(run, frontier));
        if ended {
            shots.push(Shot { name: "final".into(), slice: Slice::whole(run), occasion: Occasion::Final });
        } else {
            shots.extend(self.every_seconds(run, frontier, headless));
            shots.extend(self.stalled(run));
        }
        shots
    }

    fn remember(&mut self, new: SnapshotRequest) {
        let slack = if new.axis == Axis::Tick { SAME_MOMENT_TICKS } else { 0 };
        let is_same = |(old, _): &(SnapshotRequest, bool)| {
            (&old.name, old.axis) == (&new.name, new.axis) && old.position.abs_diff(new.position) <= slack
        };
        if !self.requests.iter().any(is_same) {
            self.requests.push_back((new, true));
            self.requests.drain(..self.requests.len().saturating_sub(REMEMBERED));
        }
    }

    fn requested(&mut self, run: &Run, frontier: u64, ended: bool) -> Vec<Shot> {
        let mut shots = Vec::new();
        for (SnapshotRequest { name, axis, position, step }, open) in
            self.requests.iter_mut().filter(|(_, open)| *open)
        {
            let slice = match (*axis, run.axis()) {
                (Axis::Step, Axis::Step) if ended || frontier >= *position => {
                    Slice::before(run, *position, 0)
                }
                (Axis::Tick, Axis::Tick) if ended || frontier > *position => Slice::at(run, 0..*position + 1),
                // Asked for during the set-up, which is the first step's.
                (Axis::Tick, Axis::Step) => Slice::at(run, 0..1),
                (Axis::Step, Axis::Tick) if ended => Slice::whole(run),
                _ => continue,
            };
            let moment = if *axis == Axis::Step { step_name(*step) } else { time_name(*position * TICK_NS) };
            shots.push(Shot {
                name: format!("{moment}-{}", file_safe(name)),
                slice,
                occasion: Occasion::Asked,
            });
            *open = false;
        }
        shots
    }

    fn triggered(&mut self, run: &Run, frontier: u64) -> Vec<Shot> {
        let triggers = self.options.triggers;
        // A program may be setting up for steps, and a set-up is often uneven.
        let is_settled = run.axis() == Axis::Step || run.newest_ns() >= SET_UP_NS;
        if triggers.step_ns.or(triggers.imbalance).is_none() || !is_settled {
            return Vec::new();
        }
        if self.watched.replace(run.axis()) != Some(run.axis()) {
            self.watch = Watch::default();
        }
        let shot = |(window, cause): (StepRange, String)| {
            let slice = Slice::at(run, window.positions());
            let worst = slice.steps().worst.0.filter(|_| cause == "slow");
            let moment = match window.axis {
                Axis::Step => {
                    step_name(worst.map_or_else(|| number_at(&slice, window.end), |step| step.number))
                }
                Axis::Tick => time_name(window.end * TICK_NS),
            };
            Shot { name: format!("{moment}-{cause}"), slice, occasion: Occasion::Asked }
        };
        self.watch.due(run, frontier, triggers).into_iter().map(shot).collect()
    }

    fn stalled(&mut self, run: &Run) -> Option<Shot> {
        let Some(stall) = &run.annotations.stall else { return self.stall.take().and(None) };
        let finding = (std::mem::replace(&mut self.stall_ns, stall.at_ns) != stall.at_ns)
            .then(|| rankscope_analysis::text::stall_finding(stall))??;
        let name = format!("{}-{}", time_name(stall.at_ns), finding.kind);
        let drawn = Some((finding.kind, finding.ranks));
        (std::mem::replace(&mut self.stall, drawn.clone()) != drawn).then(|| Shot {
            name,
            slice: Slice::whole(run),
            occasion: Occasion::Asked,
        })
    }

    fn every_steps(&mut self, run: &Run, frontier: u64) -> Vec<Shot> {
        let every = self.options.snapshot_steps;
        if every == 0 || run.axis() != Axis::Step {
            return Vec::new();
        }
        let (done, reached) = (self.last_step / every, frontier / every);
        self.last_step = self.last_step.max(frontier);
        let shot = |index: u64| {
            let end = (index + 1) * every;
            let slice = Slice::at(run, (end - every).max(1).min(end - 1)..end);
            Shot { name: step_name(number_at(&slice, end)), slice, occasion: Occasion::Steps(index + 1) }
        };
        (done.max(reached.saturating_sub(MOST_AT_ONCE))..reached).map(shot).collect()
    }

    fn every_seconds(&mut self, run: &Run, frontier: u64, headless: bool) -> Option<Shot> {
        let default = (headless && self.options.snapshot_steps == 0).then_some(HEADLESS_INTERVAL);
        let every_ns = self.options.snapshot_interval.or(default)?.as_nanos().try_into().ok()?;
        let moment_ns = run.newest_ns() - run.newest_ns().checked_rem(every_ns)?;
        (moment_ns > self.last_ns && frontier > 0).then(|| {
            self.last_ns = moment_ns;
            Shot {
                name: time_name(moment_ns),
                slice: Slice::before(run, frontier, every_ns),
                occasion: Occasion::Seconds(moment_ns / every_ns),
            }
        })
    }
}

/// The application's number for the step that ends at `position`. A coarse window may have made the slice
/// reach further; unless the numbers rise by one, only that of its last step is known.
fn number_at(slice: &Slice, position: u64) -> i64 {
    match (slice.range, slice.steps().numbers.0) {
        (Some(window), Some((first, last))) if last.abs_diff(first) == window.width() - 1 => {
            last.saturating_sub_unsigned(window.end.saturating_sub(position))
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

fn file_safe(name: &str) -> String {
    let safe: String =
        name.chars().map(|c| if c.is_alphanumeric() || "-_.+=".contains(c) { c } else { '_' }).collect();
    safe[..safe.floor_char_boundary(NAME_BYTES)].into()
}
