//! A run against the base, down the hierarchy, with each change beside its noise.

use egui::{Align2, Rangef, Rect, Stroke, pos2, vec2};
use rankscope_analysis::compare::{Change, Comparison, ProfileEntry, Verdict};
use rankscope_analysis::text::relative;
use rankscope_model::text::{duration, signed};

use super::colours::verdict_colour;
use crate::canvas::Canvas;
use crate::layout::{cut_left, cut_top};
use crate::panes::Pane;
use crate::theme::{self, Type};

const ROW: Rangef = Rangef { min: 14.5, max: 24.0 };
const INDENT: f32 = 11.0;
/// Bars reach at least this share of the step, so that small changes look small.
const LEAST_REACH: f64 = 0.1;

/// Returns the part under the pointer.
pub(crate) fn show(
    canvas: &mut Canvas,
    pane: Pane,
    comparison: &Comparison,
    run: usize,
) -> Option<ProfileEntry> {
    let lines = comparison.contrasts[run].changes[0].noise.map_or("", |_| "; lines show the noise");
    let note = format!("mean rank, {}{lines}", comparison.basis());
    pane.title(canvas, "What changed", theme::TITLE, &[&note, comparison.basis()]);
    let mut body = pane.body;
    let head = cut_top(&mut body, ROW.min);
    let changes = comparison.main_changes(run, (body.height() / ROW.min) as usize);
    let height = ROW.clamp(body.height() / changes.len() as f32);
    let reach = |change: &&Change| change.delta_ns().abs() + change.noise.unwrap_or(0.0);
    let reach = changes.iter().map(reach).fold(LEAST_REACH * changes.first()?.base, f64::max).max(1.0);

    let [base, name] = [0, run].map(|run| &*comparison.runs[run].name);
    texts(canvas, head, 0, ["", base, name, "change"], [theme::NOTE; 2]);
    let mut pointed = None;
    for change in changes {
        let (row, part) = (cut_top(&mut body, height), &change.part);
        if canvas.hand.pointer.is_some_and(|at| row.contains(at)) {
            canvas.cell(row, canvas.palette.raised);
            pointed = Some(part.clone());
        }
        let colour = verdict_colour(change.verdict, canvas.palette);
        let is_cause = comparison.contrasts[run].cause.as_ref().is_some_and(|cause| cause.part == *part);
        let style = Type { bold: is_cause, ..theme::BODY };
        let label = part.label(comparison.has_steps());
        let words =
            [&*label, &duration(change.base), &duration(change.other), &relative(change.base, change.other)];
        bar(canvas, texts(canvas, row, part.depth(), words, [style, style.coloured(colour)]), change, reach);
        canvas.tooltip(row, || {
            let noise = change.noise.map_or("unknown".into(), |noise| format!("±{}", duration(noise)));
            format!(
                "{}\n{}; the noise is {noise}",
                part.name(comparison.has_steps()),
                signed(change.delta_ns(), "ns")
            )
        });
    }
    pointed
}

/// Writes a row's name and three figures, the last in a style of its own, and returns the room that is left.
fn texts(canvas: &Canvas, mut row: Rect, depth: usize, words: [&str; 4], [style, last]: [Type; 2]) -> Rect {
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

fn bar(canvas: &mut Canvas, room: Rect, change: &Change, reach: f64) {
    let x = |ns: f64| room.center().x + (ns / reach) as f32 * room.width() / 2.0;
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
