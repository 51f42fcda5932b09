//! The ranks of the analysed steps as a list, so that the wait-state estimate can keep its figures in plain
//! arrays.

use rankscope_model::frame::FrameData;

use crate::breakdown::index_by;

/// A list (`.0`) of each rank with its data, in rank order.
pub(super) struct Ranks<'a>(pub Vec<(u32, &'a FrameData)>);

impl<'a> Ranks<'a> {
    /// Returns a rank's index in the list, or `None` if it has no data in the analysed steps.
    pub(super) fn index(&self, rank: u32) -> Option<usize> {
        index_by(&self.0, rank, |entry| entry.0)
    }

    pub(super) fn rank(&self, index: usize) -> u32 {
        self.0[index].0
    }

    pub(super) fn data(&self, index: usize) -> &'a FrameData {
        self.0[index].1
    }
}
