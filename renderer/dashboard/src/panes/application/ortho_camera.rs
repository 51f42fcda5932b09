//! Projects a 3-D field onto the screen, without perspective, from the direction that the user has turned it
//! to.
//!
//! A *field* is a set of blocks (mesh patches, or the ranks of a Cartesian grid) scaled into the unit cube. A
//! box is given by its lower and its upper corner in that cube.

use std::collections::BTreeMap;

use egui::{Align2, Pos2, Rect, Vec2, pos2, vec2};
use rankscope_config::view::{AXES, Orbit};

use super::field_image::{ImagePlane, ScreenTransform};
use crate::canvas::Canvas;
use crate::scale::trimmed_number;
use crate::scene::{Block, Field};
use crate::theme;

/// A side that is shorter than this share of the longest side is stretched, so that its patches can be seen.
const MIN_SIDE: f64 = 0.2;
/// A cut on the face of a box is moved inwards by this much, so that it crosses the blocks there.
const INSIDE: f32 = 1e-5;

/// The corners of the whole unit cube.
pub(crate) const UNIT_CUBE: [[f32; 3]; 2] = [[0.0; 3], [1.0; 3]];

/// An orthographic projection of the unit cube.
pub(crate) struct OrthoCamera {
    /// The square on the screen that contains the field, however it is turned.
    frame: Rect,
    /// The vector on the screen for each axis of the unit cube.
    axes: [Vec2; 3],
    /// How much each axis points towards the viewer, from -1 to 1.
    towards: [f32; 3],
}

impl OrthoCamera {
    /// Views `field` from the direction `orbit`, centred in `room`.
    pub(crate) fn new(field: &Field, orbit: Orbit, room: Rect) -> Self {
        let longest = (0..3).map(|axis| field.extent(axis)).fold(0.0, f64::max);
        let sides = [0, 1, 2].map(|axis| (field.extent(axis) / longest).max(MIN_SIDE) as f32);
        let diameter = room.size().min_elem();
        let scale = diameter / sides.iter().map(|side| side * side).sum::<f32>().sqrt();
        let ((sin_turn, cos_turn), (sin_tilt, cos_tilt)) =
            (orbit.azimuth.to_radians().sin_cos(), orbit.elevation.to_radians().sin_cos());
        let right = [cos_turn, sin_turn, 0.0];
        let up = [-sin_turn * sin_tilt, cos_turn * sin_tilt, cos_tilt];
        Self {
            frame: Rect::from_center_size(room.center(), Vec2::splat(diameter)),
            axes: [0, 1, 2].map(|axis| vec2(right[axis], -up[axis]) * sides[axis] * scale),
            towards: [sin_turn * cos_tilt, -cos_turn * cos_tilt, sin_tilt],
        }
    }

    /// Projects a point of the unit cube onto the screen.
    fn point(&self, at: [f32; 3]) -> Pos2 {
        (0..3).fold(self.frame.center(), |point, axis| point + self.axes[axis] * (at[axis] - 0.5))
    }

    /// The box that remains of the unit cube when it is cut across `axis` at `at`, and the part nearer to the
    /// viewer is removed.
    pub(crate) fn behind(&self, axis: usize, at: f32) -> [[f32; 3]; 2] {
        let mut corners = UNIT_CUBE;
        corners[usize::from(self.towards[axis] > 0.0)][axis] = at.clamp(0.0, 1.0);
        corners
    }

    /// The faces of a box that are turned towards the viewer. Each comes as the transform of its plane to the
    /// screen, the plane, and the part of the plane that the face covers.
    pub(crate) fn faces(
        &self,
        [lower, upper]: [[f32; 3]; 2],
    ) -> impl Iterator<Item = (ScreenTransform, ImagePlane, Rect)> {
        (0..3).filter(|&axis| self.towards[axis].abs() > 0.01).map(move |axis| {
            let [u, v] = [(axis + 1) % 3, (axis + 2) % 3];
            let (face, inwards) = if self.towards[axis] > 0.0 { (upper, -INSIDE) } else { (lower, INSIDE) };
            let mut origin = [0.0; 3];
            origin[axis] = face[axis];
            let bounds = Rect { min: pos2(lower[u], lower[v]), max: pos2(upper[u], upper[v]) };
            let at = (face[axis] + inwards).clamp(INSIDE, 1.0 - INSIDE);
            let transform =
                ScreenTransform { origin: self.point(origin), axes: [self.axes[u], self.axes[v]] };
            (transform, ImagePlane::Cut { axis, at, axes: [u, v], bounds }, bounds)
        })
    }

    /// The transform and the plane of the see-through view, which projects all blocks onto one image.
    pub(crate) fn through(&self) -> (ScreenTransform, ImagePlane) {
        let side = self.frame.width();
        let transform = ScreenTransform { origin: self.frame.min, axes: [vec2(side, 0.0), vec2(0.0, side)] };
        (transform, ImagePlane::Through(self.axes.map(|axis| axis / side)))
    }

    /// The four edges of a box that are parallel to `axis`, on the screen.
    fn edges_along(&self, corners: [[f32; 3]; 2], axis: usize) -> [[Pos2; 2]; 4] {
        [[0, 0], [0, 1], [1, 0], [1, 1]].map(|sides| {
            let mut at = [0.0; 3];
            for (side, other) in sides.into_iter().zip([(axis + 1) % 3, (axis + 2) % 3]) {
                at[other] = corners[side][other];
            }
            corners.map(|corner| {
                at[axis] = corner[axis];
                self.point(at)
            })
        })
    }

    /// The twelve edges of a box, on the screen.
    pub(crate) fn edges(&self, corners: [[f32; 3]; 2]) -> impl Iterator<Item = [Pos2; 2]> {
        (0..3).flat_map(move |axis| self.edges_along(corners, axis))
    }

    /// The edges of the solids that these blocks form, for each refinement level. An edge that two or four
    /// blocks share is no edge of the solid, so such edges cancel in pairs.
    pub(crate) fn wireframe(&self, blocks: &[&Block]) -> Vec<[Pos2; 2]> {
        let mut edges = BTreeMap::new();
        for block in blocks {
            for ends in self.edges([block.lower, block.upper]) {
                let key = (block.level, ends.map(|end| [end.x, end.y].map(|at| (at * 4.0).round() as i32)));
                if edges.remove(&key).is_none() {
                    edges.insert(key, ends);
                }
            }
        }
        edges.into_values().collect()
    }

    /// Writes each axis's name and range beside the lowest of the domain's edges along it, or beside the
    /// leftmost if they are vertical.
    pub(crate) fn name_axes(&self, canvas: &Canvas, field: &Field, names: &[&str; 3]) {
        for axis in (0..3).filter(|&axis| self.axes[axis].length() > 40.0) {
            let mut outwards = self.axes[axis].normalized().rot90();
            outwards *= if outwards.dot(vec2(-0.1, 1.0)) < 0.0 { -1.0 } else { 1.0 };
            let middles = self.edges_along(UNIT_CUBE, axis).map(|[from, to]| from.lerp(to, 0.5));
            let depth = |point: &Pos2| point.to_vec2().dot(outwards);
            let Some(middle) = middles.into_iter().max_by(|a, b| depth(a).total_cmp(&depth(b))) else {
                continue;
            };
            let [from, to] = field.domain[axis].map(trimmed_number);
            let text = format!("{} {from} to {to}", names[axis]);
            if outwards.y.abs() < 0.1 {
                canvas.vertical_text(middle + outwards * 10.0, &text, theme::NOTE, f32::INFINITY);
            } else {
                let size = vec2(canvas.text_width(&text, theme::NOTE), 12.0);
                let at = middle + outwards * (4.0 + (size / 2.0).dot(outwards.abs()));
                canvas.text(at, Align2::CENTER_CENTER, &text, theme::NOTE, f32::INFINITY);
            }
        }
    }
}

/// The names of the axes: x, y and z for patches, and i, j and k for a grid of ranks.
pub(crate) fn axis_names(is_in_space: bool) -> [&'static str; 3] {
    if is_in_space { AXES } else { ["i", "j", "k"] }
}
