//! Patches in physical space. Boxes in three dimensions are seen along z, with the highest in front.

use std::collections::{BTreeMap, BTreeSet};

use egui::{Align2, Pos2, Rect, Stroke, Vec2, pos2, vec2};
use rankscope_model::analysis::patches::{Origin, PatchValue};
use rankscope_model::application::Patch;
use rankscope_model::text::{count, percent};

use crate::canvas::{Canvas, Fill};
use crate::layout::{cut_bottom, cut_left, fit};
use crate::panes::{heading, legend};
use crate::scale::plain;
use crate::scene::Scene;
use crate::theme;

/// A domain that is longer than this, for its width, is stretched so that its patches can be seen.
const MOST_ASPECT: f64 = 5.0;

/// The bounds on x and y. A patch with one axis is a bar, in a row for its level.
fn footprint(patch: &Patch) -> [[f64; 2]; 2] {
    let row = [f64::from(patch.level), f64::from(patch.level) + 1.0];
    [0, 1].map(|axis| patch.bounds.get(axis).map_or(row, |bounds| bounds.map(|bound| bound.0)))
}

pub fn show(canvas: &mut Canvas, panel: Rect, scene: &Scene) {
    let mut patches: Vec<&PatchValue> = scene.projection.patches.iter().collect();
    let height = |shown: &PatchValue| shown.value.unwrap_or(f64::NEG_INFINITY);
    patches.sort_by(|a, b| a.patch.level.cmp(&b.patch.level).then(height(a).total_cmp(&height(b))));
    let dimensions = patches.iter().map(|shown| shown.patch.bounds.len()).max().unwrap_or(0);

    let mut body = crate::panes::split_heading(panel).1;
    let missing = legend::missing(patches.iter().any(|shown| shown.value.is_none()));
    legend::colour_bar(canvas, &mut body, &scene.patch_scale, &caption(scene), &missing);
    let (field, rects) = place(canvas, body, &patches, dimensions);

    let pixel = canvas.pixel();
    let crowded = rects.iter().any(|rect| rect.size().min_elem() < 3.0 * pixel);
    let how = match dimensions {
        3 => "seen along z, highest in front",
        _ if crowded => "highest in front",
        _ => "owners outlined",
    };
    heading(canvas, panel, "Application", theme::TITLE, &format!("{}, {how}", count(patches.len(), "patch")));

    canvas.cell(field, theme::VOID);
    for (shown, &rect) in patches.iter().zip(&rects) {
        let seam = if rect.size().min_elem() > 8.0 * pixel { pixel } else { 0.0 };
        let cell =
            Rect::from_min_size(rect.min, (rect.size() - Vec2::splat(seam)).max(Vec2::splat(3.0 * pixel)));
        canvas.cell(cell, Fill::of(shown.value, &scene.patch_scale));
        canvas.target(rect.union(cell), Some(shown.owner), || tooltip(scene, shown));
    }
    let outlined = dimensions < 3 && !crowded;
    outline_owners(canvas, &patches, &rects, outlined);
    if outlined {
        label_owners(canvas, scene, &patches, &rects);
    }
}

fn caption(scene: &Scene) -> String {
    match scene.projection.origin {
        Origin::Owner => format!("{} (the owner's)", scene.metric_caption("rank")),
        Origin::Patch { estimated: ..0.005 } => scene.metric_caption("patch"),
        Origin::Patch { estimated: 0.995.. } => {
            format!("{}; estimated by cell count", scene.metric_caption("patch"))
        }
        Origin::Patch { estimated } => {
            format!("{}; {} estimated by cell count", scene.metric_caption("patch"), percent(estimated))
        }
    }
}

/// Draws the axes, and returns the rectangle of the domain and that of each patch.
fn place(canvas: &Canvas, mut body: Rect, patches: &[&PatchValue], dimensions: usize) -> (Rect, Vec<Rect>) {
    let domain = [0, 1].map(|axis| {
        let bounds = patches.iter().map(|shown| footprint(&shown.patch)[axis]);
        bounds.fold([f64::MAX, f64::MIN], |[low, high], [lower, upper]| [low.min(lower), high.max(upper)])
    });
    let [width, height] = domain.map(|[low, high]| (high - low).clamp(f64::MIN_POSITIVE, f64::MAX));
    let aspect = if dimensions == 1 { 2.5 } else { (width / height).clamp(1.0 / MOST_ASPECT, MOST_ASPECT) };
    let [x_labels, y_labels] = domain.map(|bounds| bounds.map(plain));
    let margin = y_labels.iter().map(|label| canvas.width(label, theme::NOTE)).fold(12.0, f32::max) + 6.0;
    cut_left(&mut body, margin);
    cut_bottom(&mut body, 16.0);
    let field = fit(body, vec2(aspect as f32, 1.0));

    let under = Rect::from_min_size(field.left_bottom() + vec2(0.0, 3.0), vec2(field.width(), 13.0));
    let (left, right) = under.split_left_right_at_fraction(0.5);
    canvas.label(left, Align2::LEFT_TOP, &x_labels[0], theme::NOTE);
    canvas.label(right, Align2::RIGHT_TOP, &x_labels[1], theme::NOTE);
    if field.width() > 150.0 {
        canvas.label(under, Align2::CENTER_TOP, "x", theme::NOTE);
    }
    let beside = field.with_min_x(field.left() - margin).with_max_x(field.left() - 5.0);
    if dimensions > 1 {
        canvas.label(beside, Align2::RIGHT_BOTTOM, &y_labels[0], theme::NOTE);
        canvas.label(beside, Align2::RIGHT_CENTER, "y", theme::NOTE);
        canvas.label(beside, Align2::RIGHT_TOP, &y_labels[1], theme::NOTE);
    } else if height > 1.0 {
        canvas.upright(beside.center(), "level →", theme::NOTE, field.height());
    }

    let point = |x: f64, y: f64| {
        field.lerp_inside(vec2(
            ((x - domain[0][0]) / width) as f32,
            1.0 - ((y - domain[1][0]) / height) as f32,
        ))
    };
    let rect = |shown: &&PatchValue| {
        let [[x0, x1], [y0, y1]] = footprint(&shown.patch);
        Rect::from_two_pos(point(x0, y0), point(x1, y1))
    };
    (field, patches.iter().map(rect).collect())
}

/// An edge that two patches of one owner share is inside its territory, and is not drawn.
fn outline_owners(canvas: &Canvas, patches: &[&PatchValue], rects: &[Rect], all: bool) {
    let pixel = canvas.pixel();
    let snap = |point: Pos2| ((point.x / pixel).round() as i32, (point.y / pixel).round() as i32);
    // Boxes behind each other in three dimensions have one footprint, which must count once.
    let footprints: BTreeSet<_> = (patches.iter().zip(rects))
        .map(|(shown, rect)| {
            (
                canvas.marked == Some(shown.owner),
                shown.owner,
                shown.patch.level,
                snap(rect.min),
                snap(rect.max),
            )
        })
        .filter(|&(marked, ..)| marked || all)
        .collect();
    let mut edges = BTreeSet::new();
    for (marked, owner, level, (x0, y0), (x1, y1)) in footprints {
        for ends in [[(x0, y0), (x1, y0)], [(x0, y1), (x1, y1)], [(x0, y0), (x0, y1)], [(x1, y0), (x1, y1)]] {
            if !edges.remove(&(marked, owner, level, ends)) {
                edges.insert((marked, owner, level, ends));
            }
        }
    }
    let border = Stroke::new(pixel, theme::TEXT);
    for (marked, stroke) in [(false, border), (true, theme::MARK_SHADOW), (true, theme::MARK)] {
        for (.., ends) in edges.iter().filter(|edge| edge.0 == marked) {
            canvas
                .painter
                .line_segment(ends.map(|(x, y)| pos2(x as f32 - 0.5, y as f32 - 0.5) * pixel), stroke);
        }
    }
}

/// Names each owner in its top left patch.
fn label_owners(canvas: &Canvas, scene: &Scene, patches: &[&PatchValue], rects: &[Rect]) {
    let mut corners: BTreeMap<u32, (Rect, &PatchValue)> = BTreeMap::new();
    for (&shown, &rect) in patches.iter().zip(rects) {
        let corner = corners.entry(shown.owner).or_insert((rect, shown));
        if (rect.top(), rect.left()) < (corner.0.top(), corner.0.left()) {
            *corner = (rect, shown);
        }
    }
    let mut taken: Vec<Rect> = Vec::new();
    for (owner, (rect, shown)) in corners {
        let style = theme::NOTE.coloured(theme::ink_on(Fill::of(shown.value, &scene.patch_scale).colour));
        let (name, room) = (format!("r{owner}"), rect.shrink(2.5));
        let place = Rect::from_min_size(room.min, vec2(canvas.width(&name, style), style.size));
        if taken.iter().all(|other| !other.intersects(place))
            && canvas.label(room, Align2::LEFT_TOP, &name, style)
        {
            taken.push(place);
        }
    }
}

fn tooltip(scene: &Scene, PatchValue { patch, owner, value }: &PatchValue) -> String {
    let bounds: Vec<_> =
        patch.bounds.iter().map(|[low, high]| format!("{} to {}", plain(low.0), plain(high.0))).collect();
    format!(
        "Patch {} of rank {owner} · level {} · {}\n{}\n{}: {}",
        patch.id,
        patch.level,
        count(patch.cells as usize, "cell"),
        bounds.join(" × "),
        caption(scene),
        value.map_or("no data".into(), |value| scene.patch_scale.show(value)),
    )
}
