//! What is written along the steps: their numbers, and the marks of steering and restarts.

use egui::{Align2, Rangef, Rect, Stroke, pos2, vec2};
use rankscope_model::frame::TICK_NS;
use rankscope_model::steering::TimelineMarker;
use rankscope_store::overview::OverviewBin;

use super::Timeline;
use crate::canvas::Canvas;
use crate::scale::{plain, round_step};
use crate::theme;

const WIDEST_MARK: f32 = 170.0;

/// Marks round seconds, or round step numbers, which need not rise evenly.
pub(crate) fn numbers(canvas: &Canvas, timeline: &Timeline, bars: &[OverviewBin], by_ticks: bool) {
    let numbers = || bars.iter().filter_map(|bar| bar.step_numbers.0);
    let (Some(low), Some(high)) = (numbers().map(|n| n.0).min(), numbers().map(|n| n.1).max()) else {
        return;
    };
    let (step, area) = (round_step(high.abs_diff(low).max(1) as f64, 10.0).max(1.0), timeline.stage.area);
    let mut free_from = f32::MIN;
    for number in (0..=10).map(|index| ((low as f64 / step).ceil() + f64::from(index)) * step) {
        let position = bars.iter().find_map(|bar| {
            let (first, last) = bar.step_numbers.0.map(|(first, last)| (first as f64, last as f64))?;
            let within = (number - first + if by_ticks { 1.0 } else { 0.5 }) / (last - first + 1.0);
            (first..=last)
                .contains(&number)
                .then(|| bar.range.start as f64 + within * bar.range.width() as f64)
        });
        let Some(x) = position.map(|position| timeline.x(position)) else { continue };
        let label = if by_ticks {
            format!("{} s", plain(number * TICK_NS as f64 / 1e9))
        } else {
            format!("{number}")
        };
        let half = canvas.width(&label, theme::NOTE) / 2.0;
        if x - half > free_from && area.x_range().expand(0.5).contains(x) && x + half < area.right() + 15.0 {
            let at = pos2(x, area.bottom() + 5.0);
            free_from = canvas.text(at, Align2::CENTER_TOP, &label, theme::NOTE, f32::INFINITY).right() + 8.0;
        }
    }
}

/// A line for each, with its text where there is room. Those on one spot share a line.
pub(crate) fn marks(canvas: &mut Canvas, timeline: &Timeline, marks: &[TimelineMarker]) {
    let (area, colour) = (timeline.stage.area, canvas.palette.warning);
    let x = |mark: &TimelineMarker| timeline.x(mark.position as f64).round();
    let mut free_until = area.right();
    for spot in marks.chunk_by(|a, b| x(a) == x(b)).rev() {
        let (latest, x) = (&spot[spot.len() - 1], x(&spot[0]));
        if !area.x_range().expand(0.5).contains(x) {
            continue;
        }
        canvas.painter.vline(x, area.y_range(), Stroke::new(1.25, colour));
        let style = theme::NOTE.coloured(colour);
        let size = vec2(canvas.width(&latest.text, style).min(WIDEST_MARK) + 6.0, 13.0);
        let sides = [x + 1.0, x - 1.0 - size.x].map(|left| Rect::from_min_size(pos2(left, area.top()), size));
        if let Some(room) =
            sides.into_iter().find(|room| area.left() <= room.left() && room.right() <= free_until)
        {
            canvas.painter.rect_filled(room, 2.0, canvas.palette.panel);
            canvas.text(room.center(), Align2::CENTER_CENTER, &latest.text, style, WIDEST_MARK);
            free_until = room.left();
        }
        free_until = free_until.min(x) - 2.0;
        canvas.tooltip(Rect::from_x_y_ranges(Rangef::point(x).expand(3.0), area.y_range()), || {
            let lines = spot
                .iter()
                .rev()
                .take(12)
                .rev()
                .map(|mark| format!("After step {}: {}", mark.step, mark.text));
            lines.collect::<Vec<_>>().join("\n")
        });
    }
}
