//! The state that decides what the dashboard shows.
//!
//! The viewer's controls change a [`View`], and every field also has an option, so that a batch job can ask for any
//! view. A [`Query`] is the part of a view that changes the computed values. A task is a named, timed region of the
//! application. A patch is a box of the application's mesh that one rank owns.

mod camera;
mod choices;

pub use camera::{AXES, Cut, Orbit, Zoom};
pub use choices::{Application, Level, Measure, RankOrder, Reduce, Theme, TrafficKindChoice};

/// The most metrics that are charted in the Steps pane.
pub const MAX_CHARTS: usize = 3;

/// The parts of a view that decide which values are computed. Names are kept as text, because a live run may not
/// have used them yet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    /// The name of the metric that colours the panes. An empty name means compute time.
    pub colour_by: String,
    /// The level of the machine at which the values of ranks are combined.
    pub roll_up: Level,
    /// How the values of those ranks are combined.
    pub reduce: Reduce,
    /// What the cells of the traffic matrix show.
    pub traffic: Measure,
    /// The kind of traffic in the matrix.
    pub traffic_kind: TrafficKindChoice,
    /// The task whose traffic the matrix shows. An empty name means all tasks.
    pub traffic_task: String,
    /// How the matrix's rows and columns are sorted.
    pub order: RankOrder,
    /// The names of the metrics that are charted in the Steps pane.
    pub charts: Vec<String>,
    /// Whether patches are shown on the ranks that the rebalancing advice would move them to.
    pub rebalance: bool,
}

/// Everything that a user can choose about the dashboard, except the range of steps.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    /// The choices that decide which values are computed.
    pub query: Query,
    /// The ranks, hosts and switches to highlight, as the user typed them.
    pub select: String,
    /// Whether the hosts in the topology file that the job does not use are drawn.
    pub idle_nodes: bool,
    /// What the Application pane shows.
    pub application: Application,
    /// The finest level of mesh refinement that is shown. `None` shows all.
    pub finest_level: Option<u32>,
    /// The viewing angle for 3-D patches.
    pub orbit: Orbit,
    /// The plane at which 3-D patches are cut open.
    pub slice: Cut,
    /// Whether the trace's timeline is shown. With `None` it is if the trace overlaps the shown steps.
    pub timeline: Option<bool>,
    /// The colour theme.
    pub theme: Theme,
    /// The zoom of the Machine pane.
    pub zoom_machine: Zoom,
    /// The zoom of the Application pane.
    pub zoom_application: Zoom,
    /// The zoom of the Communication pane.
    pub zoom_communication: Zoom,
    /// The zoom of the Steps pane.
    pub zoom_steps: Zoom,
    /// The zoom of the trace's timeline.
    pub zoom_timeline: Zoom,
}
