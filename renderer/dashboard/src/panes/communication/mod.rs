//! The Communication pane: a matrix of how much each rank sent to each other rank, or of how long each rank
//! waited for each other rank.
//!
//! Rows are senders and columns are receivers. Where cells would be too small to see, ranks are binned, and a
//! cell shows the busiest pair in it. Thin *margins* beside the matrix show each rank's value of the chosen
//! metric. A *slot* is a rank's index when ranks are sorted by switch and node. A *scene* is the analysed
//! data that one picture shows.

mod labels;
mod locality;
mod matrix;

use std::ops::Range;

use egui::{Align2, Vec2};
use rankscope_analysis::patterns::Pattern;
use rankscope_analysis::traffic::Pair;
use rankscope_config::view::{Measure, View};
use rankscope_model::communication::TrafficKind;

use self::matrix::{MARGIN, Matrix};
use super::{BinnedAxis, Pane, ZoomArea, legend};
use crate::canvas::Canvas;
use crate::layout::{cut_left, cut_top, fit};
use crate::scene::Scene;
use crate::theme;

/// Highlighted ranks are outlined across the whole matrix if they form at most this many ranges, and
/// otherwise only in the margins.
const MAX_CROSSES: usize = 4;

/// The visible bins of the last drawing.
#[derive(Default)]
pub(crate) struct BinCache {
    /// What the bins were made for: the scene's serial number, the visible rows and columns of bins, and the
    /// ranks in a bin.
    key: (u64, [Range<u32>; 2], u32),
    /// The busiest pair of each bin, row by row.
    bins: Vec<Option<Pair>>,
}

pub(crate) fn kind_name(kind: TrafficKind) -> &'static str {
    match kind {
        TrafficKind::PointToPoint => "point-to-point",
        TrafficKind::OneSided => "one-sided",
        TrafficKind::Collective => "collective",
    }
}

/// Names what the matrix shows, as in `point-to-point bytes`.
pub(crate) fn subject(scene: &Scene) -> String {
    match scene.traffic_filter.measure {
        Measure::Waiting => "who waits for whom".into(),
        measure => format!("{} {measure}", kind_name(scene.traffic_filter.kind)),
    }
}

/// The candidates for the note in the heading, longest first. They combine the detected communication
/// patterns, described or only named, with the text `rest`.
fn notes(scene: &Scene, rest: &str) -> [String; 4] {
    let joined = |words: fn(&Pattern) -> String, rest: &str| {
        let rest = Some(rest.to_owned()).filter(|rest| !rest.is_empty());
        scene.patterns.iter().map(words).chain(rest).collect::<Vec<_>>().join("; ")
    };
    let subject = if rest.is_empty() { String::new() } else { subject(scene) };
    [
        joined(Pattern::describe, rest),
        joined(Pattern::name, rest),
        joined(Pattern::name, &subject),
        rest.into(),
    ]
}

/// Draws the pane with its title and legend, and returns the part that can be zoomed.
pub(crate) fn show(
    canvas: &mut Canvas,
    pane: Pane,
    scene: &Scene,
    view: &View,
    cache: &mut BinCache,
) -> ZoomArea {
    let note = format!("{}, in {} order", subject(scene), scene.traffic_filter.order);
    let notes = notes(scene, if pane.has_menus { "" } else { &note });
    pane.title(canvas, "Communication", theme::TITLE, &notes.each_ref().map(String::as_str));
    let mut body = pane.body;
    let mut foot = legend::take_foot(&mut body);
    let count = scene.rank_map.all().end;
    let room = labels::LabelSpace::new(canvas, scene, body, view.zoom_communication.factor);
    cut_left(&mut body, room.size.x + MARGIN);
    cut_top(&mut body, room.size.y + MARGIN);
    let rect = fit(body, Vec2::splat(1.0));
    let [columns, rows] = [(0, rect.x_range()), (1, rect.y_range())].map(|(axis, room)| {
        BinnedAxis::new(count, room, view.zoom_communication.span(axis), canvas.least_bin)
    });
    let matrix = Matrix { rect, columns, rows };

    let mut caption = match scene.traffic_filter.measure {
        Measure::Time => "time in MPI".to_owned(),
        Measure::Waiting => "estimated waiting".to_owned(),
        measure => measure.to_string(),
    };
    caption +=
        &scene.traffic_filter.task.map_or(String::new(), |task| format!(" in {}", scene.symbols.name(task)));
    caption = scene.quantity_name(format!("{caption} {}", scene.basis.describe()));
    caption += if scene.is_difference { "" } else { ", log scale" };
    if matrix.rows.bin_size > 1 {
        let which = if scene.is_difference { "highest" } else { "busiest" };
        caption += &format!("; {which} pair of {0}×{0}", matrix.rows.bin_size);
    }
    let keys = [legend::key(canvas.palette.empty, "none")];
    let beside = legend::bar_in(canvas, &mut foot, 0.4, &scene.scales.traffic, &caption);
    let (keys_room, reach_room) = beside.split_left_right_at_x(beside.left() + 48.0);
    legend::swatches(canvas, keys_room, &keys);
    locality::show(canvas, reach_room.with_min_x(reach_room.left() + 12.0), scene);

    let key = (scene.serial, [matrix.rows.bins.clone(), matrix.columns.bins.clone()], matrix.rows.bin_size);
    if cache.key != key {
        let bins = scene.traffic.binned(key.1[0].clone(), key.1[1].clone(), key.2);
        *cache = BinCache { key, bins };
    }
    canvas.clipped(rect, |canvas| {
        cells(canvas, scene, &matrix, &cache.bins);
        labels::frame_nodes(canvas, scene, &matrix);
        if cache.bins.iter().all(Option::is_none) {
            let why = match scene.traffic_filter.measure {
                _ if count == 1 => "a single rank has no traffic",
                Measure::Waiting => "no waiting is known in these steps",
                _ => "no traffic of this kind in these steps",
            };
            canvas.text_in(rect, Align2::CENTER_CENTER, why, theme::NOTE);
        }
    });
    labels::show(canvas, scene, &matrix, &room);
    (0..2).for_each(|axis| margin(canvas, scene, &matrix, axis));
    highlights(canvas, scene, &matrix);
    ZoomArea::new(rect, f64::from(count) / 4.0)
}

/// The slots of the ranks in these rows or columns.
fn slots<'a>(scene: &'a Scene, rows: &Range<u32>) -> impl Iterator<Item = u32> + Clone + use<'a> {
    scene.traffic.order[rows.start as usize..rows.end as usize].iter().copied()
}

/// Draws the visible bins row by row. A row without data from any of its ranks is hatched.
fn cells(canvas: &mut Canvas, scene: &Scene, matrix: &Matrix, bins: &[Option<Pair>]) {
    let Matrix { rect, rows, columns } = matrix;
    let scale = &scene.scales.traffic;
    canvas.cell(*rect, canvas.palette.empty);
    let is_for_page = canvas.is_for_page();
    let seam = if rows.pitch > 12.0 { canvas.pixel } else { 0.0 };
    for (row, line) in rows.bins.clone().zip(bins.chunks(columns.bins.len().max(1))) {
        let senders = rows.items(row);
        let band = matrix.part(1, *rect, &senders);
        let has_data = slots(scene, &senders).any(|slot| !scene.elapsed[slot as usize].is_nan());
        if !has_data {
            canvas.cell(band, canvas.missing_fill());
        }
        for (column, pair) in columns.bins.clone().zip(line) {
            let Some(pair) = pair else { continue };
            let mut cell = matrix.cell(&senders, &columns.items(column));
            cell.max -= Vec2::splat(seam);
            let fill = canvas.value_fill(pair.value.into(), scale);
            canvas.cell(cell, fill);
            if cell.width() > 30.0 {
                let style = theme::BODY.sized((cell.width() / 5.6).clamp(8.0, 13.0)).readable_on(fill.colour);
                canvas.text_if_fits(cell, Align2::CENTER_CENTER, &scale.format(pair.value.into()), style);
            }
        }
        let column = canvas.input.pointer.map(|pointer| columns.bin_at(pointer.x));
        let pair = column.and_then(|column| *line.get(column.wrapping_sub(columns.bins.start) as usize)?);
        // A click selects the sender of the pair that is shown. A selection box selects all ranks in the rows
        // that it crosses.
        let chosen =
            pair.filter(|_| canvas.input.lasso.is_none()).map_or(senders.clone(), |it| it.row..it.row + 1);
        canvas.hit_area(band, slots(scene, &chosen), || match pair {
            Some(pair) => pair_tooltip(scene, pair),
            None => if has_data { "No traffic" } else { "No data" }.into(),
        });
        for (column, pair) in columns.bins.clone().zip(line).filter(|_| is_for_page) {
            if let &Some(pair) = pair {
                let cell = matrix.cell(&senders, &columns.items(column));
                canvas.hit_area(cell, slots(scene, &(pair.row..pair.row + 1)), || pair_tooltip(scene, pair));
            }
        }
    }
}

fn pair_tooltip(scene: &Scene, Pair { row, column, value }: Pair) -> String {
    let (amount, basis) = (scene.scales.traffic.format(value.into()), scene.basis.describe());
    let [row, column] = [row, column].map(|at| scene.rank_map.rank(scene.traffic.order[at as usize]));
    match scene.traffic_filter.measure {
        Measure::Waiting => format!("Rank {row} waits for rank {column}\n{basis}: {amount}"),
        _ => format!("Rank {row} → rank {column}\n{} {basis}: {amount}", subject(scene)),
    }
}

/// Draws the margin of the columns (axis 0) or the rows (axis 1). Each bin shows the highest value among its
/// ranks.
fn margin(canvas: &mut Canvas, scene: &Scene, matrix: &Matrix, axis: usize) {
    let (strip, binned) = (matrix.margins()[axis], matrix.binned(axis));
    canvas.clipped(strip, |canvas| {
        for items in binned.bins.clone().map(|bin| binned.items(bin)) {
            let (cell, slots) = (matrix.part(axis, strip, &items), slots(scene, &items));
            let most = slots.clone().fold(f64::NAN, |most, slot| most.max(scene.shown_values[slot as usize]));
            canvas.cell(cell, canvas.value_fill(most, &scene.scales.rank));
            if canvas.input.lasso.is_none_or(|lasso| lasso.size()[axis] < strip.size()[axis]) {
                canvas.hit_area(cell, slots.clone(), || scene.group_tooltip(slots));
            }
        }
    });
}

/// Outlines the rows and the columns of the hovered and the selected ranks.
fn highlights(canvas: &mut Canvas, scene: &Scene, matrix: &Matrix) {
    let bin_size = matrix.rows.bin_size;
    for axis in if canvas.is_for_page() { 0..2 } else { 0..0 } {
        let binned = matrix.binned(axis);
        for items in binned.bins.clone().map(|bin| binned.items(bin)) {
            canvas.add_page_rect(matrix.part(axis, matrix.rect, &items), slots(scene, &items), None);
        }
    }
    for (highlight, chosen) in canvas.highlighted_slots().filter(|(_, chosen)| !chosen.is_empty()) {
        let mut bins: Vec<u32> =
            chosen.slots().iter().map(|&slot| scene.traffic.rows[slot as usize] / bin_size).collect();
        bins.dedup();
        bins.sort_unstable();
        let stretches = bins.chunk_by(|a, b| b - a <= 1);
        let stretches: Vec<_> = stretches
            .map(|stretch| stretch[0] * bin_size..matrix.rows.items(stretch[stretch.len() - 1]).end)
            .collect();
        for axis in 0..2 {
            let strip = if stretches.len() <= MAX_CROSSES { matrix.rect } else { matrix.margins()[axis] };
            canvas.clipped(strip, |canvas| {
                stretches
                    .iter()
                    .for_each(|stretch| canvas.highlight(highlight, matrix.part(axis, strip, stretch)))
            });
        }
    }
}
