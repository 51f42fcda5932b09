//! Moving and cutting what a frame holds.

use rankscope_model::application::TaskTime;
use rankscope_model::frame::FrameData;
use rankscope_model::gauge::Gauge;
use rankscope_model::table::Table;

/// Changes every moment that it names.
pub fn retime(activity: &mut FrameData, new: impl Fn(u64) -> u64) {
    let gauges = |gauges: &mut Table<_, Gauge>| {
        let samples = gauges.values_mut().filter_map(|gauge| gauge.last.0.as_mut());
        samples.for_each(|sample| sample.at_ns = new(sample.at_ns));
    };
    activity.span_ns.0 = activity.span_ns.0.map(|(start, end)| (new(start), new(end)));
    if let Some(sample) = &mut activity.steps.physical_time.0 {
        sample.at_ns = new(sample.at_ns);
    }
    gauges(&mut activity.gauges);
    for patch in activity.patches.values_mut() {
        patch.until_ns.0 = new(patch.until_ns.0);
        gauges(&mut patch.gauges);
    }
}

/// Keeps the share of the steps before `cut`, which lies among them, taking all to be alike.
pub fn keep_before(activity: &mut FrameData, cut: i64) {
    let (count, Some((first, last))) = (activity.steps.count.max(1), activity.steps.numbers.0) else {
        return;
    };
    let stride = (last.abs_diff(first) / (count - 1).max(1)).max(1);
    let kept = cut.abs_diff(first).div_ceil(stride).clamp(1, count);
    let share = |amount: u64| {
        ((u128::from(amount) * u128::from(kept) + u128::from(count / 2)) / u128::from(count)) as u64
    };
    let scale = |amounts: &mut [&mut u64]| amounts.iter_mut().for_each(|amount| **amount = share(**amount));
    let tasks = |tasks: &mut Table<_, TaskTime>| {
        tasks
            .values_mut()
            .for_each(|time| scale(&mut [&mut time.calls, &mut time.compute_ns, &mut time.mpi_ns]));
    };

    let steps = &mut activity.steps;
    steps.count = kept;
    steps.numbers.0 = Some((first, first.saturating_add_unsigned((kept - 1).saturating_mul(stride))));
    steps.worst.0 = steps.worst.0.filter(|step| step.number < cut);
    steps.physical_time.0 = None;
    scale(&mut [&mut activity.elapsed_ns, &mut activity.mpi_ns]);
    tasks(&mut activity.tasks);
    for time in activity.thread_tasks.values_mut() {
        scale(&mut [&mut time.calls, &mut time.compute_ns, &mut time.mpi_ns]);
    }
    activity.thread_cpus.values_mut().for_each(|ns| scale(&mut [ns]));
    for calls in activity.functions.values_mut().chain(activity.call_sites.values_mut()) {
        scale(&mut [&mut calls.calls, &mut calls.time_ns, &mut calls.bytes]);
    }
    for volume in activity.traffic.values_mut() {
        scale(&mut [&mut volume.messages, &mut volume.bytes, &mut volume.time_ns]);
    }
    activity.sizes.values_mut().chain(activity.counters.values_mut()).for_each(|count| scale(&mut [count]));
    for patch in activity.patches.values_mut() {
        scale(&mut [&mut patch.owned_ns, &mut patch.steps]);
        tasks(&mut patch.tasks);
    }
    let start_ns = activity.span_ns.0.map_or(0, |(start, _)| start);
    retime(activity, |ns| start_ns + share(ns.saturating_sub(start_ns)));
}
