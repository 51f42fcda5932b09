//! The pointer drag that is in progress.
//!
//! A *position* is a place on the run's axis of steps, counted in steps, or in 10 ms ticks if the run has no
//! steps.

use std::ops::Range;

use egui::{Pos2, Rect};

/// What a drag does. This is decided when the button goes down, and holds until it is released.
pub(crate) enum Drag {
    /// Pans the zoomable pane with this index.
    Pan(usize),
    /// Turns the 3-D view of the Application pane.
    Orbit,
    /// Draws a selection box from the first corner to the pointer, within the rectangle of one pane.
    Box(Pos2, Pos2, Rect),
    /// Chooses the steps between this position and the pointer.
    Range(u64),
    /// Moves this range of steps, which was grabbed at this position.
    Scrub(Range<u64>, u64),
}

impl Drag {
    /// The selection box, if this drag draws one.
    pub(crate) fn lasso(&self) -> Option<Rect> {
        let &Self::Box(from, to, pane) = self else { return None };
        Some(Rect::from_two_pos(from, to).intersect(pane))
    }
}
