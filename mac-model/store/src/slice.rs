//! A slice (not a Rust slice) is a range of steps cut out of a run, with each rank's measurements summed over it.
//! Every pane and every analysis starts from one.
//!
//! A run stores frames: what one rank did over a range of positions. Positions count steps from 0, or 10 ms ticks
//! if the program has no step hook. Step numbers are the application's own, and may differ from positions. A patch
//! is a box of the application's mesh that one rank owns. A launch is one start of the job.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use rankscope_history::{RankHistory, StoredFrame, hull};
use rankscope_model::basis::Basis;
use rankscope_model::frame::{Axis, FrameData, StepRange, Steps, TICK_NS};
use rankscope_model::gpu_load::GpuTables;
use rankscope_model::metric::Metric;
use rankscope_model::stall::Stall;
use rankscope_model::symbols::Symbols;
use rankscope_model::table::total;
use rankscope_model::text;

use crate::parallel;
use crate::run::Run;
use crate::traces::TraceView;

/// Inside a job, each thread works on at least this many ranks, and there are at most this many threads. More
/// threads would interrupt more of the job's ranks.
const RANKS_PER_THREAD_IN_JOB: usize = 2048;
const MAX_THREADS_IN_JOB: usize = 8;
/// Outside a job, the ranks are divided into this many shares for the threads, if each has enough to do.
const SHARES: usize = 256;

/// Returns the results of `work` on the run's ranks, in their order. `is_heavy` says that even one rank is worth a
/// thread.
fn map_ranks<'a, R: Send>(
    run: &'a Run,
    is_heavy: bool,
    work: impl Fn(u32, &'a RankHistory) -> Option<R> + Sync,
) -> impl Iterator<Item = R> {
    let ranks: Vec<_> = run.ranks.iter().collect();
    let share = match run.uses_all_cores {
        true => ranks.len().div_ceil(SHARES).max(if is_heavy { 1 } else { SHARES }),
        false => ranks.len().div_ceil(MAX_THREADS_IN_JOB).max(RANKS_PER_THREAD_IN_JOB),
    };
    let work_on = |share: &[(&u32, &'a RankHistory)]| {
        Vec::from_iter(share.iter().filter_map(|&(&rank, own)| work(rank, own)))
    };
    parallel::map(ranks.chunks(share), work_on).into_iter().flatten()
}

/// What each rank did over a range of steps.
#[derive(Clone, Debug, Default)]
pub struct Slice {
    /// The positions that are covered. `None` is the whole run, including the time before the first step and after
    /// the last.
    pub range: Option<StepRange>,
    /// The sum of the frames of each rank that recorded anything in the range.
    pub ranks: BTreeMap<u32, Arc<FrameData>>,
}

impl Slice {
    /// Returns the slice of the whole run so far.
    pub fn whole(run: &Run) -> Self {
        let with_data = run.ranks.iter().filter(|(_, history)| history.total.span_ns.0.is_some());
        Self { range: None, ranks: with_data.map(|(&rank, history)| (rank, history.total.clone())).collect() }
            .without_stale_patches()
    }

    /// Widens `positions` until they cut no rank's frame in two.
    pub fn widened(run: &Run, mut positions: Range<u64>) -> Range<u64> {
        let axis = run.axis();
        // The first use of a rank's timeline may have to decode it.
        let timelines: Vec<_> = map_ranks(run, false, |_, history| Some(history.timeline(axis))).collect();
        loop {
            let frames = timelines.iter().map(|timeline| timeline.overlapping(&positions));
            let edges =
                frames.filter_map(|frames| Some(frames.first()?.range.start..frames.last()?.range.end));
            match hull(edges.chain([positions.clone()])) {
                Some(wider) if wider != positions => positions = wider,
                _ => return positions,
            }
        }
    }

    /// Returns the slice of these positions, [widened](Self::widened) to whole frames.
    pub fn at(run: &Run, positions: Range<u64>) -> Self {
        // Unpacking this many frames takes a millisecond or more.
        const MANY_FRAMES: usize = 256;
        let first =
            run.ranks.values().next().map(|history| history.timeline(run.axis()).overlapping(&positions));
        Self::summed(run, positions, first.is_some_and(|frames| frames.len() >= MANY_FRAMES), |frames| {
            FrameData::sum(StoredFrame::unpack_all(frames.into_iter().flatten()).map(|frame| frame.data))
        })
    }

    /// Works as [`Self::at`] does, but gives each rank only its [times](StoredFrame::times), and reads no frame.
    pub fn times_at(run: &Run, positions: Range<u64>) -> Self {
        Self::summed(run, positions, false, |frames| {
            FrameData::sum(frames.into_iter().flatten().map(StoredFrame::times))
        })
    }

    /// Returns the slice of these positions. `sum` adds up one rank's frames of the set-up and of the positions.
    fn summed(
        run: &Run,
        positions: Range<u64>,
        is_heavy: bool,
        sum: impl Fn([&[StoredFrame]; 2]) -> Option<FrameData> + Sync,
    ) -> Self {
        let (axis, positions) = (run.axis(), Self::widened(run, positions));
        let ranks = map_ranks(run, is_heavy, |rank, history| {
            // The work of the first step was recorded in ticks, before the first step hook.
            let with_first_step = axis == Axis::Step && positions.start == 0 && history.first_step.is_some();
            let set_up = if with_first_step { history.timeline(Axis::Tick).frames() } else { &[] };
            Some((rank, Arc::new(sum([set_up, history.timeline(axis).overlapping(&positions)])?)))
        });
        let ranks = ranks.collect();
        Self { range: Some(StepRange { axis, start: positions.start, end: positions.end }), ranks }
            .without_stale_patches()
    }

    /// Returns the slice of the steps with these numbers, if any of them was recorded.
    pub fn for_steps(run: &Run, numbers: &RangeInclusive<i64>) -> Option<Self> {
        let positions = map_ranks(run, false, |_, history| history.positions_of(run.axis(), numbers));
        Some(Self::at(run, hull(positions)?))
    }

    /// Returns the slice of the frames that overlap these times since the recording began, if there are any.
    pub fn for_time(run: &Run, time_ns: &Range<u64>) -> Option<Self> {
        let positions = map_ranks(run, false, |_, history| {
            let overlaps =
                |frame: &&StoredFrame| frame.span_ns().0 < time_ns.end && time_ns.start < frame.span_ns().1;
            let frames = history.timeline(run.axis()).frames().iter().filter(overlaps);
            // The set-up is part of the first step.
            let has_set_up = run.axis() == Axis::Step && history.first_step.is_some();
            let set_up = history.timeline(Axis::Tick).frames().iter().filter(|_| has_set_up).find(overlaps);
            hull(set_up.map(|_| 0..1).into_iter().chain(frames.map(|frame| frame.range.positions())))
        });
        Some(Self::at(run, hull(positions)?))
    }

    /// Returns the slice of about the last `span_ns` before position `end`, and of at least one step. The first
    /// step, which includes the program's set-up, is left out if possible.
    pub fn before(run: &Run, end: u64, span_ns: u64) -> Self {
        let axis = run.axis();
        let earliest = u64::from(axis == Axis::Step).min(end.saturating_sub(1));
        let frames =
            map_ranks(run, false, |_, history| Some(history.timeline(axis).overlapping(&(earliest..end))));
        let frames = frames.max_by_key(|frames| frames.last().map(|frame| frame.range.end)).unwrap_or(&[]);
        let since_ns = frames.last().map_or(0, |frame| frame.span_ns().1).saturating_sub(span_ns);
        let first = frames.iter().find(|frame| frame.span_ns().0.midpoint(frame.span_ns().1) > since_ns);
        let first = first.or(frames.last());
        Self::at(run, first.map_or(earliest, |frame| frame.range.start)..end)
    }

    /// Returns the steps of all ranks merged. Only `count` is a sum over the ranks.
    pub fn steps(&self) -> Steps {
        total(self.ranks.values().map(|data| &data.steps))
    }

    /// Returns the run's current stall, if this slice reaches the newest step.
    pub fn stall<'a>(&self, run: &'a Run) -> Option<&'a Stall> {
        run.annotations
            .stall
            .as_ref()
            .filter(|_| self.range.is_none_or(|range| range.end >= run.common_progress()))
    }

    /// Returns the part in this slice of the run's newest trace that has any.
    pub fn trace(&self, run: &Run) -> Option<TraceView> {
        let spans =
            self.ranks.values().filter_map(|data| data.span_ns.0).map(|(start_ns, end_ns)| start_ns..end_ns);
        (!run.traces.is_empty()).then_some(())?;
        run.trace_within(&if self.range.is_some() { hull(spans)? } else { 0..u64::MAX })
    }

    /// Describes the range, as in `whole run`, `step 7`, `steps 11–20` or `1.20–2.40 s`.
    pub fn describe(&self) -> String {
        self.range.map_or("whole run".into(), |range| describe(range, self.steps().numbers.0))
    }

    /// Returns what amounts in this slice are divided by, so that they stay comparable as the range changes.
    pub fn basis(&self) -> Basis {
        self.range.map_or(Basis::Total, |range| Basis::for_axis(range.axis))
    }

    /// Returns the metric's value on each rank that has one, divided as [`Self::basis`] says.
    pub fn by_rank(&self, symbols: &Symbols, metric: Metric) -> BTreeMap<u32, f64> {
        // One rank of each node records the load of all its GPUs.
        if let Metric::Column { table, position, .. } = metric
            && let Some(gpus) = GpuTables::find(symbols).filter(|gpus| gpus.load == table)
        {
            let values = self.ranks.values().flat_map(|data| gpus.on_ranks(data, position));
            return values.filter(|(rank, _)| self.ranks.contains_key(rank)).collect();
        }
        let value = |(&rank, data): (&u32, &Arc<FrameData>)| {
            let divisor = if metric.is_gauge() { 1.0 } else { self.basis().divisor_for(data) };
            Some((rank, metric.amount(symbols, rank, data)? / divisor))
        };
        self.ranks.iter().filter_map(value).collect()
    }

    /// Returns the newest launch in the slice, if the slice spans several.
    fn last_restart(&self) -> Option<u32> {
        let (first, last) = total(self.ranks.values().map(|data| &data.launches)).0?;
        (first < last).then_some(last)
    }

    /// Makes the ranks that are absent from the newest launch own no patch at the end. A rank owns the patches that
    /// last until the end of its span, so that end is moved one nanosecond later.
    fn without_stale_patches(mut self) -> Self {
        let Some(newest) = self.last_restart() else { return self };
        let is_stale = |data: &&mut Arc<FrameData>| data.launches.0.is_some_and(|(_, last)| last < newest);
        for data in self.ranks.values_mut().filter(is_stale) {
            if let Some((_, end_ns)) = &mut Arc::make_mut(data).span_ns.0 {
                *end_ns = end_ns.saturating_add(1);
            }
        }
        self
    }

    /// Returns a function that gives the fraction of the slice's time for which a rank was in the job. It is 1
    /// unless the slice spans a restart.
    pub fn active_fraction(&self) -> impl Fn(&FrameData) -> f64 + use<> {
        let longest = self.last_restart().and_then(|_| self.ranks.values().map(|own| own.elapsed_ns).max());
        move |data| longest.map_or(1.0, |ns| data.elapsed_ns.max(1) as f64 / ns.max(1) as f64)
    }
}

/// Describes a range of positions in words, given the first and last step number in it.
pub fn describe(range: StepRange, numbers: Option<(i64, i64)>) -> String {
    let seconds = |tick: u64| tick as f64 * TICK_NS as f64 / 1e9;
    match (range.axis, numbers) {
        (Axis::Tick, _) => format!("{:.2}–{:.2} s", seconds(range.start), seconds(range.end)),
        (Axis::Step, Some((first, last))) if first == last => format!("step {first}"),
        (Axis::Step, Some((first, last))) => format!("steps {first}–{last}"),
        (Axis::Step, None) => format!("after {}", text::count(range.start as usize, "step")),
    }
}
