//! Picks the timeline markers that a report lists. A marker is a note on a step, such as a change made by steering.
//!
//! A *slice* is each rank's data, summed over a range of steps.

use rankscope_model::steering::TimelineMarker;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

/// Returns the markers within the slice's range of steps, including those at either end of it.
pub(super) fn in_slice(run: &Run, slice: &Slice) -> impl Iterator<Item = TimelineMarker> + use<> {
    let positions = slice.range.map_or(0..=u64::MAX, |range| range.start..=range.end);
    run.markers().into_iter().filter(move |marker| positions.contains(&marker.position))
}
