//! The matrix on the screen.

use std::ops::Range;

use egui::{Rangef, Rect, vec2};

use crate::panes::Ruler;

/// The width of the strips that show the chosen metric beside the matrix, with their gap.
pub(crate) const MARGIN: f32 = 9.0;

/// The matrix on the screen.
pub(crate) struct Matrix {
    pub(crate) rect: Rect,
    pub(crate) columns: Ruler,
    pub(crate) rows: Ruler,
}

impl Matrix {
    pub(crate) fn cell(&self, rows: &Range<u32>, columns: &Range<u32>) -> Rect {
        Rect::from_x_y_ranges(self.columns.span(columns), self.rows.span(rows))
    }

    /// The strip above it, and the one beside it.
    pub(crate) fn margins(&self) -> [Rect; 2] {
        let before = |edge: f32| Rangef::new(edge - MARGIN, edge - 2.0);
        let Rect { min, .. } = self.rect;
        [
            Rect::from_x_y_ranges(self.rect.x_range(), before(min.y)),
            Rect::from_x_y_ranges(before(min.x), self.rect.y_range()),
        ]
    }

    /// The part of `strip` that belongs to these columns (axis 0) or rows (axis 1).
    pub(crate) fn part(&self, axis: usize, strip: Rect, things: &Range<u32>) -> Rect {
        match axis {
            0 => Rect::from_x_y_ranges(self.columns.span(things), strip.y_range()),
            _ => Rect::from_x_y_ranges(strip.x_range(), self.rows.span(things)),
        }
    }

    pub(crate) fn ruler(&self, axis: usize) -> &Ruler {
        [&self.columns, &self.rows][axis]
    }

    /// The top left corner of the two margins. The labels lie above it and left of it.
    pub(crate) fn margin_corner(&self) -> egui::Pos2 {
        self.rect.min - vec2(MARGIN, MARGIN)
    }
}
