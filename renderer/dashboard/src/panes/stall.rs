//! The table that replaces the detail pane while the run is stalled or deadlocked. Each row is a group of
//! ranks that are blocked in the same way, with their MPI call, the ranks that they wait for, and their task.
//!
//! A *task* is a named, timed part of the program. A *scene* is the analysed data that one picture shows.

use egui::{Align2, Rect, vec2};
use rankscope_model::stall::{Stall, StallGroup};
use rankscope_model::text::{count, duration};

use super::Pane;
use crate::canvas::Canvas;
use crate::layout::{cut_left, cut_top};
use crate::scene::Scene;
use crate::theme::{self, LabelStyle};

const ROW: f32 = 17.0;
const GAP: f32 = 12.0;
const HEADINGS: [&str; 4] = ["rank", "call", "waits for", "task"];
/// At most this many of the selected ranks are listed.
const MAX_CHOSEN: usize = 256;

/// Draws the table. If `is_chosen`, the user made the selection, and only the selected ranks are listed.
pub(crate) fn show(
    canvas: &mut Canvas,
    pane: Pane,
    scene: &Scene,
    (stall, all): &(Stall, Vec<StallGroup>),
    is_chosen: bool,
) {
    let slots = canvas.input.selected.slots().iter().take(if is_chosen { MAX_CHOSEN } else { 0 });
    let mut ranks: Vec<u32> = slots.map(|&slot| scene.rank_map.rank(slot)).collect();
    ranks.sort_unstable();
    let chosen = if is_chosen {
        stall.groups(ranks.iter().flat_map(|&rank| stall.threads_of_rank(rank)))
    } else {
        Vec::new()
    };
    let lines = if chosen.is_empty() { all } else { &chosen };

    let (title, mark) =
        if stall.deadlocked.is_empty() { ("Stall", "waited for") } else { ("Deadlock", "in the cycle") };
    let duration_note = format!(
        "no progress for over {}",
        duration(lines.iter().map(|line| line.stalled_ns).min().unwrap_or(0) as f64)
    );
    let note = if lines.iter().any(|line| line.is_cause) {
        format!("{duration_note} · marked: {mark}")
    } else {
        duration_note.clone()
    };
    let warning = canvas.palette.warning;
    pane.title(canvas, title, theme::TITLE.coloured(warning), &[&note, &duration_note]);

    let mut body = pane.body.with_min_y(pane.body.top() - 4.0);
    let room = ((body.height() / ROW) as usize).saturating_sub(1);
    let (shown, rest) = lines.split_at(if lines.len() > room { room.saturating_sub(1) } else { lines.len() });
    let cells: Vec<_> = shown
        .iter()
        .map(|line| {
            [line.rank_list(), line.current.label(), line.current.describe_peers(), line.current.task.clone()]
        })
        .collect();
    let widths: [f32; 4] = std::array::from_fn(|column| {
        let texts = cells.iter().map(|row| &*row[column]).chain([HEADINGS[column]]);
        texts.map(|text| canvas.text_width(text, theme::BODY)).fold(0.0, f32::max) + GAP
    });
    write(canvas, cut_top(&mut body, ROW), HEADINGS, widths, theme::NOTE);
    for (line, cells) in shown.iter().zip(&cells) {
        let row = cut_top(&mut body, ROW);
        if line.is_cause {
            canvas.cell(row.with_max_x(row.left() + 3.0).shrink2(vec2(0.0, 2.0)), warning);
        }
        write(canvas, row, cells.each_ref().map(String::as_str), widths, theme::BODY);
        canvas.hit_area(row, line.ranks.iter().filter_map(|&rank| scene.rank_map.slot(rank)), || {
            line.sentence()
        });
    }
    if !rest.is_empty() {
        let more = format!("and {}; `rankscope report --json` has all", count(rest.len(), "more line"));
        canvas.text_in(
            cut_top(&mut body, ROW).shrink2(vec2(8.0, 0.0)),
            Align2::LEFT_CENTER,
            &more,
            theme::NOTE,
        );
    }
}

/// Writes one row. If the columns do not all fit, the last ones are truncated.
fn write(canvas: &Canvas, mut row: Rect, cells: [&str; 4], widths: [f32; 4], style: LabelStyle) {
    cut_left(&mut row, 8.0);
    for (text, width) in cells.into_iter().zip(widths) {
        let width = width.min(row.width()).max(0.0);
        canvas.text_in(cut_left(&mut row, width), Align2::LEFT_CENTER, text, style);
    }
}
