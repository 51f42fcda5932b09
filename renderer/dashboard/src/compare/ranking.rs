//! The runs from quickest to slowest, each as its compute and MPI time.

use egui::{Align2, Rect, Stroke, vec2};
use rankscope_analysis::compare::{Comparison, ProfileEntry};
use rankscope_analysis::text::relative;
use rankscope_model::text::duration;

use super::colours::{run_colour, verdict_colour};
use crate::canvas::Canvas;
use crate::layout::{cut_left, cut_right, cut_top};
use crate::panes::{Pane, legend};
use crate::theme::{self, Type};

pub(crate) const TALLEST_ROW: f32 = 30.0;

pub(crate) fn show(canvas: &mut Canvas, pane: Pane, comparison: &Comparison, chosen: usize) {
    pane.title(canvas, "Ranking", theme::TITLE, &[]);
    let layers =
        [(ProfileEntry::COMPUTE, canvas.palette.other_compute), (ProfileEntry::MPI, canvas.palette.mpi)];
    legend::swatches(
        canvas,
        pane.heading,
        &layers.clone().map(|(part, colour)| legend::key(colour, part.name(true))),
    );
    let mut body = pane.body;
    let height = (body.height() / comparison.runs.len() as f32).min(TALLEST_ROW);
    let longest = comparison.runs.iter().map(|run| run.mean(&ProfileEntry::ALL)).fold(1.0, f64::max);
    for &run in &comparison.ranking {
        let (own, whole) = (&comparison.runs[run], &comparison.contrasts[run].changes[0]);
        let mut row = run_row(canvas, cut_top(&mut body, height), comparison, run, chosen);
        let change = if run == 0 { "base".into() } else { relative(whole.base, whole.other) };
        let style = theme::BODY.sized(height.clamp(9.0, theme::BODY.size));
        let coloured = style.coloured(verdict_colour(whole.verdict, canvas.palette));
        canvas.label(cut_right(&mut row, 54.0), Align2::RIGHT_CENTER, &change, coloured);
        canvas.label(cut_right(&mut row, 60.0), Align2::RIGHT_CENTER, &duration(whole.other), style);
        let (mut bar, width) = (row.shrink2(vec2(0.0, height * 0.15)), row.width());
        for (part, colour) in &layers {
            canvas.cell(cut_left(&mut bar, width * (own.mean(part) / longest) as f32), *colour);
        }
    }
}

/// Starts a row with a run's colour and name, and returns the room that is left.
pub(crate) fn run_row(
    canvas: &mut Canvas,
    mut row: Rect,
    comparison: &Comparison,
    run: usize,
    chosen: usize,
) -> Rect {
    let name = &comparison.runs[run].name;
    canvas.target(row, [run as u32].into_iter(), || match run {
        0 => format!("{name} is the base"),
        _ => comparison.headline(run),
    });
    if run == chosen {
        canvas.outline(row.expand2(vec2(3.0, 0.5)), Stroke::new(1.0, canvas.palette.selection));
    }
    canvas.cell(cut_left(&mut row, 5.0).shrink2(vec2(0.0, row.height() * 0.15)), run_colour(comparison, run));
    let room = cut_left(&mut row, 112.0).shrink2(vec2(5.0, 0.0));
    if row.height() >= 9.0 {
        let style = Type { bold: run == chosen, ..theme::BODY.sized(row.height().min(theme::BODY.size)) };
        canvas.text_in(room, Align2::LEFT_CENTER, name, style);
    }
    row
}
