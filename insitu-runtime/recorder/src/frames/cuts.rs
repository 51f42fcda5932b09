//! What the thread that cuts a frame (a range of steps or of time) hands to the thread that builds it.
//!
//! A *cut* is a moment at which all threads' counters are read. A frame ends at a cut, and may have more inside it:
//! at a pause, or where the rank's *layout* changes, which is its list of patches (boxes of the simulation's domain).

use std::sync::Arc;

use rankscope_model::frame::{FrameData, StepRange, Steps};

use crate::patch::Patch;
use crate::thread::reader::Change;
use crate::trace::OpenTrace;

/// What has happened between the previous cut and this one.
pub(super) struct Cut {
    pub until_ns: u64,
    pub steps: Steps,
    /// Whether the recording was paused, so that only the steps count.
    pub is_paused: bool,
    /// How many of the [`Cuts::changes`] belong to this cut.
    pub change_count: usize,
    /// What the collectors that run at cuts have measured.
    pub collected: Option<Box<FrameData>>,
    /// The layout, if it is not that of the previous cut.
    pub layout: Option<Arc<Vec<Patch>>>,
    /// Whether the rank has had other layouts too since the previous cut.
    pub has_dropped_layouts: bool,
    /// The trace whose first call begins here.
    pub begins_trace: Option<Arc<OpenTrace>>,
    /// If a frame ends here: its range, and the weight that it was estimated to have.
    pub ends_frame: Option<(StepRange, usize)>,
}

/// The cuts that have been made and not yet built into frames, oldest first.
#[derive(Default)]
pub struct Cuts {
    pub(super) cuts: Vec<Cut>,
    pub(super) changes: Vec<Change>,
}

impl Cuts {
    /// Whether any of the cuts ends a frame.
    pub fn end_a_frame(&self) -> bool {
        self.cuts.iter().any(|cut| cut.ends_frame.is_some())
    }
}
