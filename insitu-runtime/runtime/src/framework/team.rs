//! Parallel regions, for the OpenMP adapter.
//!
//! A region is a task (a named, timed interval) of the thread that leads it, so the rank records its wall time. The
//! workers of its team record their time only in their own per-thread rows.

use std::sync::Arc;

use rankscope_recorder::parallel_region;
pub use rankscope_recorder::parallel_region::Team;

use crate::host::Process;

/// A parallel region that the calling thread leads, until this is dropped.
pub type Region = parallel_region::Region<Process>;

/// Makes the calling thread worker number `index` of `team`, which is `None` for a region outside any task.
#[inline]
pub fn join(team: Option<&Arc<Team>>, index: u32) {
    parallel_region::join::<Process>(team, index);
}

/// Begins a wait at a barrier or the like. Returns false if it is not recorded, as inside a task that is not timed.
#[inline]
pub fn begin_wait() -> bool {
    parallel_region::begin_wait::<Process>()
}

/// Ends the calling thread's wait, if it is still open.
#[inline]
pub fn end_wait() {
    parallel_region::end_wait::<Process>();
}
