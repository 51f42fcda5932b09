//! Finds the part that takes longest in the predicted run, from what size on it does, and which part overtakes it later.

use super::model::Model;

/// The size changes by this factor from one look to the next.
const STEP: f64 = 1.02;
/// A part that overtakes is looked for up to this multiple of the predicted size.
const LOOK_AHEAD: f64 = 16.0;

/// The part that takes longest. Parts are given by their indices, and sizes are values of the parameter on the axis.
#[derive(Clone, Copy, Debug)]
pub struct Dominance {
    /// The part.
    pub part: usize,
    /// The size from which it takes longest, and the part that does below that. It is `None` if no other does in any run.
    pub since: Option<(f64, usize)>,
    /// The size at which another part overtakes it, and that part.
    pub until: Option<(f64, usize)>,
}

impl Model {
    fn longest_part(&self, size: f64) -> usize {
        let times = self.times(self.parameters.along_axis(size));
        times.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |it| it.0)
    }

    /// Returns a part's least time that its interval allows, and its predicted time, in the group where those are greatest.
    fn low_and_value(&self, part: usize, size: f64) -> [f64; 2] {
        let members = self.groups.iter().map(|it| &it.1).chain([&self.mpi]).flat_map(|it| &it.members);
        let estimates =
            members.filter(|it| it.part == part).map(|it| it.fit.predict(self.parameters.along_axis(size)));
        estimates.fold([0.0; 2], |[low, value], it| [it.low.max(low), it.value.max(value)])
    }

    pub(super) fn dominance(&self) -> Dominance {
        let (target, [least, _]) =
            (self.parameters.target[self.parameters.axis], self.parameters.ranges[self.parameters.axis]);
        let (part, furthest) = (self.longest_part(target), target * LOOK_AHEAD);
        let first_other = |factor: f64| {
            let sizes = std::iter::successors(Some(target * factor), |size| Some(size * factor));
            let sizes = sizes.take_while(|size| (least.min(target)..=furthest).contains(size));
            sizes.map(|size| (size / factor.sqrt(), self.longest_part(size))).find(|it| it.1 != part)
        };
        // A law that is fitted to noise can overtake any other, so the other part must do so by its lower bound too.
        let is_clear = |&(_, other): &(f64, usize)| {
            self.low_and_value(other, furthest)[0] > self.low_and_value(part, furthest)[1]
        };
        Dominance { part, since: first_other(1.0 / STEP), until: first_other(STEP).filter(is_clear) }
    }
}
