//! Steering: what a run offers, what it can be told, and the marks that changes leave.

mod check;

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How often a window that has steered shows that it lives, and how long it may be silent.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);
pub const LEASE_TIME: Duration = Duration::from_secs(5);

/// What a run that calls the steer hook offers, and how it stands. Each one replaces the last.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SteeringState {
    pub variables: Vec<Variable>,
    pub commands: Vec<String>,
    pub paused: bool,
    /// The run pauses once the step with this number has ended.
    pub break_at: Option<i64>,
    /// The number of the step that had just ended.
    pub step: i64,
    /// When the run was last paused, by the clock of the frames. No rank has anything to tell till then.
    pub paused_until_ns: u64,
    /// To the requests that were read since the last panel.
    pub replies: Vec<Reply>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    pub request_id: u64,
    /// Why the order was not carried out.
    pub refusal: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    pub setting: Setting,
}

/// A variable's value, and its range with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Setting {
    Integer { value: i64, min: i64, max: i64 },
    Real { value: f64, min: f64, max: f64 },
    Flag { value: bool },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Command {
    Pause,
    /// Runs one step, and pauses.
    Step,
    Resume,
    BreakAt(Option<i64>),
    /// The value as a user would type it.
    Set {
        name: String,
        value: String,
    },
    Custom(String),
}

/// Something that happened between two steps: a change by steering, or a restart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimelineMarker {
    /// The step hooks called before it.
    pub position: u64,
    /// The application's number for the last of them.
    pub step: i64,
    pub text: String,
}

/// A window's way to a run. A pause that it ordered ends when it is dropped, or its process dies.
pub trait SteeringClient: Send {
    /// Does not wait for the run. The error is a sentence for the user.
    fn send(&mut self, order: Command) -> Result<(), String>;
}
