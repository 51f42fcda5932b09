//! The y axis of a line chart.

use egui::{Align2, Rect, Stroke, pos2};

use crate::canvas::Canvas;
use crate::layout::{cut_bottom, cut_left, cut_top};
use crate::scale::Scale;
use crate::theme;

/// Draws the grid lines and the labels of the y axis, and returns the plot area.
pub(crate) fn plot_area(canvas: &Canvas, mut body: Rect, scale: &Scale) -> Rect {
    cut_top(&mut body, 6.0);
    cut_bottom(&mut body, 16.0);
    cut_left(&mut body, 50.0);
    for (value, digits, unit) in scale.marks() {
        let y = body.bottom() - body.height() * scale.fraction(value);
        canvas.lines(
            &[[pos2(body.left(), y), pos2(body.right(), y)]],
            Stroke::new(canvas.pixel, canvas.palette.line),
        );
        canvas.text(
            pos2(body.left() - 6.0, y),
            Align2::RIGHT_CENTER,
            &format!("{digits} {unit}"),
            theme::NOTE,
            56.0,
        );
    }
    body
}
