//! The legends of the panes: a colour bar for a scale, and a row of named swatches, the *keys*, for single
//! colours.

use egui::{Align2, Color32, Rect, Vec2, pos2};

use crate::canvas::{Canvas, Fill};
use crate::layout::{cut_bottom, cut_left, cut_top, tile};
use crate::scale::Scale;
use crate::theme;

/// The number of cells that make up a colour bar.
const RAMP_PIECES: usize = 96;
/// The side of a swatch, in points.
const SWATCH: f32 = 9.0;

/// Removes the bottom strip of `body`, and draws a caption and a colour bar in it, with `keys` beside the
/// bar.
pub(crate) fn colour_bar(
    canvas: &mut Canvas,
    body: &mut Rect,
    scale: &Scale,
    caption: &str,
    keys: &[(Fill, String)],
) {
    let beside =
        bar_in(canvas, &mut take_foot(body), if keys.len() > 1 { 0.6 } else { 0.66 }, scale, caption);
    swatches(canvas, beside, keys);
}

/// Removes the strip for a legend from the bottom of `body`, and returns it.
pub(crate) fn take_foot(body: &mut Rect) -> Rect {
    let foot = cut_bottom(body, 42.0);
    cut_bottom(body, 6.0);
    foot
}

/// Draws a caption and a labelled colour bar over this `share` of the width of `room`. Returns the row beside
/// the bar.
pub(crate) fn bar_in(canvas: &mut Canvas, room: &mut Rect, share: f32, scale: &Scale, caption: &str) -> Rect {
    let squeeze = (room.width() / canvas.text_width(caption, theme::NOTE)).clamp(0.85, 1.0);
    canvas.text_in(
        cut_top(room, 17.0),
        Align2::LEFT_CENTER,
        caption,
        theme::NOTE.sized(theme::NOTE.size * squeeze),
    );
    let mut row = cut_top(room, 9.0);
    let bar = cut_left(&mut row, room.width() * share);
    for piece in 0..RAMP_PIECES {
        let colour = scale.colour_at(piece as f32 / (RAMP_PIECES - 1) as f32, canvas.palette);
        canvas.cell(tile(bar, [RAMP_PIECES, 1], piece, 0.0), colour);
    }
    let marks = scale.marks();
    // Label from right to left. The last label is always written, and others only if they do not overlap.
    let mut free_until = room.right();
    for (index, (value, number, unit)) in marks.iter().enumerate().rev() {
        let with_unit = index + 1 == marks.len() || marks.iter().any(|other| other.2 != *unit);
        let label = if with_unit { format!("{number} {unit}") } else { number.clone() };
        let width = canvas.text_width(&label, theme::NOTE).min(bar.width() / 2.0);
        let centre = bar.left() + bar.width() * scale.fraction(*value);
        let left = (centre - canvas.text_width(number, theme::NOTE) / 2.0).max(bar.left());
        if left + width <= free_until || index + 1 == marks.len() {
            canvas.text(
                pos2(left, room.top() + 2.0),
                Align2::LEFT_TOP,
                &label,
                theme::NOTE,
                room.right() - left,
            );
            free_until = left - 6.0;
        }
    }
    row.with_min_x(row.left() + 6.0)
}

/// The key for missing data if `any` is true, and otherwise no key.
pub(crate) fn missing(canvas: &Canvas, any: bool) -> Vec<(Fill, String)> {
    if any { vec![(canvas.missing_fill(), "no data".into())] } else { Vec::new() }
}

/// Draws the keys in a right-aligned row. The longest names are truncated until all fit.
pub(crate) fn swatches(canvas: &mut Canvas, row: Rect, keys: &[(Fill, String)]) {
    let (lead, trail) = (SWATCH + 5.0, 14.0);
    let widths: Vec<f32> = keys.iter().map(|(_, name)| canvas.text_width(name, theme::NOTE)).collect();
    let total = |most: f32| widths.iter().map(|width| lead + width.min(most) + trail).sum::<f32>() - trail;
    let Some(most) = (2..50).rev().map(|tens| tens as f32 * 10.0).find(|&most| total(most) <= row.width())
    else {
        return;
    };
    let mut x = row.right() - total(most);
    for ((fill, name), width) in keys.iter().zip(&widths) {
        let swatch = Rect::from_center_size(pos2(x + SWATCH / 2.0, row.center().y), Vec2::splat(SWATCH));
        canvas.cell(swatch, *fill);
        // A swatch that is nearly as bright as the panel needs an outline to be seen.
        if (fill.colour.intensity() - canvas.palette.panel.intensity()).abs() < 0.1 {
            canvas.outline(swatch, canvas.palette.hairline());
        }
        canvas.text(pos2(x + lead, row.center().y), Align2::LEFT_CENTER, name, theme::NOTE, most + 1.0);
        x += lead + width.min(most) + trail;
    }
}

pub(crate) fn key(colour: Color32, name: impl Into<String>) -> (Fill, String) {
    (colour.into(), name.into())
}
