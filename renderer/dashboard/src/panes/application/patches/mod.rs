//! Patches in physical space: flat, or in three dimensions, cut open or seen through.

mod coloured_field;
mod shapes;

use egui::{Align2, Rect, Stroke, vec2};
use rankscope_analysis::selection::Selection;
use rankscope_config::view::{AXES, Cut, Orbit, Theme, View, Zoom};
use rankscope_model::text::count;

pub(crate) use self::coloured_field::Subject;
use self::shapes::Painting;
use super::field_image::{MOST_EXACT, Map, Plane, Sheet, at_least, grain};
use super::ortho_camera::{Eye, WHOLE, axis_names};
use crate::canvas::{Canvas, LEAST_CELL};
use crate::layout::{cut_bottom, cut_left, fit, outline, zoomed};
use crate::panes::Stage;
use crate::scale::plain;
use crate::scene::Field;
use crate::theme;

/// A domain that is longer than this, for its width, is stretched so that its patches can be seen.
const MOST_ASPECT: f64 = 5.0;
/// Beyond this, coordinates on the screen lose their precision.
const MOST_ZOOM: f64 = 2048.0;
/// The last painting, and all that it depends on.
#[derive(Default)]
pub(crate) struct Memory(Option<(Key, Painting)>);

#[derive(PartialEq)]
struct Key(u64, bool, Rect, f32, Zoom, Orbit, Cut, Option<u32>, Theme);

/// Where a cut across `axis` lies, as a fraction of the domain.
pub(crate) fn cut_at(field: &Field, axis: usize, at: Option<f64>) -> f32 {
    let highest = &field.blocks[field.highest];
    at.map_or(highest.lower[axis].midpoint(highest.upper[axis]), |at| field.fraction(axis, at))
        .clamp(0.0, 1.0)
}

/// Also returns how the patches are shown, in words.
pub(crate) fn show(
    canvas: &mut Canvas,
    body: Rect,
    subject: &Subject,
    view: &View,
    memory: &mut Memory,
) -> (Stage, String) {
    let (field, wanted) = (subject.field, view.zoom_application);
    let zoom = Zoom::new(wanted.factor.min(MOST_ZOOM), wanted.centre);
    let area = if field.dimensions == 3 { body } else { flat_axes(canvas, body, subject, zoom) };
    let whole = zoomed(area, zoom);
    let eye = (field.dimensions == 3).then(|| Eye::new(field, view.orbit, whole));
    let finest = view.finest_level.unwrap_or(u32::MAX).max(field.levels[0]);
    let key = Key(
        subject.scene.serial,
        subject.are_patches,
        area,
        canvas.pixel,
        zoom,
        view.orbit,
        view.slice,
        view.finest_level,
        view.theme,
    );
    let kept = memory.0.take().filter(|(old, _)| *old == key);
    let (_, painting) = memory.0.insert(kept.unwrap_or_else(|| {
        let planes = match (&eye, view.slice) {
            (Some(eye), Cut::Across { axis, at }) => {
                eye.faces(eye.behind(axis, cut_at(field, axis, at))).map(|face| (face.0, face.1)).collect()
            }
            (Some(eye), Cut::None) => vec![eye.through()],
            (None, _) => {
                let axes = [vec2(whole.width(), 0.0), vec2(0.0, -whole.height())];
                vec![(Map { origin: whole.left_bottom(), axes }, Plane::Flat)]
            }
        };
        let sheet = |(map, plane)| Sheet::new(field, map, plane, area, finest, LEAST_CELL * canvas.pixel);
        (key, Painting::new(canvas, subject, planes.into_iter().map(sheet).collect(), eye.as_ref()))
    }));

    canvas.clipped(area, |canvas| {
        if let Some(eye) = &eye {
            canvas.lines(&eye.edges(WHOLE).collect::<Vec<_>>(), Stroke::new(1.0, canvas.palette.line));
        }
        painting.draw(canvas, subject);
        point(canvas, area, subject, &painting.sheets, finest);
        for (mark, chosen) in canvas.chosen().into_iter().filter(|(_, chosen)| !chosen.is_empty()) {
            canvas
                .mark_lines(mark, &outline_of(canvas, field, chosen, &painting.sheets, eye.as_ref(), finest));
        }
    });
    if let Some(eye) = eye.as_ref().filter(|_| zoom.factor == 1.0) {
        eye.name_axes(canvas, field, &axis_names(subject.are_patches));
    }

    let levels = (finest.min(field.levels[1]) - field.levels[0]).saturating_add(1);
    let mut words =
        Vec::from_iter((field.levels[0] < field.levels[1]).then(|| count(levels as usize, "level")));
    words.extend(match (&eye, view.slice) {
        (Some(_), Cut::None) => Some("highest in front".into()),
        (Some(_), Cut::Across { axis, at }) => {
            let at = field.coordinate(axis, cut_at(field, axis, at).into());
            Some(format!(
                "cut at {} = {}",
                if subject.are_patches { AXES } else { axis_names(false) }[axis],
                plain(at)
            ))
        }
        (None, _) if painting.sheets.iter().any(|sheet| sheet.is_binned) => {
            Some("highest in each cell".into())
        }
        (None, _) => painting.outlines_owners.then(|| "owners outlined".into()),
    });
    let most = (8.0 * (field.blocks.len() as f64).sqrt() * f64::from(levels).exp2()).min(MOST_ZOOM);
    (Stage { orbits: eye.is_some(), ..Stage::new(area, most) }, words.join(", "))
}

/// Draws the axes, and returns the rectangle of the domain.
fn flat_axes(canvas: &Canvas, mut body: Rect, subject: &Subject, zoom: Zoom) -> Rect {
    let field = subject.field;
    let aspect = (field.extent(0) / field.extent(1)).clamp(1.0 / MOST_ASPECT, MOST_ASPECT);
    let [top, bottom] = zoom.span(1);
    let [x_labels, y_labels] = [(0, zoom.span(0)), (1, [1.0 - bottom, 1.0 - top])]
        .map(|(axis, span)| span.map(|fraction| plain(field.coordinate(axis, fraction))));
    // The same at any zoom, so that the domain holds still.
    let widest = field.domain[1].map(|end| canvas.width(&plain(end), theme::NOTE));
    let margin = widest.into_iter().fold(32.0, f32::max) + 6.0;
    cut_left(&mut body, margin);
    cut_bottom(&mut body, 16.0);
    let area = fit(body, vec2(if field.dimensions == 1 { 2.5 } else { aspect as f32 }, 1.0));

    let names = axis_names(subject.are_patches);
    let under = Rect::from_min_size(area.left_bottom() + vec2(0.0, 3.0), vec2(area.width(), 13.0));
    let (left, right) = under.split_left_right_at_fraction(0.5);
    canvas.label(left, Align2::LEFT_TOP, &x_labels[0], theme::NOTE);
    canvas.label(right, Align2::RIGHT_TOP, &x_labels[1], theme::NOTE);
    if area.width() > 150.0 {
        canvas.label(under, Align2::CENTER_TOP, names[0], theme::NOTE);
    }
    let beside = area.with_min_x(area.left() - margin - 12.0).with_max_x(area.left() - 5.0);
    if field.dimensions > 1 {
        canvas.label(beside, Align2::RIGHT_BOTTOM, &y_labels[0], theme::NOTE);
        canvas.label(beside, Align2::RIGHT_CENTER, names[1], theme::NOTE);
        canvas.label(beside, Align2::RIGHT_TOP, &y_labels[1], theme::NOTE);
    } else if field.levels[0] < field.levels[1] {
        canvas.upright(beside.right_center() - vec2(6.0, 0.0), "level →", theme::NOTE, area.height());
    }
    area
}

/// Tells the canvas of the patch under the pointer, or of all whose centres are in the lasso.
fn point(canvas: &mut Canvas, area: Rect, subject: &Subject, sheets: &[Sheet], finest: u32) {
    let field = subject.field;
    if let Some(lasso) = canvas.hand.lasso {
        let mut slots = Vec::new();
        for Sheet { map, plane, .. } in sheets {
            let is_inside = |rect: Rect| lasso.contains(map.to_screen(rect.center()));
            let is_near = |hull: Rect| Rect::from_points(&map.corners(hull)).intersects(lasso);
            for group in field
                .groups
                .iter()
                .filter(|it| it.hull.level <= finest && plane.footprint(&it.hull, 1.0).is_some_and(is_near))
            {
                let inside = field
                    .blocks_of(group)
                    .filter(|(_, block)| plane.footprint(block, 1.0).is_some_and(is_inside));
                slots.extend(inside.map(|(index, _)| field.facts[index as usize].slot));
            }
        }
        slots.dedup();
        canvas.target(area, slots.into_iter(), String::new);
    } else if let Some(index) =
        canvas.hand.pointer.and_then(|at| sheets.iter().find_map(|sheet| sheet.block_at(at)))
    {
        let slot = field.facts[index as usize].slot;
        canvas.target(area, slot..slot + 1, || tooltip(subject, index as usize));
    }
}

/// Few patches are outlined as they are, hidden or not; of many, the cells that they win.
fn outline_of(
    canvas: &Canvas,
    field: &Field,
    chosen: &Selection,
    sheets: &[Sheet],
    eye: Option<&Eye>,
    finest: u32,
) -> Vec<[egui::Pos2; 2]> {
    let owned = chosen.slots().iter().flat_map(|&slot| field.owned[slot as usize].clone());
    let blocks = owned.map(|index| &field.blocks[index as usize]).filter(|block| block.level <= finest);
    let blocks: Vec<_> = blocks.take(MOST_EXACT + 1).collect();
    let mut is_chosen = vec![false; if blocks.len() > MOST_EXACT { field.owned.len() } else { 0 }];
    chosen.slots().iter().for_each(|&slot| _ = is_chosen.get_mut(slot as usize).map(|it| *it = true));

    let mut lines = Vec::new();
    for Sheet { map, plane, facets, .. } in sheets {
        let least = map.span(LEAST_CELL * canvas.pixel);
        let rects: Vec<(u32, Rect)> = match plane {
            _ if !is_chosen.is_empty() => {
                let won =
                    facets.iter().filter(|(_, index)| is_chosen[field.facts[*index as usize].slot as usize]);
                won.map(|&(rect, _)| (0, rect)).collect()
            }
            Plane::Through(_) => Vec::new(),
            _ => blocks
                .iter()
                .filter_map(|it| Some((it.level, at_least(plane.footprint(it, 1.0)?, least / 4.0))))
                .collect(),
        };
        let edges = outline::around(rects.into_iter(), grain(least));
        lines.extend(edges.into_iter().map(|ends| ends.map(|end| map.to_screen(end))));
    }
    if let Some(eye) = eye.filter(|_| lines.is_empty()) {
        lines = eye.wire_frame(&blocks);
    }
    lines
}

fn tooltip(subject: &Subject, index: usize) -> String {
    let Subject { scene, field, scale, caption, .. } = subject;
    let (block, facts) = (&field.blocks[index], &field.facts[index]);
    if let Some(place) =
        scene.site.locations[facts.slot as usize].grid.as_ref().filter(|_| !subject.are_patches)
    {
        return format!("{}\nat {:?}", scene.rank_tooltip(facts.slot), place.coords);
    }
    let ends =
        |axis: usize| [block.lower, block.upper].map(|end| plain(field.coordinate(axis, end[axis].into())));
    let bounds: Vec<_> = (0..field.dimensions).map(|axis| ends(axis).join(" to ")).collect();
    format!(
        "Patch {} of rank {}{} · level {} · {}\n{}\n{caption}: {}",
        facts.id,
        scene.site.rank(facts.slot),
        subject.former_rank(index as u32).map_or(String::new(), |rank| format!(", moved from rank {rank}")),
        block.level,
        count(facts.cells as usize, "cell"),
        bounds.join(" × "),
        scale.show(block.value.into()),
    )
}
