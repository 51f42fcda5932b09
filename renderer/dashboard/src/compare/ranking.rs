//! The "Ranking" pane of a comparison. It lists the runs from quickest to slowest, each with a bar of its
//! compute and MPI time. Run 0 is the base run, and `chosen` is the index of the run that is compared with
//! it.

use egui::{Align2, Rect, Stroke, vec2};
use rankscope_analysis::compare::{Comparison, ProfileEntry};
use rankscope_analysis::text::relative;
use rankscope_model::text::duration;

use super::colours::{run_colour, verdict_colour};
use crate::canvas::Canvas;
use crate::layout::{cut_left, cut_right, cut_top};
use crate::panes::{Pane, legend};
use crate::theme::{self, LabelStyle};

pub(crate) const MAX_ROW_HEIGHT: f32 = 30.0;

/// Draws the pane, with all bars on the scale of the slowest run.
pub(crate) fn show(canvas: &mut Canvas, pane: Pane, comparison: &Comparison, chosen: usize) {
    pane.title(canvas, "Ranking", theme::TITLE, &[]);
    let layers =
        [(ProfileEntry::COMPUTE, canvas.palette.other_compute), (ProfileEntry::MPI, canvas.palette.mpi)];
    legend::swatches(
        canvas,
        pane.heading,
        &layers.clone().map(|(entry, colour)| legend::key(colour, entry.name(true))),
    );
    let mut body = pane.body;
    let height = (body.height() / comparison.runs.len() as f32).min(MAX_ROW_HEIGHT);
    let longest = comparison.runs.iter().map(|run| run.mean(&ProfileEntry::ALL)).fold(1.0, f64::max);
    for &run in &comparison.ranking {
        // The first change is that of the whole step.
        let (own, whole) = (&comparison.runs[run], &comparison.contrasts[run].changes[0]);
        let mut row = run_row(canvas, cut_top(&mut body, height), comparison, run, chosen);
        let change = if run == 0 { "base".into() } else { relative(whole.base, whole.other) };
        let style = theme::BODY.sized(height.clamp(9.0, theme::BODY.size));
        let coloured = style.coloured(verdict_colour(whole.verdict, canvas.palette));
        canvas.text_if_fits(cut_right(&mut row, 54.0), Align2::RIGHT_CENTER, &change, coloured);
        canvas.text_if_fits(cut_right(&mut row, 60.0), Align2::RIGHT_CENTER, &duration(whole.other), style);
        let (mut bar, width) = (row.shrink2(vec2(0.0, height * 0.15)), row.width());
        for (entry, colour) in &layers {
            canvas.cell(cut_left(&mut bar, width * (own.mean(entry) / longest) as f32), *colour);
        }
    }
}

/// Draws a run's colour and name at the left of `row`, makes the row clickable, and outlines it if the run is
/// the chosen one. Returns the rest of the row.
pub(crate) fn run_row(
    canvas: &mut Canvas,
    mut row: Rect,
    comparison: &Comparison,
    run: usize,
    chosen: usize,
) -> Rect {
    let name = &comparison.runs[run].name;
    canvas.hit_area(row, [run as u32].into_iter(), || match run {
        0 => format!("{name} is the base"),
        _ => comparison.headline(run),
    });
    if run == chosen {
        canvas.outline(row.expand2(vec2(3.0, 0.5)), Stroke::new(1.0, canvas.palette.selection));
    }
    canvas.cell(cut_left(&mut row, 5.0).shrink2(vec2(0.0, row.height() * 0.15)), run_colour(comparison, run));
    let room = cut_left(&mut row, 112.0).shrink2(vec2(5.0, 0.0));
    if row.height() >= 9.0 {
        let style =
            LabelStyle { bold: run == chosen, ..theme::BODY.sized(row.height().min(theme::BODY.size)) };
        canvas.text_in(room, Align2::LEFT_CENTER, name, style);
    }
    row
}
