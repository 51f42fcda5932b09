//! Keys to the colours.

use egui::{Align2, Color32, Rect, Vec2, pos2};

use crate::canvas::{Canvas, Fill};
use crate::layout::{cut_bottom, cut_left, cut_top, tile};
use crate::scale::Scale;
use crate::theme;

const RAMP_PIECES: usize = 96;
const SWATCH: f32 = 9.0;

/// Takes the foot of `body` for a colour bar under its caption, with `keys` beside it.
pub fn colour_bar(
    canvas: &mut Canvas,
    body: &mut Rect,
    scale: &Scale,
    caption: &str,
    keys: &[(Fill, String)],
) {
    let mut room = cut_bottom(body, 42.0);
    cut_bottom(body, 6.0);
    canvas.text_in(cut_top(&mut room, 17.0), Align2::LEFT_CENTER, caption, theme::NOTE);
    let mut row = cut_top(&mut room, 9.0);
    let bar = cut_left(&mut row, body.width() * 0.66);
    for piece in 0..RAMP_PIECES {
        let colour = scale.colour_at(piece as f32 / (RAMP_PIECES - 1) as f32);
        canvas.cell(tile(bar, [RAMP_PIECES, 1], piece, 0.0), colour);
    }
    let marks = scale.marks();
    let mut free_until = room.right();
    for (index, (value, number, unit)) in marks.iter().enumerate().rev() {
        let with_unit = index + 1 == marks.len() || marks.iter().any(|other| other.2 != *unit);
        let label = if with_unit { format!("{number} {unit}") } else { number.clone() };
        let width = canvas.width(&label, theme::NOTE).min(bar.width() / 2.0);
        let centre = bar.left() + bar.width() * scale.fraction(*value);
        let left = (centre - canvas.width(number, theme::NOTE) / 2.0).max(bar.left());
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
    swatches(canvas, row.with_min_x(row.left() + 12.0), keys);
}

/// The key for cells without a value, if there are any.
pub fn missing(any: bool) -> Vec<(Fill, String)> {
    if any { vec![(Fill::MISSING, "no data".into())] } else { Vec::new() }
}

/// Named colours in a row that ends at the right. The longest names are cut short until all fit.
pub fn swatches(canvas: &mut Canvas, row: Rect, keys: &[(Fill, String)]) {
    let (lead, trail) = (SWATCH + 5.0, 14.0);
    let widths: Vec<f32> = keys.iter().map(|(_, name)| canvas.width(name, theme::NOTE)).collect();
    let total = |most: f32| widths.iter().map(|width| lead + width.min(most) + trail).sum::<f32>() - trail;
    let Some(most) = (2..50).rev().map(|tens| tens as f32 * 10.0).find(|&most| total(most) <= row.width())
    else {
        return;
    };
    let mut x = row.right() - total(most);
    for ((fill, name), width) in keys.iter().zip(&widths) {
        let swatch = Rect::from_center_size(pos2(x + SWATCH / 2.0, row.center().y), Vec2::splat(SWATCH));
        canvas.cell(swatch, *fill);
        if fill.colour.intensity() < 0.15 {
            canvas.outline(swatch, theme::HAIRLINE);
        }
        canvas.text(pos2(x + lead, row.center().y), Align2::LEFT_CENTER, name, theme::NOTE, most + 1.0);
        x += lead + width.min(most) + trail;
    }
}

pub fn key(colour: Color32, name: impl Into<String>) -> (Fill, String) {
    (colour.into(), name.into())
}
