//! The line charts of a comparison of runs: the time of each step, and the speed-up over the number of ranks.
//! Run 0 is the base run, and `chosen` is the index of the run that is compared with it.

use std::collections::BTreeMap;

use egui::{Align2, Pos2, Rect, Shape, Stroke, Vec2, pos2, vec2};
use rankscope_analysis::compare::{Comparison, ProfileEntry};
use rankscope_model::text::{count, number, percent};

use super::colours::run_colour;
use crate::canvas::Canvas;
use crate::panes::{Pane, legend, plot_area};
use crate::scale::Scale;
use crate::theme;

/// Draws the "Steps" pane, with a line for the step time of the base run and one for the chosen run.
pub(crate) fn over_steps(canvas: &mut Canvas, pane: Pane, comparison: &Comparison, chosen: usize) {
    pane.title(canvas, "Steps", theme::TITLE, &[]);
    if !comparison.has_steps() {
        canvas.text_in(pane.body, Align2::CENTER_CENTER, "these runs have no steps", theme::NOTE);
        return;
    }
    let shown = [(0, canvas.palette.text), (chosen, run_colour(comparison, chosen))];
    let keys = shown.map(|(run, colour)| legend::key(colour, &comparison.runs[run].name));
    legend::swatches(canvas, pane.heading.with_min_x(pane.heading.left() + 70.0), &keys);
    let series = shown.map(|(run, _)| comparison.runs[run].series(&ProfileEntry::ALL).0);
    let scale = Scale::linear(series.iter().flatten().copied(), "ns");
    let plot = plot_area(canvas, pane.body, &scale);
    let steps = shown.map(|(run, _)| comparison.runs[run].timed.as_ref().map_or(0, |it| it.end - it.start));
    let most = steps[0].max(steps[1]).max(1);
    for ((values, steps), (_, colour)) in series.iter().zip(steps).zip(shown) {
        let pitch = steps as f32 / most as f32 / values.len() as f32;
        let level = |(bin, &ns): (usize, &f64)| {
            [bin, bin + 1].map(|edge| plot.lerp_inside(vec2(edge as f32 * pitch, 1.0 - scale.fraction(ns))))
        };
        canvas.painter.line(values.iter().enumerate().flat_map(level).collect(), Stroke::new(1.25, colour));
    }
    let caption = format!("time per step, over {}", count(most as usize, "timed step"));
    canvas.text_in(pane.body.with_min_x(plot.left()), Align2::CENTER_BOTTOM, &caption, theme::NOTE);
}

/// Draws the "Speed-up" pane: a dot for each run on a logarithmic axis of ranks, a line through the quickest
/// runs, and the ideal speed-up as a dashed line.
pub(crate) fn scaling(canvas: &mut Canvas, pane: Pane, comparison: &Comparison, chosen: usize) {
    pane.title(canvas, "Speed-up", theme::TITLE, &["over ranks, with efficiency; ideal is dashed"]);
    let runs = &comparison.runs;
    let all: Vec<_> = (0..runs.len())
        .filter_map(|run| Some((run, runs[run].ranks.max(1), comparison.scaling(run)?)))
        .collect();
    // `best` maps each number of ranks to the quickest run that has it.
    // Each element of `all` is a run's index, its number of ranks and its scaling figures.
    let best: BTreeMap<u32, usize> = comparison.ranking.iter().rev().map(|&run| (all[run].1, run)).collect();
    let [least, most] = [best.keys().next(), best.keys().next_back()].map(|it| f64::from(*it.unwrap_or(&1)));
    let ideal = |ranks: f64| ranks / f64::from(all[0].1);
    let highest = all.iter().map(|it| it.2.speed_up).fold(1.0, f64::max);
    let scale = Scale::linear([ideal(most).clamp(highest, 2.0 * highest) * 1.08], "×");
    let plot = plot_area(canvas, pane.body, &scale);
    let at = |ranks: f64, speed_up: f64| {
        let across = (ranks / least).ln() / (most / least).ln().max(f64::MIN_POSITIVE);
        plot.lerp_inside(vec2(0.07 + 0.86 * across as f32, 1.0 - scale.fraction(speed_up)))
    };
    let curve = (0..=64).map(|step| least * (most / least).powf(f64::from(step) / 64.0));
    let curve: Vec<Pos2> =
        curve.filter(|&it| scale.contains(ideal(it))).map(|it| at(it, ideal(it))).collect();
    canvas.painter.extend(Shape::dashed_line(&curve, Stroke::new(1.0, canvas.palette.muted), 5.0, 4.0));
    let place = |run: usize| at(all[run].1.into(), all[run].2.speed_up);
    canvas
        .painter
        .line(best.values().map(|&run| place(run)).collect(), Stroke::new(1.25, canvas.palette.text));

    for &(run, ranks, scaling) in &all {
        canvas.painter.circle_filled(
            place(run),
            if run == chosen { 5.5 } else { 3.5 },
            run_colour(comparison, run),
        );
        canvas.hit_area(
            Rect::from_center_size(place(run), Vec2::splat(12.0)),
            [run as u32].into_iter(),
            || {
                let (speed_up, efficiency) = (number(scaling.speed_up), percent(scaling.efficiency));
                format!(
                    "{} on {}\n{speed_up}×, an efficiency of {efficiency}",
                    runs[run].name,
                    count(ranks as usize, "rank")
                )
            },
        );
    }
    // Label the quickest runs from left to right, and leave out a label that would overlap the one before.
    let mut free_from = f32::MIN;
    for (ranks, &run) in &best {
        let Pos2 { x, y } = place(run);
        let half = canvas.text_width(&ranks.to_string(), theme::NOTE).max(32.0) / 2.0;
        if x - half > free_from {
            canvas.text(
                pos2(x, pane.body.bottom()),
                Align2::CENTER_BOTTOM,
                &ranks.to_string(),
                theme::NOTE,
                99.0,
            );
            canvas.text(
                pos2(x, y + 7.0),
                Align2::CENTER_TOP,
                &percent(all[run].2.efficiency),
                theme::BODY,
                99.0,
            );
            free_from = x + half;
        }
    }
}
