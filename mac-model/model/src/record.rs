//! The messages that make up a recording, and the renderer's only input.

use serde::{Deserialize, Serialize};

use crate::application::GridPosition;
use crate::call_site::SourceLocation;
use crate::frame::{Axis, Frame};
use crate::machine::{Node, NodeDevices, Placement, SlurmName};
use crate::network::Network;
use crate::stall::Stall;
use crate::steering::{SteeringState, TimelineMarker};
use crate::symbols::Symbol;

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// Always first. A reader that sends another starts the run afresh.
    Launch(Launch),
    Node(Node),
    Placement(Placement),
    Batch(Batch),
    Grid(GridPosition),
    Metadata(Metadata),
    Snapshot(SnapshotRequest),
    Warning(Warning),
    NodeDevices(NodeDevices),
    SlurmName(SlurmName),
    Network(Network),
    Stall(Stall),
    Steering(SteeringState),
    Marker(TimelineMarker),
    SourceLocation(SourceLocation),
    /// Last, if every rank reached `MPI_Finalize`.
    End,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// How many ranks are recorded.
    pub ranks: u32,
    pub started_unix_s: u64,
    pub mpi_library: String,
    pub rankscope_version: String,
    /// The options that were set, by name.
    pub options: Vec<(String, String)>,
}

/// What a rank has to add since its last batch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    pub rank: u32,
    /// They take the rank's next ids, which count from 1.
    pub new_symbols: Vec<Symbol>,
    pub frames: Vec<Frame>,
    /// The rank has stopped recording.
    pub last: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    pub rank: u32,
    pub key: String,
    pub value: String,
}

/// The application wants an image of the run as it stands at `position`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SnapshotRequest {
    pub name: String,
    pub axis: Axis,
    pub position: u64,
    /// The application's number for the step that has just ended.
    pub step: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    pub rank: u32,
    /// A job reports each cause once.
    pub cause: String,
    pub text: String,
}
