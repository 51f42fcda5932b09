//! The table of the options that choose what the dashboard shows. Each sets one field of a [`View`].
//!
//! The table also gives the reverse direction, so that the viewer can turn its current view back into flags. The
//! help texts are printed by `--help`. A task is a named, timed region of the application. A patch is a box of the
//! application's mesh that one rank owns. The option `slice` is a cutting plane through 3-D patches.

use super::spec::OptionSpec;
use crate::parse::flag;
use crate::view::{MAX_CHARTS, View};

/// Defines [`VIEW_SPECS`] and [`View::options`] from rows of `"name" "PLACEHOLDER" field (parse, print) "help"`.
macro_rules! view_options {
    ($($name:literal $placeholder:literal $($field:ident).+ ($read:expr, $write:expr) $help:literal),+) => {
        /// The options that choose what the dashboard shows, in the order of `--help`.
        pub const VIEW_SPECS: &[OptionSpec] = &[$(OptionSpec {
            name: $name,
            placeholder: $placeholder,
            help: $help,
            apply: |options, text| $read(text).map(|value| options.view.$($field).+ = value),
        }),+];

        impl View {
            /// Returns the names and values of the options that reproduce this view. Default values are left out.
            pub fn options(&self) -> Vec<(&'static str, String)> {
                let default = Self::default();
                let options = [$((self.$($field).+ != default.$($field).+).then(|| ($name, $write(&self.$($field).+)))),+];
                options.into_iter().flatten().collect()
            }
        }
    };
}

view_options!(
    "colour-by" "METRIC" query.colour_by (name, to_text)
        "The metric to colour by: compute, mpi, bytes, messages, or the name of a task, MPI function or metric [default: compute]",
    "roll-up" "LEVEL" query.roll_up (str::parse, to_text)
        "Combine the values of the ranks in each numa domain, node or switch; rank keeps them apart [default: rank]",
    "reduce" "HOW" query.reduce (str::parse, to_text)
        "How --roll-up combines values: sum, mean, min or max [default: max]",
    "select" "RANKS" select (selection, to_text)
        "The ranks, hosts and switches to highlight, such as 3,8-11,node07",
    "idle-nodes" "BOOL" idle_nodes (flag, to_text)
        "1 also draws the hosts in the topology file that the job does not use [default: 0]",
    "application" "VIEW" application (str::parse, to_text)
        "What the Application pane shows: patches, places (where a changing mesh had its work), grid, graph (of neighbours), ranks (a bar for each), tasks or functions (by rank), or flame (a flame graph) [default: auto]",
    "rebalance" "BOOL" query.rebalance (flag, to_text)
        "1 shows the patches on the ranks that the rebalancing advice would move them to [default: 0]",
    "finest-level" "N" finest_level (level, level_to_text)
        "Hide the patches on refinement levels finer than N [default: all]",
    "orbit" "AZIMUTH,ELEVATION" orbit (str::parse, to_text)
        "The viewing angle for 3-D patches, in degrees; 0,90 is from above [default: 30,35]",
    "slice" "AXIS[=AT]" slice (str::parse, to_text)
        "The plane at which 3-D patches are cut open; none makes them see-through [default: z, through the patch with the highest value]",
    "traffic" "MEASURE" query.traffic (str::parse, to_text)
        "What the traffic matrix shows: bytes, messages, time, or waiting (who waits for whom) [default: bytes]",
    "traffic-kind" "KIND" query.traffic_kind (str::parse, to_text)
        "The kind of traffic in the matrix: p2p, rma or collective [default: auto]",
    "traffic-task" "TASK" query.traffic_task (name, to_text)
        "Show only the traffic of this task",
    "order" "ORDER" query.order (str::parse, to_text)
        "Sort the matrix's rows and columns by node or by rank [default: node]",
    "charts" "METRICS" query.charts (charts, charts_to_text)
        "Up to 3 metrics to chart under the steps, separated by commas",
    "timeline" "BOOL" timeline (optional_flag, optional_flag_to_text)
        "1 shows the trace's timeline in the place of the Steps pane, 0 hides it, and auto shows it if the trace overlaps the shown steps [default: auto]",
    "theme" "THEME" theme (str::parse, to_text)
        "The colour theme: dark or light [default: dark]",
    "zoom-machine" "FACTOR,X,Y" zoom_machine (str::parse, to_text)
        "Magnify the Machine pane around a point; X and Y go from 0 to 1, from the top left",
    "zoom-application" "FACTOR,X,Y" zoom_application (str::parse, to_text)
        "Magnify the Application pane, as --zoom-machine does",
    "zoom-communication" "FACTOR,X,Y" zoom_communication (str::parse, to_text)
        "Magnify the Communication pane, as --zoom-machine does",
    "zoom-steps" "FACTOR,X" zoom_steps (str::parse, to_text)
        "Magnify the Steps pane around X, which goes from 0 to 1",
    "zoom-timeline" "FACTOR,X,Y" zoom_timeline (str::parse, to_text)
        "Magnify the trace's timeline, as --zoom-machine does"
);

fn to_text(value: &impl ToString) -> String {
    value.to_string()
}

fn name(text: &str) -> Result<String, String> {
    Ok(text.trim().into())
}

/// Accepts an en dash for a hyphen, because word processors turn `8-11` into `8–11`.
fn selection(text: &str) -> Result<String, String> {
    name(&text.replace('–', "-"))
}

fn optional_flag(text: &str) -> Result<Option<bool>, String> {
    if text.trim().eq_ignore_ascii_case("auto") {
        return Ok(None);
    }
    flag(text).map(Some).or(Err("expected 1, 0 or auto".into()))
}

fn optional_flag_to_text(value: &Option<bool>) -> String {
    value.map_or("auto".into(), |value| u8::from(value).to_string())
}

fn level(text: &str) -> Result<Option<u32>, String> {
    if text.trim().eq_ignore_ascii_case("all") {
        return Ok(None);
    }
    text.trim().parse().map(Some).or(Err("expected a level, counted from 0, or all".into()))
}

fn level_to_text(level: &Option<u32>) -> String {
    level.map_or("all".into(), |level| level.to_string())
}

/// Parses a list of metric names. A comma that is part of a name is written `\,`.
fn charts(text: &str) -> Result<Vec<String>, String> {
    let text = text.replace("\\,", "\0");
    let names = text.split(',').map(|name| name.trim().replace('\0', ","));
    let names: Vec<String> = names.filter(|name| !name.is_empty()).collect();
    if names.len() > MAX_CHARTS { Err(format!("expected at most {MAX_CHARTS} metrics")) } else { Ok(names) }
}

fn charts_to_text(names: &[String]) -> String {
    names.iter().map(|name| name.replace(',', "\\,")).collect::<Vec<_>>().join(",")
}
