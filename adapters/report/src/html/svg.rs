//! Turns the draw list of one pane of the dashboard into SVG. Lengths are in points.
//!
//! Above the picture lie transparent *areas*. Each has its tooltip as a `<title>`, and its ranks for `page.js`. Ranks are
//! given as *slots*, their indices when sorted by switch and node.

use egui::epaint::{ClippedShape, ColorMode, Mesh, TextShape};
use egui::{Color32, Pos2, Rect, Shape, Stroke, StrokeKind};
use maud::{Markup, html};
use rankscope_analysis::selection::Selection;
use rankscope_dashboard::{Area, Fill, PaneDrawing, is_bold};

use super::text::{line, slot_ranges};

/// A pane that is wider than this scrolls on a narrow screen, where its text would otherwise be too small.
const WIDE: f32 = 600.0;

/// Returns the pane as a figure, in which the `selected` ranks are outlined.
pub(crate) fn figure(pane: &PaneDrawing, selected: &Selection) -> Markup {
    let is_same_fill =
        |a: &(Rect, Fill), b: &(Rect, Fill)| (a.1.colour, a.1.hatch) == (b.1.colour, b.1.hatch);
    let is_wide = pane.rect.width() > WIDE;
    html! {
        figure.wide[is_wide] tabindex=[is_wide.then_some(0)] {
            svg viewBox=(view_box(pane.rect)) role="img" aria-label=(title(pane)) {
                g shape-rendering="crispEdges" {
                    @for cells in pane.cells.chunk_by(is_same_fill) {
                        @let (path, fill) = (String::from_iter(cells.iter().map(|cell| rect_path(cell.0))), cells[0].1);
                        path fill=(hex(fill.colour)) d=(path) {}
                        @if fill.hatch != fill.colour { path fill="url(#hatch)" d=(path) {} }
                    }
                }
                @for shapes in pane.shapes.chunk_by(are_like_segments) { (clipped(shapes)) }
                g.areas { @for it in &pane.areas { (area(it, selected)) } }
            }
        }
    }
}

/// Defines the stripes for missing data, once for the page.
pub(super) fn hatching() -> Markup {
    html! {
        svg.definitions aria-hidden="true" {
            pattern #hatch width="3.2" height="3.2" patternUnits="userSpaceOnUse" patternTransform="rotate(45)" {
                rect width="1.1" height="3.2" {}
            }
        }
    }
}

pub(super) fn hex(colour: Color32) -> String {
    let hex = colour.to_hex();
    if colour.is_opaque() { hex[..7].into() } else { hex }
}

/// Rounds to a tenth of a point, which keeps the file small.
fn short(length: f32) -> f32 {
    (length * 10.0).round() / 10.0
}

fn view_box(rect: Rect) -> String {
    format!("{} {} {} {}", short(rect.left()), short(rect.top()), short(rect.width()), short(rect.height()))
}

fn rect_path(rect: Rect) -> String {
    let [left, top, right, bottom] = [rect.left(), rect.top(), rect.right(), rect.bottom()].map(short);
    format!("M{left} {top}H{right}V{bottom}H{left}z")
}

fn open_path(points: &[Pos2]) -> String {
    format!(
        "M{}",
        Vec::from_iter(points.iter().map(|at| format!("{} {}", short(at.x), short(at.y)))).join(" ")
    )
}

/// Returns the pane's topmost, leftmost text.
fn title(pane: &PaneDrawing) -> String {
    let texts =
        pane.shapes.iter().filter_map(|it| if let Shape::Text(text) = &it.shape { Some(text) } else { None });
    let first = texts.min_by_key(|text| (text.pos.x + 2.0 * text.pos.y) as i32);
    first.map_or(String::new(), |text| text.galley.text().into())
}

fn area(area: &Area, selected: &Selection) -> Markup {
    let part = |corners: &Vec<Pos2>| {
        let bounds = Rect::from_points(corners);
        let is_corner = |at: &Pos2| {
            [bounds.left(), bounds.right()].contains(&at.x) && [bounds.top(), bounds.bottom()].contains(&at.y)
        };
        match corners.len() {
            ..=2 => open_path(corners),
            _ if corners.iter().all(is_corner) => rect_path(bounds),
            _ => open_path(corners) + "z",
        }
    };
    let path = String::from_iter(area.parts.iter().map(part));
    let class = match (area.is_outlined, area.slots.iter().any(|&slot| selected.contains(slot))) {
        (true, true) => Some("link on"),
        (true, false) => Some("link"),
        (false, _) => None,
    };
    let drawn = html! {
        path d=(path) class=[class] data-slots=[slot_ranges(area.slots.iter().copied())] {
            @if !area.tooltip.is_empty() { title { (Vec::from_iter(area.tooltip.lines().map(line)).join("\n")) } }
        }
    };
    within(area.clip, area.bounds(), drawn)
}

/// Cuts off what lies outside `clip`, with a nested `<svg>`.
fn within(clip: Rect, bounds: Rect, drawn: Markup) -> Markup {
    if clip.expand(1.0).contains_rect(bounds) {
        return drawn;
    }
    let [x, y, width, height] = [clip.left(), clip.top(), clip.width(), clip.height()].map(short);
    html! { svg x=(x) y=(y) width=(width) height=(height) viewBox=(view_box(clip)) { (drawn) } }
}

/// Whether two shapes are line segments that can share one path.
fn are_like_segments(a: &ClippedShape, b: &ClippedShape) -> bool {
    let stroke = |it: &ClippedShape| {
        if let Shape::LineSegment { stroke, .. } = it.shape { Some(stroke) } else { None }
    };
    a.clip_rect == b.clip_rect && stroke(a).is_some() && stroke(a) == stroke(b)
}

/// Returns one shape, or a run of like segments.
fn clipped(shapes: &[ClippedShape]) -> Markup {
    let (clip, first) = (shapes[0].clip_rect, &shapes[0].shape);
    let drawn = match first {
        Shape::LineSegment { stroke, .. } => {
            let ends = |it: &ClippedShape| match &it.shape {
                Shape::LineSegment { points, .. } => open_path(points),
                _ => String::new(),
            };
            painted(&String::from_iter(shapes.iter().map(ends)), Color32::TRANSPARENT, *stroke)
        }
        _ => shape(first),
    };
    let bounds =
        shapes.iter().fold(Rect::NOTHING, |bounds, it| bounds.union(it.shape.visual_bounding_rect()));
    within(clip, bounds, drawn)
}

fn painted(path: &str, fill: Color32, stroke: Stroke) -> Markup {
    let stroke = Some(stroke).filter(|stroke| !stroke.is_empty());
    let fill = if fill == Color32::TRANSPARENT { "none".into() } else { hex(fill) };
    html! { path d=(path) fill=(fill) stroke=[stroke.map(|it| hex(it.color))] stroke-width=[stroke.map(|it| it.width)] {} }
}

/// Converts the kinds of shape that the panes draw, apart from line segments.
fn shape(shape: &Shape) -> Markup {
    match shape {
        Shape::Text(text) => text_line(text),
        Shape::Mesh(mesh) => quadrilaterals(mesh),
        Shape::Rect(it) => {
            let inset = if it.stroke_kind == StrokeKind::Inside { it.stroke.width / 2.0 } else { 0.0 };
            painted(&rect_path(it.rect.shrink(inset)), it.fill, it.stroke)
        }
        Shape::Path(it) => {
            let colour =
                if let ColorMode::Solid(colour) = it.stroke.color { colour } else { Color32::TRANSPARENT };
            painted(
                &(open_path(&it.points) + if it.closed { "z" } else { "" }),
                it.fill,
                Stroke::new(it.stroke.width, colour),
            )
        }
        Shape::Circle(it) => {
            html! { circle cx=(short(it.center.x)) cy=(short(it.center.y)) r=(it.radius) fill=(hex(it.fill)) {} }
        }
        other => {
            debug_assert!(false, "a pane has drawn a shape that a page cannot show: {other:?}");
            Markup::default()
        }
    }
}

/// The dashboard's meshes are lists of quadrilaterals of one colour each.
fn quadrilaterals(mesh: &Mesh) -> Markup {
    let quads = mesh.vertices.as_chunks::<4>().0;
    html! {
        g shape-rendering="crispEdges" {
            @for quads in quads.chunk_by(|a, b| a[0].color == b[0].color) {
                @let outlines = quads.iter().map(|quad| open_path(&quad.map(|vertex| vertex.pos)) + "z");
                path fill=(hex(quads[0][0].color)) d=(String::from_iter(outlines)) {}
            }
        }
    }
}

/// The text keeps the length that it has in the window, so labels cannot overlap where the browser has another font.
fn text_line(text: &TextShape) -> Markup {
    let row = text.galley.rows.first();
    let Some((row, glyph)) = row.and_then(|row| Some((row, row.glyphs.first()?))) else {
        return Markup::default();
    };
    let font = &text.galley.job.sections[0].format.font_id;
    let (x, y) = (short(text.pos.x), short(text.pos.y + row.pos.y + glyph.pos.y));
    let turn = (text.angle != 0.0)
        .then(|| format!("rotate({} {x} {})", short(text.angle.to_degrees()), short(text.pos.y)));
    html! {
        text x=(x) y=(y) font-size=(font.size) font-weight=[is_bold(font).then_some("bold")] fill=(hex(text.fallback_color))
            textLength=(short(text.galley.size().x)) lengthAdjust="spacingAndGlyphs" transform=[turn] { (row.text()) }
    }
}
