//! Which patches share a face or overlap, from a tree of boxes that is searched only when asked.

use std::cell::OnceCell;
use std::ops::Range;

use rankscope_model::application::Patch;

type Bounds = [[f64; 2]; 3];

const LEAF: usize = 8;
/// Patches that all lie on top of each other must not make the search quadratic.
const MOST_VISITS: usize = 512;
/// Faces that are this share of a patch apart still meet.
const GAP: f64 = 1e-4;

pub struct Neighbours {
    boxes: Vec<Bounds>,
    /// Each branch holds a range of this, and its two branches the halves.
    order: Vec<u32>,
    /// Round each branch. Those of branch `n` are `2n` and `2n + 1`.
    hulls: Vec<Bounds>,
    known: Vec<OnceCell<Box<[u32]>>>,
}

impl Neighbours {
    pub fn of(patches: &[&Patch]) -> Self {
        let bounds = |patch: &&Patch| {
            std::array::from_fn(|axis| {
                patch.bounds.get(axis).map_or([0.0, 1.0], |ends| ends.map(|end| end.0))
            })
        };
        let mut tree = Self {
            boxes: patches.iter().map(bounds).collect(),
            order: (0..patches.len() as u32).collect(),
            hulls: vec![Bounds::default(); 2 * patches.len().div_ceil(LEAF).next_power_of_two()],
            known: vec![OnceCell::new(); patches.len()],
        };
        tree.grow(1, 0..patches.len());
        tree
    }

    fn grow(&mut self, branch: usize, own: Range<usize>) {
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
            self.grow(2 * branch, left);
            self.grow(2 * branch + 1, right);
        }
    }

    pub fn around(&self, patch: u32) -> &[u32] {
        self.known[patch as usize].get_or_init(|| {
            let own = &self.boxes[patch as usize];
            let (mut found, mut open, mut visits) = (Vec::new(), vec![(1, 0..self.order.len())], 0);
            while visits < MOST_VISITS
                && let Some((branch, range)) = open.pop()
            {
                visits += 1;
                match halves(&range) {
                    _ if !meet(own, &self.hulls[branch]) => {}
                    Some([left, right]) => open.extend([(2 * branch, left), (2 * branch + 1, right)]),
                    None => {
                        visits += LEAF;
                        let others = self.order[range].iter().copied().filter(|&other| other != patch);
                        found.extend(others.filter(|&other| meet(own, &self.boxes[other as usize])));
                    }
                }
            }
            found.into()
        })
    }
}

fn halves(range: &Range<usize>) -> Option<[Range<usize>; 2]> {
    let middle = range.start.midpoint(range.end);
    (range.len() > LEAF).then_some([range.start..middle, middle..range.end])
}

/// In more than an edge or a corner.
fn meet(own: &Bounds, other: &Bounds) -> bool {
    let mut grazing = 0;
    for (&[lower, upper], other) in own.iter().zip(other) {
        let (overlap, gap) = (upper.min(other[1]) - lower.max(other[0]), GAP * (upper - lower));
        if overlap < -gap {
            return false;
        }
        grazing += usize::from(overlap < gap);
    }
    grazing <= 1
}
