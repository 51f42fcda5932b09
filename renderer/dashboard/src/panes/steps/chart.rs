//! A small chart in the Steps pane that shows one metric over time. Each bar is the mean over the ranks, and
//! a line marks the highest value of any rank.
//!
//! A *scene* is the analysed data that one picture shows.

use egui::{Align2, Rect, pos2};
use rankscope_model::basis::Basis;
use rankscope_model::metric::Metric;
use rankscope_store::overview::OverviewBin;
use rankscope_store::slice::describe;

use super::StepAxis;
use crate::canvas::Canvas;
use crate::layout::cut_top;
use crate::scale::Scale;
use crate::scene::Scene;
use crate::theme;

/// Draws the chart of `metric` into `plot`. Each of `bars` sums all ranks over a range of steps.
pub(crate) fn show(
    canvas: &mut Canvas,
    mut plot: Rect,
    scene: &Scene,
    step_axis: &StepAxis,
    bars: &[OverviewBin],
    metric: Metric,
) {
    let Some(basis) = bars.first().map(|bar| Basis::for_axis(bar.range.axis)) else { return };
    let values: Vec<Option<[f64; 2]>> = bars.iter().map(|bar| bar.mean_and_peak(metric)).collect();
    let scale = Scale::linear(values.iter().flatten().flatten().copied(), metric.unit(&scene.symbols));
    let name = format!("{}, {}", metric.name(&scene.symbols), metric.basis_label(basis));
    canvas.text_in(cut_top(&mut plot, 16.0), Align2::LEFT_BOTTOM, &name, theme::NOTE.sized(10.0));
    let y = |value: f64| plot.bottom() - plot.height() * scale.fraction(value);
    let marks = scale.marks();
    for (value, number, unit) in [marks.first(), marks.last()].into_iter().flatten() {
        canvas.cell(plot.with_min_y(y(*value)).with_max_y(y(*value) + canvas.pixel), canvas.palette.control);
        // A unit that does not fit is left out. The tooltip still has it.
        let label = [format!("{number} {unit}"), number.clone()]
            .into_iter()
            .find(|it| canvas.text_width(it, theme::NOTE) < 56.0);
        let label = if *value == 0.0 { "0".into() } else { label.unwrap_or_default() };
        canvas.text(
            pos2(plot.left() - 6.0, y(*value)),
            Align2::RIGHT_CENTER,
            label.trim_end(),
            theme::NOTE,
            56.0,
        );
    }
    canvas.clipped(plot.expand2(egui::vec2(0.0, 1.0)), |canvas| {
        for (bar, value) in bars.iter().zip(values) {
            let room = Rect::from_x_y_ranges(step_axis.span(&bar.range.positions()), plot.y_range());
            let Some([mean, peak]) = value else {
                canvas.cell(room, canvas.missing_fill());
                continue;
            };
            canvas.cell(
                room.with_min_y(y(mean.max(0.0))).with_max_y(y(mean.min(0.0))),
                canvas.palette.other_compute,
            );
            canvas.cell(room.with_min_y(y(peak) - 0.75).with_max_y(y(peak) + 0.75), canvas.palette.text);
            canvas.tooltip(room, || {
                let (steps, mean, peak) =
                    (describe(bar.range, bar.step_numbers.0), scale.format(mean), scale.format(peak));
                format!("{steps}: {name}\nmean of ranks: {mean}\nhighest of any rank: {peak}")
            });
        }
    });
}
