//! The runs in their order of similarity, each with how its parts differ from the base's.

use egui::Align2;
use rankscope_analysis::compare::{Comparison, EntryKind, ProfileEntry, Verdict};
use rankscope_analysis::text::relative;
use rankscope_model::text::{count, signed};

use super::ranking::{TALLEST_ROW, run_row};
use crate::canvas::Canvas;
use crate::layout::{cut_top, tile};
use crate::panes::{Pane, legend};
use crate::scale::Scale;
use crate::theme;

const MOST_COLUMNS: usize = 5;
/// The scale reaches at least this share of the base's step, so that noise stays pale.
const LEAST_SHARE: f64 = 0.1;

/// The parts that differ most, with none inside another, by their place in the comparison.
fn columns(comparison: &Comparison) -> Vec<(usize, f64)> {
    let parts = &comparison.parts;
    let greatest =
        |at: usize| comparison.contrasts.iter().map(|it| it.changes[at].delta_ns().abs()).fold(0.0, f64::max);
    let mut ranked: Vec<_> = (0..parts.len()).map(|at| (at, greatest(at))).collect();
    let is_broad = |at: usize| matches!(parts[at].kind, EntryKind::All | EntryKind::Compute | EntryKind::Mpi);
    // An inner task says more than the outer one, if it makes up most of its change.
    let weight = |&(at, by): &(usize, f64)| by * 1.5_f64.powi(parts[at].names.len() as i32);
    ranked.sort_by(|a, b| is_broad(a.0).cmp(&is_broad(b.0)).then(weight(b).total_cmp(&weight(a))));
    let is_inside = |inner: usize, outer: usize| parts[inner].lineage().any(|part| part == parts[outer]);
    let mut kept: Vec<(usize, f64)> = Vec::new();
    for (at, by) in ranked.into_iter().filter(|&(at, _)| comparison.is_notable(&parts[at])) {
        if kept.len() < MOST_COLUMNS && kept.iter().all(|it| !is_inside(it.0, at) && !is_inside(at, it.0)) {
            kept.push((at, by));
        }
    }
    kept.sort_by_key(|column| column.0);
    kept
}

pub(crate) fn show(canvas: &mut Canvas, pane: Pane, comparison: &Comparison, chosen: usize) {
    let (groups, columns) = (&comparison.groups, columns(comparison));
    pane.title(
        canvas,
        "Similarity",
        theme::TITLE,
        &[&format!("{} of like runs", count(groups.len(), "group"))],
    );
    let least = LEAST_SHARE * comparison.runs[0].mean(&ProfileEntry::ALL);
    let (scale, mut body) =
        (Scale::diverging(columns.iter().map(|it| it.1).fold(least, f64::max), "ns"), pane.body);
    legend::colour_bar(
        canvas,
        &mut body,
        &scale,
        &format!("change from the base, {}", comparison.basis()),
        &[],
    );
    let head = cut_top(&mut body, 15.0);
    let gap = (body.height() * 0.1 / groups.len() as f32).min(5.0);
    let height =
        ((body.height() - gap * (groups.len() - 1) as f32) / comparison.runs.len() as f32).min(TALLEST_ROW);
    for group in groups {
        for &run in group {
            let row = run_row(canvas, cut_top(&mut body, height), comparison, run, chosen);
            for (index, &(at, _)) in columns.iter().enumerate() {
                let (cell, change) =
                    (tile(row, [columns.len(), 1], index, 1.0), &comparison.contrasts[run].changes[at]);
                let (fill, name) =
                    (canvas.fill(change.delta_ns(), &scale), change.part.name(comparison.has_steps()));
                let figure = relative(change.base, change.other);
                canvas.cell(cell, fill);
                if change.verdict != Verdict::Same {
                    let style = theme::NOTE.sized(9.5).on(fill.colour);
                    canvas.label(cell, Align2::CENTER_CENTER, &scale.show(change.delta_ns()), style);
                }
                canvas.target(cell, [run as u32].into_iter(), || {
                    format!(
                        "{}\n{name}: {} ({figure})",
                        comparison.runs[run].name,
                        signed(change.delta_ns(), "ns")
                    )
                });
                if run == 0 {
                    let room = head.with_min_x(cell.left()).with_max_x(cell.right());
                    canvas.text_in(room, Align2::CENTER_TOP, name.trim_start_matches("MPI_"), theme::NOTE);
                }
            }
        }
        cut_top(&mut body, gap);
    }
}
