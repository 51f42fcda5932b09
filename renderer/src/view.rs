//! What the user has chosen to look at.

use std::ops::Range;

use rankscope_model::analysis::metric::Metric;
use rankscope_model::communication::Kind;
use rankscope_model::run::Run;
use rankscope_model::slice::Slice;

/// How much of a live run the panes sum up.
const LATEST_NS: u64 = 1_000_000_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Steps {
    /// The latest of a live run, and all of one that has ended.
    #[default]
    Follow,
    Whole,
    Positions(Range<u64>),
}

impl Steps {
    pub fn slice(&self, run: &Run, is_live: bool) -> Slice {
        match self {
            Self::Follow if is_live && run.frontier() > 0 => Slice::before(run, run.frontier(), LATEST_NS),
            Self::Follow | Self::Whole => Slice::whole(run),
            Self::Positions(positions) => Slice::at(run, positions.clone()),
        }
    }
}

/// The choices that a [`crate::scene::Scene`] is computed from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    pub steps: Steps,
    pub metric: Metric,
    /// `None` takes the first kind that occurs.
    pub kind: Option<Kind>,
    pub count_messages: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    pub query: Query,
    pub selected: Option<u32>,
}
