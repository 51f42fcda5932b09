//! The Steps pane: stacked bars that show how the time, averaged over the ranks, divides into tasks and MPI
//! as the run goes on, above charts of the metrics that the user has added.
//!
//! It always covers the whole run, and highlights the steps that the other panes show. A *position* on its
//! axis is counted in steps, or in 10 ms *ticks* if the run has no steps.
//!
//! A *task* is a named, timed part of the program. A *scene* is the analysed data that one picture shows.

mod axis;
mod chart;
mod step_axis;

use egui::{Align2, Color32, Rect, pos2};
use rankscope_analysis::strip::Strip;
use rankscope_config::view::View;
use rankscope_model::frame::{Axis, TICK_NS};
use rankscope_model::metric::Metric;
use rankscope_model::text::{count, duration, percent};
use rankscope_model::time_category::TimeCategory;
use rankscope_store::overview::OverviewBin;
use rankscope_store::slice::describe;

pub(crate) use self::step_axis::StepAxis;
use super::{Pane, ZoomArea, legend};
use crate::canvas::{Canvas, Highlight};
use crate::layout::{CHART_HEIGHT, cut_bottom, cut_left, cut_right, cut_top};
use crate::scale::Scale;
use crate::scene::Scene;
use crate::theme;

/// The least width of a bar, in points.
const MIN_BAR: f32 = 4.0;

/// Draws the pane, and returns its axis, or `None` if the run has no data yet.
pub(crate) fn show(canvas: &mut Canvas, pane: Pane, scene: &Scene, view: &View) -> Option<StepAxis> {
    // The strip is this pane's data: the sums of all ranks, in bins along the whole run.
    let strip = &scene.strip;
    let Some(positions) = strip.positions() else {
        pane.title(canvas, "Steps", theme::TITLE, &[]);
        canvas.text_in(pane.body, Align2::CENTER_CENTER, "waiting for the first steps", theme::NOTE);
        return None;
    };
    let by_ticks = strip.bins[0].range.axis == Axis::Tick;
    let mut area = pane.body;
    let keys_row = pane.has_menus.then(|| cut_top(&mut area, 12.0));
    cut_left(&mut area, 50.0);
    cut_right(&mut area, 6.0);
    cut_bottom(&mut area, 17.0);
    cut_top(&mut area, 6.0);

    let length = (positions.end - positions.start) as f64;
    let in_sight = view.zoom_steps.span(0).map(|fraction| positions.start as f64 + fraction * length);
    let shown = in_sight[0] as u64..in_sight[1].ceil() as u64;
    let bar_width = Strip::bar_width(&shown, (area.width() / MIN_BAR) as u64);
    let bars = strip.bars(&shown, bar_width);
    let step_axis = StepAxis { zoom_area: ZoomArea::new(area, length / 8.0), positions, bar_width, in_sight };

    let categories = strip.tasks.iter().map(|&task| TimeCategory::Task(task)).chain([TimeCategory::Untasked]);
    let mut layers: Vec<_> = categories
        .map(|category| (scene.category_colour(category, canvas.palette), scene.category_name(category)))
        .collect();
    layers.push((canvas.palette.mpi, "MPI".into()));
    let rest = title(canvas, pane, &bars, bar_width, by_ticks);
    keys(canvas, keys_row.unwrap_or(rest), &layers);

    let mut plot = area;
    for &metric in scene.charts.iter().rev() {
        let room = cut_bottom(&mut plot, CHART_HEIGHT.min(area.height() / 5.0));
        chart::show(canvas, room, scene, &step_axis, &bars, metric);
    }
    stack(canvas, plot, scene, &step_axis, &bars, &layers);
    axis::numbers(canvas, &step_axis, &bars, by_ticks);
    axis::markers(canvas, &step_axis, &scene.markers);
    if let Some(range) = scene.range {
        let span = step_axis.span(&range.positions());
        let range = Rect::from_x_y_ranges(span.expand(1.5), area.y_range());
        canvas.clipped(area.expand(1.5), |canvas| canvas.highlight(Highlight::Selected, range));
    }
    Some(step_axis)
}

/// Writes the title and how much each bar covers. Returns the rest of the heading.
fn title(canvas: &Canvas, pane: Pane, bars: &[OverviewBin], bar_width: u64, by_ticks: bool) -> Rect {
    let mut row = pane.heading;
    let title =
        canvas.text_in(row, Align2::LEFT_CENTER, if by_ticks { "Time" } else { "Steps" }, theme::TITLE);
    cut_left(&mut row, title.width() + 12.0);
    let widths = || bars.iter().map(|bar| bar.range.width());
    let widest = widths().max().unwrap_or(1);
    let extent =
        if by_ticks { duration(widest as f64 * TICK_NS as f64) } else { count(widest as usize, "step") };
    let are_unlike = widest > bar_width && widths().any(|width| width < widest);
    let note = format!("mean of ranks, {}{extent} per bar", if are_unlike { "up to " } else { "" });
    row.with_min_x(canvas.text_in(row, Align2::LEFT_CENTER, &note, theme::NOTE).right() + 16.0)
}

/// Draws the legend: a swatch for each layer of the bars, and the line of the busiest rank.
fn keys(canvas: &mut Canvas, mut row: Rect, layers: &[(Color32, String)]) {
    let busiest =
        canvas.text_in(row, Align2::RIGHT_CENTER, "— busiest rank", theme::BODY.sized(theme::NOTE.size));
    cut_right(&mut row, busiest.width() + 14.0);
    let keys: Vec<_> = layers.iter().map(|(colour, name)| legend::key(*colour, name)).collect();
    legend::swatches(canvas, row, &keys);
}

/// Draws the stacked bars. `layers` has each layer's colour and name, from the bottom up. A line on each bar
/// marks the busiest rank's compute time.
fn stack(
    canvas: &mut Canvas,
    plot: Rect,
    scene: &Scene,
    step_axis: &StepAxis,
    bars: &[OverviewBin],
    layers: &[(Color32, String)],
) {
    let busiest = |bar: &OverviewBin| bar.mean_and_peak(Metric::Compute).map_or(0.0, |[_, peak]| peak);
    let heights: Vec<Vec<f64>> = bars.iter().map(|bar| scene.strip.layers(bar)).collect();
    let tops = heights.iter().map(|own| own.iter().sum()).chain(bars.iter().map(busiest));
    // All ticks are equally long, so their bars show shares of the time, as nanoseconds per second.
    let by_ticks = bars.first().is_some_and(|bar| bar.range.axis == Axis::Tick);
    let scale = Scale::linear(if by_ticks { vec![1e9] } else { tops.collect() }, "ns");
    let y = |ns: f64| plot.bottom() - plot.height() * scale.fraction(ns);
    let show = |ns: f64| if by_ticks { percent(ns / 1e9) } else { duration(ns) };

    let marks = scale.marks();
    let every = (marks.len() as f32 * 14.0 / plot.height()).ceil().max(1.0) as usize;
    for (ns, number, unit) in marks.into_iter().step_by(every) {
        canvas.cell(plot.with_min_y(y(ns)).with_max_y(y(ns) + canvas.pixel), canvas.palette.control);
        let label = if by_ticks { show(ns) } else { format!("{number} {unit}") };
        canvas.text(pos2(plot.left() - 6.0, y(ns)), Align2::RIGHT_CENTER, &label, theme::NOTE, 56.0);
    }
    canvas.clipped(plot.expand2(egui::vec2(0.0, 1.0)), |canvas| {
        for (bar, heights) in bars.iter().zip(&heights) {
            let room = Rect::from_x_y_ranges(step_axis.span(&bar.range.positions()), plot.y_range());
            let column = room.with_max_x(room.right() - if room.width() > 3.0 { canvas.pixel } else { 0.0 });
            let mut below = 0.0;
            for (ns, (colour, _)) in heights.iter().zip(layers) {
                canvas.cell(column.with_max_y(y(below)).with_min_y(y(below + ns)), *colour);
                below += ns;
            }
            let line = y(busiest(bar));
            canvas.cell(column.with_min_y(line - 0.75).with_max_y(line + 0.75), canvas.palette.text);
            canvas.tooltip(room, || {
                let parts = heights
                    .iter()
                    .zip(layers)
                    .rev()
                    .map(|(&ns, (_, name))| format!("\n{name}: {}", show(ns)));
                let (name, parts) = (describe(bar.range, bar.step_numbers.0), parts.collect::<String>());
                let useful_ns = bar.mean_and_peak(Metric::Compute).map_or(0.0, |[mean, _]| mean);
                let balance = percent((useful_ns / busiest(bar).max(1.0)).min(1.0));
                let communication = percent((busiest(bar) / bar.step_ns().max(1.0)).min(1.0));
                let efficiency = format!("load balance {balance}, comm. efficiency {communication}");
                let peak = show(busiest(bar));
                format!("{name}, mean of ranks{parts}\nbusiest rank's compute: {peak}\n{efficiency}")
            });
        }
    });
}
