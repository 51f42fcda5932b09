//! Cuts the steps that a later launch runs again off a frame, which is what a rank did over a range of steps.
//!
//! A launch is one start of the job. Fields such as `span_ns`, `worst` and `physical_time` are `Bounds` or `Max`
//! wrappers, which only define how a value merges; `.0` is the value itself.

use rankscope_model::frame::FrameData;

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
    let steps = &mut data.steps;
    steps.count = kept;
    steps.numbers.0 = Some((first, first.saturating_add_unsigned((kept - 1).saturating_mul(stride))));
    steps.worst.0 = steps.worst.0.filter(|step| step.number < redone_from);
    steps.physical_time.0 = None;
    data.scale(share);
    let start_ns = data.span_ns.0.map_or(0, |(start, _)| start);
    data.retime(|ns| start_ns + share(ns.saturating_sub(start_ns)));
}
