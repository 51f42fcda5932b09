//! Labels the rows and the columns of the communication matrix: with rank numbers, and with the names of
//! nodes or switches where there is room.
//!
//! Axis 0 is the columns, and axis 1 the rows. In node order, a row's index is the rank's *slot*, so each
//! node and each switch is a range of rows.
//!
//! A *scene* is the analysed data that one picture shows.

use std::ops::Range;

use egui::{Align2, Rangef, Rect, Stroke, pos2, vec2};
use rankscope_config::view::{Measure, RankOrder};

use super::matrix::Matrix;
use crate::canvas::Canvas;
use crate::scale::round_step;
use crate::scene::Scene;
use crate::theme;

/// The height of one line of labels along the matrix.
const LINE_HEIGHT: f32 = 14.0;
/// Nodes or switches are named if their rows take at least this many points.
const MIN_NAMED: f32 = 44.0;

/// The space that the labels need.
pub(crate) struct LabelSpace {
    /// The width of the labels left of the matrix, and the height of those above it.
    pub(crate) size: egui::Vec2,
    /// The width of the longest rank number.
    rank: f32,
    /// Whether there is a line for the names of nodes or switches.
    with_names: bool,
}

impl LabelSpace {
    /// Measures the labels of a matrix that is to fill `body` at this `zoom`.
    pub(crate) fn new(canvas: &Canvas, scene: &Scene, body: Rect, zoom: f64) -> Self {
        let last = scene.rank_map.slots_by_rank().next_back().map_or(0, |slot| scene.rank_map.rank(slot));
        let rank = canvas.text_width(&"0".repeat(last.to_string().len()), theme::NOTE) + 4.0;
        let length = body.size().min_elem() * zoom as f32;
        // Switch 0 is the root of the network, so its `used` is the number of nodes in the job.
        let nodes = scene.rank_map.switches[0].used;
        let has_names = nodes > 1 && (scene.rank_map.has_switches() || length / nodes as f32 > MIN_NAMED);
        let with_names = scene.traffic_filter.order == RankOrder::Node && has_names;
        let lines = if with_names { 2.0 * LINE_HEIGHT } else { LINE_HEIGHT };
        Self { size: vec2(lines + rank + 5.0, lines + LINE_HEIGHT), rank, with_names }
    }
}

/// For each level of the network, starting with the nodes, the names and the rows of its members within
/// `rows`.
fn levels(scene: &Scene, rows: &Range<u32>) -> impl Iterator<Item = Vec<(String, Range<u32>)>> {
    let rank_map = &scene.rank_map;
    let rows = rows.clone();
    (0..4).map(move |level| {
        let (mut found, mut row) = (Vec::new(), rows.start);
        // More names than this could never fit, so the search stops there.
        while row < rows.end && found.len() <= 64 {
            let host = rank_map.host(row);
            let above =
                std::iter::successors(Some(host.switch), |&at| Some(rank_map.switches[at as usize].parent));
            let switch = above.take(level).last().filter(|&switch| switch != 0);
            let (name, slots) = match switch.map(|switch| &rank_map.switches[switch as usize]) {
                Some(switch) => (&switch.name, &switch.slots),
                None => (&host.name, &host.slots),
            };
            found.push((name.clone(), slots.clone()));
            row = slots.end;
        }
        found
    })
}

/// The names and the rows of the lowest level whose visible members are, on average, at least `least` points
/// long.
fn lowest_fitting_level(
    scene: &Scene,
    matrix: &Matrix,
    axis: usize,
    least: f32,
) -> Vec<(String, Range<u32>)> {
    let binned = matrix.binned(axis);
    let rows = binned.bins.start * binned.bin_size..(binned.bins.end * binned.bin_size).min(binned.count);
    let fits = |level: &Vec<_>| level.len().saturating_sub(1) as f32 * least <= matrix.rect.width();
    levels(scene, &rows).find(fits).unwrap_or_default()
}

/// Outlines the squares on the diagonal whose traffic stays within a node. If nodes are too small, it
/// outlines switches.
pub(crate) fn frame_nodes(canvas: &Canvas, scene: &Scene, matrix: &Matrix) {
    // The root switch, number 0, counts all nodes of the job.
    if scene.traffic_filter.order == RankOrder::Node && scene.rank_map.switches[0].used > 1 {
        for (_, rows) in lowest_fitting_level(scene, matrix, 1, 20.0) {
            canvas.outline(matrix.cell(&rows, &rows), Stroke::new(canvas.pixel, canvas.palette.muted));
        }
    }
}

/// Writes the titles of both axes, the rank numbers, and the names of nodes or switches.
pub(crate) fn show(canvas: &mut Canvas, scene: &Scene, matrix: &Matrix, room: &LabelSpace) {
    let (corner, centre) = (matrix.margin_corner(), matrix.rect.center());
    let outer = corner - room.size + vec2(LINE_HEIGHT, LINE_HEIGHT) / 2.0;
    let [rows, columns] = if scene.traffic_filter.measure == Measure::Waiting {
        ["waiting rank", "late rank"]
    } else {
        ["sender", "receiver"]
    };
    canvas.text(pos2(centre.x, outer.y), Align2::CENTER_CENTER, columns, theme::NOTE, 99.0);
    canvas.vertical_text(pos2(outer.x, centre.y), rows, theme::NOTE, 99.0);
    for axis in 0..2 {
        let (binned, sight) =
            (matrix.binned(axis), Rangef::new(matrix.rect.min[axis], matrix.rect.max[axis]));
        let needed = if axis == 0 { room.rank + 1.0 } else { LINE_HEIGHT - 2.0 };
        let every = if binned.pitch >= needed.into() {
            1.0
        } else {
            round_step(f64::from(needed.max(room.rank) + 10.0) / binned.pitch, 1.0)
        };
        let first = (binned.bins.start * binned.bin_size).next_multiple_of(every.max(1.0) as u32);
        for row in
            (first..(binned.bins.end * binned.bin_size).min(binned.count)).step_by(every.max(1.0) as usize)
        {
            let (slot, middle) = (scene.traffic.order[row as usize], binned.span(&(row..row + 1)).center());
            let (at, align) = match axis {
                0 => (pos2(middle, corner.y - 1.0), Align2::CENTER_BOTTOM),
                _ => (pos2(corner.x - 3.0, middle), Align2::RIGHT_CENTER),
            };
            if sight.contains(middle) && (axis == 1 || middle + room.rank / 2.0 < sight.max + 12.0) {
                let label = canvas.text(at, align, &scene.rank_map.rank(slot).to_string(), theme::NOTE, 99.0);
                canvas.hit_area(label, slot..slot + 1, || scene.rank_tooltip(slot));
            }
        }
        for (name, rows) in
            if room.with_names { lowest_fitting_level(scene, matrix, axis, MIN_NAMED) } else { Vec::new() }
        {
            let span = binned.span(&rows).intersection(sight);
            match axis {
                _ if canvas.text_width(&name, theme::NOTE).min(70.0) > span.span() - 4.0 => {}
                0 => {
                    _ = canvas.text(
                        pos2(span.center(), outer.y + LINE_HEIGHT),
                        Align2::CENTER_CENTER,
                        &name,
                        theme::NOTE,
                        span.span() - 4.0,
                    )
                }
                _ => canvas.vertical_text(
                    pos2(outer.x + LINE_HEIGHT, span.center()),
                    &name,
                    theme::NOTE,
                    span.span() - 4.0,
                ),
            }
        }
    }
}
