//! The Communication pane: who sent how much to whom.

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
use super::{Pane, Ruler, Stage, legend};
use crate::canvas::{Canvas, LEAST_CELL};
use crate::layout::{cut_left, cut_top, fit};
use crate::scene::Scene;
use crate::theme;

/// With more separate runs of chosen ranks than this, they are marked in the margins alone.
const MOST_CROSSES: usize = 4;

/// The bins that were last in sight.
#[derive(Default)]
pub(crate) struct Memory {
    key: (u64, [Range<u32>; 2], u32),
    bins: Vec<Option<Pair>>,
}

pub(crate) fn kind_name(kind: TrafficKind) -> &'static str {
    match kind {
        TrafficKind::PointToPoint => "point-to-point",
        TrafficKind::OneSided => "one-sided",
        TrafficKind::Collective => "collective",
    }
}

/// `point-to-point bytes`.
pub(crate) fn subject(scene: &Scene) -> String {
    match scene.filter.measure {
        Measure::Waiting => "who waits for whom".into(),
        measure => format!("{} {measure}", kind_name(scene.filter.kind)),
    }
}

/// With the patterns in full, by name, and without them.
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

pub(crate) fn show(
    canvas: &mut Canvas,
    pane: Pane,
    scene: &Scene,
    view: &View,
    memory: &mut Memory,
) -> Stage {
    let note = format!("{}, in {} order", subject(scene), scene.filter.order);
    let notes = notes(scene, if pane.has_menus { "" } else { &note });
    pane.title(canvas, "Communication", theme::TITLE, &notes.each_ref().map(String::as_str));
    let mut body = pane.body;
    let mut foot = legend::take_foot(&mut body);
    let count = scene.site.all().end;
    let room = labels::Room::new(canvas, scene, body, view.zoom_communication.factor);
    cut_left(&mut body, room.size.x + MARGIN);
    cut_top(&mut body, room.size.y + MARGIN);
    let rect = fit(body, Vec2::splat(1.0));
    let [columns, rows] = [(0, rect.x_range()), (1, rect.y_range())].map(|(axis, room)| {
        Ruler::new(count, room, view.zoom_communication.span(axis), LEAST_CELL * canvas.pixel)
    });
    let matrix = Matrix { rect, columns, rows };

    let mut caption = match scene.filter.measure {
        Measure::Time => "time in MPI".to_owned(),
        Measure::Waiting => "estimated waiting".to_owned(),
        measure => measure.to_string(),
    };
    caption += &scene.filter.task.map_or(String::new(), |task| format!(" in {}", scene.symbols.name(task)));
    caption = scene.as_shown(format!("{caption} {}", scene.basis.describe()));
    caption += if scene.is_difference { "" } else { ", log scale" };
    if matrix.rows.side > 1 {
        let which = if scene.is_difference { "highest" } else { "busiest" };
        caption += &format!("; {which} pair of {0}×{0}", matrix.rows.side);
    }
    let keys = [legend::key(canvas.palette.void, "none")];
    let beside = legend::bar_in(canvas, &mut foot, 0.4, &scene.scales.traffic, &caption);
    let (keys_room, reach_room) = beside.split_left_right_at_x(beside.left() + 48.0);
    legend::swatches(canvas, keys_room, &keys);
    locality::show(canvas, reach_room.with_min_x(reach_room.left() + 12.0), scene);

    let key = (scene.serial, [matrix.rows.bins.clone(), matrix.columns.bins.clone()], matrix.rows.side);
    if memory.key != key {
        let bins = scene.traffic.binned(key.1[0].clone(), key.1[1].clone(), key.2);
        *memory = Memory { key, bins };
    }
    canvas.clipped(rect, |canvas| {
        cells(canvas, scene, &matrix, &memory.bins);
        labels::frame_nodes(canvas, scene, &matrix);
        if memory.bins.iter().all(Option::is_none) {
            let why = match scene.filter.measure {
                _ if count == 1 => "one rank has nobody to send to",
                Measure::Waiting => "no waiting is known here",
                _ => "no such traffic here",
            };
            canvas.text_in(rect, Align2::CENTER_CENTER, why, theme::NOTE);
        }
    });
    labels::show(canvas, scene, &matrix, &room);
    (0..2).for_each(|axis| margin(canvas, scene, &matrix, axis));
    marks(canvas, scene, &matrix);
    Stage::new(rect, f64::from(count) / 4.0)
}

fn slots<'a>(scene: &'a Scene, rows: &Range<u32>) -> impl Iterator<Item = u32> + Clone + use<'a> {
    scene.traffic.order[rows.start as usize..rows.end as usize].iter().copied()
}

fn cells(canvas: &mut Canvas, scene: &Scene, matrix: &Matrix, bins: &[Option<Pair>]) {
    let Matrix { rect, rows, columns } = matrix;
    let scale = &scene.scales.traffic;
    canvas.cell(*rect, canvas.palette.void);
    let seam = if rows.pitch > 12.0 { canvas.pixel } else { 0.0 };
    for (row, line) in rows.bins.clone().zip(bins.chunks(columns.bins.len().max(1))) {
        let senders = rows.things(row);
        let band = matrix.part(1, *rect, &senders);
        let heard = slots(scene, &senders).any(|slot| !scene.elapsed[slot as usize].is_nan());
        if !heard {
            canvas.cell(band, canvas.missing());
        }
        for (column, pair) in columns.bins.clone().zip(line) {
            let Some(pair) = pair else { continue };
            let mut cell = matrix.cell(&senders, &columns.things(column));
            cell.max -= Vec2::splat(seam);
            let fill = canvas.fill(pair.value.into(), scale);
            canvas.cell(cell, fill);
            if cell.width() > 30.0 {
                let style = theme::BODY.sized((cell.width() / 5.6).clamp(8.0, 13.0)).on(fill.colour);
                canvas.label(cell, Align2::CENTER_CENTER, &scale.show(pair.value.into()), style);
            }
        }
        let column = canvas.hand.pointer.map_or(0, |pointer| columns.bin_at(pointer.x));
        let pair = line.get(column.wrapping_sub(columns.bins.start) as usize).copied().flatten();
        let rank = |row: u32| scene.site.rank(scene.traffic.order[row as usize]);
        // A click takes the sender that is shown, and a box all that it crosses.
        let chosen =
            pair.filter(|_| canvas.hand.lasso.is_none()).map_or(senders.clone(), |it| it.row..it.row + 1);
        canvas.target(band, slots(scene, &chosen), || match pair {
            Some(Pair { row, column, value }) => {
                let (amount, basis) = (scale.show(value.into()), scene.basis.describe());
                let (row, column) = (rank(row), rank(column));
                match scene.filter.measure {
                    Measure::Waiting => format!("Rank {row} waits for rank {column}\n{basis}: {amount}"),
                    _ => format!("Rank {row} → rank {column}\n{} {basis}: {amount}", subject(scene)),
                }
            }
            None => if heard { "No traffic" } else { "No data" }.into(),
        });
    }
}

/// The chosen metric, for each column or each row.
fn margin(canvas: &mut Canvas, scene: &Scene, matrix: &Matrix, axis: usize) {
    let (strip, ruler) = (matrix.margins()[axis], matrix.ruler(axis));
    canvas.clipped(strip, |canvas| {
        for things in ruler.bins.clone().map(|bin| ruler.things(bin)) {
            let (cell, slots) = (matrix.part(axis, strip, &things), slots(scene, &things));
            let most = slots.clone().fold(f64::NAN, |most, slot| most.max(scene.values[slot as usize]));
            canvas.cell(cell, canvas.fill(most, &scene.scales.rank));
            if canvas.hand.lasso.is_none_or(|lasso| lasso.size()[axis] < strip.size()[axis]) {
                canvas.target(cell, slots.clone(), || scene.group_tooltip(slots));
            }
        }
    });
}

fn marks(canvas: &mut Canvas, scene: &Scene, matrix: &Matrix) {
    let side = matrix.rows.side;
    for (mark, chosen) in canvas.chosen().into_iter().filter(|(_, chosen)| !chosen.is_empty()) {
        let mut bins: Vec<u32> =
            chosen.slots().iter().map(|&slot| scene.traffic.rows[slot as usize] / side).collect();
        bins.dedup();
        bins.sort_unstable();
        let runs = bins.chunk_by(|a, b| b - a <= 1);
        let runs: Vec<_> =
            runs.map(|run| run[0] * side..matrix.rows.things(run[run.len() - 1]).end).collect();
        for axis in 0..2 {
            let strip = if runs.len() <= MOST_CROSSES { matrix.rect } else { matrix.margins()[axis] };
            canvas.clipped(strip, |canvas| {
                runs.iter().for_each(|run| canvas.mark(mark, matrix.part(axis, strip, run)))
            });
        }
    }
}
