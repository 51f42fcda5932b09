//! What the dashboard shows. The window changes a [`View`], and options set one, so that every view can be
//! asked for in a batch job.

mod camera;
mod choices;

pub use camera::{AXES, Cut, Orbit, Zoom};
pub use choices::{Application, Level, Measure, RankOrder, Reduce, Theme, TrafficKindChoice};

use crate::options::{OptionSpec, flag};

pub const MAX_CHARTS: usize = 3;

/// The choices that decide which figures are worked out. Names are kept as text, since a live run may not
/// have used them yet.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Query {
    /// Empty for compute time.
    pub colour_by: String,
    pub roll_up: Level,
    pub reduce: Reduce,
    pub traffic: Measure,
    pub traffic_kind: TrafficKindChoice,
    /// Empty for all.
    pub traffic_task: String,
    pub order: RankOrder,
    pub charts: Vec<String>,
    /// Patches are shown with the owners that a rebalancing would give them.
    pub rebalance: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct View {
    pub query: Query,
    /// Ranks, hosts and switches.
    pub select: String,
    pub idle_nodes: bool,
    pub application: Application,
    /// The finest level of refinement that is shown.
    pub finest_level: Option<u32>,
    pub orbit: Orbit,
    pub slice: Cut,
    pub theme: Theme,
    pub zoom_machine: Zoom,
    pub zoom_application: Zoom,
    pub zoom_communication: Zoom,
    pub zoom_steps: Zoom,
}

/// Makes each option's [`OptionSpec`], and the way back from a view to its options.
macro_rules! view_options {
    ($($name:literal $placeholder:literal $($field:ident).+ ($read:expr, $write:expr) $help:literal),+) => {
        pub const SPECS: &[OptionSpec] = &[$(OptionSpec {
            name: $name,
            placeholder: $placeholder,
            help: $help,
            apply: |options, text| $read(text).map(|value| options.view.$($field).+ = value),
        }),+];

        impl View {
            /// The options that ask for this view.
            pub fn options(&self) -> Vec<(&'static str, String)> {
                let usual = Self::default();
                let options = [$((self.$($field).+ != usual.$($field).+).then(|| ($name, $write(&self.$($field).+)))),+];
                options.into_iter().flatten().collect()
            }
        }
    };
}

view_options!(
    "colour-by" "METRIC" query.colour_by (name, shown)
        "compute, mpi, bytes, messages, or the name of a task, MPI function or metric [default: compute]",
    "roll-up" "LEVEL" query.roll_up (str::parse, shown)
        "Give each rank the value of its numa domain, node or switch [default: rank]",
    "reduce" "HOW" query.reduce (str::parse, shown) "How values roll up: sum, mean, min or max [default: max]",
    "select" "RANKS" select (selection, shown) "Ranks, hosts and switches to mark, such as 3,8-11,node07",
    "idle-nodes" "BOOL" idle_nodes (flag, shown) "1 also draws the topology file's other hosts [default: 0]",
    "application" "VIEW" application (str::parse, shown)
        "patches, grid, ranks (a bar each) or tasks (by rank) [default: auto]",
    "rebalance" "BOOL" query.rebalance (flag, shown) "1 previews the advised rebalancing of patches [default: 0]",
    "finest-level" "N" finest_level (level, level_shown) "Hide patches on finer levels [default: all]",
    "orbit" "AZIMUTH,ELEVATION" orbit (str::parse, shown)
        "Where 3-D patches are seen from, in degrees; 0,90 is from above [default: 30,35]",
    "slice" "AXIS[=AT]" slice (str::parse, shown)
        "Where 3-D patches are cut open; none sees through them [default: z, through the highest]",
    "traffic" "MEASURE" query.traffic (str::parse, shown) "bytes, messages, time, or waiting (who waits for whom) [default: bytes]",
    "traffic-kind" "KIND" query.traffic_kind (str::parse, shown) "p2p, rma or collective [default: auto]",
    "traffic-task" "TASK" query.traffic_task (name, shown) "Only the traffic of this task",
    "order" "ORDER" query.order (str::parse, shown) "The matrix's order: node or rank [default: node]",
    "charts" "METRICS" query.charts (charts, charts_shown) "Up to 3 metrics to chart under the steps, with commas between",
    "theme" "THEME" theme (str::parse, shown) "dark or light [default: dark]",
    "zoom-machine" "FACTOR,X,Y" zoom_machine (str::parse, shown)
        "Magnify the pane about a point; X and Y go from 0 to 1, from the top left",
    "zoom-application" "FACTOR,X,Y" zoom_application (str::parse, shown) "The same for this pane",
    "zoom-communication" "FACTOR,X,Y" zoom_communication (str::parse, shown) "The same for this pane",
    "zoom-steps" "FACTOR,X" zoom_steps (str::parse, shown) "The same for this pane"
);

fn shown(value: &impl ToString) -> String {
    value.to_string()
}

fn name(text: &str) -> Result<String, String> {
    Ok(text.trim().into())
}

/// Word processors turn the hyphen of `8-11` into an en dash.
fn selection(text: &str) -> Result<String, String> {
    name(&text.replace('–', "-"))
}

fn level(text: &str) -> Result<Option<u32>, String> {
    if text.trim().eq_ignore_ascii_case("all") {
        return Ok(None);
    }
    text.trim().parse().map(Some).or(Err("expected a level, counted from 0, or all".into()))
}

fn level_shown(level: &Option<u32>) -> String {
    level.map_or("all".into(), |level| level.to_string())
}

/// A comma that is part of a name is written `\,`.
fn charts(text: &str) -> Result<Vec<String>, String> {
    let text = text.replace("\\,", "\0");
    let names = text.split(',').map(|name| name.trim().replace('\0', ","));
    let names: Vec<String> = names.filter(|name| !name.is_empty()).collect();
    if names.len() > MAX_CHARTS { Err(format!("expected at most {MAX_CHARTS} metrics")) } else { Ok(names) }
}

fn charts_shown(names: &[String]) -> String {
    names.iter().map(|name| name.replace(',', "\\,")).collect::<Vec<_>>().join(",")
}
