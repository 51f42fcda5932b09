//! The pane "Elapsed time" of a model, which stacks the times of the longest parts over the size of the problem.

use rankscope_analysis::scaling::Prediction;

use super::chart::{Chart, Coloured};
use crate::canvas::Canvas;
use crate::layout::cut_top;
use crate::panes::{Pane, legend};
use crate::theme;

/// A part that has less than this share of the time at every size gets no layer of its own.
const MIN_SHARE: f64 = 0.005;

/// Drops the namespaces from the names in a label, as the legend has little room. A method keeps its class if it is the whole label.
fn without_scopes(label: &str) -> String {
    let kept = if label.contains(' ') { 1 } else { 2 };
    let end_of = |word| match str::rmatch_indices(word, "::").nth(kept - 1) {
        Some((at, _)) if !word.contains(['<', '>', '(']) => &word[at + 2..],
        _ => word,
    };
    Vec::from_iter(label.split(' ').map(end_of)).join(" ")
}

pub(super) fn show(canvas: &mut Canvas, pane: Pane, prediction: &Prediction<'_>, coloured: &Coloured<'_>) {
    pane.title(
        canvas,
        "Elapsed time",
        theme::TITLE,
        &["dots are the measured runs; dashed lines bound the 95% interval"],
    );
    let (model, mut body) = (prediction.model, pane.body);
    let (keys_row, measured) =
        (cut_top(&mut body, 20.0), Vec::from_iter(model.runs.iter().map(|run| run.elapsed_ns)));
    let chart = Chart::new(canvas, body, model, &measured, |point| model.predict_elapsed_ns(point));
    let times = Vec::from_iter(chart.sizes().map(|size| model.times(model.parameters.along_axis(size))));
    let all_ns = Vec::from_iter(times.iter().map(|parts| parts.iter().map(|it| it.1).sum::<f64>()));
    let (mut below_ns, mut keys) = (vec![0.0; times.len()], Vec::new());
    let own_layers = coloured.iter().map(|&(part, colour)| {
        let own_ns =
            times.iter().map(|parts| parts.iter().find(|it| it.0 == part.index).map_or(0.0, |it| it.1));
        (without_scopes(&part.part.label()), colour, Some(Vec::from_iter(own_ns)))
    });
    for (name, colour, own_ns) in
        own_layers.chain([("other parts".into(), canvas.palette.other_compute, None)])
    {
        let above_ns = own_ns.map_or(all_ns.clone(), |own_ns| {
            below_ns.iter().zip(own_ns).map(|(below, own)| below + own).collect()
        });
        if (0..times.len()).any(|at| above_ns[at] - below_ns[at] >= MIN_SHARE * all_ns[at]) {
            chart.fill(canvas, below_ns.iter().zip(&above_ns).map(|(&below, &above)| [below, above]), colour);
            keys.push(legend::key(colour, name));
            below_ns = above_ns;
        }
    }
    legend::swatches(canvas, keys_row, &keys);
    chart.draw_curve(canvas, canvas.palette.text);
    chart.draw_runs(canvas, &measured);
    chart.draw_prediction(canvas, prediction.elapsed_ns);
}
