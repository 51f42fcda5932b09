//! What panes draw with: cells for our own pipeline, and egui's text and lines over them.

use std::sync::Arc;

use egui::epaint::{PaintCallback, TextShape};
use egui::layers::ShapeIdx;
use egui::text::{LayoutJob, TextWrapping};
use egui::{Align2, Color32, Galley, Painter, Pos2, Rect, Shape, Stroke, StrokeKind, vec2};
use rankscope_model::text::printable;

use crate::scale::Scale;
use crate::theme::{self, Type};

#[derive(Clone, Copy)]
pub struct Fill {
    pub colour: Color32,
    /// The colour of diagonal stripes over it.
    pub hatch: Color32,
}

impl Fill {
    /// Unlike any colour of a scale, and so unlike zero.
    pub const MISSING: Self = Self { colour: theme::PANEL, hatch: theme::LINE };

    pub fn of(value: Option<f64>, scale: &Scale) -> Self {
        value.map_or(Self::MISSING, |value| scale.colour(value).into())
    }
}

impl From<Color32> for Fill {
    fn from(colour: Color32) -> Self {
        Self { colour, hatch: colour }
    }
}

/// The payload of the one paint callback in a draw list, in points.
pub struct Cells(pub Vec<(Rect, Fill)>);

/// What the pointer is over.
pub struct Target {
    pub rank: Option<u32>,
    pub tooltip: String,
}

pub struct Canvas {
    pub painter: Painter,
    /// The rank that is marked in every pane.
    pub marked: Option<u32>,
    pointer: Option<Pos2>,
    target: Option<Target>,
    cells: Vec<(Rect, Fill)>,
    /// The cells' place in the draw list: over what was painted before, under all that follows.
    slot: ShapeIdx,
}

impl Canvas {
    pub fn new(painter: Painter, pointer: Option<Pos2>, marked: Option<u32>) -> Self {
        Self { slot: painter.add(Shape::Noop), painter, marked, pointer, target: None, cells: Vec::new() }
    }

    pub fn finish(self) -> Option<Target> {
        let callback =
            PaintCallback { rect: self.painter.clip_rect(), callback: Arc::new(Cells(self.cells)) };
        self.painter.set(self.slot, callback);
        self.target
    }

    /// The size of a pixel in points.
    pub fn pixel(&self) -> f32 {
        1.0 / self.painter.pixels_per_point()
    }

    pub fn cell(&mut self, rect: Rect, fill: impl Into<Fill>) {
        self.cells.push((rect, fill.into()));
    }

    pub fn outline(&self, rect: Rect, stroke: Stroke) {
        self.painter.rect_stroke(rect, 0.0, stroke, StrokeKind::Middle);
    }

    pub fn mark(&self, rects: &[Rect]) {
        for stroke in [theme::MARK_SHADOW, theme::MARK] {
            rects.iter().for_each(|&rect| self.outline(rect, stroke));
        }
    }

    /// Outlines `rect` if one of `ranks` is the marked one.
    pub fn mark_if(&self, ranks: &[u32], rect: Rect) {
        if self.marked.is_some_and(|marked| ranks.contains(&marked)) {
            self.mark(&[rect]);
        }
    }

    /// Gives `rect` a tooltip, and a rank that a click selects. What is drawn later wins.
    pub fn target(&mut self, rect: Rect, rank: Option<u32>, tooltip: impl FnOnce() -> String) {
        if self.pointer.is_some_and(|pointer| rect.contains(pointer)) {
            self.target = Some(Target { rank, tooltip: tooltip() });
        }
    }

    fn galley(&self, text: &str, style: Type, width: f32) -> Arc<Galley> {
        let mut job = LayoutJob::simple_singleline(printable(text), style.font(), style.colour);
        job.wrap = TextWrapping::truncate_at_width(width.max(0.0));
        self.painter.layout_job(job)
    }

    pub fn width(&self, text: &str, style: Type) -> f32 {
        self.galley(text, style, f32::INFINITY).size().x
    }

    /// One line, cut short with an ellipsis if it is wider than `width`.
    pub fn text(&self, at: Pos2, align: Align2, text: &str, style: Type, width: f32) -> Rect {
        let galley = self.galley(text, style, width);
        let rect = align.anchor_size(at, galley.size());
        if rect.width() <= width + 1.0 {
            self.painter.galley(rect.min, galley, style.colour);
        }
        rect
    }

    /// One line in `rect`, cut short if need be.
    pub fn text_in(&self, rect: Rect, align: Align2, text: &str, style: Type) -> Rect {
        self.text(align.pos_in_rect(&rect), align, text, style, rect.width())
    }

    /// One line in `rect`, whole or not at all.
    pub fn label(&self, rect: Rect, align: Align2, text: &str, style: Type) -> bool {
        let fits = rect.height() >= style.size && self.width(text, style) <= rect.width();
        if fits {
            self.text_in(rect, align, text, style);
        }
        fits
    }

    /// One line that reads upwards, centred on `at`.
    pub fn upright(&self, at: Pos2, text: &str, style: Type, length: f32) {
        let galley = self.galley(text, style, length);
        let corner = at + vec2(-galley.size().y, galley.size().x) / 2.0;
        self.painter
            .add(TextShape::new(corner, galley, style.colour).with_angle(-std::f32::consts::FRAC_PI_2));
    }

    /// A name over a value, as large as `rect` allows; only the name, or nothing, where it is small.
    pub fn tile_text(&self, rect: Rect, fill: Fill, name: &str, value: &str) {
        let size = (rect.size().min_elem() / 4.5).clamp(9.0, 15.0);
        let ink = theme::ink_on(fill.colour);
        let (strong, plain) =
            (theme::TITLE.sized(size).coloured(ink), theme::BODY.sized(size - 1.0).coloured(ink));
        let rect = rect.shrink2(vec2(1.0, 0.0));
        let (upper, lower) = rect.split_top_bottom_at_fraction(0.5);
        if self.width(value, plain) <= rect.width() && self.label(upper, Align2::CENTER_BOTTOM, name, strong)
        {
            self.label(lower, Align2::CENTER_TOP, value, plain);
        } else {
            self.label(rect, Align2::CENTER_CENTER, name, strong);
        }
    }
}
