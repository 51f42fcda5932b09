//! The horizontal axis of the Steps pane: its labels, and the markers of steering commands and restarts.
//!
//! A *position* on the axis is counted in steps, or in 10 ms *ticks* if the run has no steps.
//!
//! Each *bar* sums all ranks over a range of positions.

use egui::{Align2, Rangef, Rect, Stroke, pos2, vec2};
use rankscope_model::frame::TICK_NS;
use rankscope_model::steering::TimelineMarker;
use rankscope_store::overview::OverviewBin;

use super::StepAxis;
use crate::canvas::Canvas;
use crate::scale::{round_step, trimmed_number};
use crate::theme;

/// The greatest width of a marker's text.
const MAX_MARKER_WIDTH: f32 = 170.0;

/// Labels the axis with round seconds if `by_ticks`, and otherwise with round step numbers. The application's
/// step numbers need not rise evenly, so each is looked up in the bars.
pub(crate) fn numbers(canvas: &Canvas, step_axis: &StepAxis, bars: &[OverviewBin], by_ticks: bool) {
    // `step_numbers.0` is a bar's first and last step number, if it has any.
    let numbers = || bars.iter().filter_map(|bar| bar.step_numbers.0);
    let (Some(low), Some(high)) = (numbers().map(|n| n.0).min(), numbers().map(|n| n.1).max()) else {
        return;
    };
    let (step, area) =
        (round_step(high.abs_diff(low).max(1) as f64, 10.0).max(1.0), step_axis.zoom_area.area);
    let mut free_from = f32::MIN;
    for number in (0..=10).map(|index| ((low as f64 / step).ceil() + f64::from(index)) * step) {
        let position = bars.iter().find_map(|bar| {
            let (first, last) = bar.step_numbers.0.map(|(first, last)| (first as f64, last as f64))?;
            let within = (number - first + if by_ticks { 1.0 } else { 0.5 }) / (last - first + 1.0);
            (first..=last)
                .contains(&number)
                .then(|| bar.range.start as f64 + within * bar.range.width() as f64)
        });
        let Some(x) = position.map(|position| step_axis.x(position)) else { continue };
        let label = if by_ticks {
            format!("{} s", trimmed_number(number * TICK_NS as f64 / 1e9))
        } else {
            format!("{number}")
        };
        let half = canvas.text_width(&label, theme::NOTE) / 2.0;
        if x - half > free_from && area.x_range().expand(0.5).contains(x) && x + half < area.right() + 15.0 {
            let at = pos2(x, area.bottom() + 5.0);
            free_from = canvas.text(at, Align2::CENTER_TOP, &label, theme::NOTE, f32::INFINITY).right() + 8.0;
        }
    }
}

/// Draws a vertical line for each marker, with its text where there is room. Markers at the same x coordinate
/// share a line.
pub(crate) fn markers(canvas: &mut Canvas, step_axis: &StepAxis, markers: &[TimelineMarker]) {
    let (area, colour) = (step_axis.zoom_area.area, canvas.palette.warning);
    let x = |marker: &TimelineMarker| step_axis.x(marker.position as f64).round();
    let mut free_until = area.right();
    for spot in markers.chunk_by(|a, b| x(a) == x(b)).rev() {
        let (latest, x) = (&spot[spot.len() - 1], x(&spot[0]));
        if !area.x_range().expand(0.5).contains(x) {
            continue;
        }
        canvas.painter.vline(x, area.y_range(), Stroke::new(1.25, colour));
        let style = theme::NOTE.coloured(colour);
        let size = vec2(canvas.text_width(&latest.text, style).min(MAX_MARKER_WIDTH) + 6.0, 13.0);
        let sides = [x + 1.0, x - 1.0 - size.x].map(|left| Rect::from_min_size(pos2(left, area.top()), size));
        if let Some(room) =
            sides.into_iter().find(|room| area.left() <= room.left() && room.right() <= free_until)
        {
            canvas.painter.rect_filled(room, 2.0, canvas.palette.panel);
            canvas.text(room.center(), Align2::CENTER_CENTER, &latest.text, style, MAX_MARKER_WIDTH);
            free_until = room.left();
        }
        free_until = free_until.min(x) - 2.0;
        canvas.tooltip(Rect::from_x_y_ranges(Rangef::point(x).expand(3.0), area.y_range()), || {
            let lines = spot
                .iter()
                .rev()
                .take(12)
                .rev()
                .map(|marker| format!("After step {}: {}", marker.step, marker.text));
            lines.collect::<Vec<_>>().join("\n")
        });
    }
}
