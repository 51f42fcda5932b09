//! The parts of the dashboard, each of which draws one region of a scene.

pub mod application;
pub mod banner;
pub mod communication;
pub mod controls;
pub mod detail;
pub mod header;
mod legend;
pub mod machine;
mod rank_bars;
pub mod steps;

use egui::{Align2, Rect, vec2};

use crate::canvas::Canvas;
use crate::layout::cut_top;
use crate::scene::Scene;
use crate::theme::{self, Type};

/// A panel's heading row, and the room under it.
fn split_heading(panel: Rect) -> (Rect, Rect) {
    let mut body = panel.shrink2(vec2(14.0, 0.0)).with_max_y(panel.bottom() - 8.0);
    (cut_top(&mut body, 36.0), body)
}

/// Writes a panel's title, and a note at the right. Returns the room under them.
fn heading(canvas: &Canvas, panel: Rect, title: &str, style: Type, note: &str) -> Rect {
    let (row, body) = split_heading(panel);
    let title = canvas.text_in(row, Align2::LEFT_CENTER, title, style);
    canvas.text_in(row.with_min_x(title.right() + 16.0), Align2::RIGHT_CENTER, note, theme::NOTE);
    body
}

/// A tile for a rank, in the colour of its value, labelled where there is room.
fn rank_tile(canvas: &mut Canvas, scene: &Scene, rect: Rect, rank: u32) {
    let fill = scene.rank_fill(rank);
    canvas.cell(rect, fill);
    // Small tiles leave the unit to the legend.
    let digits =
        scene.values.get(&rank).filter(|_| rect.width() < 60.0).map(|&v| scene.rank_scale.unit.digits(v));
    canvas.tile_text(rect, fill, &format!("r{rank}"), &digits.unwrap_or_else(|| scene.rank_value(rank)));
    canvas.mark_if(&[rank], rect);
    canvas.target(rect, Some(rank), || scene.rank_tooltip(rank));
}
