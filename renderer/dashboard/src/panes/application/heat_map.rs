//! The Application pane's heat map of time: a row for each task, sampled function or MPI function, and a column for each rank.
//!
//! Columns are in the order of *slots*, which sorts the ranks by switch and node. Where several ranks share a
//! column, each cell shows the longest time among those ranks.
//!
//! A *task* is a named, timed part of the program. A *scene* is the analysed data that one picture shows.

use egui::{Align2, Rect, pos2};
use rankscope_analysis::breakdown::Breakdown;
use rankscope_config::view::Zoom;
use rankscope_model::text::count;
use rankscope_model::time_category::TimeCategory;

use crate::canvas::Canvas;
use crate::layout::{cut_bottom, cut_left, cut_top, tile};
use crate::panes::{BinnedAxis, ZoomArea, legend};
use crate::scale::{Scale, round_step};
use crate::scene::Scene;
use crate::theme;

const MIN_ROW: f32 = 17.0;
/// The width of the column of row names, for tasks and for functions.
const NAMES_WIDTHS: [f32; 2] = [96.0, 150.0];
/// Sampling finds very many small functions. They get rows only down to this share of the longest time.
const MIN_FUNCTION_SHARE: f64 = 0.002;
const MAX_FUNCTION_ROWS: usize = 14;

/// Draws the heat map of `breakdown` into `body`. Returns the part that can be zoomed, and a note for the title if ranks
/// share columns.
pub(crate) fn show(
    canvas: &mut Canvas,
    mut body: Rect,
    scene: &Scene,
    breakdown: &Breakdown,
    zoom: Zoom,
) -> (ZoomArea, String) {
    let is_sampled = breakdown.means.iter().any(|mean| matches!(mean.0, TimeCategory::Sampled(_)));
    let mut foot = legend::take_foot(&mut body);
    let axis = cut_bottom(&mut body, 15.0);
    let mut names = cut_left(&mut body, NAMES_WIDTHS[usize::from(is_sampled)]);
    let binned = BinnedAxis::new(scene.rank_map.all().end, body.x_range(), zoom.span(0), canvas.least_bin);
    let (zoom_area, bins) = (ZoomArea::new(body, f64::from(binned.count) / 4.0), binned.bins.clone());
    let categories = &breakdown.means;
    let is_notable =
        |mean: &&(_, f64)| scene.is_difference || mean.1 >= MIN_FUNCTION_SHARE * f64::from(breakdown.longest);
    let rows = if is_sampled {
        categories.iter().take_while(is_notable).count().min(MAX_FUNCTION_ROWS)
    } else {
        categories.len()
    };
    let rows = rows.min((body.height() / MIN_ROW) as usize).max(1);

    // For each column and row, find the highest time and the slot that has it. NaN means no data.
    let mut cells = vec![(f32::NAN, 0); rows * bins.len()];
    for (column, slots) in cells.chunks_mut(rows).zip(bins.clone().map(|bin| binned.items(bin))) {
        for slot in slots.filter(|&slot| !scene.elapsed[slot as usize].is_nan()) {
            if column[0].0.is_nan() {
                column.fill((0.0, slot));
            }
            for &(row, ns) in breakdown.of_rank(scene.rank_map.rank(slot)) {
                if let Some(cell) = column.get_mut(row as usize).filter(|cell| ns > cell.0 || cell.1 == slot)
                {
                    *cell = (ns, slot);
                }
            }
        }
    }
    let longest = breakdown.longest.into();
    let scale =
        if scene.is_difference { Scale::diverging(longest, "ns") } else { Scale::linear([longest], "ns") };
    let what = if is_sampled {
        "time in each function, estimated from samples"
    } else {
        "time in each task itself, or MPI function"
    };
    let caption = scene.quantity_name(format!("{what}, {}", scene.basis.describe()));
    let beside = legend::bar_in(canvas, &mut foot, 0.66, &scale, &caption);
    legend::swatches(canvas, beside, &legend::missing(canvas, scene.elapsed.iter().any(|ns| ns.is_nan())));

    // A thin top row shows the chosen metric, on the same colour scale as the Machine pane.
    let top = cut_top(&mut body, 18.0).with_max_y(zoom_area.area.top() + 11.0);
    let label = cut_top(&mut names, 18.0).with_max_y(top.bottom()).with_max_x(body.left() - 6.0);
    canvas.text_in(label, Align2::LEFT_CENTER, &scene.metric_name(), theme::NOTE);
    for (row, &(category, _)) in categories.iter().enumerate().take(rows) {
        let room = tile(names, [1, rows], row, 2.0).with_max_x(body.left() - 6.0);
        let (name, style) = (scene.category_name(category), theme::BODY.sized(11.0));
        let name = &Scene::fitted_name(&name, room.width(), |text| canvas.text_width(text, style));
        canvas.text_in(room, Align2::LEFT_CENTER, name, style);
    }
    canvas.clipped(zoom_area.area, |canvas| {
        for (column, slots) in cells.chunks(rows).zip(bins.clone().map(|bin| binned.items(bin))) {
            let whole = Rect::from_x_y_ranges(binned.span(&slots), zoom_area.area.y_range());
            let seam = if whole.width() > 10.0 { canvas.pixel } else { 0.0 };
            let across = whole.with_max_x(whole.right() - seam);
            canvas.cell(
                across.intersect(top),
                canvas.value_fill(scene.max_value(slots.clone()), &scene.scales.rank),
            );
            canvas.highlight_if_chosen(&slots, whole);
            canvas.hit_area(whole, slots.clone(), || scene.group_tooltip(slots.clone()));
            for (row, (&(ns, slot), &(category, _))) in column.iter().zip(categories).enumerate() {
                let (cell, fill) =
                    (tile(body, [1, rows], row, 2.0).intersect(across), canvas.value_fill(ns.into(), &scale));
                canvas.cell(cell, fill);
                if cell.width() > 40.0 {
                    canvas.text_if_fits(
                        cell,
                        Align2::CENTER_CENTER,
                        &scale.format(ns.into()),
                        theme::NOTE.readable_on(fill.colour),
                    );
                }
                canvas.hit_area(cell, (!ns.is_nan()).then_some(slot).into_iter(), || match ns.is_nan() {
                    true => "No data".into(),
                    false => format!(
                        "Rank {} · {}: {}",
                        scene.rank_map.rank(slot),
                        category.name(&scene.symbols, true),
                        scale.format(ns.into())
                    ),
                });
            }
        }
    });

    canvas.text_in(axis, Align2::LEFT_BOTTOM, "rank, by node", theme::NOTE);
    let widest = canvas.text_width(&binned.count.to_string(), theme::NOTE) + 8.0;
    let every = round_step(f64::from(widest) / binned.pitch, 1.0).max(1.0) as u32;
    let first = (bins.start * binned.bin_size).next_multiple_of(every);
    for slot in (first..(bins.end * binned.bin_size).min(binned.count)).step_by(every as usize) {
        let x = binned.span(&(slot..slot + 1)).center();
        if (body.left()..body.right() + 12.0 - widest / 2.0).contains(&x) && x < body.right() {
            canvas.text(
                pos2(x, axis.bottom()),
                Align2::CENTER_BOTTOM,
                &scene.rank_map.rank(slot).to_string(),
                theme::NOTE,
                99.0,
            );
        }
    }
    let how = if binned.bin_size > 1 {
        format!("highest of {}", count(binned.bin_size as usize, "rank"))
    } else {
        String::new()
    };
    (zoom_area, how)
}
