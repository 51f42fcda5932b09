//! What the charts of a model share: a time over a logarithmic axis of the size, with the measured runs and the prediction.
//!
//! The *size* is the parameter in which the prediction lies furthest beyond the runs. The curves are for the predicted value of
//! any second parameter.

use egui::epaint::Mesh;
use egui::{Align2, Color32, Pos2, Rect, Shape, Stroke, Vec2, pos2, vec2};
use rankscope_analysis::scaling::{Estimate, Model, PartPrediction, Point};
use rankscope_analysis::text::scaling::{figure, interval, size};

use crate::canvas::{Canvas, add_quad};
use crate::layout::cut_bottom;
use crate::panes::plot_area;
use crate::scale::Scale;
use crate::theme;

/// A curve is drawn through this many sizes.
const SIZES: u32 = 48;
/// The scale reaches the upper end of the interval, but at most this multiple of the greatest value.
const MAX_HEADROOM: f64 = 2.0;
/// The room for the predicted value, at the right of the curve.
const LABEL_WIDTH: f32 = 72.0;

/// The parts that have a colour of their own, longest first.
pub(super) type Coloured<'a> = [(&'a PartPrediction<'a>, Color32)];

pub(super) struct Chart<'a> {
    model: &'a Model,
    plot: Rect,
    scale: Scale,
    /// The least and the greatest size.
    ends: [f64; 2],
    /// The prediction for each of [`Self::sizes`].
    curve: Vec<Estimate>,
}

impl<'a> Chart<'a> {
    /// Draws the axes for a time that has the `measured` value in each run, and that `predict` gives at any point.
    pub(super) fn new(
        canvas: &Canvas,
        mut body: Rect,
        model: &'a Model,
        measured: &[f64],
        predict: impl Fn(Point) -> Estimate,
    ) -> Self {
        let parameters = &model.parameters;
        let ([least, greatest], target) =
            (parameters.ranges[parameters.axis], parameters.target[parameters.axis]);
        let ends = [least.min(target), greatest.max(target)];
        let curve = Vec::from_iter(sizes(ends).map(|size| predict(parameters.along_axis(size))));
        let top = curve.iter().map(|it| it.value).chain(measured.iter().copied()).fold(0.0, f64::max);
        let scale = Scale::linear(curve.iter().map(|it| it.high.clamp(top, MAX_HEADROOM * top)), "ns");
        let caption = cut_bottom(&mut body, 14.0);
        let chart = Self { model, plot: plot_area(canvas, body, &scale), scale, ends, curve };
        let other = parameters.names.get(1 - parameters.axis);
        let other = other.map(|name| {
            format!("; the curve is for {name} = {}", size(parameters.target[1 - parameters.axis]))
        });
        let text = format!(
            "{}, on a logarithmic scale{}",
            parameters.names[parameters.axis],
            other.unwrap_or_default()
        );
        canvas.text_in(caption.with_min_x(chart.plot.left()), Align2::CENTER_BOTTOM, &text, theme::NOTE);
        chart.label_sizes(canvas, target);
        chart
    }

    /// Labels the predicted size and the measured ones, but none that would overlap another.
    fn label_sizes(&self, canvas: &Canvas, target: f64) {
        let (parameters, mut taken) = (&self.model.parameters, Vec::<Rect>::new());
        let measured = parameters.points.iter().map(|point| (point[parameters.axis], theme::NOTE));
        for (value, style) in [(target, theme::BODY)].into_iter().chain(measured) {
            let (text, top) = (size(value), pos2(self.at(value, 0.0).x, self.plot.bottom() + 3.0));
            let bounds = Rect::from_center_size(top, vec2(canvas.text_width(&text, style) + 6.0, 10.0));
            if !taken.iter().any(|other| other.intersects(bounds)) {
                canvas.text(top, Align2::CENTER_TOP, &text, style, 99.0);
                taken.push(bounds);
            }
        }
    }

    /// Returns the sizes through which curves are drawn.
    pub(super) fn sizes(&self) -> impl Iterator<Item = f64> + use<> {
        sizes(self.ends)
    }

    fn at(&self, size: f64, ns: f64) -> Pos2 {
        let across = (size / self.ends[0]).ln() / (self.ends[1] / self.ends[0]).ln();
        let inner = self.plot.with_min_x(self.plot.left() + 12.0).with_max_x(self.plot.right() - LABEL_WIDTH);
        inner.lerp_inside(vec2(across as f32, 1.0 - self.scale.fraction(ns)))
    }

    /// Fills the area between a lower and an upper time for each of [`Self::sizes`].
    pub(super) fn fill(&self, canvas: &Canvas, bounds: impl Iterator<Item = [f64; 2]>, colour: Color32) {
        let (edges, mut mesh) = (
            Vec::from_iter(self.sizes().zip(bounds).map(|(size, ns)| ns.map(|ns| self.at(size, ns)))),
            Mesh::default(),
        );
        edges
            .array_windows()
            .for_each(|&[left, right]| add_quad(&mut mesh, [left[0], left[1], right[1], right[0]], colour));
        canvas.painter.add(mesh);
    }

    /// Draws the curve, and the ends of its interval as dashed lines.
    pub(super) fn draw_curve(&self, canvas: &Canvas, colour: Color32) {
        let line = |of: fn(&Estimate) -> f64| {
            let visible = self.sizes().zip(self.curve.iter().map(of)).filter(|it| self.scale.contains(it.1));
            Vec::from_iter(visible.map(|(size, ns)| self.at(size, ns)))
        };
        for end in [line(|it| it.low), line(|it| it.high)] {
            canvas.painter.extend(Shape::dashed_line(&end, Stroke::new(1.0, canvas.palette.text), 4.0, 3.0));
        }
        canvas.painter.line(line(|it| it.value), Stroke::new(1.75, colour));
    }

    /// Draws a dot for each run. A run that is not on the curve, as it has another value of the second parameter, gets a small one.
    pub(super) fn draw_runs(&self, canvas: &mut Canvas, measured: &[f64]) {
        let parameters = &self.model.parameters;
        for ((run, &point), &ns) in self.model.runs.iter().zip(&parameters.points).zip(measured) {
            let (at, is_on_curve) =
                (self.at(point[parameters.axis], ns), parameters.along_axis(point[parameters.axis]) == point);
            let radius = if is_on_curve { 3.5 } else { 2.0 };
            canvas.painter.circle_filled(at, radius + 1.25, canvas.palette.panel);
            canvas.painter.circle_filled(at, radius, canvas.palette.text);
            let tooltip = || format!("{} at {}\n{}", run.name, parameters.describe(point), figure(ns, "ns"));
            canvas.tooltip(Rect::from_center_size(at, Vec2::splat(12.0)), tooltip);
        }
    }

    /// Marks the prediction with a bar for its interval, and writes its value beside that.
    pub(super) fn draw_prediction(&self, canvas: &mut Canvas, estimate: Estimate) {
        let parameters = &self.model.parameters;
        let [low, middle, high] = [estimate.low, estimate.value, estimate.high]
            .map(|ns| self.at(parameters.target[parameters.axis], ns));
        let cap = |at: Pos2| [at - vec2(5.0, 0.0), at + vec2(5.0, 0.0)];
        // An interval that goes on above the scale has no upper cap.
        let lines = [[low, high], cap(low), cap(middle), cap(high)];
        canvas.lines(
            &lines[..3 + usize::from(self.scale.contains(estimate.high))],
            Stroke::new(1.5, canvas.palette.text),
        );
        let value = figure(estimate.value, "ns");
        canvas.text(
            middle + vec2(9.0, 0.0),
            Align2::LEFT_CENTER,
            &value,
            theme::TITLE.sized(12.0),
            LABEL_WIDTH + 8.0,
        );
        canvas.tooltip(Rect::from_two_pos(low, high).expand(6.0), || {
            format!("{}\n{}", parameters.describe(parameters.target), interval(estimate, "ns"))
        });
    }
}

fn sizes([least, greatest]: [f64; 2]) -> impl Iterator<Item = f64> {
    (0..=SIZES).map(move |at| least * (greatest / least).powf(f64::from(at) / f64::from(SIZES)))
}
