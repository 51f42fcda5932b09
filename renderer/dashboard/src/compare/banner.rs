//! The banner of a comparison of runs. It says in one sentence how the chosen run differs from the base run,
//! and below that how certain the difference is.
//!
//! The *base* is run 0, which the other runs are compared with.

use egui::{Align2, Rect, vec2};
use rankscope_analysis::compare::Comparison;

use super::colours::verdict_colour;
use crate::canvas::Canvas;
use crate::layout::cut_left;
use crate::theme;

/// Draws the banner for the run with index `run` into `panel`.
pub(crate) fn show(canvas: &mut Canvas, mut panel: Rect, comparison: &Comparison, run: usize) {
    // The first change is that of the whole step.
    let accent = verdict_colour(comparison.contrasts[run].changes[0].verdict, canvas.palette);
    canvas.cell(cut_left(&mut panel, 4.0), accent);
    let (row, headline) = (panel.shrink2(vec2(12.0, 6.0)), comparison.headline(run));
    let size = theme::TITLE.size
        * (0.98 * row.width() / canvas.text_width(&headline, theme::TITLE)).clamp(0.75, 1.0);
    canvas.text_in(row, Align2::LEFT_TOP, &headline, theme::TITLE.sized(size));
    let warnings = comparison.warnings().into_iter().take(3).map(|warning| format!(" Note: {warning}."));
    let remarks: String = [comparison.confidence(run)].into_iter().chain(warnings).collect();
    canvas.text_in(row, Align2::LEFT_BOTTOM, &remarks, theme::NOTE.sized(11.5));
}
