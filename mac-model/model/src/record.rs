//! The records that make up a recording, which is the stored form of a run.
//!
//! Ranks send records to rank 0, which appends them to a file. They are the only input of the viewer and the
//! report, both live and afterwards. A launch is one start of the program, from `MPI_Init` on.

use serde::{Deserialize, Serialize};

use crate::application::GridPosition;
use crate::call_site::SourceLocation;
use crate::frame::{Axis, Frame};
use crate::machine::{Node, NodeDevices, Placement, SlurmName};
use crate::network::Network;
use crate::stack::CodeName;
use crate::stall::Stall;
use crate::steering::{SteeringState, TimelineMarker};
use crate::steps::StepSource;
use crate::symbols::Symbol;
use crate::trace::TracePart;

/// One item of a recording.
#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// Describes the launch, and always comes first. If a reader delivers a second one, its consumer must discard
    /// all earlier records.
    Launch(Launch),
    /// The hardware of one node.
    Node(Node),
    /// The node and CPU binding of one rank.
    Placement(Placement),
    /// New measurements of one rank.
    Batch(Batch),
    /// One rank's coordinates in a Cartesian communicator.
    Grid(GridPosition),
    /// A key and a value that the application set.
    Metadata(Metadata),
    /// The application's request for an image.
    Snapshot(SnapshotRequest),
    /// A problem that a rank met while recording.
    Warning(Warning),
    /// The GPUs and switches of one node.
    NodeDevices(NodeDevices),
    /// Slurm's name for one node.
    SlurmName(SlurmName),
    /// The job that Slurm has started this launch in.
    SlurmJob(SlurmJob),
    /// The cluster's switches, from a topology file.
    Network(Network),
    /// The ranks that have stopped making progress.
    Stall(Stall),
    /// The variables and commands that the run offers for steering, and whether it is paused.
    Steering(SteeringState),
    /// A steering change or a restart, to be marked on the timeline.
    Marker(TimelineMarker),
    /// The function, file and line of an MPI call site.
    SourceLocation(SourceLocation),
    /// The functions, files and lines of some addresses in the sampled stacks.
    CodeNames(Vec<CodeName>),
    /// What ends the steps that the ranks record.
    StepSource(StepSource),
    /// Events of a trace. The symbols that they name have come in an earlier batch of their rank.
    Trace(TracePart),
    /// The batches from here to [`Self::SummaryEnd`] are not in the order of time. Compaction has stored them a block
    /// of ranks at a time, so some ranks' whole history comes before anything of the others'.
    SummaryStart,
    /// Ends what [`Self::SummaryStart`] began.
    SummaryEnd,
    /// Comes last, and only if every rank reached `MPI_Finalize`.
    End,
}

/// What was started, when, and with which options.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The number of ranks that are recorded.
    pub ranks: u32,
    /// The start time, in seconds since the Unix epoch.
    pub started_unix_s: u64,
    /// The MPI library's description of itself.
    pub mpi_library: String,
    /// The version of rankscope that made the recording.
    pub rankscope_version: String,
    /// The name and value of each option that was set.
    pub options: Vec<(String, String)>,
}

/// What Slurm's variables say about the job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SlurmJob {
    /// The job's own ID, which differs for each task of an array.
    pub id: String,
    /// For a task of an array, its name in `squeue`, such as `12_3`.
    pub array_task: Option<String>,
    /// How often the job has been requeued.
    pub restarts: u32,
}

impl std::fmt::Display for SlurmJob {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Slurm job {}", self.id)?;
        self.array_task.iter().try_for_each(|task| write!(f, " ({task})"))?;
        if self.restarts > 0 { write!(f, ", restart {}", self.restarts) } else { Ok(()) }
    }
}

/// What one rank has measured since its previous batch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Batch {
    /// The rank in `MPI_COMM_WORLD`.
    pub rank: u32,
    /// The names that the rank uses for the first time. They take its next symbol IDs, which count from 1.
    pub new_symbols: Vec<Symbol>,
    /// The measurements. Each frame covers a range of steps or of time.
    pub frames: Vec<Frame>,
    /// Whether the rank has stopped recording, so that no batch follows.
    pub last: bool,
}

/// A key and a value that describe the run, such as an input parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    /// The rank that set the value.
    pub rank: u32,
    /// The name of the entry.
    pub key: String,
    /// The value, as text.
    pub value: String,
}

/// The application's request for an image of the run up to `position`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SnapshotRequest {
    /// The name that the application gave, which becomes part of the file name.
    pub name: String,
    /// Whether `position` counts steps or clock ticks.
    pub axis: Axis,
    /// How far the requesting rank had got.
    pub position: u64,
    /// The application's number for the step that has just ended.
    pub step: i64,
}

/// A problem that the user should know about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    /// The rank that met the problem.
    pub rank: u32,
    /// A key for the kind of problem. A job reports each cause once.
    pub cause: String,
    /// The message for the user.
    pub text: String,
}
