//! The surface that all panes draw on.
//!
//! A *cell* is a filled, axis-aligned rectangle. A picture can have very many, so the canvas collects them
//! into one list, which the viewer's GPU or CPU painter paints in one pass. Text and lines go through egui,
//! on top of the cells.
//!
//! The canvas also does the hit testing. Panes tell it which ranks each area stands for, and it finds those
//! under the pointer or in the selection box (the *lasso*). Ranks are given as *slots*: their indices when
//! sorted by switch and node.

use std::ops::Range;
use std::sync::Arc;

use egui::epaint::{PaintCallback, TextShape};
use egui::layers::ShapeIdx;
use egui::text::{LayoutJob, TextWrapping};
use egui::{Align2, Color32, Galley, Mesh, Painter, Pos2, Rect, Shape, Stroke, StrokeKind, Vec2, vec2};
use rankscope_analysis::selection::Selection;
use rankscope_model::text::printable;

use crate::layout::outline;
use crate::page_areas::{self, Area};
use crate::scale::Scale;
use crate::theme::{self, LabelStyle, Palette};

/// A set of more lines than this is drawn without anti-aliasing, which would take too long.
const MAX_SMOOTH_LINES: usize = 1000;
/// A highlight's outline would hide a rectangle that is narrower than this many points, so it is moved
/// outwards by [`CLEARANCE`].
const MIN_OUTLINED: f32 = 7.0;
/// The distance in points between a narrow rectangle and its outline.
const CLEARANCE: f32 = 2.25;
/// The least width and height of a cell, in pixels. Panes bin their data rather than draw smaller cells.
pub(crate) const MIN_CELL: f32 = 3.0;

/// How a cell is painted: in a plain colour, or with diagonal stripes.
#[derive(Clone, Copy)]
pub struct Fill {
    /// The cell's colour.
    pub colour: Color32,
    /// The colour of the stripes. A plain cell has `hatch == colour`.
    pub hatch: Color32,
}

impl From<Color32> for Fill {
    fn from(colour: Color32) -> Self {
        Self { colour, hatch: colour }
    }
}

/// A canvas's filled rectangles, in points and in painting order.
///
/// This is the payload of an egui paint callback. The viewer finds it in the draw list by downcasting, and
/// paints the rectangles itself.
pub struct Cells(pub Vec<(Rect, Fill)>);

/// The hit area that is under the pointer.
pub(crate) struct HoverTarget {
    /// The ranks that a click would select.
    pub(crate) slots: Selection,
    pub(crate) tooltip: String,
}

/// The reason why something is outlined.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Highlight {
    Hovered,
    Selected,
}

/// The pointer's position, and the ranks to highlight.
pub(crate) struct PointerState<'a> {
    pub(crate) pointer: Option<Pos2>,
    /// The selection box. It is set only for the one drawing in which the user releases it.
    pub(crate) lasso: Option<Rect>,
    pub(crate) hovered: &'a Selection,
    pub(crate) selected: &'a Selection,
}

/// Collects the cells, the outlines and the hit tests of one drawing. [`Self::finish`] must end it.
pub(crate) struct Canvas<'a> {
    pub(crate) painter: Painter,
    pub(crate) palette: &'static Palette,
    /// The size of a pixel in points.
    pub(crate) pixel: f32,
    /// The least width and height of a bin, in points.
    pub(crate) least_bin: f32,
    pub(crate) input: PointerState<'a>,
    /// The last hit area that contained the pointer.
    target: Option<HoverTarget>,
    /// The slots of all hit areas that the lasso touches.
    lassoed: Vec<u32>,
    /// All hit areas and all that can be highlighted, if the picture is for an HTML page.
    page_areas: Option<Vec<Area>>,
    cells: Vec<(Rect, Fill)>,
    /// For each kind of [`Highlight`], the rectangles that are still to be outlined.
    highlighted: [Vec<Rect>; 2],
    /// The place in the draw list that is reserved for the cells: over what was painted before the canvas was
    /// made, and under all that follows.
    cells_index: ShapeIdx,
}

impl<'a> Canvas<'a> {
    pub(crate) fn new(painter: Painter, palette: &'static Palette, input: PointerState<'a>) -> Self {
        let coarseness = page_areas::collect(painter.ctx(), |collected| collected.coarseness);
        let pixel = 1.0 / painter.pixels_per_point();
        Self {
            cells_index: painter.add(Shape::Noop),
            pixel,
            least_bin: MIN_CELL * pixel * coarseness.unwrap_or(1.0),
            page_areas: coarseness.map(|_| Vec::new()),
            painter,
            palette,
            input,
            target: None,
            lassoed: Vec::new(),
            cells: Vec::new(),
            highlighted: Default::default(),
        }
    }

    /// Puts the cells into the draw list. Returns the hit area under the pointer, and the slots in the lasso.
    pub(crate) fn finish(mut self) -> (Option<HoverTarget>, Vec<u32>) {
        self.draw_highlights();
        let callback =
            PaintCallback { rect: self.painter.clip_rect(), callback: Arc::new(Cells(self.cells)) };
        self.painter.set(self.cells_index, callback);
        page_areas::collect(self.painter.ctx(), |it| it.areas.extend(self.page_areas.into_iter().flatten()));
        (self.target, self.lassoed)
    }

    /// Runs `draw` with both painting and hit testing limited to `rect`.
    pub(crate) fn clipped<T>(&mut self, rect: Rect, draw: impl FnOnce(&mut Self) -> T) -> T {
        self.draw_highlights();
        let (outer, pointer, lasso) = (self.clip(), self.input.pointer, self.input.lasso);
        self.painter.set_clip_rect(rect);
        self.input.pointer = pointer.filter(|&pointer| rect.contains(pointer));
        self.input.lasso = lasso.filter(|lasso| lasso.intersects(rect)).map(|lasso| lasso.intersect(rect));
        let result = draw(self);
        self.draw_highlights();
        self.painter.set_clip_rect(outer);
        (self.input.pointer, self.input.lasso) = (pointer, lasso);
        result
    }

    pub(crate) fn clip(&self) -> Rect {
        self.painter.clip_rect()
    }

    /// The hatched fill for missing data. No scale contains it, so it cannot be mistaken for zero.
    pub(crate) fn missing_fill(&self) -> Fill {
        Fill { colour: self.palette.panel, hatch: self.palette.line }
    }

    /// The fill for `value` on `scale`. NaN stands for missing data.
    pub(crate) fn value_fill(&self, value: f64, scale: &Scale) -> Fill {
        if value.is_nan() {
            self.missing_fill()
        } else {
            scale.colour_at(scale.fraction(value), self.palette).into()
        }
    }

    /// Adds the visible part of `rect` to the cells.
    pub(crate) fn cell(&mut self, rect: Rect, fill: impl Into<Fill>) {
        let rect = rect.intersect(self.clip());
        if rect.is_positive() {
            self.cells.push((rect, fill.into()));
        }
    }

    /// Draws a border just inside `rect`.
    pub(crate) fn outline(&self, rect: Rect, stroke: Stroke) {
        self.painter.rect_stroke(rect.intersect(self.clip().expand(8.0)), 0.0, stroke, StrokeKind::Inside);
    }

    /// Draws line segments, each given by its two ends.
    pub(crate) fn lines(&self, lines: &[[Pos2; 2]], stroke: Stroke) {
        let is_smooth = lines.len() <= MAX_SMOOTH_LINES;
        // Widen the clip, so that a line on the edge of a pane keeps its whole width.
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

    /// The hovered and the selected ranks, each with its kind of highlight. A page has none, as it draws the outlines
    /// itself.
    pub(crate) fn highlighted_slots(&self) -> impl Iterator<Item = (Highlight, &'a Selection)> + use<'a> {
        let chosen = [(Highlight::Hovered, self.input.hovered), (Highlight::Selected, self.input.selected)];
        chosen.into_iter().take(if self.is_for_page() { 0 } else { 2 })
    }

    /// Whether the picture is for an HTML page, which has no pointer yet, and so needs every hit area.
    pub(crate) fn is_for_page(&self) -> bool {
        self.page_areas.is_some()
    }

    /// Adds an area for a page. If the last one has the same parts, the two become one.
    pub(crate) fn add_page_area(&mut self, area: Area) {
        let Some(areas) = &mut self.page_areas else { return };
        match areas.last_mut().filter(|last| last.parts == area.parts) {
            Some(last) => {
                last.slots.extend(area.slots);
                last.is_outlined |= area.is_outlined;
                if !area.tooltip.is_empty() {
                    last.tooltip = area.tooltip;
                }
            }
            None => areas.push(area),
        }
    }

    /// Adds the visible part of `rect` for a page. Without a tooltip, it is outlined when one of `slots` is selected.
    pub(crate) fn add_page_rect(
        &mut self,
        rect: Rect,
        slots: impl Iterator<Item = u32>,
        tooltip: Option<String>,
    ) {
        let rect = rect.intersect(self.clip());
        if self.is_for_page() && rect.is_positive() {
            self.add_page_area(Area {
                parts: vec![vec![rect.left_top(), rect.right_top(), rect.right_bottom(), rect.left_bottom()]],
                clip: rect,
                slots: slots.collect(),
                is_outlined: tooltip.is_none(),
                tooltip: tooltip.unwrap_or_default(),
            });
        }
    }

    /// Draws the lines of a highlight with a contrasting border, so that they show on any colour.
    pub(crate) fn highlight_lines(&self, highlight: Highlight, lines: &[[Pos2; 2]]) {
        let (width, colour) = match highlight {
            Highlight::Hovered => (1.5, self.palette.text),
            Highlight::Selected => (2.25, self.palette.selection),
        };
        // Crowded outlines are drawn thin, or they would hide the colours.
        if lines.len() > MAX_SMOOTH_LINES {
            return self.lines(lines, Stroke::new(self.pixel, colour));
        }
        // A tiny outline is replaced by a ring around it.
        let all = Rect::from_points(lines.as_flattened());
        let ring = (all.size().max_elem() < MIN_OUTLINED && !lines.is_empty())
            .then(|| outline::around([(0, all.expand(CLEARANCE))].into_iter(), self.pixel));
        let lines = ring.as_deref().unwrap_or(lines);
        self.lines(lines, Stroke::new(width + 2.0, self.palette.empty));
        self.lines(lines, Stroke::new(width, colour));
    }

    /// Highlights `rect`. Highlighted rectangles that touch get one common outline.
    pub(crate) fn highlight(&mut self, highlight: Highlight, rect: Rect) {
        let rect = rect.intersect(self.clip());
        self.highlighted[highlight as usize].extend(rect.is_positive().then_some(rect));
    }

    /// Highlights `rect` if one of `slots` is selected or hovered.
    pub(crate) fn highlight_if_chosen(&mut self, slots: &Range<u32>, rect: Rect) {
        self.add_page_rect(rect, slots.clone(), None);
        for (highlight, _) in self.highlighted_slots().filter(|(_, chosen)| chosen.overlaps(slots)) {
            self.highlight(highlight, rect);
        }
    }

    /// Outlines the rectangles that have been highlighted since the last call.
    fn draw_highlights(&mut self) {
        for highlight in [Highlight::Hovered, Highlight::Selected] {
            let rects = std::mem::take(&mut self.highlighted[highlight as usize]);
            let clearance = |side: f32| if side < MIN_OUTLINED && rects.len() <= 2 { CLEARANCE } else { 0.0 };
            let cleared = rects
                .iter()
                .map(|rect| (0, rect.expand2(vec2(clearance(rect.width()), clearance(rect.height())))));
            self.highlight_lines(highlight, &outline::around(cleared, self.pixel));
        }
    }

    /// Gives `rect` a tooltip, and the slots that a click or the lasso selects there. Where hit areas
    /// overlap, the later one wins. `tooltip` is called only if the pointer is inside, or for a page.
    pub(crate) fn hit_area(
        &mut self,
        rect: Rect,
        slots: impl Iterator<Item = u32>,
        tooltip: impl FnOnce() -> String,
    ) {
        if self.is_for_page() {
            self.add_page_rect(rect, slots, Some(tooltip()));
        } else if let Some(lasso) = self.input.lasso {
            self.lassoed.extend(slots.take(if lasso.intersects(rect) { usize::MAX } else { 0 }));
        } else if self.input.pointer.is_some_and(|pointer| rect.contains(pointer)) {
            self.target = Some(HoverTarget { slots: slots.collect(), tooltip: tooltip() });
        }
    }

    /// Gives `rect` a tooltip, and no ranks to select.
    pub(crate) fn tooltip(&mut self, rect: Rect, tooltip: impl FnOnce() -> String) {
        self.hit_area(rect, 0..0, tooltip);
    }

    /// Lays out one line of text, truncated with an ellipsis to `width`.
    fn galley(&self, text: &str, style: LabelStyle, width: f32) -> Arc<Galley> {
        let mut job = LayoutJob::simple_singleline(printable(text), style.font(), Color32::PLACEHOLDER);
        let whole = self.painter.layout_job(job.clone());
        if whole.size().x <= width {
            return whole;
        }
        job.wrap = TextWrapping::truncate_at_width(width.max(0.0));
        self.painter.layout_job(job)
    }

    pub(crate) fn text_width(&self, text: &str, style: LabelStyle) -> f32 {
        self.galley(text, style, f32::INFINITY).size().x
    }

    /// Writes one line anchored at `at`, truncated with an ellipsis if it is wider than `width`, and returns
    /// its bounds. Text that the clip rectangle would cut is left out, so a zoomed pane never shows half a
    /// word.
    pub(crate) fn text(&self, at: Pos2, align: Align2, text: &str, style: LabelStyle, width: f32) -> Rect {
        let galley = self.galley(text, style, width);
        let rect = align.anchor_size(at, galley.size());
        if rect.width() <= width + 1.0 && self.clip().expand(1.0).contains_rect(rect) {
            self.painter.galley(rect.min, galley, self.palette.colour(style.colour));
        }
        rect
    }

    /// Writes one line in `rect`, truncated if necessary, and returns its bounds.
    pub(crate) fn text_in(&self, rect: Rect, align: Align2, text: &str, style: LabelStyle) -> Rect {
        self.text(align.pos_in_rect(&rect), align, text, style, rect.width())
    }

    /// Writes one line in `rect` if all of it fits, and returns whether it did.
    pub(crate) fn text_if_fits(&self, rect: Rect, align: Align2, text: &str, style: LabelStyle) -> bool {
        let fits = rect.height() >= style.size && self.text_width(text, style) <= rect.width();
        if fits {
            self.text_in(rect, align, text, style);
        }
        fits
    }

    /// Writes one line that reads upwards, centred on `at` and truncated to `length`.
    pub(crate) fn vertical_text(&self, at: Pos2, text: &str, style: LabelStyle, length: f32) {
        let galley = self.galley(text, style, length);
        let corner = at + vec2(-galley.size().y, galley.size().x) / 2.0;
        let shape = TextShape::new(corner, galley, self.palette.colour(style.colour));
        self.painter.add(shape.with_angle(-std::f32::consts::FRAC_PI_2));
    }

    /// Labels a tile with the name and the value that `texts` returns, as large as `rect` allows. A small
    /// tile gets only the name, or nothing.
    pub(crate) fn tile_text(&self, rect: Rect, fill: Fill, texts: impl FnOnce() -> [String; 2]) {
        let rect = rect.intersect(self.clip()).shrink2(vec2(1.0, 0.0));
        if (rect.size() - Vec2::new(14.0, 10.0)).min_elem() < 0.0 {
            return;
        }
        let [name, value] = texts();
        let size = (rect.size().min_elem() / 4.5).clamp(9.0, 15.0);
        let strong = theme::TITLE.sized(size).readable_on(fill.colour);
        let plain = theme::BODY.sized(size - 1.0).readable_on(fill.colour);
        let (upper, lower) = rect.split_top_bottom_at_fraction(0.5);
        if self.text_width(&value, plain) <= rect.width()
            && self.text_if_fits(upper, Align2::CENTER_BOTTOM, &name, strong)
        {
            self.text_if_fits(lower, Align2::CENTER_TOP, &value, plain);
        } else if !self.text_if_fits(rect, Align2::CENTER_CENTER, &name, strong) {
            self.text_if_fits(rect, Align2::CENTER_CENTER, &name, plain);
        }
    }
}

/// Adds a quadrilateral of one colour to `mesh`. The corners are in order around it.
pub(crate) fn add_quad(mesh: &mut Mesh, corners: [Pos2; 4], colour: Color32) {
    let first = mesh.vertices.len() as u32;
    mesh.vertices.extend(corners.map(|corner| egui::epaint::Vertex::untextured(corner, colour)));
    mesh.indices.extend([0, 1, 2, 0, 2, 3].map(|corner| first + corner));
}
