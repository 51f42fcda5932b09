//! The top line: which run this is, and which part of it is shown.

use std::collections::BTreeSet;

use egui::{Align2, Rect};
use rankscope_model::text::{count, number};

use crate::canvas::Canvas;
use crate::layout::{cut_left, cut_right};
use crate::scene::{Scene, Status};
use crate::theme;

pub fn show(canvas: &Canvas, mut row: Rect, scene: &Scene) {
    cut_left(&mut row, 6.0);
    let name = canvas.text_in(row, Align2::LEFT_CENTER, "rankscope", theme::TITLE.sized(17.0));
    cut_left(&mut row, name.width() + 14.0);

    let (status, colour) = match scene.status {
        Status::Live => ("● live", theme::GOOD),
        Status::Finished => ("finished", theme::MUTED),
        Status::Unfinished => ("unfinished", theme::WARNING),
    };
    let style = theme::NOTE.sized(12.5);
    let status_width = canvas.width(status, style) + 28.0;
    cut_right(&mut row, status_width);
    let program = canvas.text(
        row.left_center(),
        Align2::LEFT_CENTER,
        &scene.program,
        style.coloured(theme::TEXT),
        220.0,
    );
    let facts = canvas.text_in(row.with_min_x(program.right()), Align2::LEFT_CENTER, &facts(scene), style);
    let at = facts.right_center() + egui::vec2(18.0, 0.0);
    canvas.text(at, Align2::LEFT_CENTER, status, style.coloured(colour), status_width);
}

fn facts(scene: &Scene) -> String {
    let nodes: BTreeSet<u32> = scene.ranks.values().map(|rank| rank.placement.node).collect();
    let mut facts = vec![format!("{} on {}", count(scene.ranks.len(), "rank"), count(nodes.len(), "node"))];
    let steps = scene.slice.steps();
    facts.push(match (scene.slice.window, steps.numbers.0) {
        (None, Some((first, last))) => format!("whole run, steps {first}–{last}"),
        _ => scene.slice.describe(),
    });
    facts.extend(steps.physical_time.0.map(|time| format!("t = {}", number(time.value.0))));
    facts.iter().map(|fact| format!("  ·  {fact}")).collect()
}
