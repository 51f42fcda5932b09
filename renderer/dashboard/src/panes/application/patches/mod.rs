//! The Application pane's view of a *field*: the program's mesh patches in physical space, or the ranks of a
//! large Cartesian grid.
//!
//! A field of one or two dimensions is drawn flat. A 3-D field is either cut open or seen through. Each
//! visible plane becomes a [`FieldImage`], and the shapes made from those are cached until the view changes.
//! A *slot* is a rank's index when ranks are sorted by switch and node. A *patch* is a box of the program's
//! mesh that one rank owns. The *lasso* is the selection box that the user drags.

mod coloured_field;
mod page;
mod shapes;

use egui::{Align2, Rect, Stroke, vec2};
use rankscope_analysis::selection::Selection;
use rankscope_config::view::{AXES, Cut, Orbit, Theme, View, Zoom};
use rankscope_model::text::count;

pub(crate) use self::coloured_field::{Blocks, ColouredField};
use self::shapes::PatchShapes;
use super::field_image::{FieldImage, ImagePlane, MAX_EXACT, ScreenTransform, at_least, grain};
use super::ortho_camera::{OrthoCamera, UNIT_CUBE, axis_names};
use crate::canvas::{Canvas, MIN_CELL};
use crate::layout::{cut_bottom, cut_left, fit, outline, zoomed};
use crate::panes::ZoomArea;
use crate::scale::trimmed_number;
use crate::scene::Field;
use crate::theme;

/// A domain with a more extreme aspect ratio than this is stretched, so that its patches can be seen.
const MAX_ASPECT: f64 = 5.0;
/// The greatest zoom factor. Beyond it, `f32` coordinates on the screen lose their precision.
const MAX_ZOOM: f64 = 2048.0;

/// The shapes that were last drawn, with the inputs that they were made from.
#[derive(Default)]
pub(crate) struct ShapeCache(Option<(CacheKey, PatchShapes)>);

/// All that the shapes depend on.
#[derive(PartialEq)]
struct CacheKey {
    scene_serial: u64,
    blocks: Blocks,
    area: Rect,
    pixel: f32,
    least_bin: f32,
    zoom: Zoom,
    orbit: Orbit,
    cut: Cut,
    finest_level: Option<u32>,
    theme: Theme,
}

/// Where a cut across `axis` lies, as a fraction of the domain. `at` is its physical coordinate. By default
/// it goes through the block with the highest value on the finest level.
pub(crate) fn cut_at(field: &Field, axis: usize, at: Option<f64>) -> f32 {
    let highest = &field.blocks[field.highest];
    at.map_or(highest.lower[axis].midpoint(highest.upper[axis]), |at| field.fraction(axis, at))
        .clamp(0.0, 1.0)
}

/// Returns whether a default cut across `axis` would only hide blocks. That is so if the block with the highest value
/// reaches from one side of the domain to the other, as a slab or a pencil does.
fn shows_highest_uncut(field: &Field, axis: usize) -> bool {
    let highest = &field.blocks[field.highest];
    let spans = |other: usize| other != axis && highest.upper[other] - highest.lower[other] > 0.999;
    field.levels[0] == field.levels[1] && (0..3).any(spans)
}

/// Draws the field into `body`. Returns the part that can be zoomed, and a description of the view for the
/// pane's title, such as `cut at z = 0.5`.
pub(crate) fn show(
    canvas: &mut Canvas,
    body: Rect,
    coloured: &ColouredField,
    view: &View,
    cache: &mut ShapeCache,
) -> (ZoomArea, String) {
    let (field, wanted) = (coloured.field, view.zoom_application);
    let zoom = Zoom::new(wanted.factor.min(MAX_ZOOM), wanted.centre);
    let area = if field.dimensions == 3 { body } else { flat_axes(canvas, body, coloured, zoom) };
    let whole = zoomed(area, zoom);
    let camera = (field.dimensions == 3).then(|| OrthoCamera::new(field, view.orbit, whole));
    let finest = view.finest_level.unwrap_or(u32::MAX).max(field.levels[0]);
    let key = CacheKey {
        scene_serial: coloured.scene.serial,
        blocks: coloured.blocks,
        area,
        pixel: canvas.pixel,
        least_bin: canvas.least_bin,
        zoom,
        orbit: view.orbit,
        cut: view.slice,
        finest_level: view.finest_level,
        theme: view.theme,
    };
    let is_whole = matches!(view.slice, Cut::Across { axis, at: None } if shows_highest_uncut(field, axis));
    let kept = cache.0.take().filter(|(old, _)| *old == key);
    let (_, shapes) = cache.0.insert(kept.unwrap_or_else(|| {
        let planes = match (&camera, view.slice) {
            (Some(camera), Cut::Across { axis, at }) => camera
                .faces(if is_whole { UNIT_CUBE } else { camera.behind(axis, cut_at(field, axis, at)) })
                .map(|face| (face.0, face.1))
                .collect(),
            (Some(camera), Cut::None) => vec![camera.through()],
            (None, _) => {
                let axes = [vec2(whole.width(), 0.0), vec2(0.0, -whole.height())];
                vec![(ScreenTransform { origin: whole.left_bottom(), axes }, ImagePlane::Flat)]
            }
        };
        let image = |(transform, plane)| {
            FieldImage::new(
                field,
                transform,
                plane,
                area,
                finest,
                [MIN_CELL * canvas.pixel, canvas.least_bin],
            )
        };
        (key, PatchShapes::new(canvas, coloured, planes.into_iter().map(image).collect(), camera.as_ref()))
    }));

    canvas.clipped(area, |canvas| {
        if let Some(camera) = &camera {
            canvas.lines(&camera.edges(UNIT_CUBE).collect::<Vec<_>>(), Stroke::new(1.0, canvas.palette.line));
        }
        shapes.draw(canvas, coloured);
        hit_test(canvas, area, coloured, &shapes.images, finest);
        if canvas.is_for_page() {
            page::add_hover_areas(canvas, coloured, &shapes.images, |index| {
                tooltip(coloured, index as usize)
            });
            page::add_outlines(canvas, field, &shapes.images, camera.as_ref());
        }
        for (highlight, chosen) in canvas.highlighted_slots().filter(|(_, chosen)| !chosen.is_empty()) {
            canvas.highlight_lines(
                highlight,
                &owned_outline(canvas, field, chosen, &shapes.images, camera.as_ref(), finest),
            );
        }
    });
    if let Some(camera) = camera.as_ref().filter(|_| zoom.factor == 1.0) {
        camera.name_axes(canvas, field, &axis_names(coloured.is_in_space()));
    }

    // `field.levels` is the coarsest and the finest refinement level.
    let levels = (finest.min(field.levels[1]) - field.levels[0]).saturating_add(1);
    let mut words =
        Vec::from_iter((field.levels[0] < field.levels[1]).then(|| count(levels as usize, "level")));
    words.extend(match (&camera, view.slice) {
        (Some(_), _) if is_whole => None,
        (Some(_), Cut::None) => Some("highest in front".into()),
        (Some(_), Cut::Across { axis, at }) => {
            let at = field.coordinate(axis, cut_at(field, axis, at).into());
            Some(format!(
                "cut at {} = {}",
                if coloured.is_in_space() { AXES } else { axis_names(false) }[axis],
                trimmed_number(at)
            ))
        }
        (None, _) if shapes.images.iter().any(|image| image.is_binned) => Some("highest in each cell".into()),
        (None, _) => shapes.outlines_owners.then(|| "owners outlined".into()),
    });
    let max_zoom = (8.0 * (field.blocks.len() as f64).sqrt() * f64::from(levels).exp2()).min(MAX_ZOOM);
    (ZoomArea { orbits: camera.is_some(), ..ZoomArea::new(area, max_zoom) }, words.join(", "))
}

/// Draws the axis labels of a flat field, and returns the rectangle that is left for the domain.
fn flat_axes(canvas: &Canvas, mut body: Rect, coloured: &ColouredField, zoom: Zoom) -> Rect {
    let field = coloured.field;
    let aspect = (field.extent(0) / field.extent(1)).clamp(1.0 / MAX_ASPECT, MAX_ASPECT);
    let [top, bottom] = zoom.span(1);
    let [x_labels, y_labels] = [(0, zoom.span(0)), (1, [1.0 - bottom, 1.0 - top])]
        .map(|(axis, span)| span.map(|fraction| trimmed_number(field.coordinate(axis, fraction))));
    // The margin is measured from the unzoomed labels, so that the domain does not move during a zoom.
    let widest = field.domain[1].map(|end| canvas.text_width(&trimmed_number(end), theme::NOTE));
    let margin = widest.into_iter().fold(32.0, f32::max) + 6.0;
    cut_left(&mut body, margin);
    cut_bottom(&mut body, 16.0);
    let area = fit(body, vec2(if field.dimensions == 1 { 2.5 } else { aspect as f32 }, 1.0));

    let names = axis_names(coloured.is_in_space());
    let under = Rect::from_min_size(area.left_bottom() + vec2(0.0, 3.0), vec2(area.width(), 13.0));
    let (left, right) = under.split_left_right_at_fraction(0.5);
    canvas.text_if_fits(left, Align2::LEFT_TOP, &x_labels[0], theme::NOTE);
    canvas.text_if_fits(right, Align2::RIGHT_TOP, &x_labels[1], theme::NOTE);
    if area.width() > 150.0 {
        canvas.text_if_fits(under, Align2::CENTER_TOP, names[0], theme::NOTE);
    }
    let beside = area.with_min_x(area.left() - margin - 12.0).with_max_x(area.left() - 5.0);
    if field.dimensions > 1 {
        canvas.text_if_fits(beside, Align2::RIGHT_BOTTOM, &y_labels[0], theme::NOTE);
        canvas.text_if_fits(beside, Align2::RIGHT_CENTER, names[1], theme::NOTE);
        canvas.text_if_fits(beside, Align2::RIGHT_TOP, &y_labels[1], theme::NOTE);
    } else if field.levels[0] < field.levels[1] {
        canvas.vertical_text(beside.right_center() - vec2(6.0, 0.0), "level →", theme::NOTE, area.height());
    }
    area
}

/// Tells the canvas the owner of the block under the pointer, or the owners of all blocks whose centres are
/// in the selection box. Blocks above the refinement level `finest` are ignored.
fn hit_test(canvas: &mut Canvas, area: Rect, coloured: &ColouredField, images: &[FieldImage], finest: u32) {
    let field = coloured.field;
    if let Some(lasso) = canvas.input.lasso {
        let mut slots = Vec::new();
        for FieldImage { transform, plane, .. } in images {
            let is_inside = |rect: Rect| lasso.contains(transform.to_screen(rect.center()));
            let is_near = |hull: Rect| Rect::from_points(&transform.corners(hull)).intersects(lasso);
            for group in field
                .groups
                .iter()
                .filter(|it| it.hull.level <= finest && plane.footprint(&it.hull, 1.0).is_some_and(is_near))
            {
                let inside = field
                    .blocks_of(group)
                    .filter(|(_, block)| plane.footprint(block, 1.0).is_some_and(is_inside));
                slots.extend(inside.map(|(index, _)| field.info[index as usize].slot));
            }
        }
        slots.dedup();
        canvas.hit_area(area, slots.into_iter(), String::new);
    } else if let Some(index) =
        canvas.input.pointer.and_then(|at| images.iter().find_map(|image| image.block_at(at)))
    {
        let slot = field.info[index as usize].slot;
        canvas.hit_area(area, slot..slot + 1, || tooltip(coloured, index as usize));
    }
}

/// Returns the outline of the blocks that the `chosen` ranks own. A few blocks are outlined exactly, even if
/// they are hidden. If there are many blocks, only the bins in which they are visible are outlined.
fn owned_outline(
    canvas: &Canvas,
    field: &Field,
    chosen: &Selection,
    images: &[FieldImage],
    camera: Option<&OrthoCamera>,
    finest: u32,
) -> Vec<[egui::Pos2; 2]> {
    let owned = chosen.slots().iter().flat_map(|&slot| field.owned[slot as usize].clone());
    let blocks = owned.map(|index| &field.blocks[index as usize]).filter(|block| block.level <= finest);
    let blocks: Vec<_> = blocks.take(MAX_EXACT + 1).collect();
    // `is_chosen` has a flag for each slot. It stays empty if the blocks are few enough to outline exactly.
    let mut is_chosen = vec![false; if blocks.len() > MAX_EXACT { field.owned.len() } else { 0 }];
    for &slot in chosen.slots() {
        if let Some(flag) = is_chosen.get_mut(slot as usize) {
            *flag = true;
        }
    }

    let mut lines = Vec::new();
    for FieldImage { transform, plane, rects, .. } in images {
        let least = transform.span(MIN_CELL * canvas.pixel);
        let rects: Vec<(u32, Rect)> = match plane {
            _ if !is_chosen.is_empty() => {
                let visible =
                    rects.iter().filter(|(_, index)| is_chosen[field.info[*index as usize].slot as usize]);
                visible.map(|&(rect, _)| (0, rect)).collect()
            }
            ImagePlane::Through(_) => Vec::new(),
            _ => blocks
                .iter()
                .filter_map(|it| Some((it.level, at_least(plane.footprint(it, 1.0)?, least / 4.0))))
                .collect(),
        };
        let edges = outline::around(rects.into_iter(), grain(least));
        lines.extend(edges.into_iter().map(|ends| ends.map(|end| transform.to_screen(end))));
    }
    if let Some(camera) = camera.filter(|_| lines.is_empty()) {
        lines = camera.wireframe(&blocks);
    }
    lines
}

/// The tooltip of the block with this index.
fn tooltip(coloured: &ColouredField, index: usize) -> String {
    let ColouredField { scene, field, scale, caption, .. } = coloured;
    let (block, info) = (&field.blocks[index], &field.info[index]);
    let grid = scene.grid.as_ref().filter(|_| coloured.blocks == Blocks::Ranks);
    if let Some(place) = grid.and_then(|grid| grid.places[info.slot as usize].as_ref()) {
        return format!("{}\nat {:?}", scene.rank_tooltip(info.slot), place.coords);
    }
    let ends = |axis: usize| {
        [block.lower, block.upper].map(|end| trimmed_number(field.coordinate(axis, end[axis].into())))
    };
    let bounds: Vec<_> = (0..field.dimensions).map(|axis| ends(axis).join(" to ")).collect();
    if coloured.blocks == Blocks::Places {
        let (rank, value) = (scene.rank_map.rank(info.slot), scale.format(block.value.into()));
        return format!("{}\n{caption}: {value}\nmuch of it on rank {rank}", bounds.join(" × "));
    }
    format!(
        "Patch {} of rank {}{} · level {} · {}\n{}\n{caption}: {}",
        info.id,
        scene.rank_map.rank(info.slot),
        coloured.former_rank(index as u32).map_or(String::new(), |rank| format!(", moved from rank {rank}")),
        block.level,
        count(info.cells as usize, "cell"),
        bounds.join(" × "),
        scale.format(block.value.into()),
    )
}
