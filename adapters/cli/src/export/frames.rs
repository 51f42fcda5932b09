//! A rank's frames in order of time, for the formats that keep them apart.

use rankscope_format::compressed_frame::CompressedFrame;
use rankscope_model::frame::{Axis, Frame};
use rankscope_store::history::RankHistory;

use crate::recording::Recording;

/// Those among the steps that were asked for. The set-up is part of the first step.
pub fn of<'a>(recording: &Recording, history: &'a RankHistory) -> impl Iterator<Item = Frame> + use<'a> {
    let window = recording.slice.range;
    let on = move |axis: Axis| match window {
        Some(window) if window.axis == axis => history.timeline(axis).overlapping(&window.positions()),
        Some(window) if window.start > 0 || axis == Axis::Step => &[],
        _ => history.timeline(axis).frames(),
    };
    [Axis::Tick, Axis::Step].into_iter().flat_map(on).map(CompressedFrame::unpack)
}
