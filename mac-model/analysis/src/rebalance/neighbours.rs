//! Finds the patches (boxes of the mesh) that share a face with a patch or overlap it.
//!
//! The boxes are put in a bounding volume hierarchy. A patch's neighbours are looked up only when asked for,
//! and then cached.

use std::cell::OnceCell;
use std::ops::Range;

use rankscope_model::application::Patch;

/// The lower and upper end of a box along each axis.
type Bounds = [[f64; 2]; 3];

/// A branch with at most this many boxes is not split.
const LEAF_SIZE: usize = 8;
/// A search stops after this much work, so that patches that all overlap do not make it quadratic.
const MAX_VISITS: usize = 512;
/// Faces that are this share of a patch's length apart still touch, which allows for rounding.
const GAP: f64 = 1e-4;

/// A tree of the patches' boxes. A patch is an index into the list that the tree was built from.
pub(super) struct Neighbours {
    boxes: Vec<Bounds>,
    /// The patches, ordered so that each branch holds a range of them, and its two children the halves of
    /// that range.
    order: Vec<u32>,
    /// The bounding box of each branch. The root is branch 1, and the children of branch `n` are `2n` and `2n
    /// + 1`.
    hulls: Vec<Bounds>,
    /// The neighbours of each patch, once they have been looked up.
    known: Vec<OnceCell<Box<[u32]>>>,
}

impl Neighbours {
    pub(super) fn new(patches: &[&Patch]) -> Self {
        let bounds = |patch: &&Patch| {
            std::array::from_fn(|axis| {
                patch.bounds.get(axis).map_or([0.0, 1.0], |ends| ends.map(|end| end.0))
            })
        };
        let mut tree = Self {
            boxes: patches.iter().map(bounds).collect(),
            order: (0..patches.len() as u32).collect(),
            hulls: vec![Bounds::default(); 2 * patches.len().div_ceil(LEAF_SIZE).next_power_of_two()],
            known: vec![OnceCell::new(); patches.len()],
        };
        tree.build_branch(1, 0..patches.len());
        tree
    }

    /// Builds a branch over the range `own` of `order`, and splits it along the axis on which the boxes'
    /// lower corners are furthest apart.
    fn build_branch(&mut self, branch: usize, own: Range<usize>) {
        let (boxes, order) = (&self.boxes, &mut self.order[own.clone()]);
        let (mut hull, mut corners) = ([[f64::MAX, f64::MIN]; 3], [f64::MIN; 3]);
        for bounds in order.iter().map(|&patch| &boxes[patch as usize]) {
            for (axis, &[lower, upper]) in bounds.iter().enumerate() {
                (hull[axis], corners[axis]) =
                    ([hull[axis][0].min(lower), hull[axis][1].max(upper)], corners[axis].max(lower));
            }
        }
        self.hulls[branch] = hull;
        if let Some([left, right]) = halves(&own) {
            let spread = |axis: usize| corners[axis] - hull[axis][0];
            let axis = (0..3).max_by(|&a, &b| spread(a).total_cmp(&spread(b))).unwrap_or(0);
            let corner = |patch: &u32| boxes[*patch as usize][axis][0];
            order.select_nth_unstable_by(left.len(), |a, b| corner(a).total_cmp(&corner(b)));
            self.build_branch(2 * branch, left);
            self.build_branch(2 * branch + 1, right);
        }
    }

    /// Returns the neighbours of a patch.
    pub(super) fn around(&self, patch: u32) -> &[u32] {
        self.known[patch as usize].get_or_init(|| {
            let own = &self.boxes[patch as usize];
            let (mut found, mut open, mut visits) = (Vec::new(), vec![(1, 0..self.order.len())], 0);
            while visits < MAX_VISITS
                && let Some((branch, range)) = open.pop()
            {
                visits += 1;
                match halves(&range) {
                    _ if !are_adjacent(own, &self.hulls[branch]) => {}
                    Some([left, right]) => open.extend([(2 * branch, left), (2 * branch + 1, right)]),
                    None => {
                        visits += LEAF_SIZE;
                        let others = self.order[range].iter().copied().filter(|&other| other != patch);
                        found.extend(others.filter(|&other| are_adjacent(own, &self.boxes[other as usize])));
                    }
                }
            }
            found.into()
        })
    }
}

/// Returns the ranges of a branch's children, or `None` for a leaf.
fn halves(range: &Range<usize>) -> Option<[Range<usize>; 2]> {
    let middle = range.start.midpoint(range.end);
    (range.len() > LEAF_SIZE).then_some([range.start..middle, middle..range.end])
}

/// Returns whether two boxes overlap or share a face. Sharing only an edge or a corner does not count.
fn are_adjacent(own: &Bounds, other: &Bounds) -> bool {
    let mut touching_axes = 0;
    for (&[lower, upper], other) in own.iter().zip(other) {
        let (overlap, gap) = (upper.min(other[1]) - lower.max(other[0]), GAP * (upper - lower));
        if overlap < -gap {
            return false;
        }
        touching_axes += usize::from(overlap < gap);
    }
    touching_axes <= 1
}
