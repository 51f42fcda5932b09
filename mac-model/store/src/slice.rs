//! A range of steps cut out of a run: the input of every pane and every analysis.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use rankscope_format::compressed_frame::CompressedFrame;
use rankscope_model::basis::Basis;
use rankscope_model::frame::{Axis, FrameData, StepRange, Steps, TICK_NS};
use rankscope_model::metric::Metric;
use rankscope_model::stall::Stall;
use rankscope_model::symbols::Symbols;
use rankscope_model::table::{Merge, total};
use rankscope_model::text;

use crate::history::{RankHistory, hull};
use crate::run::Run;

/// Unpacking the frames of many ranks is shared among threads.
const RANKS_A_THREAD: usize = 2048;
const MOST_THREADS: usize = 8;

#[derive(Clone, Debug, Default)]
pub struct Slice {
    /// `None` is the whole run, set-up and wind-down included.
    pub range: Option<StepRange>,
    /// The ranks that recorded anything in it.
    pub ranks: BTreeMap<u32, Arc<FrameData>>,
}

impl Slice {
    pub fn whole(run: &Run) -> Self {
        let heard = run.ranks.iter().filter(|(_, history)| history.total.span_ns.0.is_some());
        Self { range: None, ranks: heard.map(|(&rank, history)| (rank, history.total.clone())).collect() }
            .without_stale_patches()
    }

    /// These positions, widened until they cut no rank's frame in two.
    pub fn widened(run: &Run, mut positions: Range<u64>) -> Range<u64> {
        let axis = run.axis();
        loop {
            let frames = run.ranks.values().map(|history| history.timeline(axis).overlapping(&positions));
            let edges =
                frames.filter_map(|frames| Some(frames.first()?.range.start..frames.last()?.range.end));
            match hull(edges.chain([positions.clone()])) {
                Some(wider) if wider != positions => positions = wider,
                _ => return positions,
            }
        }
    }

    /// These positions, [`Self::widened`].
    pub fn at(run: &Run, positions: Range<u64>) -> Self {
        let (axis, positions) = (run.axis(), Self::widened(run, positions));

        let sum = |&(&rank, history): &(&u32, &RankHistory)| {
            let with_first_step = axis == Axis::Step && positions.start == 0 && history.first_step.is_some();
            let set_up: &[CompressedFrame] =
                if with_first_step { history.timeline(Axis::Tick).frames() } else { &[] };
            let frames = set_up.iter().chain(history.timeline(axis).overlapping(&positions));
            let sum = frames.map(|frame| frame.unpack().data).reduce(|mut sum, next| {
                sum.merge(&next);
                sum.fold_old_patches();
                sum
            });
            Some((rank, Arc::new(sum?)))
        };
        let all: Vec<_> = run.ranks.iter().collect();
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        let ranks = std::thread::scope(|scope| {
            let mut shares = all.chunks(all.len().div_ceil(threads).max(RANKS_A_THREAD));
            let (own, sum) = (shares.next().unwrap_or_default(), &sum);
            let others: Vec<_> = shares
                .map(|share| scope.spawn(move || share.iter().filter_map(sum).collect::<Vec<_>>()))
                .collect();
            let others = others
                .into_iter()
                .flat_map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
            own.iter().filter_map(sum).chain(others).collect()
        });
        Self { range: Some(StepRange { axis, start: positions.start, end: positions.end }), ranks }
            .without_stale_patches()
    }

    /// The steps with these numbers, if any was recorded.
    pub fn for_steps(run: &Run, numbers: &RangeInclusive<i64>) -> Option<Self> {
        let positions = run.ranks.values().filter_map(|history| history.positions_of(run.axis(), numbers));
        Some(Self::at(run, hull(positions)?))
    }

    /// About the last `span_ns` before `end`, and at least one step. Set-up is left out where it can be.
    pub fn before(run: &Run, end: u64, span_ns: u64) -> Self {
        let axis = run.axis();
        let earliest = u64::from(axis == Axis::Step).min(end.saturating_sub(1));
        let frames = run.ranks.values().map(|history| history.timeline(axis).overlapping(&(earliest..end)));
        let frames = frames.max_by_key(|frames| frames.last().map(|frame| frame.range.end)).unwrap_or(&[]);
        let since_ns = frames.last().map_or(0, |frame| frame.span_ns.1).saturating_sub(span_ns);
        let first = frames.iter().find(|frame| frame.span_ns.0.midpoint(frame.span_ns.1) > since_ns);
        let first = first.or(frames.last());
        Self::at(run, first.map_or(earliest, |frame| frame.range.start)..end)
    }

    /// The steps of all ranks together; only `count` is a sum.
    pub fn steps(&self) -> Steps {
        total(self.ranks.values().map(|activity| &activity.steps))
    }

    /// The run's stall, if this reaches as far as that.
    pub fn stall<'a>(&self, run: &'a Run) -> Option<&'a Stall> {
        run.annotations
            .stall
            .as_ref()
            .filter(|_| self.range.is_none_or(|window| window.end >= run.common_progress()))
    }

    /// `whole run`, `step 7`, `steps 11–20` or `1.20–2.40 s`.
    pub fn describe(&self) -> String {
        self.range.map_or("whole run".into(), |window| describe(window, self.steps().numbers.0))
    }

    /// What amounts in this slice are divided by, so that they hold still as the range changes.
    pub fn basis(&self) -> Basis {
        self.range.map_or(Basis::Total, |window| Basis::for_axis(window.axis))
    }

    /// The metric's value on each rank that has one, on this slice's basis.
    pub fn by_rank(&self, symbols: &Symbols, metric: Metric) -> BTreeMap<u32, f64> {
        let value = |(&rank, activity): (&u32, &Arc<FrameData>)| {
            let divisor = if metric.is_gauge() { 1.0 } else { self.basis().divisor_for(activity) };
            Some((rank, metric.amount(symbols, rank, activity)? / divisor))
        };
        self.ranks.iter().filter_map(value).collect()
    }

    /// The newest launch in it, if it spans several.
    fn last_restart(&self) -> Option<u32> {
        let (first, last) = total(self.ranks.values().map(|activity| &activity.launches)).0?;
        (first < last).then_some(last)
    }

    /// Ranks that the newest launch lacks hold no patches at the end.
    fn without_stale_patches(mut self) -> Self {
        let Some(newest) = self.last_restart() else { return self };
        let is_stale =
            |activity: &&mut Arc<FrameData>| activity.launches.0.is_some_and(|(_, last)| last < newest);
        for activity in self.ranks.values_mut().filter(is_stale) {
            if let Some((_, end_ns)) = &mut Arc::make_mut(activity).span_ns.0 {
                *end_ns = end_ns.saturating_add(1);
            }
        }
        self
    }

    /// Gives the part of the slice's time for which a rank was in the job: 1 unless it spans a restart.
    pub fn active_fraction(&self) -> impl Fn(&FrameData) -> f64 + use<> {
        let longest = self.last_restart().and_then(|_| self.ranks.values().map(|own| own.elapsed_ns).max());
        move |activity| longest.map_or(1.0, |ns| activity.elapsed_ns.max(1) as f64 / ns.max(1) as f64)
    }
}

/// A window in words, given the numbers of the steps in it.
pub fn describe(window: StepRange, numbers: Option<(i64, i64)>) -> String {
    let seconds = |tick: u64| tick as f64 * TICK_NS as f64 / 1e9;
    match (window.axis, numbers) {
        (Axis::Tick, _) => format!("{:.2}–{:.2} s", seconds(window.start), seconds(window.end)),
        (Axis::Step, Some((first, last))) if first == last => format!("step {first}"),
        (Axis::Step, Some((first, last))) => format!("steps {first}–{last}"),
        (Axis::Step, None) => format!("after {}", text::count(window.start as usize, "step")),
    }
}
