//! A bar for each rank that shows where its time went, beside a tile with its value of the chosen metric.

use egui::{Align2, Color32, Rect, vec2};
use rankscope_model::text::{count, duration};
use rankscope_model::time_category::TimeCategory;

use super::{Ruler, Stage, legend};
use crate::canvas::{Canvas, LEAST_CELL};
use crate::layout::{cut_bottom, cut_left, cut_top};
use crate::scale::Scale;
use crate::scene::Scene;
use crate::theme::{self, Palette};

const TALLEST_ROW: f32 = 84.0;

/// Pieces of time that share a colour.
struct Band {
    name: String,
    colour: Color32,
    pieces: Vec<TimeCategory>,
}

/// The strip's tasks, other compute, the costliest MPI functions, and the other functions.
fn bands(scene: &Scene, palette: &Palette) -> Vec<Band> {
    let pieces = || scene.breakdown.means.iter().map(|&(piece, _)| piece);
    let is_mpi = |piece: &TimeCategory| matches!(piece, TimeCategory::Function(_));
    let alone = |piece, colour| Band { name: scene.piece_name(piece), colour, pieces: vec![piece] };
    let tasks: Vec<TimeCategory> = scene.strip.tasks.iter().map(|&task| TimeCategory::Task(task)).collect();
    let mut bands: Vec<Band> =
        tasks.iter().map(|&task| alone(task, scene.piece_colour(task, palette))).collect();
    let untasked = pieces().filter(|piece| !is_mpi(piece) && !tasks.contains(piece)).collect();
    bands.push(Band {
        pieces: untasked,
        ..alone(TimeCategory::Untasked, scene.piece_colour(TimeCategory::Untasked, palette))
    });

    let mut functions: Vec<TimeCategory> = pieces().filter(is_mpi).collect();
    let others =
        functions.split_off(functions.len().min(if tasks.is_empty() { theme::FUNCTIONS.len() } else { 2 }));
    // By id, so that a function keeps its colour when it overtakes another.
    functions.sort();
    bands.extend(
        functions.into_iter().zip(theme::FUNCTIONS).map(|(function, colour)| alone(function, colour)),
    );
    bands.extend((!others.is_empty()).then(|| Band {
        name: "other MPI".into(),
        colour: palette.mpi,
        pieces: others,
    }));
    bands.iter_mut().for_each(|band| band.pieces.sort());
    bands
}

/// Shows the ranks, in node order, that lie in this `span` of fractions of them all, with these `values`.
pub(crate) fn show(
    canvas: &mut Canvas,
    mut body: Rect,
    scene: &Scene,
    span: [f64; 2],
    (values, scale): (&[f64], &Scale),
) -> Stage {
    let bands = bands(scene, canvas.palette);
    let keys: Vec<_> = bands.iter().map(|band| legend::key(band.colour, &band.name)).collect();
    for keys in keys.chunks(keys.len().div_ceil(keys.len().div_ceil(4))).rev() {
        legend::swatches(canvas, cut_bottom(&mut body, 15.0), keys);
    }
    cut_bottom(&mut body, 4.0);

    let ranks = scene.site.all().end;
    let least = LEAST_CELL * canvas.pixel;
    let note = (ranks as f32 * least > body.height()).then(|| cut_top(&mut body, 16.0));
    let body =
        Rect::from_center_size(body.center(), body.size().min(vec2(f32::MAX, TALLEST_ROW * ranks as f32)));
    let ruler = Ruler::new(ranks, body.y_range(), span, least);
    if let Some(note) = note.filter(|_| ruler.side > 1) {
        let text = format!("each row shows the highest of {}", count(ruler.side as usize, "rank"));
        canvas.text_in(note, Align2::LEFT_TOP, &text, theme::NOTE);
    }
    let gap = if ruler.pitch < 7.0 { 0.0 } else { (ruler.pitch as f32 / 7.0).clamp(1.5 * canvas.pixel, 6.0) };
    let longest = scene.elapsed.iter().fold(1.0, |most, &ns| ns.max(most));
    let last = scene.site.slots_by_rank().next_back().map_or(0, |slot| scene.site.rank(slot));
    let names = canvas.width(&format!("r{last}"), theme::BODY) + 8.0;
    canvas.clipped(body, |canvas| {
        for slots in ruler.bins.clone().map(|bin| ruler.things(bin)) {
            let Some(slot) = scene.worst(slots.clone()) else { continue };
            let mut row = Rect::from_x_y_ranges(body.x_range(), ruler.span(&slots));
            canvas.target(row, slots.clone(), || scene.group_tooltip(slots.clone()));
            let name = format!("r{}", scene.site.rank(slot));
            let room = cut_left(&mut row, names);
            canvas.label(
                room,
                Align2::LEFT_CENTER,
                &name,
                theme::BODY.sized(room.height().clamp(8.0, theme::BODY.size)),
            );
            canvas.mark_if(&slots, row);
            bar(
                canvas,
                row.shrink2(vec2(0.0, gap / 2.0)),
                scene,
                slot,
                (values[slot as usize], scale),
                &bands,
                longest,
            );
        }
    });
    Stage::new(body, f64::from(ranks) / 8.0)
}

fn bar(
    canvas: &mut Canvas,
    mut row: Rect,
    scene: &Scene,
    slot: u32,
    (value, scale): (f64, &Scale),
    bands: &[Band],
    longest: f64,
) {
    let rank = scene.site.rank(slot);
    let (tile, fill) = (cut_left(&mut row, 66.0), canvas.fill(value, scale));
    canvas.cell(tile, fill);
    canvas.label(tile, Align2::CENTER_CENTER, &scale.show(value), theme::NOTE.on(fill.colour));
    cut_left(&mut row, 6.0);
    let (width, own) = (row.width(), scene.breakdown.of_rank(rank));
    for band in bands {
        let is_inside =
            |place: u32| band.pieces.binary_search(&scene.breakdown.means[place as usize].0).is_ok();
        let ns: f64 = own.iter().filter(|piece| is_inside(piece.0)).map(|piece| f64::from(piece.1)).sum();
        let piece = cut_left(&mut row, width * (ns / longest) as f32);
        canvas.cell(piece, band.colour);
        if piece.width() > 24.0 {
            canvas.label(
                piece.shrink2(vec2(3.0, 0.0)),
                Align2::CENTER_CENTER,
                &duration(ns),
                theme::NOTE.on(band.colour),
            );
        }
        let basis = scene.basis.describe();
        canvas.target(piece, slot..slot + 1, || {
            format!("Rank {rank} · {}: {} {basis}", band.name, duration(ns))
        });
    }
}
