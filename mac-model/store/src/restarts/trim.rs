//! Edits a frame (what a rank did over a range of steps) when restarts are joined: shifts its times, or cuts off
//! the steps that a later launch runs again.
//!
//! A launch is one start of the job. Fields such as `span_ns`, `worst` and `physical_time` are `Bounds` or `Max`
//! wrappers, which only define how a value merges; `.0` is the value itself.

use rankscope_model::application::TaskTime;
use rankscope_model::frame::FrameData;
use rankscope_model::gauge::Gauge;
use rankscope_model::table::Table;

/// Replaces every timestamp `ns` in `data` by `new(ns)`.
pub(super) fn retime(data: &mut FrameData, new: impl Fn(u64) -> u64) {
    let gauges = |gauges: &mut Table<_, Gauge>| {
        let samples = gauges.values_mut().filter_map(|gauge| gauge.last.0.as_mut());
        samples.for_each(|sample| sample.at_ns = new(sample.at_ns));
    };
    data.span_ns.0 = data.span_ns.0.map(|(start, end)| (new(start), new(end)));
    if let Some(sample) = &mut data.steps.physical_time.0 {
        sample.at_ns = new(sample.at_ns);
    }
    gauges(&mut data.gauges);
    for patch in data.patches.values_mut() {
        patch.until_ns.0 = new(patch.until_ns.0);
        gauges(&mut patch.gauges);
    }
}

/// Keeps the share of `data` that belongs to the steps numbered below `redone_from`, which must lie among its
/// steps. The steps are not recorded separately, so all are taken to be alike and every amount is scaled.
pub(super) fn keep_steps_before(data: &mut FrameData, redone_from: i64) {
    let (count, Some((first, last))) = (data.steps.count.max(1), data.steps.numbers.0) else {
        return;
    };
    // The application's step numbers may advance by more than 1.
    let stride = (last.abs_diff(first) / (count - 1).max(1)).max(1);
    let kept = redone_from.abs_diff(first).div_ceil(stride).clamp(1, count);
    let share = |amount: u64| {
        ((u128::from(amount) * u128::from(kept) + u128::from(count / 2)) / u128::from(count)) as u64
    };
    let scale = |amounts: &mut [&mut u64]| amounts.iter_mut().for_each(|amount| **amount = share(**amount));
    let tasks = |tasks: &mut Table<_, TaskTime>| {
        tasks
            .values_mut()
            .for_each(|time| scale(&mut [&mut time.calls, &mut time.compute_ns, &mut time.mpi_ns]));
    };

    let steps = &mut data.steps;
    steps.count = kept;
    steps.numbers.0 = Some((first, first.saturating_add_unsigned((kept - 1).saturating_mul(stride))));
    steps.worst.0 = steps.worst.0.filter(|step| step.number < redone_from);
    steps.physical_time.0 = None;
    scale(&mut [&mut data.elapsed_ns, &mut data.mpi_ns]);
    tasks(&mut data.tasks);
    for time in data.thread_tasks.values_mut() {
        scale(&mut [&mut time.calls, &mut time.compute_ns, &mut time.mpi_ns]);
    }
    data.thread_cpus.values_mut().for_each(|ns| scale(&mut [ns]));
    for calls in data.functions.values_mut().chain(data.call_sites.values_mut()) {
        scale(&mut [&mut calls.calls, &mut calls.time_ns, &mut calls.bytes]);
    }
    for stats in data.traffic.values_mut() {
        scale(&mut [&mut stats.messages, &mut stats.bytes, &mut stats.time_ns]);
    }
    data.sizes.values_mut().chain(data.counters.values_mut()).for_each(|count| scale(&mut [count]));
    for patch in data.patches.values_mut() {
        scale(&mut [&mut patch.owned_ns, &mut patch.steps]);
        tasks(&mut patch.tasks);
    }
    let start_ns = data.span_ns.0.map_or(0, |(start, _)| start);
    retime(data, |ns| start_ns + share(ns.saturating_sub(start_ns)));
}
