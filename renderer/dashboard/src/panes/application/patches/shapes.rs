//! Turns the flat images of a field into shapes on the screen, which are cached until the view changes.
//!
//! A *field* is a set of blocks: mesh patches, or the ranks of a grid. Each [`FieldImage`] lists the
//! rectangles that are visible on one plane. A *slot* is a rank's index when ranks are sorted by switch and
//! node. A patch's *owner* is its rank. A *rebalancing preview* shows each patch with the owner that the
//! advised load balancing would give it.

use std::collections::BTreeMap;
use std::sync::Arc;

use egui::{Align2, Color32, Mesh, Pos2, Rect, Shape, Stroke, Vec2, vec2};

use super::coloured_field::{Blocks, ColouredField};
use crate::canvas::{Canvas, Fill, MIN_CELL, add_quad};
use crate::layout::outline;
use crate::panes::application::field_image::{FieldImage, ImagePlane, ScreenTransform, grain};
use crate::panes::application::ortho_camera::OrthoCamera;
use crate::theme;

/// Patches that are more than this many pixels wide are separated by a thin gap, the seam.
const MIN_SEAMED: f32 = 8.0;

/// All shapes of one view of a field, in screen coordinates.
#[derive(Default)]
pub(crate) struct PatchShapes {
    /// The images that the shapes were made from, kept for hit tests and highlights.
    pub(crate) images: Vec<FieldImage>,
    /// Whether the outlines surround each rank's patches. If there are several refinement levels, they
    /// surround the levels instead.
    pub(crate) outlines_owners: bool,
    /// The axis-aligned rectangles of a flat or binned view.
    cells: Vec<(Rect, Fill)>,
    /// The slanted faces of a 3-D view.
    mesh: Arc<Mesh>,
    outlines: Vec<[Pos2; 2]>,
    /// The edges of a 3-D domain that has been cut open.
    edges: Vec<[Pos2; 2]>,
    /// For each slot, its top left patch and that patch's colour. The rank's label goes there.
    corners: BTreeMap<u32, (Rect, Color32)>,
    /// The index, rectangle and colour of each patch that a rebalancing preview has moved.
    moved: Vec<(u32, Rect, Color32)>,
}

impl PatchShapes {
    /// Builds the shapes of `images`. `camera` is given for a 3-D field.
    pub(crate) fn new(
        canvas: &Canvas,
        coloured: &ColouredField,
        images: Vec<FieldImage>,
        camera: Option<&OrthoCamera>,
    ) -> Self {
        let (mut shapes, mut mesh) = (Self::default(), Mesh::default());
        let (field, empty) = (coloured.field, canvas.palette.empty);
        let quads = images
            .iter()
            .filter(|image| matches!(image.plane, ImagePlane::Cut { .. }))
            .map(|image| image.rects.len())
            .sum::<usize>();
        mesh.reserve_vertices(4 * quads);
        mesh.reserve_triangles(2 * quads);
        for image in &images {
            let FieldImage { transform, plane, rects, is_binned } = image;
            let fill = |index: u32| coloured.fill(canvas, index);
            let seamed = |transform: &ScreenTransform, rect: Rect| {
                let has_room =
                    !is_binned && (rect.size() - transform.span(MIN_SEAMED * canvas.pixel)).min_elem() > 0.0;
                // On a slanted face a seam looks narrower than it is along the axes, and would break up.
                // Widen it.
                let [u, v] = transform.axes.map(Vec2::normalized);
                let seam = canvas.pixel / u.rot90().dot(v).abs().max(0.4);
                if has_room { Rect { max: rect.max - transform.span(seam), ..rect } } else { rect }
            };
            // Only axis-aligned cells can be hatched. On a slanted face, missing data has the plain colour of
            // the stripes.
            let mut face = |transform: &ScreenTransform, rect: Rect, index: u32| {
                if !is_binned {
                    add_quad(&mut mesh, transform.corners(rect), empty);
                }
                add_quad(&mut mesh, transform.corners(seamed(transform, rect)), fill(index).hatch);
            };
            match (plane, camera) {
                (ImagePlane::Through(_), Some(camera)) if !is_binned => {
                    for &(_, index) in rects {
                        let block = &field.blocks[index as usize];
                        camera
                            .faces([block.lower, block.upper])
                            .for_each(|(transform, _, rect)| face(&transform, rect, index));
                    }
                    continue;
                }
                (ImagePlane::Cut { bounds, .. }, _) => {
                    rects.iter().for_each(|&(rect, index)| face(transform, rect, index));
                    let corners = transform.corners(*bounds);
                    shapes.edges.extend((0..4).map(|at| [corners[at], corners[(at + 1) % 4]]));
                }
                _ => {
                    let cell = |rect: Rect| {
                        Rect::from_two_pos(transform.to_screen(rect.min), transform.to_screen(rect.max))
                    };
                    shapes.cells.extend(camera.is_none().then(|| (Rect::EVERYTHING, empty.into())));
                    for &(rect, index) in rects {
                        shapes.cells.extend((!is_binned).then(|| (cell(rect), empty.into())));
                        shapes.cells.push((cell(seamed(transform, rect)), fill(index)));
                    }
                }
            }
            if coloured.blocks == Blocks::Patches && images.iter().all(|image| !image.is_binned) {
                shapes.outline(canvas, coloured, image);
            }
        }
        Self { images, mesh: Arc::new(mesh), ..shapes }
    }

    /// Adds the outlines of the owners or the levels on one image, and finds the places for the labels.
    fn outline(
        &mut self,
        canvas: &Canvas,
        coloured: &ColouredField,
        FieldImage { transform, plane, rects, .. }: &FieldImage,
    ) {
        let (field, least) = (coloured.field, transform.span(MIN_CELL * canvas.pixel));
        // `field.levels` is the coarsest and the finest refinement level.
        let by_level = field.levels[0] < field.levels[1];
        let are_large = rects.iter().all(|(rect, _)| (rect.size() - least * 3.0).min_elem() > 0.0);
        self.outlines_owners = !by_level && are_large;
        let grouped = rects.iter().filter_map(|&(rect, index)| {
            let (level, slot) = (field.blocks[index as usize].level, field.info[index as usize].slot);
            if by_level {
                (level > field.levels[0]).then_some((level, rect))
            } else {
                are_large.then_some((slot, rect))
            }
        });
        let edges = outline::around(grouped, grain(least));
        self.outlines.extend(edges.into_iter().map(|ends| ends.map(|end| transform.to_screen(end))));

        for &(rect, index) in
            rects.iter().filter(|_| self.outlines_owners && matches!(plane, ImagePlane::Flat))
        {
            let cell = Rect::from_two_pos(transform.to_screen(rect.min), transform.to_screen(rect.max));
            let colour = coloured.fill(canvas, index).colour;
            if coloured.former_rank(index).is_some() {
                self.moved.push((index, cell, colour));
                continue;
            }
            let corner = self.corners.entry(field.info[index as usize].slot).or_insert((cell, colour));
            if (cell.top(), cell.left()) < (corner.0.top(), corner.0.left()) {
                *corner = (cell, colour);
            }
        }
    }

    /// Draws the shapes, and the labels that fit without overlapping.
    pub(crate) fn draw(&self, canvas: &mut Canvas, coloured: &ColouredField) {
        self.cells.iter().for_each(|&(rect, fill)| canvas.cell(rect, fill));
        canvas.painter.add(Shape::Mesh(self.mesh.clone()));
        // A difference of two runs is mostly pale, so it needs dark, thick outlines.
        let (pixels, grey) = if coloured.scene.is_difference { (2.5, 24) } else { (1.0, 232) };
        canvas.lines(&self.outlines, Stroke::new(pixels * canvas.pixel, Color32::from_gray(grey)));
        canvas.lines(&self.edges, Stroke::new(1.25, canvas.palette.muted));
        for &(index, cell, colour) in self.moved.iter().filter(|it| it.1.size().min_elem() > 15.0) {
            let to = coloured.scene.rank_map.rank(coloured.field.info[index as usize].slot);
            canvas.text_if_fits(
                cell,
                Align2::CENTER_CENTER,
                &format!("→{to}"),
                theme::NOTE.readable_on(colour),
            );
        }
        let mut taken: Vec<Rect> = Vec::new();
        for (&slot, &(cell, colour)) in
            self.corners.iter().filter(|(_, (cell, _))| cell.size().min_elem() > 15.0)
        {
            let (name, style) =
                (format!("r{}", coloured.scene.rank_map.rank(slot)), theme::NOTE.readable_on(colour));
            let room = cell.shrink2(Vec2::splat(2.5));
            let place = Rect::from_min_size(room.min, vec2(canvas.text_width(&name, style), style.size));
            if taken.iter().all(|other| !other.intersects(place))
                && canvas.text_if_fits(room, Align2::LEFT_TOP, &name, style)
            {
                taken.push(place);
            }
        }
    }
}
