use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use rankscope_model::symbols::SymbolId;

/// One run of a parallel region.
pub struct Team {
    /// The leader's, which the others work inside.
    pub(crate) task: SymbolId,
    pub(crate) is_timed: bool,
    /// Workers may hear of the end only when the next region begins, so the leader leaves word here.
    pub(crate) ended_ns: AtomicU64,
}

#[derive(Default)]
pub(super) struct TeamMembership {
    /// It stays with the lane, so that threads which come and go need no more numbers than run at once.
    pub(crate) number: Option<u32>,
    /// With how many tasks were open before.
    pub(crate) team: Option<(Arc<Team>, usize)>,
}
