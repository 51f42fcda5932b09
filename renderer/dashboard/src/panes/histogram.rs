//! The detail pane's view of many ranks: a histogram of the chosen metric, and a list of the ranks with the
//! highest values. A *slot* is a rank's index when ranks are sorted by switch and node.
//!
//! A *scene* is the analysed data that one picture shows.

use egui::{Align2, Rect, pos2};
use rankscope_model::text::count;

use crate::canvas::Canvas;
use crate::layout::{cut_bottom, cut_right, cut_top, tile};
use crate::scene::Scene;
use crate::theme;

const BINS: usize = 30;
/// The least height of a bar in points, so that a single rank among many is still visible.
const MIN_BAR: f32 = 2.0;

/// Draws the histogram at the left of `body`, and the list at the right. A click on a bar selects its ranks.
pub(crate) fn show(canvas: &mut Canvas, mut body: Rect, scene: &Scene) {
    let width = (body.width() * 0.58).min(260.0);
    highest(canvas, cut_right(&mut body, width), scene);
    cut_right(&mut body, 14.0);

    let scale = &scene.scales.own;
    let bin = |slot: u32| {
        let value = scene.own_values[slot as usize];
        (!value.is_nan()).then(|| ((scale.fraction(value) * BINS as f32) as usize).min(BINS - 1))
    };
    let mut counts = [0; BINS];
    scene.rank_map.all().filter_map(bin).for_each(|bin| counts[bin] += 1);
    let mut marked = [[false; BINS]; 2];
    for ((_, chosen), marked) in canvas.highlighted_slots().zip(&mut marked) {
        chosen.slots().iter().copied().filter_map(bin).for_each(|bin| marked[bin] = true);
    }
    let most = counts.into_iter().max().unwrap_or(0).max(1);
    canvas.text_in(
        cut_top(&mut body, 15.0),
        Align2::LEFT_TOP,
        &format!("up to {} per bar", count(most, "rank")),
        theme::NOTE,
    );
    cut_top(&mut body, 3.0);
    let axis = cut_bottom(&mut body, 15.0);
    for (value, align) in [(scale.low, Align2::LEFT_BOTTOM), (scale.high, Align2::RIGHT_BOTTOM)] {
        let label = if value == 0.0 { "0".into() } else { scale.format(value) };
        canvas.text(align.pos_in_rect(&axis), align, &label, theme::NOTE, axis.width() * 0.6);
    }
    canvas.cell(axis.with_max_y(axis.top() + canvas.pixel), canvas.palette.line);
    for (index, ranks) in counts.into_iter().enumerate().filter(|&(_, ranks)| ranks > 0) {
        let column = tile(body, [BINS, 1], index, canvas.pixel);
        let bar =
            column.with_min_y(body.bottom() - (body.height() * ranks as f32 / most as f32).max(MIN_BAR));
        canvas.cell(bar, scale.colour_at((index as f32 + 0.5) / BINS as f32, canvas.palette));
        for ((highlight, _), _) in canvas.highlighted_slots().zip(marked).filter(|(_, marked)| marked[index])
        {
            canvas.highlight(highlight, bar);
        }
        let edge =
            |index: usize| scale.format(scale.low + (scale.high - scale.low) * index as f64 / BINS as f64);
        let slots = scene.rank_map.all().filter(|&slot| bin(slot) == Some(index));
        canvas.hit_area(column, slots, || {
            format!("{} from {} to {}", count(ranks, "rank"), edge(index), edge(index + 1))
        });
    }
}

/// Lists the ranks with the highest values, in two columns.
fn highest(canvas: &mut Canvas, mut body: Rect, scene: &Scene) {
    canvas.text_in(cut_top(&mut body, 15.0), Align2::LEFT_TOP, "highest values", theme::NOTE);
    let rows = scene.highest_slots.len().div_ceil(2).max(1);
    for (index, &slot) in scene.highest_slots.iter().enumerate() {
        let row = tile(tile(body, [2, 1], index / rows, 18.0), [1, rows], index % rows, 0.0);
        let row = Rect::from_center_size(row.center(), row.size().min(egui::vec2(f32::MAX, 20.0)));
        let name = format!("r{}", scene.rank_map.rank(slot));
        let name = canvas.text(
            pos2(row.left() + 3.0, row.center().y),
            Align2::LEFT_CENTER,
            &name,
            theme::NOTE,
            row.width(),
        );
        let value = scene.scales.own.format(scene.own_values[slot as usize]);
        canvas.text_in(
            row.with_min_x(name.right() + 4.0).with_max_x(row.right() - 3.0),
            Align2::RIGHT_CENTER,
            &value,
            theme::BODY,
        );
        canvas.highlight_if_chosen(&(slot..slot + 1), row);
        canvas.hit_area(row, slot..slot + 1, || scene.rank_tooltip(slot));
    }
}
