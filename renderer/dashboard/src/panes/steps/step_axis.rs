//! Converts between positions on the run's axis of steps and x coordinates in the Steps pane. A *position* is
//! counted in steps, or in 10 ms ticks if the run has no steps.

use std::ops::Range;

use egui::Rangef;

use crate::panes::ZoomArea;

/// The horizontal axis of the Steps pane, as it was drawn.
#[derive(Clone)]
pub(crate) struct StepAxis {
    pub(crate) zoom_area: ZoomArea,
    /// The positions of the whole run.
    pub(crate) positions: Range<u64>,
    /// The number of positions in one bar.
    pub(crate) bar_width: u64,
    /// The positions at the left and the right edge, which depend on the zoom.
    pub(crate) in_sight: [f64; 2],
}

impl StepAxis {
    /// The x coordinate of a position. One that is far out of sight is clamped to a pane's width beyond the
    /// edge.
    pub(crate) fn x(&self, position: f64) -> f32 {
        let ([from, to], area) = (self.in_sight, self.zoom_area.area);
        area.left() + area.width() * ((position - from) / (to - from)).clamp(-1.0, 2.0) as f32
    }

    /// The x coordinates that these positions cover.
    pub(crate) fn span(&self, positions: &Range<u64>) -> Rangef {
        Rangef::new(self.x(positions.start as f64), self.x(positions.end as f64))
    }

    /// The position at this x coordinate, clamped to the run.
    pub(crate) fn position(&self, x: f32) -> u64 {
        let ([from, to], area) = (self.in_sight, self.zoom_area.area);
        let position = from + f64::from((x - area.left()) / area.width()) * (to - from);
        (position as u64).clamp(self.positions.start, self.positions.end - 1)
    }
}
