//! Tasks by rank: a row for each task or MPI function, and a column for each rank.

use egui::{Align2, Rect, pos2};
use rankscope_config::view::Zoom;
use rankscope_model::text::count;

use crate::canvas::{Canvas, LEAST_CELL};
use crate::layout::{cut_bottom, cut_left, cut_top, tile};
use crate::panes::{Ruler, Stage, legend};
use crate::scale::{Scale, round_step};
use crate::scene::Scene;
use crate::theme;

const LEAST_ROW: f32 = 17.0;
const NAMES: f32 = 96.0;

/// Also returns how cells that ranks share are drawn.
pub(crate) fn show(canvas: &mut Canvas, mut body: Rect, scene: &Scene, zoom: Zoom) -> (Stage, String) {
    let mut foot = legend::take_foot(&mut body);
    let axis = cut_bottom(&mut body, 15.0);
    let mut names = cut_left(&mut body, NAMES);
    let ruler = Ruler::new(scene.site.all().end, body.x_range(), zoom.span(0), LEAST_CELL * canvas.pixel);
    let (stage, bins) = (Stage::new(body, f64::from(ruler.count) / 4.0), ruler.bins.clone());
    let pieces = &scene.breakdown.means;
    let rows = pieces.len().min((body.height() / LEAST_ROW) as usize).max(1);

    // The highest time in each row and bin, and the slot that has it.
    let mut cells = vec![(f32::NAN, 0); rows * bins.len()];
    for (column, slots) in cells.chunks_mut(rows).zip(bins.clone().map(|bin| ruler.things(bin))) {
        for slot in slots.filter(|&slot| !scene.elapsed[slot as usize].is_nan()) {
            if column[0].0.is_nan() {
                column.fill((0.0, slot));
            }
            for &(row, ns) in scene.breakdown.of_rank(scene.site.rank(slot)) {
                if let Some(cell) = column.get_mut(row as usize).filter(|cell| ns > cell.0 || cell.1 == slot)
                {
                    *cell = (ns, slot);
                }
            }
        }
    }
    let longest = scene.breakdown.longest.into();
    let scale =
        if scene.is_difference { Scale::diverging(longest, "ns") } else { Scale::linear([longest], "ns") };
    let caption =
        scene.as_shown(format!("time in each task itself, or MPI function, {}", scene.basis.describe()));
    let beside = legend::bar_in(canvas, &mut foot, 0.66, &scale, &caption);
    legend::swatches(canvas, beside, &legend::missing(canvas, scene.elapsed.iter().any(|ns| ns.is_nan())));

    // The chosen metric has a scale of its own, which is the Machine pane's.
    let top = cut_top(&mut body, 18.0).with_max_y(stage.area.top() + 11.0);
    let label = cut_top(&mut names, 18.0).with_max_y(top.bottom()).with_max_x(body.left() - 6.0);
    canvas.text_in(label, Align2::LEFT_CENTER, &scene.metric_name(), theme::NOTE);
    for (row, &(piece, _)) in pieces.iter().enumerate().take(rows) {
        let room = tile(names, [1, rows], row, 2.0).with_max_x(body.left() - 6.0);
        canvas.text_in(room, Align2::LEFT_CENTER, &scene.piece_name(piece), theme::BODY.sized(11.0));
    }
    canvas.clipped(stage.area, |canvas| {
        for (column, slots) in cells.chunks(rows).zip(bins.clone().map(|bin| ruler.things(bin))) {
            let whole = Rect::from_x_y_ranges(ruler.span(&slots), stage.area.y_range());
            let seam = if whole.width() > 10.0 { canvas.pixel } else { 0.0 };
            let across = whole.with_max_x(whole.right() - seam);
            canvas.cell(across.intersect(top), canvas.fill(scene.most(slots.clone()), &scene.scales.rank));
            canvas.mark_if(&slots, whole);
            canvas.target(whole, slots.clone(), || scene.group_tooltip(slots.clone()));
            for (row, (&(ns, slot), &(piece, _))) in column.iter().zip(pieces).enumerate() {
                let (cell, fill) =
                    (tile(body, [1, rows], row, 2.0).intersect(across), canvas.fill(ns.into(), &scale));
                canvas.cell(cell, fill);
                if cell.width() > 40.0 {
                    canvas.label(
                        cell,
                        Align2::CENTER_CENTER,
                        &scale.show(ns.into()),
                        theme::NOTE.on(fill.colour),
                    );
                }
                canvas.target(cell, (!ns.is_nan()).then_some(slot).into_iter(), || match ns.is_nan() {
                    true => "No data".into(),
                    false => format!(
                        "Rank {} · {}: {}",
                        scene.site.rank(slot),
                        piece.name(&scene.symbols, true),
                        scale.show(ns.into())
                    ),
                });
            }
        }
    });

    canvas.text_in(axis, Align2::LEFT_BOTTOM, "rank, by node", theme::NOTE);
    let widest = canvas.width(&ruler.count.to_string(), theme::NOTE) + 8.0;
    let every = round_step(f64::from(widest) / ruler.pitch, 1.0).max(1.0) as u32;
    let first = (bins.start * ruler.side).next_multiple_of(every);
    for slot in (first..(bins.end * ruler.side).min(ruler.count)).step_by(every as usize) {
        let x = ruler.span(&(slot..slot + 1)).center();
        if (body.left()..body.right() + 12.0 - widest / 2.0).contains(&x) && x < body.right() {
            canvas.text(
                pos2(x, axis.bottom()),
                Align2::CENTER_BOTTOM,
                &scene.site.rank(slot).to_string(),
                theme::NOTE,
                99.0,
            );
        }
    }
    let how = if ruler.side > 1 {
        format!("highest of {}", count(ruler.side as usize, "rank"))
    } else {
        String::new()
    };
    (stage, how)
}
