//! Which steps are shown.

use std::ops::Range;

use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use crate::scene::RunStatus;

/// How much of a live run the panes sum up.
const LATEST_NS: u64 = 1_000_000_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum StepSelection {
    /// The latest of a live run, and all of one that has ended.
    #[default]
    Follow,
    Whole,
    Positions(Range<u64>),
}

impl StepSelection {
    pub fn slice(&self, run: &Run, status: RunStatus) -> Slice {
        match self {
            Self::Follow if status == RunStatus::Live && run.common_progress() > 0 => {
                // A run that is stepped by hand shows each step by itself.
                let is_paused = run.annotations.steering.as_ref().is_some_and(|panel| panel.paused);
                Slice::before(run, run.common_progress(), if is_paused { 0 } else { LATEST_NS })
            }
            Self::Follow | Self::Whole => Slice::whole(run),
            Self::Positions(positions) => Slice::at(run, positions.clone()),
        }
    }
}

/// While the steps are played: when the next are due.
#[derive(Default)]
pub(crate) struct Playback(pub(crate) Option<f64>);

impl Playback {
    pub(crate) fn is_playing(&self) -> bool {
        self.0.is_some()
    }

    pub(crate) fn stop(&mut self) {
        self.0 = None;
    }
}
