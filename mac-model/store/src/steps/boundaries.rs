//! Chooses where the groups of a [`StepMap`] end.
//!
//! A step ends somewhere inside a recorded frame, but a group can only end where a frame does. So a group is given
//! enough steps or enough frames to keep that error small.

use rankscope_history::overview::Overview;
use rankscope_history::{Boundary, StepMap};
use rankscope_model::frame::{Axis, TICK_NS, WorstStep};

use super::series::{Marker, Series};

/// A group has this many steps or this many frames, so its time per step is right to within one part in this many.
const RESOLUTION: u64 = 8;
/// A step gets a group of its own if it spans this many frames, and more than twice as many as the usual step.
const SLOW_FRAMES: usize = 4;

/// Returns the map in which a step ends at each event of `marker`, or `None` if there are fewer than two.
/// `earlier_steps` have ended before the series begins.
pub(super) fn for_steps(
    series: &Series,
    marker: &Marker,
    earlier_steps: u64,
    overview: &Overview,
) -> Option<StepMap> {
    let intervals = series.intervals();
    let marked =
        Vec::from_iter(intervals.iter().map(|it| it.count(marker)).enumerate().filter(|it| it.1 > 0));
    let (first, axis) = (marked.first()?.0, intervals[0].range.axis);
    let frames_to = |at: usize| Some(marked.get(at)?.0 - marked[at.checked_sub(1)?].0);
    let mut lengths = Vec::from_iter((0..marked.len()).filter_map(frames_to));
    lengths.sort_unstable();
    let usual = lengths.get(lengths.len() / 2).copied().unwrap_or(1);
    let is_slow = |at| frames_to(at).is_some_and(|frames| frames >= SLOW_FRAMES && frames > 2 * usual);
    // Another rank's frames may be longer than this rank's.
    let ends_all_frames = |end: u64| overview.bins(axis).overlapping(&(end..end)).is_empty();

    let mut boundaries = vec![Boundary { recorded: intervals[first].range.start, shown: 1, worst: None }];
    let (mut steps, mut worst, mut group_start, mut last_ns) =
        (earlier_steps, None, first, intervals[first].span_ns.0);
    for (at, &(index, count)) in marked.iter().enumerate() {
        let ((start_ns, end_ns), recorded) = (intervals[index].span_ns, intervals[index].range.end);
        let time_ns =
            start_ns.saturating_sub(last_ns).saturating_add(end_ns.saturating_sub(start_ns) / count);
        worst = worst.max(Some(WorstStep { time_ns, number: steps.max(1).saturating_add(1).cast_signed() }));
        (steps, last_ns) = (steps.saturating_add(count).min(i64::MAX as u64 - 1), end_ns);
        let new_steps = steps.saturating_sub(boundaries[boundaries.len() - 1].shown);
        let is_full =
            new_steps.max((index + 1 - group_start) as u64) >= RESOLUTION || is_slow(at) || is_slow(at + 1);
        if new_steps > 0 && ((is_full && ends_all_frames(recorded)) || at + 1 == marked.len()) {
            boundaries.push(Boundary { recorded, shown: steps, worst: worst.take() });
            group_start = index + 1;
        }
    }
    (boundaries.len() > 1).then_some(StepMap { recorded_axis: axis, shown_axis: Axis::Step, boundaries })
}

/// Returns the map that shows a recording with steps by time. `series` is that of a rank which has steps.
pub(super) fn for_ticks(series: &Series, overview: &Overview) -> Option<StepMap> {
    let (first, last) = (series.intervals().first()?, series.intervals().last()?);
    let boundary = |recorded, ns: u64| Boundary { recorded, shown: ns.div_ceil(TICK_NS).max(1), worst: None };
    let mut boundaries = vec![boundary(first.range.start, first.span_ns.0)];
    let ends_all_frames = |end: u64| overview.bins(Axis::Step).overlapping(&(end..end)).is_empty();
    let ends = series.intervals().iter().filter(|it| ends_all_frames(it.range.end) || it.range == last.range);
    boundaries.extend(ends.map(|it| boundary(it.range.end, it.span_ns.1)));
    boundaries.dedup_by(|later, kept| later.shown <= kept.shown);
    Some(StepMap { recorded_axis: Axis::Step, shown_axis: Axis::Tick, boundaries })
}
