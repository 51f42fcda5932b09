//! Which of a run's steps the user wants to see, and whether they are being played.
//!
//! A *position* is a place on the run's axis of steps, counted in steps, or in 10 ms ticks if the run has no
//! steps. A *slice* is each rank's data, summed over a range of steps.

use std::ops::Range;

use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use crate::scene::RunStatus;

/// When it follows a live run, the dashboard sums up the latest steps over this much time. That gives each rank enough
/// samples to name a function.
const LATEST_NS: u64 = 3_000_000_000;

/// The steps that the panes sum up.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum StepSelection {
    /// The latest steps while the run is live, and the whole run once it has ended.
    #[default]
    Follow,
    /// All steps so far.
    Whole,
    /// A fixed range of positions.
    Positions(Range<u64>),
}

impl StepSelection {
    /// Sums up the run's data over the selected steps.
    pub fn slice(&self, run: &Run, status: RunStatus) -> Slice {
        match self {
            Self::Follow if status == RunStatus::Live && run.common_progress() > 0 => {
                // A paused run shows only its last step, so that the user can step through it.
                let is_paused = run.annotations.steering.as_ref().is_some_and(|steering| steering.paused);
                Slice::before(run, run.common_progress(), if is_paused { 0 } else { LATEST_NS })
            }
            Self::Follow | Self::Whole => Slice::whole(run),
            Self::Positions(positions) => Slice::at(run, positions.clone()),
        }
    }
}

/// While the steps are played, holds the egui time in seconds at which the next steps are due. That time is
/// NaN until the first steps have been shown.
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
