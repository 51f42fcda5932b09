//! What the matrix's rows and columns are: ranks, nodes or switches, whichever there is room to name.

use std::ops::Range;

use egui::{Align2, Rangef, Rect, Stroke, pos2, vec2};
use rankscope_config::view::{Measure, RankOrder};

use super::matrix::Matrix;
use crate::canvas::Canvas;
use crate::scale::round_step;
use crate::scene::Scene;
use crate::theme;

/// The room for one line of labels along the matrix.
const LINE: f32 = 14.0;
/// A node or a switch is named where its rows take this many points.
const LEAST_NAMED: f32 = 44.0;

pub(crate) struct Room {
    pub(crate) size: egui::Vec2,
    /// The width of a rank's number.
    rank: f32,
    with_names: bool,
}

impl Room {
    pub(crate) fn new(canvas: &Canvas, scene: &Scene, body: Rect, zoom: f64) -> Self {
        let last = scene.site.slots_by_rank().next_back().map_or(0, |slot| scene.site.rank(slot));
        let rank = canvas.width(&"0".repeat(last.to_string().len()), theme::NOTE) + 4.0;
        let length = body.size().min_elem() * zoom as f32;
        let nodes = scene.site.switches[0].used;
        let has_names = nodes > 1 && (scene.site.has_switches() || length / nodes as f32 > LEAST_NAMED);
        let with_names = scene.filter.order == RankOrder::Node && has_names;
        let lines = if with_names { 2.0 * LINE } else { LINE };
        Self { size: vec2(lines + rank + 5.0, lines + LINE), rank, with_names }
    }
}

/// The names and rows of the nodes, and then of each level of switches above them.
fn levels(scene: &Scene, rows: &Range<u32>) -> impl Iterator<Item = Vec<(String, Range<u32>)>> {
    let site = &scene.site;
    let rows = rows.clone();
    (0..4).map(move |level| {
        let (mut found, mut row) = (Vec::new(), rows.start);
        // More than this could not be told apart.
        while row < rows.end && found.len() <= 64 {
            let host = site.host(row);
            let above =
                std::iter::successors(Some(host.switch), |&at| Some(site.switches[at as usize].parent));
            let switch = above.take(level).last().filter(|&switch| switch != 0);
            let (name, slots) = match switch.map(|switch| &site.switches[switch as usize]) {
                Some(switch) => (&switch.name, &switch.slots),
                None => (&host.name, &host.slots),
            };
            found.push((name.clone(), slots.clone()));
            row = slots.end;
        }
        found
    })
}

/// The lowest level whose members in sight are, as a rule, `least` points long.
fn level_of(scene: &Scene, matrix: &Matrix, axis: usize, least: f32) -> Vec<(String, Range<u32>)> {
    let ruler = matrix.ruler(axis);
    let rows = ruler.bins.start * ruler.side..(ruler.bins.end * ruler.side).min(ruler.count);
    let fits = |level: &Vec<_>| level.len().saturating_sub(1) as f32 * least <= matrix.rect.width();
    levels(scene, &rows).find(fits).unwrap_or_default()
}

/// Frames the traffic that stays on a node, or where nodes are too small, under a switch.
pub(crate) fn frame_nodes(canvas: &Canvas, scene: &Scene, matrix: &Matrix) {
    if scene.filter.order == RankOrder::Node && scene.site.switches[0].used > 1 {
        for (_, rows) in level_of(scene, matrix, 1, 20.0) {
            canvas.outline(matrix.cell(&rows, &rows), Stroke::new(canvas.pixel, canvas.palette.muted));
        }
    }
}

pub(crate) fn show(canvas: &mut Canvas, scene: &Scene, matrix: &Matrix, room: &Room) {
    let (corner, centre) = (matrix.margin_corner(), matrix.rect.center());
    let outer = corner - room.size + vec2(LINE, LINE) / 2.0;
    let [rows, columns] = if scene.filter.measure == Measure::Waiting {
        ["waiting rank", "late rank"]
    } else {
        ["sender", "receiver"]
    };
    canvas.text(pos2(centre.x, outer.y), Align2::CENTER_CENTER, columns, theme::NOTE, 99.0);
    canvas.upright(pos2(outer.x, centre.y), rows, theme::NOTE, 99.0);
    for axis in 0..2 {
        let (ruler, sight) = (matrix.ruler(axis), Rangef::new(matrix.rect.min[axis], matrix.rect.max[axis]));
        let needed = if axis == 0 { room.rank + 1.0 } else { LINE - 2.0 };
        let every = if ruler.pitch >= needed.into() {
            1.0
        } else {
            round_step(f64::from(needed.max(room.rank) + 10.0) / ruler.pitch, 1.0)
        };
        let first = (ruler.bins.start * ruler.side).next_multiple_of(every.max(1.0) as u32);
        for row in (first..(ruler.bins.end * ruler.side).min(ruler.count)).step_by(every.max(1.0) as usize) {
            let (slot, middle) = (scene.traffic.order[row as usize], ruler.span(&(row..row + 1)).center());
            let (at, align) = match axis {
                0 => (pos2(middle, corner.y - 1.0), Align2::CENTER_BOTTOM),
                _ => (pos2(corner.x - 3.0, middle), Align2::RIGHT_CENTER),
            };
            if sight.contains(middle) && (axis == 1 || middle + room.rank / 2.0 < sight.max + 12.0) {
                let label = canvas.text(at, align, &scene.site.rank(slot).to_string(), theme::NOTE, 99.0);
                canvas.target(label, slot..slot + 1, || scene.rank_tooltip(slot));
            }
        }
        for (name, rows) in
            if room.with_names { level_of(scene, matrix, axis, LEAST_NAMED) } else { Vec::new() }
        {
            let span = ruler.span(&rows).intersection(sight);
            match axis {
                _ if canvas.width(&name, theme::NOTE).min(70.0) > span.span() - 4.0 => {}
                0 => {
                    _ = canvas.text(
                        pos2(span.center(), outer.y + LINE),
                        Align2::CENTER_CENTER,
                        &name,
                        theme::NOTE,
                        span.span() - 4.0,
                    )
                }
                _ => {
                    canvas.upright(pos2(outer.x + LINE, span.center()), &name, theme::NOTE, span.span() - 4.0)
                }
            }
        }
    }
}
