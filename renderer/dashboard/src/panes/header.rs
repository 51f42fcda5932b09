//! The header, the row at the top of the dashboard. It gives the program, its ranks and nodes, the steps that
//! are shown, and whether the run is live.
//!
//! A *scene* is the analysed data that one picture shows.

use egui::{Align2, Rect};
use rankscope_model::text::{count, number};

use crate::canvas::Canvas;
use crate::layout::{cut_left, cut_right};
use crate::scene::{RunStatus, Scene};
use crate::theme;

/// Writes the line into `row`.
pub(crate) fn show(canvas: &Canvas, mut row: Rect, scene: &Scene) {
    cut_left(&mut row, 6.0);
    let name = canvas.text_in(row, Align2::LEFT_CENTER, "rankscope", theme::TITLE.sized(17.0));
    cut_left(&mut row, name.width() + 14.0);

    let palette = canvas.palette;
    let (status, colour) = match scene.status {
        RunStatus::Live if scene.is_paused() => ("paused", palette.warning),
        RunStatus::Live if scene.stall.is_some() => ("stalled", palette.warning),
        RunStatus::Live => ("● live", palette.good),
        RunStatus::Finished => ("finished", palette.muted),
        RunStatus::Unfinished => ("unfinished", palette.warning),
    };
    let style = theme::NOTE.sized(12.5);
    let status_width = canvas.text_width(status, style) + 28.0;
    cut_right(&mut row, status_width);
    let program = canvas.text(
        row.left_center(),
        Align2::LEFT_CENTER,
        &scene.program,
        style.coloured(palette.text),
        (row.width() * 0.35).min(220.0),
    );
    let (room, facts) = (row.with_min_x(program.right()), facts(scene));
    // If the line is too long, leave out facts from its end.
    let mut lines = (1..=facts.len()).rev().map(|kept| facts[..kept].concat());
    let line =
        lines.find(|line| canvas.text_width(line, style) <= room.width()).unwrap_or_else(|| facts.concat());
    let facts = canvas.text_in(room, Align2::LEFT_CENTER, &line, style);
    let at = facts.right_center() + egui::vec2(18.0, 0.0);
    canvas.text(at, Align2::LEFT_CENTER, status, style.coloured(colour), status_width);
}

/// The facts that follow the program's name, most important first, each with its separator.
fn facts(scene: &Scene) -> Vec<String> {
    // Switch 0 is the root of the network, so its `used` is the number of nodes in the job.
    let (ranks, nodes) =
        (count(scene.rank_map.locations.len(), "rank"), count(scene.rank_map.switches[0].used, "node"));
    let mut facts = vec![format!("{ranks} on {nodes}")];
    // `numbers.0` is the first and the last step number, if the run has steps.
    let steps = match (scene.range, scene.steps.numbers.0) {
        (None, Some((first, last))) => format!("whole run, steps {first}–{last}"),
        _ => scene.describe_steps(),
    };
    facts.push(if scene.has_inferred_steps { format!("{steps} (inferred)") } else { steps });
    // `physical_time.0` is the latest simulated time, if the program gave one.
    facts.extend(scene.steps.physical_time.0.map(|time| format!("t = {}", number(time.value.0))));
    facts.iter().map(|fact| format!("  ·  {fact}")).collect()
}
