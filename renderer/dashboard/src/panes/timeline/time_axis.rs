//! The horizontal axis of the Timeline pane. Its times count from the start of the recording.

use std::ops::Range;

use egui::{Align2, Rangef, Rect, Stroke, pos2};
use rankscope_config::view::Zoom;
use rankscope_trace::Trace;

use crate::canvas::Canvas;
use crate::scale::round_step;
use crate::theme;

/// The marks for steps are about this many points apart, or more.
const MIN_STEP_WIDTH: f32 = 70.0;

pub(super) struct TimeAxis {
    /// The visible time, which is not empty.
    pub ns: Range<u64>,
    pub room: Rangef,
}

impl TimeAxis {
    pub(super) fn new(window: &Range<u64>, zoom: Zoom, room: Rangef) -> Self {
        let [start, end] =
            zoom.span(0).map(|share| window.start + (share * (window.end - window.start) as f64) as u64);
        Self { ns: start..end.max(start + 1), room }
    }

    fn length_ns(&self) -> f64 {
        (self.ns.end - self.ns.start) as f64
    }

    /// Returns the screen coordinate of a time. One that is not visible gets that of the nearer end.
    pub(super) fn x(&self, at_ns: u64) -> f32 {
        self.room.min
            + (at_ns.min(self.ns.end).saturating_sub(self.ns.start) as f64 / self.length_ns()) as f32
                * self.room.span()
    }

    /// Divides the axis into columns that are at least `width` wide.
    pub(super) fn columns(&self, width: f32) -> impl Iterator<Item = (Rangef, Range<u64>)> {
        let count = ((self.room.span() / width) as u32).max(1);
        let edge =
            move |at: u32| self.ns.start + (self.length_ns() * f64::from(at) / f64::from(count)) as u64;
        (0..count)
            .map(move |at| (Rangef::new(self.x(edge(at)), self.x(edge(at + 1))), edge(at)..edge(at + 1)))
    }

    /// Writes round times into `room`.
    pub(super) fn label(&self, canvas: &Canvas, room: Rect) {
        let step_ns = round_step(self.length_ns(), f64::from(self.room.span() / 110.0)).max(1.0);
        let decimals = (9.0 - step_ns.log10().floor()).max(0.0) as usize;
        let times = (0..).map(|at| ((self.ns.start as f64 / step_ns).ceil() + f64::from(at)) * step_ns);
        for at_ns in times.take_while(|&ns| ns <= self.ns.end as f64).take(50) {
            let x = self.x(at_ns as u64);
            canvas.painter.vline(x, room.top()..=room.top() + 3.0, canvas.palette.hairline());
            canvas.text(
                pos2(x, room.top() + 4.0),
                Align2::CENTER_TOP,
                &format!("{:.decimals$} s", at_ns / 1e9),
                theme::NOTE,
                110.0,
            );
        }
    }

    /// Marks where the first rank that has steps ends them, and writes their numbers into `room`.
    pub(super) fn mark_steps(&self, canvas: &Canvas, trace: &Trace, room: Rect, rows: Rangef) {
        let Some(all) = trace.threads.iter().map(|thread| &thread.steps).find(|steps| !steps.is_empty())
        else {
            return;
        };
        let steps = &all[all.partition_point(|it| it.0 <= self.ns.start)..];
        let steps = &steps[..steps.len().min(steps.partition_point(|it| it.0 < self.ns.end) + 1)];
        let (every, mut left) = (
            round_step(steps.len() as f64, f64::from(self.room.span() / MIN_STEP_WIDTH)).max(1.0) as usize,
            self.room.min,
        );
        for some in steps.chunks(every) {
            let (right, label) = (self.x(some[some.len() - 1].0), format!("step {}", some[0].1));
            canvas.text_if_fits(
                Rect::from_x_y_ranges(left + 3.0..=right, room.y_range()),
                Align2::LEFT_TOP,
                &label,
                theme::NOTE,
            );
            canvas.painter.vline(right, room.top()..=rows.min, Stroke::new(1.0, canvas.palette.muted));
            left = right;
        }
    }
}
