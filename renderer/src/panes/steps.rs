//! The strip of steps: where the mean rank's time went, as the run goes.

use std::ops::Range;

use egui::{Align2, Color32, Rect, Response, Stroke, Ui, pos2};
use rankscope_model::analysis::breakdown::Piece;
use rankscope_model::analysis::strip::Bar;
use rankscope_model::frame::{Axis, TICK_NS};
use rankscope_model::slice::describe;
use rankscope_model::text::{count, duration, percent};

use super::{legend, split_heading};
use crate::canvas::Canvas;
use crate::layout::{cut_bottom, cut_left, cut_right};
use crate::scale::{plain, round_step};
use crate::scene::Scene;
use crate::theme;
use crate::view::Steps;

/// The plot, and the positions that it spans.
pub struct Timeline {
    plot: Rect,
    positions: Range<u64>,
}

impl Timeline {
    fn x(&self, position: f64) -> f32 {
        let along =
            (position - self.positions.start as f64) / (self.positions.end - self.positions.start) as f64;
        self.plot.left() + self.plot.width() * along.clamp(0.0, 1.0) as f32
    }

    fn span(&self, positions: Range<u64>) -> Rect {
        self.plot.with_min_x(self.x(positions.start as f64)).with_max_x(self.x(positions.end as f64))
    }

    fn position(&self, x: f32) -> u64 {
        let along = f64::from((x - self.plot.left()) / self.plot.width());
        let offset = (along * (self.positions.end - self.positions.start) as f64) as u64;
        self.positions.start.saturating_add(offset).min(self.positions.end - 1)
    }

    /// The steps that a click or a drag in the plot chooses.
    pub fn picked(&self, ui: &Ui, response: &Response) -> Option<Steps> {
        let now = response.interact_pointer_pos().filter(|_| response.clicked() || response.dragged())?;
        let origin = Some(ui.input(|input| input.pointer.press_origin()).unwrap_or(now))
            .filter(|at| self.plot.contains(*at))?;
        let (from, to) = (self.position(origin.x), self.position(now.x));
        Some(Steps::Positions(from.min(to)..from.max(to) + 1))
    }
}

pub fn show(canvas: &mut Canvas, panel: Rect, scene: &Scene) -> Option<Timeline> {
    let (row, mut plot) = split_heading(panel);
    let strip = &scene.strip;
    let (Some(first), Some(last)) = (strip.bars.first(), strip.bars.last()) else {
        canvas.text_in(row, Align2::LEFT_CENTER, "Steps", theme::TITLE);
        canvas.text_in(plot, Align2::CENTER_CENTER, "waiting for the first steps", theme::NOTE);
        return None;
    };
    let by_ticks = first.window.axis == Axis::Tick;
    let pieces = strip.tasks.iter().map(|&task| Piece::Task(task)).chain([Piece::Untasked]);
    let mut layers: Vec<_> =
        pieces.map(|piece| (scene.task_colour(piece), scene.piece_name(piece))).collect();
    layers.push((theme::MPI, "MPI".into()));
    head(canvas, row, scene, &layers, by_ticks);

    cut_left(&mut plot, 44.0);
    cut_right(&mut plot, 6.0);
    cut_bottom(&mut plot, 17.0);
    plot.min.y += 6.0;
    // Ticks are all as long, so their bars show shares of the time.
    let top = if by_ticks { 1e9 } else { scene.strip_scale.high };
    let y = |ns: f64| plot.bottom() - plot.height() * (ns / top).min(1.0) as f32;
    let show = |ns: f64| if by_ticks { percent(ns / top) } else { duration(ns) };
    let marks: Vec<(f64, String)> = if by_ticks {
        [0.0, 0.25, 0.5, 0.75, 1.0].map(|share| (share * top, percent(share))).into()
    } else {
        scene
            .strip_scale
            .marks()
            .into_iter()
            .map(|(ns, number, unit)| (ns, format!("{number} {unit}")))
            .collect()
    };
    for (ns, label) in marks {
        canvas.cell(plot.with_min_y(y(ns)).with_max_y(y(ns) + canvas.pixel()), theme::CONTROL);
        canvas.text(pos2(plot.left() - 6.0, y(ns)), Align2::RIGHT_CENTER, &label, theme::NOTE, 52.0);
    }

    let timeline = Timeline { plot, positions: first.window.start..last.window.end };
    for bar in &strip.bars {
        let room = timeline.span(bar.window.positions());
        let column = room.with_max_x(room.right() - if room.width() > 3.0 { canvas.pixel() } else { 0.0 });
        let mut below = 0.0;
        for (ns, (colour, _)) in bar.layers.iter().zip(&layers) {
            canvas.cell(column.with_max_y(y(below)).with_min_y(y(below + ns)), *colour);
            below += ns;
        }
        canvas.cell(column.with_min_y(y(bar.busiest) - 0.75).with_max_y(y(bar.busiest) + 0.75), theme::TEXT);
        canvas.target(room, None, || {
            let parts = bar
                .layers
                .iter()
                .zip(&layers)
                .rev()
                .map(|(&ns, (_, name))| format!("\n{name}: {}", show(ns)));
            let (name, parts) = (describe(bar.window, bar.numbers), parts.collect::<String>());
            format!("{name}, mean of ranks{parts}\nbusiest rank's compute: {}", show(bar.busiest))
        });
    }
    axis(canvas, &timeline, &strip.bars, by_ticks);
    if let Some(window) = scene.slice.window {
        canvas.outline(timeline.span(window.positions()).expand(1.5), Stroke { width: 1.25, ..theme::MARK });
    }
    Some(timeline)
}

fn head(canvas: &mut Canvas, mut row: Rect, scene: &Scene, layers: &[(Color32, String)], by_ticks: bool) {
    let title =
        canvas.text_in(row, Align2::LEFT_CENTER, if by_ticks { "Time" } else { "Steps" }, theme::TITLE);
    cut_left(&mut row, title.width() + 12.0);
    let extent = |width: u64| {
        if by_ticks { duration(width as f64 * TICK_NS as f64) } else { count(width as usize, "step") }
    };
    let widest = scene.strip.bars.iter().map(|bar| bar.window.width()).max().unwrap_or(1);
    let note = format!(
        "mean of ranks, {}{} a bar",
        if widest > scene.strip.bar_width { "up to " } else { "" },
        extent(widest)
    );
    let note = canvas.text_in(row, Align2::LEFT_CENTER, &note, theme::NOTE);
    cut_left(&mut row, note.width() + 16.0);
    let busiest =
        canvas.text_in(row, Align2::RIGHT_CENTER, "— busiest rank", theme::NOTE.coloured(theme::TEXT));
    cut_right(&mut row, busiest.width() + 14.0);
    let keys: Vec<_> = layers.iter().map(|(colour, name)| legend::key(*colour, name)).collect();
    legend::swatches(canvas, row, &keys);
}

/// Marks round seconds, or round step numbers, which need not rise evenly.
fn axis(canvas: &Canvas, timeline: &Timeline, bars: &[Bar], by_ticks: bool) {
    let numbers = || bars.iter().filter_map(|bar| bar.numbers);
    let (Some(low), Some(high)) = (numbers().map(|n| n.0).min(), numbers().map(|n| n.1).max()) else {
        return;
    };
    let step = round_step(high.abs_diff(low).max(1) as f64, 10.0).max(1.0);
    let mut free_from = f32::MIN;
    for number in (0..=10).map(|index| ((low as f64 / step).ceil() + f64::from(index)) * step) {
        let position = bars.iter().find_map(|bar| {
            let (first, last) = bar.numbers.map(|(first, last)| (first as f64, last as f64))?;
            let within = (number - first + if by_ticks { 1.0 } else { 0.5 }) / (last - first + 1.0);
            (first..=last)
                .contains(&number)
                .then(|| bar.window.start as f64 + within * bar.window.width() as f64)
        });
        let Some(x) = position.map(|position| timeline.x(position)) else { continue };
        let label = if by_ticks {
            format!("{} s", plain(number * TICK_NS as f64 / 1e9))
        } else {
            format!("{number}")
        };
        let half = canvas.width(&label, theme::NOTE) / 2.0;
        if x - half > free_from && x + half < timeline.plot.right() + 18.0 {
            let at = pos2(x, timeline.plot.bottom() + 5.0);
            free_from = canvas.text(at, Align2::CENTER_TOP, &label, theme::NOTE, f32::INFINITY).right() + 8.0;
        }
    }
}
