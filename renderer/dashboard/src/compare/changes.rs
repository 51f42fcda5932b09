//! The "What changed" pane of a comparison: a table that sets one run against the base run.
//!
//! Each row is an entry of the profile, which is a hierarchy of times: the whole step, compute, each task,
//! MPI, and each MPI function. A bar shows the entry's change, and an error bar shows its noise.
//!
//! The *base* is run 0, which the other runs are compared with. A *task* is a named, timed part of the
//! program.

use egui::{Align2, Rangef, Rect, Stroke, pos2, vec2};
use rankscope_analysis::compare::{Change, Comparison, ProfileEntry, Verdict};
use rankscope_analysis::text::relative;
use rankscope_model::text::{duration, signed};

use super::colours::verdict_colour;
use crate::canvas::Canvas;
use crate::layout::{cut_left, cut_top};
use crate::panes::Pane;
use crate::theme::{self, LabelStyle};

/// The least and the greatest height of a row.
const ROW: Rangef = Rangef { min: 14.5, max: 24.0 };
/// How far a name is indented for each level of the hierarchy.
const INDENT: f32 = 11.0;
/// The bars' axis covers at least this share of the base run's total time, so that small changes look small.
const MIN_RANGE_SHARE: f64 = 0.1;

/// Draws the pane for the run with index `run`, and returns the profile entry under the pointer.
pub(crate) fn show(
    canvas: &mut Canvas,
    pane: Pane,
    comparison: &Comparison,
    run: usize,
) -> Option<ProfileEntry> {
    // The first change is that of the whole step.
    let lines = comparison.contrasts[run].changes[0].noise.map_or("", |_| "; lines show the noise");
    let note = format!("mean of ranks, {}{lines}", comparison.basis());
    pane.title(canvas, "What changed", theme::TITLE, &[&note, comparison.basis()]);
    let mut body = pane.body;
    let head = cut_top(&mut body, ROW.min);
    let changes = comparison.main_changes(run, (body.height() / ROW.min) as usize);
    let height = ROW.clamp(body.height() / changes.len() as f32);
    let extent_ns = |change: &&Change| change.delta_ns().abs() + change.noise.unwrap_or(0.0);
    let range_ns =
        changes.iter().map(extent_ns).fold(MIN_RANGE_SHARE * changes.first()?.base, f64::max).max(1.0);

    let [base, name] = [0, run].map(|run| &*comparison.runs[run].name);
    write_row(canvas, head, 0, ["", base, name, "change"], [theme::NOTE; 2]);
    let mut pointed = None;
    for change in changes {
        let (row, entry) = (cut_top(&mut body, height), &change.part);
        if canvas.input.pointer.is_some_and(|at| row.contains(at)) {
            canvas.cell(row, canvas.palette.raised);
            pointed = Some(entry.clone());
        }
        let colour = verdict_colour(change.verdict, canvas.palette);
        let is_cause = comparison.contrasts[run].cause.as_ref().is_some_and(|cause| cause.part == *entry);
        let style = LabelStyle { bold: is_cause, ..theme::BODY };
        let label = entry.label(comparison.has_steps());
        let words =
            [&*label, &duration(change.base), &duration(change.other), &relative(change.base, change.other)];
        bar(
            canvas,
            write_row(canvas, row, entry.depth(), words, [style, style.coloured(colour)]),
            change,
            range_ns,
        );
        canvas.tooltip(row, || {
            let noise = change.noise.map_or("unknown".into(), |noise| format!("±{}", duration(noise)));
            format!(
                "{}\n{}; the noise is {noise}",
                entry.name(comparison.has_steps()),
                signed(change.delta_ns(), "ns")
            )
        });
    }
    pointed
}

/// Writes a row's name, indented by `depth`, and its three figures. The last figure has a style of its own.
/// Returns the rest of the row, where the bar goes.
fn write_row(
    canvas: &Canvas,
    mut row: Rect,
    depth: usize,
    words: [&str; 4],
    [style, last]: [LabelStyle; 2],
) -> Rect {
    let (names, figures) = ((row.width() * 0.3).min(220.0), (row.width() * 0.15).min(90.0));
    let mut name = cut_left(&mut row, names);
    cut_left(&mut name, (depth as f32 * INDENT).min(names / 2.0));
    canvas.text_in(name, Align2::LEFT_CENTER, words[0], style);
    for (word, style) in words[1..].iter().zip([style, style, last]) {
        canvas.text_in(
            cut_left(&mut row, figures).shrink2(vec2(2.0, 0.0)),
            Align2::RIGHT_CENTER,
            word,
            style,
        );
    }
    row.with_min_x(row.left() + 12.0)
}

/// Draws a change as a bar from the middle of `room`, whose edges stand for ±`range_ns`, and draws its noise
/// as an error bar.
fn bar(canvas: &mut Canvas, room: Rect, change: &Change, range_ns: f64) {
    let x = |ns: f64| room.center().x + (ns / range_ns) as f32 * room.width() / 2.0;
    let (y, palette) = (room.center().y, canvas.palette);
    let colour =
        if change.verdict == Verdict::Same { palette.mpi } else { verdict_colour(change.verdict, palette) };
    canvas.cell(Rect::from_two_pos(pos2(x(0.0), y - 4.5), pos2(x(change.delta_ns()), y + 4.5)), colour);
    canvas.lines(&[[room.center_top(), room.center_bottom()]], palette.hairline());
    if let Some(noise) = change.noise {
        let [left, right] = [-noise, noise].map(|by| x(change.delta_ns() + by));
        let cap = |x| [pos2(x, y - 2.5), pos2(x, y + 2.5)];
        canvas
            .lines(&[[pos2(left, y), pos2(right, y)], cap(left), cap(right)], Stroke::new(1.0, palette.text));
    }
}
