//! The geometry of the communication matrix on the screen. Rows are senders and columns are receivers. A thin
//! strip above the matrix and another to its left, the *margins*, show each rank's value of the chosen
//! metric.

use std::ops::Range;

use egui::{Rangef, Rect, vec2};

use crate::panes::BinnedAxis;

/// The width of a margin, including its gap to the matrix.
pub(crate) const MARGIN: f32 = 9.0;

/// The matrix's rectangle, and the visible part of each axis.
pub(crate) struct Matrix {
    pub(crate) rect: Rect,
    pub(crate) columns: BinnedAxis,
    pub(crate) rows: BinnedAxis,
}

impl Matrix {
    /// The rectangle of these rows and columns.
    pub(crate) fn cell(&self, rows: &Range<u32>, columns: &Range<u32>) -> Rect {
        Rect::from_x_y_ranges(self.columns.span(columns), self.rows.span(rows))
    }

    /// The margin above the matrix, and the margin to its left.
    pub(crate) fn margins(&self) -> [Rect; 2] {
        let before = |edge: f32| Rangef::new(edge - MARGIN, edge - 2.0);
        let Rect { min, .. } = self.rect;
        [
            Rect::from_x_y_ranges(self.rect.x_range(), before(min.y)),
            Rect::from_x_y_ranges(before(min.x), self.rect.y_range()),
        ]
    }

    /// The part of `strip` that belongs to these columns (axis 0) or rows (axis 1).
    pub(crate) fn part(&self, axis: usize, strip: Rect, items: &Range<u32>) -> Rect {
        match axis {
            0 => Rect::from_x_y_ranges(self.columns.span(items), strip.y_range()),
            _ => Rect::from_x_y_ranges(strip.x_range(), self.rows.span(items)),
        }
    }

    /// The columns for axis 0, and the rows for axis 1.
    pub(crate) fn binned(&self, axis: usize) -> &BinnedAxis {
        [&self.columns, &self.rows][axis]
    }

    /// The top left corner of the two margins. The labels lie above it and left of it.
    pub(crate) fn margin_corner(&self) -> egui::Pos2 {
        self.rect.min - vec2(MARGIN, MARGIN)
    }
}
