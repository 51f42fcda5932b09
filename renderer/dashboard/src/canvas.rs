//! What panes draw with: cells for our own pipeline, and egui's text and lines over them. It also learns
//! which ranks are under the pointer, and outlines the chosen ones.

use std::ops::Range;
use std::sync::Arc;

use egui::epaint::{PaintCallback, TextShape};
use egui::layers::ShapeIdx;
use egui::text::{LayoutJob, TextWrapping};
use egui::{Align2, Color32, Galley, Mesh, Painter, Pos2, Rect, Shape, Stroke, StrokeKind, Vec2, vec2};
use rankscope_analysis::selection::Selection;
use rankscope_model::text::printable;

use crate::layout::outline;
use crate::scale::Scale;
use crate::theme::{self, Palette, Type};

/// More lines than this are drawn without smooth edges, which would take too long.
const MOST_SMOOTH_LINES: usize = 1000;
/// An outline would hide what is narrower than this, and so keeps clear of it.
const LEAST_OUTLINED: f32 = 7.0;
const CLEARANCE: f32 = 2.25;
/// The least side of a cell, in pixels.
pub(crate) const LEAST_CELL: f32 = 3.0;

#[derive(Clone, Copy)]
pub struct Fill {
    pub colour: Color32,
    /// The colour of diagonal stripes over it.
    pub hatch: Color32,
}

impl From<Color32> for Fill {
    fn from(colour: Color32) -> Self {
        Self { colour, hatch: colour }
    }
}

/// The payload of the one paint callback in a draw list, in points.
pub struct Cells(pub Vec<(Rect, Fill)>);

/// What the pointer is over.
pub(crate) struct Target {
    pub(crate) slots: Selection,
    pub(crate) tooltip: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mark {
    Hovered,
    Selected,
}

/// What the user is pointing at, and has chosen.
pub(crate) struct Hand<'a> {
    pub(crate) pointer: Option<Pos2>,
    /// A box that has just been drawn.
    pub(crate) lasso: Option<Rect>,
    pub(crate) hovered: &'a Selection,
    pub(crate) selected: &'a Selection,
}

pub(crate) struct Canvas<'a> {
    pub(crate) painter: Painter,
    pub(crate) palette: &'static Palette,
    /// The size of a pixel in points.
    pub(crate) pixel: f32,
    pub(crate) hand: Hand<'a>,
    target: Option<Target>,
    lassoed: Vec<u32>,
    cells: Vec<(Rect, Fill)>,
    /// The cells to outline, for each [`Mark`].
    marked: [Vec<Rect>; 2],
    /// The cells' place in the draw list: over what was painted before, under all that follows.
    slot: ShapeIdx,
}

impl<'a> Canvas<'a> {
    pub(crate) fn new(painter: Painter, palette: &'static Palette, hand: Hand<'a>) -> Self {
        Self {
            slot: painter.add(Shape::Noop),
            pixel: 1.0 / painter.pixels_per_point(),
            painter,
            palette,
            hand,
            target: None,
            lassoed: Vec::new(),
            cells: Vec::new(),
            marked: Default::default(),
        }
    }

    /// Returns what is under the pointer, and the slots in the lasso.
    pub(crate) fn finish(mut self) -> (Option<Target>, Vec<u32>) {
        self.draw_marks();
        let callback =
            PaintCallback { rect: self.painter.clip_rect(), callback: Arc::new(Cells(self.cells)) };
        self.painter.set(self.slot, callback);
        (self.target, self.lassoed)
    }

    /// Runs `draw`, which can neither paint nor be pointed at outside `rect`.
    pub(crate) fn clipped<T>(&mut self, rect: Rect, draw: impl FnOnce(&mut Self) -> T) -> T {
        self.draw_marks();
        let (outer, pointer, lasso) = (self.clip(), self.hand.pointer, self.hand.lasso);
        self.painter.set_clip_rect(rect);
        self.hand.pointer = pointer.filter(|&pointer| rect.contains(pointer));
        self.hand.lasso = lasso.filter(|lasso| lasso.intersects(rect)).map(|lasso| lasso.intersect(rect));
        let result = draw(self);
        self.draw_marks();
        self.painter.set_clip_rect(outer);
        (self.hand.pointer, self.hand.lasso) = (pointer, lasso);
        result
    }

    pub(crate) fn clip(&self) -> Rect {
        self.painter.clip_rect()
    }

    /// Unlike any colour of a scale, and so unlike zero.
    pub(crate) fn missing(&self) -> Fill {
        Fill { colour: self.palette.panel, hatch: self.palette.line }
    }

    /// The colour of a value, which is NaN if there is none.
    pub(crate) fn fill(&self, value: f64, scale: &Scale) -> Fill {
        if value.is_nan() {
            self.missing()
        } else {
            scale.colour_at(scale.fraction(value), self.palette).into()
        }
    }

    pub(crate) fn cell(&mut self, rect: Rect, fill: impl Into<Fill>) {
        let rect = rect.intersect(self.clip());
        if rect.is_positive() {
            self.cells.push((rect, fill.into()));
        }
    }

    pub(crate) fn outline(&self, rect: Rect, stroke: Stroke) {
        self.painter.rect_stroke(rect.intersect(self.clip().expand(8.0)), 0.0, stroke, StrokeKind::Inside);
    }

    pub(crate) fn lines(&self, lines: &[[Pos2; 2]], stroke: Stroke) {
        let is_smooth = lines.len() <= MOST_SMOOTH_LINES;
        // A line on the edge of a pane is seen whole.
        let (mut painter, mut mesh) = (self.painter.clone(), Mesh::default());
        painter.set_clip_rect(self.clip().expand(2.0 + CLEARANCE));
        for &[from, to] in lines {
            let across = (to - from).normalized().rot90() * stroke.width / 2.0;
            if is_smooth {
                painter.line_segment([from, to], stroke);
            } else {
                add_quad(&mut mesh, [from + across, to + across, to - across, from - across], stroke.color);
            }
        }
        painter.add(mesh);
    }

    pub(crate) fn chosen(&self) -> [(Mark, &'a Selection); 2] {
        [(Mark::Hovered, self.hand.hovered), (Mark::Selected, self.hand.selected)]
    }

    /// Draws an outline with a shadow, so that it shows on any colour.
    pub(crate) fn mark_lines(&self, mark: Mark, lines: &[[Pos2; 2]]) {
        let (width, colour) = match mark {
            Mark::Hovered => (1.5, self.palette.text),
            Mark::Selected => (2.25, self.palette.selection),
        };
        // Where outlines crowd, they must leave the colours to be seen.
        if lines.len() > MOST_SMOOTH_LINES {
            return self.lines(lines, Stroke::new(self.pixel, colour));
        }
        let all = Rect::from_points(lines.as_flattened());
        let ring = (all.size().max_elem() < LEAST_OUTLINED && !lines.is_empty())
            .then(|| outline::around([(0, all.expand(CLEARANCE))].into_iter(), self.pixel));
        let lines = ring.as_deref().unwrap_or(lines);
        self.lines(lines, Stroke::new(width + 2.0, self.palette.void));
        self.lines(lines, Stroke::new(width, colour));
    }

    /// Outlines `rect`, as one with the marked cells that it touches.
    pub(crate) fn mark(&mut self, mark: Mark, rect: Rect) {
        let rect = rect.intersect(self.clip());
        self.marked[mark as usize].extend(rect.is_positive().then_some(rect));
    }

    /// Outlines `rect` if one of these slots is selected or hovered.
    pub(crate) fn mark_if(&mut self, slots: &Range<u32>, rect: Rect) {
        for (mark, _) in self.chosen().into_iter().filter(|(_, chosen)| chosen.overlaps(slots)) {
            self.mark(mark, rect);
        }
    }

    fn draw_marks(&mut self) {
        for mark in [Mark::Hovered, Mark::Selected] {
            let rects = std::mem::take(&mut self.marked[mark as usize]);
            let clearance =
                |side: f32| if side < LEAST_OUTLINED && rects.len() <= 2 { CLEARANCE } else { 0.0 };
            let cleared = rects
                .iter()
                .map(|rect| (0, rect.expand2(vec2(clearance(rect.width()), clearance(rect.height())))));
            self.mark_lines(mark, &outline::around(cleared, self.pixel));
        }
    }

    /// Gives `rect` a tooltip, and the slots that a click or a box selects. What is drawn later wins.
    pub(crate) fn target(
        &mut self,
        rect: Rect,
        slots: impl Iterator<Item = u32>,
        tooltip: impl FnOnce() -> String,
    ) {
        if let Some(lasso) = self.hand.lasso {
            self.lassoed.extend(slots.take(if lasso.intersects(rect) { usize::MAX } else { 0 }));
        } else if self.hand.pointer.is_some_and(|pointer| rect.contains(pointer)) {
            self.target = Some(Target { slots: slots.collect(), tooltip: tooltip() });
        }
    }

    pub(crate) fn tooltip(&mut self, rect: Rect, tooltip: impl FnOnce() -> String) {
        self.target(rect, 0..0, tooltip);
    }

    fn galley(&self, text: &str, style: Type, width: f32) -> Arc<Galley> {
        let mut job = LayoutJob::simple_singleline(printable(text), style.font(), Color32::PLACEHOLDER);
        let whole = self.painter.layout_job(job.clone());
        if whole.size().x <= width {
            return whole;
        }
        job.wrap = TextWrapping::truncate_at_width(width.max(0.0));
        self.painter.layout_job(job)
    }

    pub(crate) fn width(&self, text: &str, style: Type) -> f32 {
        self.galley(text, style, f32::INFINITY).size().x
    }

    /// One line, cut short with an ellipsis if it is wider than `width`. Half a word is never shown at the
    /// edge of a zoomed pane.
    pub(crate) fn text(&self, at: Pos2, align: Align2, text: &str, style: Type, width: f32) -> Rect {
        let galley = self.galley(text, style, width);
        let rect = align.anchor_size(at, galley.size());
        if rect.width() <= width + 1.0 && self.clip().expand(1.0).contains_rect(rect) {
            self.painter.galley(rect.min, galley, self.palette.colour(style.ink));
        }
        rect
    }

    /// One line in `rect`, cut short if need be.
    pub(crate) fn text_in(&self, rect: Rect, align: Align2, text: &str, style: Type) -> Rect {
        self.text(align.pos_in_rect(&rect), align, text, style, rect.width())
    }

    /// One line in `rect`, whole or not at all.
    pub(crate) fn label(&self, rect: Rect, align: Align2, text: &str, style: Type) -> bool {
        let fits = rect.height() >= style.size && self.width(text, style) <= rect.width();
        if fits {
            self.text_in(rect, align, text, style);
        }
        fits
    }

    /// One line that reads upwards, centred on `at`.
    pub(crate) fn upright(&self, at: Pos2, text: &str, style: Type, length: f32) {
        let galley = self.galley(text, style, length);
        let corner = at + vec2(-galley.size().y, galley.size().x) / 2.0;
        let shape = TextShape::new(corner, galley, self.palette.colour(style.ink));
        self.painter.add(shape.with_angle(-std::f32::consts::FRAC_PI_2));
    }

    /// A name over a value, as large as `rect` allows; only the name, or nothing, where it is small.
    pub(crate) fn tile_text(&self, rect: Rect, fill: Fill, texts: impl FnOnce() -> [String; 2]) {
        let rect = rect.intersect(self.clip()).shrink2(vec2(1.0, 0.0));
        if (rect.size() - Vec2::new(14.0, 10.0)).min_elem() < 0.0 {
            return;
        }
        let [name, value] = texts();
        let size = (rect.size().min_elem() / 4.5).clamp(9.0, 15.0);
        let strong = theme::TITLE.sized(size).on(fill.colour);
        let plain = theme::BODY.sized(size - 1.0).on(fill.colour);
        let (upper, lower) = rect.split_top_bottom_at_fraction(0.5);
        if self.width(&value, plain) <= rect.width()
            && self.label(upper, Align2::CENTER_BOTTOM, &name, strong)
        {
            self.label(lower, Align2::CENTER_TOP, &value, plain);
        } else if !self.label(rect, Align2::CENTER_CENTER, &name, strong) {
            self.label(rect, Align2::CENTER_CENTER, &name, plain);
        }
    }
}

pub(crate) fn add_quad(mesh: &mut Mesh, corners: [Pos2; 4], colour: Color32) {
    let first = mesh.vertices.len() as u32;
    mesh.vertices.extend(corners.map(|corner| egui::epaint::Vertex::untextured(corner, colour)));
    mesh.indices.extend([0, 1, 2, 0, 2, 3].map(|corner| first + corner));
}
