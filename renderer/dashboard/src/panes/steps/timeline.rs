//! Positions and the screen.

use std::ops::Range;

use egui::Rangef;

use crate::panes::Stage;

/// The plots, and the positions that they span.
#[derive(Clone)]
pub(crate) struct Timeline {
    pub(crate) stage: Stage,
    /// All of the run's.
    pub(crate) positions: Range<u64>,
    pub(crate) bar_width: u64,
    pub(crate) in_sight: [f64; 2],
}

impl Timeline {
    pub(crate) fn x(&self, position: f64) -> f32 {
        let ([from, to], area) = (self.in_sight, self.stage.area);
        area.left() + area.width() * ((position - from) / (to - from)).clamp(-1.0, 2.0) as f32
    }

    pub(crate) fn span(&self, positions: &Range<u64>) -> Rangef {
        Rangef::new(self.x(positions.start as f64), self.x(positions.end as f64))
    }

    pub(crate) fn position(&self, x: f32) -> u64 {
        let ([from, to], area) = (self.in_sight, self.stage.area);
        let position = from + f64::from((x - area.left()) / area.width()) * (to - from);
        (position as u64).clamp(self.positions.start, self.positions.end - 1)
    }
}
