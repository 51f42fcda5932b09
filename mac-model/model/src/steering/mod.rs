//! Steering: pausing a running simulation, changing its variables and calling its commands from outside.
//!
//! A controller, which is a viewer or `rankscope control`, sends a [`Command`] to rank 0. The ranks apply it in the
//! steer hook, a function that the application calls between two steps. Rank 0 then records the new
//! [`SteeringState`], from which controllers learn the result. A pause or breakpoint from a viewer is a lease: it
//! lasts only while that viewer keeps sending heartbeats.

mod check;

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How often a viewer that has sent a command tells the run that it is still open.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(500);
/// How long a viewer's pause or breakpoint lasts without a heartbeat, so that a dead viewer cannot hold up a job.
pub const LEASE_TIME: Duration = Duration::from_secs(5);

/// What a run offers for steering, and whether it is paused. Each record of this type replaces the previous one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SteeringState {
    /// The variables that can be set.
    pub variables: Vec<Variable>,
    /// The names of the application's own commands.
    pub commands: Vec<String>,
    /// Whether the run is waiting in the steer hook.
    pub paused: bool,
    /// The run pauses once the step with this number has ended.
    pub break_at: Option<i64>,
    /// The number of the step that had just ended when this state was recorded.
    pub step: i64,
    /// The latest time at which the run was paused, in nanoseconds since the recording began. Ranks measure nothing
    /// during a pause, so none counts as late before this time.
    pub paused_until_ns: u64,
    /// The replies to the requests that rank 0 has read since it recorded the previous state.
    pub replies: Vec<Reply>,
}

/// Rank 0's answer to one request of a controller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reply {
    /// The ID that the controller gave its request.
    pub request_id: u64,
    /// Why the command was not carried out, or `None` if it was.
    pub refusal: Option<String>,
}

/// A variable of the application that a controller can set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    /// The name that the application gave it.
    pub name: String,
    /// Its type, value and range.
    pub setting: Setting,
}

/// A variable's value and its permitted range, which includes both ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Setting {
    /// A whole number.
    Integer {
        /// The current value.
        value: i64,
        /// The lowest permitted value.
        min: i64,
        /// The highest permitted value.
        max: i64,
    },
    /// A floating-point number.
    Real {
        /// The current value.
        value: f64,
        /// The lowest permitted value.
        min: f64,
        /// The highest permitted value.
        max: f64,
    },
    /// A switch.
    Flag {
        /// Whether the switch is on.
        value: bool,
    },
}

/// What a controller can ask a run to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Command {
    /// Pauses the run at its next call of the steer hook.
    Pause,
    /// Runs one step, and pauses.
    Step,
    /// Ends a pause.
    Resume,
    /// Pauses once the step with this number has ended. `None` clears the breakpoint.
    BreakAt(Option<i64>),
    /// Sets a variable.
    Set {
        /// The name of the variable.
        name: String,
        /// The new value, as a user would type it.
        value: String,
    },
    /// Runs the application's own command of this name.
    Custom(String),
    /// Traces the next so many milliseconds. This alone needs no steer hook.
    Trace(u32),
}

/// An event between two steps that is marked on the timeline: a change by steering, or a restart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimelineMarker {
    /// The number of calls of the step hook before the event.
    pub position: u64,
    /// The application's number for the last step before the event.
    pub step: i64,
    /// The label to show.
    pub text: String,
}

/// A viewer's connection to a run. A pause that it requested ends when it is dropped or its process dies.
pub trait SteeringClient: Send {
    /// Sends a command without waiting for the run's reply. The error is a message for the user.
    fn send(&mut self, command: Command) -> Result<(), String>;
}
