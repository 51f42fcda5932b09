//! The panes of a model that show single parts: the list of the longest, and a chart of one part's law.

use egui::{Align2, Color32, Stroke, pos2, vec2};
use rankscope_analysis::scaling::{PartPrediction, Predicted, Prediction};
use rankscope_analysis::text::scaling::{figure, interval, law};
use rankscope_model::text::percent;

use super::chart::{Chart, Coloured};
use crate::canvas::Canvas;
use crate::layout::{cut_left, cut_right, cut_top};
use crate::panes::Pane;
use crate::theme;

const ROW_HEIGHT: f32 = 46.0;

/// Lists the parts that make up the predicted time, each with its law, and with a bar that a line for its interval crosses.
pub(super) fn ranking(canvas: &mut Canvas, pane: Pane, prediction: &Prediction<'_>, coloured: &Coloured<'_>) {
    let (parameters, mut body) = (&prediction.model.parameters, pane.body);
    pane.title(
        canvas,
        "Longest parts",
        theme::TITLE,
        &[&format!("at {}", parameters.describe(parameters.target))],
    );
    let rows = prediction.parts.iter().filter_map(|part| Some((part, part.time?, part.share?)));
    for (at, (part, Predicted { fit, estimate }, share)) in
        rows.take((body.height() / ROW_HEIGHT) as usize).enumerate()
    {
        let (mut row, law) = (cut_top(&mut body, ROW_HEIGHT), law(fit, &parameters.names, "ns"));
        canvas.tooltip(row, || format!("{}\n{law}\n{}", part.part.label(), interval(estimate, "ns")));
        let mut line = cut_top(&mut row, 16.0);
        canvas.text_in(cut_right(&mut line, 40.0), Align2::RIGHT_CENTER, &percent(share), theme::NOTE);
        canvas.text_in(
            cut_right(&mut line, 90.0),
            Align2::RIGHT_CENTER,
            &figure(estimate.value, "ns"),
            theme::BODY,
        );
        canvas.text_in(line, Align2::LEFT_CENTER, &part.part.label(), theme::BODY);
        canvas.text_in(cut_top(&mut row, 15.0), Align2::LEFT_CENTER, &law, theme::NOTE);
        let bar = cut_top(&mut row, 8.0);
        let width = |ns: f64| bar.width() * (ns / prediction.elapsed_ns.value.max(1.0)).min(1.0) as f32;
        canvas.cell(
            bar.with_max_x(bar.left() + width(estimate.value)),
            coloured.get(at).map_or(canvas.palette.other_compute, |it| it.1),
        );
        let ends = [estimate.low, estimate.high].map(|ns| pos2(bar.left() + width(ns), bar.center().y));
        canvas.lines(&[ends], Stroke::new(1.25, canvas.palette.text));
    }
}

/// Draws one part's measured times, and its law with the interval.
pub(super) fn law_chart(
    canvas: &mut Canvas,
    mut pane: Pane,
    prediction: &Prediction<'_>,
    part: &PartPrediction<'_>,
    colour: Color32,
) {
    let Some(Predicted { fit, estimate }) = part.time else { return };
    canvas
        .cell(cut_left(&mut pane.heading, 16.0).shrink2(vec2(3.0, 13.0)).translate(vec2(-3.0, 0.0)), colour);
    pane.title(canvas, &part.part.label(), theme::TITLE.sized(12.5), &[]);
    let model = prediction.model;
    canvas.text_in(
        cut_top(&mut pane.body, 16.0),
        Align2::LEFT_TOP,
        &law(fit, &model.parameters.names, "ns"),
        theme::NOTE,
    );
    let chart = Chart::new(canvas, pane.body, model, &fit.measured, |point| fit.predict(point));
    chart.draw_curve(canvas, colour);
    chart.draw_runs(canvas, &fit.measured);
    chart.draw_prediction(canvas, estimate);
}
