//! A three-dimensional field as it is seen from an orbit, without perspective.

use std::collections::BTreeMap;

use egui::{Align2, Pos2, Rect, Vec2, pos2, vec2};
use rankscope_config::view::{AXES, Orbit};

use super::field_image::{Map, Plane};
use crate::canvas::Canvas;
use crate::scale::plain;
use crate::scene::{Block, Field};
use crate::theme;

/// A thinner domain is stretched, so that its patches can be seen.
const LEAST_SIDE: f64 = 0.2;
/// Puts a cut on the edge of a box just inside it.
const INSIDE: f32 = 1e-5;

pub(crate) const WHOLE: [[f32; 3]; 2] = [[0.0; 3], [1.0; 3]];

pub(crate) struct Eye {
    /// The square that the field stays in, however it is turned.
    frame: Rect,
    /// Where each axis of the unit cube goes on the screen, and how much it points at the viewer.
    axes: [Vec2; 3],
    towards: [f32; 3],
}

impl Eye {
    pub(crate) fn new(field: &Field, orbit: Orbit, room: Rect) -> Self {
        let longest = (0..3).map(|axis| field.extent(axis)).fold(0.0, f64::max);
        let sides = [0, 1, 2].map(|axis| (field.extent(axis) / longest).max(LEAST_SIDE) as f32);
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

    fn point(&self, at: [f32; 3]) -> Pos2 {
        (0..3).fold(self.frame.center(), |point, axis| point + self.axes[axis] * (at[axis] - 0.5))
    }

    /// What is left of the unit cube when all that is nearer than `at` along `axis` is cut away.
    pub(crate) fn behind(&self, axis: usize, at: f32) -> [[f32; 3]; 2] {
        let mut corners = WHOLE;
        corners[usize::from(self.towards[axis] > 0.0)][axis] = at.clamp(0.0, 1.0);
        corners
    }

    /// The faces of a box that are turned to the viewer, and the part of each one's plane that it covers.
    pub(crate) fn faces(&self, [lower, upper]: [[f32; 3]; 2]) -> impl Iterator<Item = (Map, Plane, Rect)> {
        (0..3).filter(|&axis| self.towards[axis].abs() > 0.01).map(move |axis| {
            let [u, v] = [(axis + 1) % 3, (axis + 2) % 3];
            let (face, inwards) = if self.towards[axis] > 0.0 { (upper, -INSIDE) } else { (lower, INSIDE) };
            let mut origin = [0.0; 3];
            origin[axis] = face[axis];
            let bounds = Rect { min: pos2(lower[u], lower[v]), max: pos2(upper[u], upper[v]) };
            let at = (face[axis] + inwards).clamp(INSIDE, 1.0 - INSIDE);
            let map = Map { origin: self.point(origin), axes: [self.axes[u], self.axes[v]] };
            (map, Plane::Cut { axis, at, axes: [u, v], bounds }, bounds)
        })
    }

    pub(crate) fn through(&self) -> (Map, Plane) {
        let side = self.frame.width();
        let map = Map { origin: self.frame.min, axes: [vec2(side, 0.0), vec2(0.0, side)] };
        (map, Plane::Through(self.axes.map(|axis| axis / side)))
    }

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

    pub(crate) fn edges(&self, corners: [[f32; 3]; 2]) -> impl Iterator<Item = [Pos2; 2]> {
        (0..3).flat_map(move |axis| self.edges_along(corners, axis))
    }

    /// The edges of the solids that these blocks make, level by level. Those where two or four meet are inside one.
    pub(crate) fn wire_frame(&self, blocks: &[&Block]) -> Vec<[Pos2; 2]> {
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

    /// Names each axis outside the lowest, or else the leftmost, of the domain's edges along it.
    pub(crate) fn name_axes(&self, canvas: &Canvas, field: &Field, names: &[&str; 3]) {
        for axis in (0..3).filter(|&axis| self.axes[axis].length() > 40.0) {
            let mut outwards = self.axes[axis].normalized().rot90();
            outwards *= if outwards.dot(vec2(-0.1, 1.0)) < 0.0 { -1.0 } else { 1.0 };
            let middles = self.edges_along(WHOLE, axis).map(|[from, to]| from.lerp(to, 0.5));
            let depth = |point: &Pos2| point.to_vec2().dot(outwards);
            let Some(middle) = middles.into_iter().max_by(|a, b| depth(a).total_cmp(&depth(b))) else {
                continue;
            };
            let [from, to] = field.domain[axis].map(plain);
            let text = format!("{} {from} to {to}", names[axis]);
            if outwards.y.abs() < 0.1 {
                canvas.upright(middle + outwards * 10.0, &text, theme::NOTE, self.axes[axis].length());
            } else {
                let size = vec2(canvas.width(&text, theme::NOTE), 12.0);
                let at = middle + outwards * (4.0 + (size / 2.0).dot(outwards.abs()));
                canvas.text(at, Align2::CENTER_CENTER, &text, theme::NOTE, f32::INFINITY);
            }
        }
    }
}

pub(crate) fn axis_names(are_patches: bool) -> [&'static str; 3] {
    if are_patches { AXES } else { ["i", "j", "k"] }
}
