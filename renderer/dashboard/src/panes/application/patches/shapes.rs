//! Sheets of patches as shapes, which are kept until the view changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use egui::{Align2, Color32, Mesh, Pos2, Rect, Shape, Stroke, Vec2, vec2};

use super::coloured_field::Subject;
use crate::canvas::{Canvas, Fill, LEAST_CELL, add_quad};
use crate::layout::outline;
use crate::panes::application::field_image::{Map, Plane, Sheet, grain};
use crate::panes::application::ortho_camera::Eye;
use crate::theme;

/// Patches have a seam between them where they are this many pixels wide.
const LEAST_SEAMED: f32 = 8.0;

#[derive(Default)]
pub(crate) struct Painting {
    pub(crate) sheets: Vec<Sheet>,
    /// With several levels, those are outlined instead.
    pub(crate) outlines_owners: bool,
    cells: Vec<(Rect, Fill)>,
    mesh: Arc<Mesh>,
    outlines: Vec<[Pos2; 2]>,
    /// The edges of a block that has been cut open.
    edges: Vec<[Pos2; 2]>,
    /// Each owner's top left patch.
    corners: BTreeMap<u32, (Rect, Color32)>,
    /// The patches that a preview has moved.
    moved: Vec<(u32, Rect, Color32)>,
}

impl Painting {
    pub(crate) fn new(canvas: &Canvas, subject: &Subject, sheets: Vec<Sheet>, eye: Option<&Eye>) -> Self {
        let (mut painting, mut mesh) = (Self::default(), Mesh::default());
        let (field, void) = (subject.field, canvas.palette.void);
        let quads = sheets
            .iter()
            .filter(|sheet| matches!(sheet.plane, Plane::Cut { .. }))
            .map(|sheet| sheet.facets.len())
            .sum::<usize>();
        mesh.reserve_vertices(4 * quads);
        mesh.reserve_triangles(2 * quads);
        for sheet in &sheets {
            let Sheet { map, plane, facets, is_binned } = sheet;
            let fill = |index: u32| subject.fill(canvas, index);
            let seamed = |map: &Map, rect: Rect| {
                let has_room =
                    !is_binned && (rect.size() - map.span(LEAST_SEAMED * canvas.pixel)).min_elem() > 0.0;
                // On a slanted sheet a seam is narrower than its width along the axes, and would break up.
                let [u, v] = map.axes.map(Vec2::normalized);
                let seam = canvas.pixel / u.rot90().dot(v).abs().max(0.4);
                if has_room { Rect { max: rect.max - map.span(seam), ..rect } } else { rect }
            };
            // Stripes need upright cells, so elsewhere a missing value has the stripes' colour.
            let mut face = |map: &Map, rect: Rect, index: u32| {
                if !is_binned {
                    add_quad(&mut mesh, map.corners(rect), void);
                }
                add_quad(&mut mesh, map.corners(seamed(map, rect)), fill(index).hatch);
            };
            match (plane, eye) {
                (Plane::Through(_), Some(eye)) if !is_binned => {
                    for &(_, index) in facets {
                        let block = &field.blocks[index as usize];
                        eye.faces([block.lower, block.upper])
                            .for_each(|(map, _, rect)| face(&map, rect, index));
                    }
                    continue;
                }
                (Plane::Cut { bounds, .. }, _) => {
                    facets.iter().for_each(|&(rect, index)| face(map, rect, index));
                    let corners = map.corners(*bounds);
                    painting.edges.extend((0..4).map(|at| [corners[at], corners[(at + 1) % 4]]));
                }
                _ => {
                    let cell =
                        |rect: Rect| Rect::from_two_pos(map.to_screen(rect.min), map.to_screen(rect.max));
                    painting.cells.extend(eye.is_none().then(|| (Rect::EVERYTHING, void.into())));
                    for &(rect, index) in facets {
                        painting.cells.extend((!is_binned).then(|| (cell(rect), void.into())));
                        painting.cells.push((cell(seamed(map, rect)), fill(index)));
                    }
                }
            }
            if subject.are_patches && sheets.iter().all(|sheet| !sheet.is_binned) {
                painting.outline(canvas, subject, sheet);
            }
        }
        Self { sheets, mesh: Arc::new(mesh), ..painting }
    }

    fn outline(&mut self, canvas: &Canvas, subject: &Subject, Sheet { map, plane, facets, .. }: &Sheet) {
        let (field, least) = (subject.field, map.span(LEAST_CELL * canvas.pixel));
        let by_level = field.levels[0] < field.levels[1];
        let are_large = facets.iter().all(|(rect, _)| (rect.size() - least * 3.0).min_elem() > 0.0);
        self.outlines_owners = !by_level && are_large;
        let grouped = facets.iter().filter_map(|&(rect, index)| {
            let (level, slot) = (field.blocks[index as usize].level, field.facts[index as usize].slot);
            if by_level {
                (level > field.levels[0]).then_some((level, rect))
            } else {
                are_large.then_some((slot, rect))
            }
        });
        let edges = outline::around(grouped, grain(least));
        self.outlines.extend(edges.into_iter().map(|ends| ends.map(|end| map.to_screen(end))));

        for &(rect, index) in facets.iter().filter(|_| self.outlines_owners && matches!(plane, Plane::Flat)) {
            let cell = Rect::from_two_pos(map.to_screen(rect.min), map.to_screen(rect.max));
            let colour = subject.fill(canvas, index).colour;
            if subject.former_rank(index).is_some() {
                self.moved.push((index, cell, colour));
                continue;
            }
            let corner = self.corners.entry(field.facts[index as usize].slot).or_insert((cell, colour));
            if (cell.top(), cell.left()) < (corner.0.top(), corner.0.left()) {
                *corner = (cell, colour);
            }
        }
    }

    pub(crate) fn draw(&self, canvas: &mut Canvas, subject: &Subject) {
        self.cells.iter().for_each(|&(rect, fill)| canvas.cell(rect, fill));
        canvas.painter.add(Shape::Mesh(self.mesh.clone()));
        // A difference is mostly pale.
        let (pixels, grey) = if subject.scene.is_difference { (2.5, 24) } else { (1.0, 232) };
        canvas.lines(&self.outlines, Stroke::new(pixels * canvas.pixel, Color32::from_gray(grey)));
        canvas.lines(&self.edges, Stroke::new(1.25, canvas.palette.muted));
        for &(index, cell, colour) in self.moved.iter().filter(|it| it.1.size().min_elem() > 15.0) {
            let to = subject.scene.site.rank(subject.field.facts[index as usize].slot);
            canvas.label(cell, Align2::CENTER_CENTER, &format!("→{to}"), theme::NOTE.on(colour));
        }
        let mut taken: Vec<Rect> = Vec::new();
        for (&slot, &(cell, colour)) in
            self.corners.iter().filter(|(_, (cell, _))| cell.size().min_elem() > 15.0)
        {
            let (name, style) = (format!("r{}", subject.scene.site.rank(slot)), theme::NOTE.on(colour));
            let room = cell.shrink2(Vec2::splat(2.5));
            let place = Rect::from_min_size(room.min, vec2(canvas.width(&name, style), style.size));
            if taken.iter().all(|other| !other.intersects(place))
                && canvas.label(room, Align2::LEFT_TOP, &name, style)
            {
                taken.push(place);
            }
        }
    }
}
