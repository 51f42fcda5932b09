//! The detail pane: the selected rank against the mean, or else the ranks side by side.

use egui::{Align2, Rect};
use rankscope_model::analysis::breakdown::Piece;
use rankscope_model::text::{count, duration};

use super::{heading, rank_bars};
use crate::canvas::Canvas;
use crate::layout::{cut_left, cut_right, cut_top};
use crate::scene::Scene;
use crate::theme::{self, Type};

const MOST_RANKS: usize = 10;
const ROW: f32 = 20.0;

pub fn show(canvas: &mut Canvas, panel: Rect, scene: &Scene, selected: Option<u32>) {
    if let Some(rank) = selected {
        return one_rank(canvas, panel, scene, rank);
    }
    if scene.ranks.len() <= MOST_RANKS && !super::application::shows_rank_bars(scene) {
        let note =
            format!("{}, then where the time went, {}", scene.metric_name(), scene.slice.basis().describe());
        let body = heading(canvas, panel, "Ranks", theme::TITLE, &note);
        return rank_bars::show(canvas, body, scene, &scene.ranks.keys().copied().collect::<Vec<_>>());
    }
    if let Some(rank) = canvas.marked.or_else(|| scene.worst(scene.ranks.keys().copied())) {
        one_rank(canvas, panel, scene, rank);
    }
}

fn one_rank(canvas: &mut Canvas, panel: Rect, scene: &Scene, rank: u32) {
    let patches = scene.projection.patches.iter().filter(|patch| patch.owner == rank).count();
    let mut note = scene.whereabouts(rank);
    if patches > 0 {
        note += &format!(" · {}", count(patches, "patch"));
    }
    let (title, style) = if canvas.marked == Some(rank) {
        (format!("Rank {rank}"), theme::TITLE.coloured(theme::SELECTION))
    } else {
        (format!("Rank {rank}, the highest"), theme::TITLE)
    };
    let mut body = heading(canvas, panel, &title, style, &note);
    let basis = format!("time {}", scene.slice.basis().describe());
    columns(canvas, cut_top(&mut body, 16.0), [&basis, "this rank", "mean", "× mean"], theme::NOTE);

    let own = |piece: Piece| scene.breakdown.value(rank, piece);
    let mut pieces = scene.breakdown.means.clone();
    pieces.sort_by(|a, b| own(b.0).max(b.1).total_cmp(&own(a.0).max(a.1)));
    pieces.truncate((body.height() / ROW) as usize);
    let longest = pieces.iter().map(|&(piece, _)| own(piece)).fold(1.0, f64::max);
    for (piece, mean) in pieces {
        let ratio = if mean > 0.0 { format!("{:.2}", own(piece) / mean) } else { String::new() };
        let texts = [&*scene.piece_name(piece), &duration(own(piece)), &duration(mean), &ratio];
        let room = columns(canvas, cut_top(&mut body, ROW), texts, theme::BODY).shrink2(egui::vec2(0.0, 5.0));
        let bar = room.with_max_x(room.left() + room.width() * (own(piece) / longest) as f32);
        canvas.cell(bar, scene.task_colour(piece));
    }
}

/// Writes a row of the table, and returns the room for its bar.
fn columns(canvas: &Canvas, mut row: Rect, [name, own, mean, ratio]: [&str; 4], style: Type) -> Rect {
    canvas.text_in(cut_left(&mut row, 130.0), Align2::LEFT_CENTER, name, style);
    canvas.text_in(cut_right(&mut row, 56.0), Align2::RIGHT_CENTER, ratio, style);
    canvas.text_in(cut_right(&mut row, 66.0), Align2::RIGHT_CENTER, mean, style.coloured(theme::MUTED));
    canvas.text_in(cut_right(&mut row, 66.0), Align2::RIGHT_CENTER, own, style);
    row.with_min_x(row.left() + 6.0)
}
