//! The "Similarity" pane of a comparison: a heat map with a row for each run, and similar runs grouped
//! together.
//!
//! Each column is an entry of the *profile*, a run's tree of times, such as a task (a timed part of the
//! program) or an MPI function. A cell's colour shows how that entry's time differs from its time in the base
//! run.
//!
//! The *base* is run 0, which the other runs are compared with.

use egui::Align2;
use rankscope_analysis::compare::{Comparison, EntryKind, ProfileEntry, Verdict};
use rankscope_analysis::text::relative;
use rankscope_model::text::{count, signed};

use super::ranking::{MAX_ROW_HEIGHT, run_row};
use crate::canvas::Canvas;
use crate::layout::{cut_top, tile};
use crate::panes::{Pane, legend};
use crate::scale::Scale;
use crate::theme;

const MAX_COLUMNS: usize = 5;
/// The colour scale covers at least this share of the base run's total time, so that noise stays pale.
const MIN_SHARE: f64 = 0.1;

/// Chooses the columns: the entries that differ most between runs, none of which contains another. Returns
/// each one's index among the comparison's entries, and its greatest change in nanoseconds.
fn columns(comparison: &Comparison) -> Vec<(usize, f64)> {
    let parts = &comparison.parts;
    let greatest =
        |at: usize| comparison.contrasts.iter().map(|it| it.changes[at].delta_ns().abs()).fold(0.0, f64::max);
    let mut ranked: Vec<_> = (0..parts.len()).map(|at| (at, greatest(at))).collect();
    let is_broad = |at: usize| matches!(parts[at].kind, EntryKind::All | EntryKind::Compute | EntryKind::Mpi);
    // Prefer a nested task to its parent if it makes up most of the parent's change, since it locates the
    // change more exactly.
    let weight = |&(at, by): &(usize, f64)| by * 1.5_f64.powi(parts[at].names.len() as i32);
    ranked.sort_by(|a, b| is_broad(a.0).cmp(&is_broad(b.0)).then(weight(b).total_cmp(&weight(a))));
    let is_inside = |inner: usize, outer: usize| parts[inner].lineage().any(|entry| entry == parts[outer]);
    let mut kept: Vec<(usize, f64)> = Vec::new();
    for (at, by) in ranked.into_iter().filter(|&(at, _)| comparison.is_notable(&parts[at])) {
        if kept.len() < MAX_COLUMNS && kept.iter().all(|it| !is_inside(it.0, at) && !is_inside(at, it.0)) {
            kept.push((at, by));
        }
    }
    kept.sort_by_key(|column| column.0);
    kept
}

/// Draws the pane. `chosen` is the index of the run that is compared with the base run.
pub(crate) fn show(canvas: &mut Canvas, pane: Pane, comparison: &Comparison, chosen: usize) {
    let (groups, columns) = (&comparison.groups, columns(comparison));
    pane.title(
        canvas,
        "Similarity",
        theme::TITLE,
        &[&format!("{} of similar runs", count(groups.len(), "group"))],
    );
    let least = MIN_SHARE * comparison.runs[0].mean(&ProfileEntry::ALL);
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
    let height = ((body.height() - gap * (groups.len() - 1) as f32) / comparison.runs.len() as f32)
        .min(MAX_ROW_HEIGHT);
    for group in groups {
        for &run in group {
            let row = run_row(canvas, cut_top(&mut body, height), comparison, run, chosen);
            for (index, &(at, _)) in columns.iter().enumerate() {
                let (cell, change) =
                    (tile(row, [columns.len(), 1], index, 1.0), &comparison.contrasts[run].changes[at]);
                let (fill, name) =
                    (canvas.value_fill(change.delta_ns(), &scale), change.part.name(comparison.has_steps()));
                let figure = relative(change.base, change.other);
                canvas.cell(cell, fill);
                if change.verdict != Verdict::Same {
                    let style = theme::NOTE.sized(9.5).readable_on(fill.colour);
                    canvas.text_if_fits(cell, Align2::CENTER_CENTER, &scale.format(change.delta_ns()), style);
                }
                canvas.hit_area(cell, [run as u32].into_iter(), || {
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
