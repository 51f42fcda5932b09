//! Lists a rank's frames in order of time, for the formats that show how a run changes.
//!
//! A frame is what one rank did over a range of steps. Before the program's first step hook, frames cover
//! ticks of 10 ms instead, so a rank has one timeline of ticks and one of steps. A *slice* is each rank's
//! data, summed over a range of steps.

use rankscope_model::frame::{Axis, Frame};
use rankscope_store::slice::Slice;
use rankscope_store::{RankHistory, StoredFrame};

/// Unpacks the rank's frames that overlap the slice's range, or all of them if the slice has no range.
///
/// The ticks of the program's set-up count as part of the first step.
pub(super) fn in_slice<'a>(slice: &Slice, history: &'a RankHistory) -> impl Iterator<Item = Frame> + use<'a> {
    let range = slice.range;
    let frames_on = move |axis: Axis| match range {
        Some(range) if range.axis == axis => history.timeline(axis).overlapping(&range.positions()),
        // A range of steps that skips the first has no ticks, and a range of ticks has no steps.
        Some(range) if range.start > 0 || axis == Axis::Step => &[],
        _ => history.timeline(axis).frames(),
    };
    StoredFrame::unpack_all([Axis::Tick, Axis::Step].into_iter().flat_map(frames_on))
}
