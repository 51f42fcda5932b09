//! A bar for each rank that shows where its time went, beside a tile with its value of the chosen metric.

use egui::{Align2, Color32, Rect, vec2};
use rankscope_model::analysis::breakdown::Piece;
use rankscope_model::text::{count, duration};

use super::legend;
use crate::canvas::Canvas;
use crate::layout::{cut_bottom, cut_left, cut_top, tile};
use crate::scene::Scene;
use crate::theme;

const TALLEST_ROW: f32 = 84.0;

/// Pieces of time that share a colour.
struct Band {
    name: String,
    colour: Color32,
    pieces: Vec<Piece>,
}

/// The strip's tasks, other compute, the costliest MPI functions, and the other functions.
fn bands(scene: &Scene) -> Vec<Band> {
    let pieces = || scene.breakdown.means.iter().map(|&(piece, _)| piece);
    let is_mpi = |piece: &Piece| matches!(piece, Piece::Function(_));
    let alone = |piece, colour| Band { name: scene.piece_name(piece), colour, pieces: vec![piece] };
    let tasks: Vec<Piece> = scene.strip.tasks.iter().map(|&task| Piece::Task(task)).collect();
    let mut bands: Vec<Band> = tasks.iter().map(|&task| alone(task, scene.task_colour(task))).collect();
    let untasked = pieces().filter(|piece| !is_mpi(piece) && !tasks.contains(piece)).collect();
    bands.push(Band { pieces: untasked, ..alone(Piece::Untasked, scene.task_colour(Piece::Untasked)) });

    let mut functions: Vec<Piece> = pieces().filter(is_mpi).collect();
    let others =
        functions.split_off(functions.len().min(if tasks.is_empty() { theme::FUNCTIONS.len() } else { 2 }));
    // By id, so that a function keeps its colour when it overtakes another.
    functions.sort();
    bands.extend(
        functions.into_iter().zip(theme::FUNCTIONS).map(|(function, colour)| alone(function, colour)),
    );
    bands.extend((!others.is_empty()).then(|| Band {
        name: "other MPI".into(),
        colour: theme::MPI,
        pieces: others,
    }));
    bands
}

pub fn show(canvas: &mut Canvas, mut body: Rect, scene: &Scene, ranks: &[u32]) {
    let bands = bands(scene);
    let keys: Vec<_> = bands.iter().map(|band| legend::key(band.colour, &band.name)).collect();
    for keys in keys.chunks(keys.len().div_ceil(keys.len().div_ceil(4))).rev() {
        legend::swatches(canvas, cut_bottom(&mut body, 16.0), keys);
    }
    cut_bottom(&mut body, 4.0);

    let per_row = (ranks.len() as f32 * 3.0 * canvas.pixel() / body.height()).ceil().max(1.0) as usize;
    if per_row > 1 {
        let note = format!("each row shows the highest of {}", count(per_row, "rank"));
        canvas.text_in(cut_top(&mut body, 16.0), Align2::LEFT_TOP, &note, theme::NOTE);
    }
    let rows = ranks.len().div_ceil(per_row);
    let body =
        Rect::from_center_size(body.center(), body.size().min(vec2(f32::MAX, TALLEST_ROW * rows as f32)));
    let gap = (body.height() / rows as f32 / 7.0).floor().min(6.0);
    let longest = scene.breakdown.ranks.values().map(|own| own.values().sum()).fold(1.0, f64::max);
    let widest_name = canvas.width(&format!("r{}", ranks.iter().max().unwrap_or(&0)), theme::BODY);
    for (index, group) in ranks.chunks(per_row).enumerate() {
        let Some(rank) = scene.worst(group.iter().copied()) else { continue };
        let whole = tile(body, [1, rows], index, gap);
        canvas.target(whole, Some(rank), || scene.rank_tooltip(rank));
        let mut row = whole;
        canvas.label(
            cut_left(&mut row, widest_name + 8.0),
            Align2::LEFT_CENTER,
            &format!("r{rank}"),
            theme::BODY,
        );
        canvas.mark_if(group, row.expand(1.0));
        let (value, fill) = (cut_left(&mut row, 66.0), scene.rank_fill(rank));
        canvas.cell(value, fill);
        canvas.label(
            value,
            Align2::CENTER_CENTER,
            &scene.rank_value(rank),
            theme::NOTE.coloured(theme::ink_on(fill.colour)),
        );
        cut_left(&mut row, 6.0);
        let width = row.width();
        for band in &bands {
            let ns: f64 = band.pieces.iter().map(|&piece| scene.breakdown.value(rank, piece)).sum();
            let piece = cut_left(&mut row, width * (ns / longest) as f32);
            canvas.cell(piece, band.colour);
            let ink = theme::NOTE.coloured(theme::ink_on(band.colour));
            canvas.label(piece.shrink2(vec2(3.0, 0.0)), Align2::CENTER_CENTER, &duration(ns), ink);
            let basis = scene.slice.basis().describe();
            canvas.target(piece, Some(rank), || {
                format!("Rank {rank} · {}: {} {basis}", band.name, duration(ns))
            });
        }
    }
}
