//! The "All runs" pane of a comparison, in parallel coordinates.
//!
//! Each vertical axis is an entry of the profile, which is a hierarchy of times (compute, a task, an MPI
//! function). Each run is a line across the axes. The entries' names stand above the axes, and a click on a
//! name expands it into its children.
//!
//! The *base* is run 0, which the other runs are compared with. A *task* is a named, timed part of the
//! program.

use egui::{Align2, Pos2, Rect, Shape, Stroke, vec2};
use rankscope_analysis::compare::{Comparison, ProfileEntry};
use rankscope_model::text::duration;

use super::colours::run_colour;
use super::expanded_nodes::{ExpandedNodes, children};
use crate::canvas::Canvas;
use crate::layout::{cut_bottom, cut_top, tile};
use crate::panes::Pane;
use crate::scale::{Scale, trimmed_number};
use crate::theme;

/// The height of one row of names. Each level of the hierarchy has a row.
const LEVEL_HEIGHT: f32 = 18.0;
/// The most rows of names. Deeper entries share the last row.
const MAX_LEVELS: usize = 6;
/// How near the pointer must be to a run's line to hover it, in points.
const HOVER_DISTANCE: f32 = 6.0;

/// Draws the pane, with the base run dashed and the `chosen` run bold. Returns the entry whose name is under
/// the pointer.
pub(crate) fn show(
    canvas: &mut Canvas,
    pane: Pane,
    comparison: &Comparison,
    expanded: &ExpandedNodes,
    chosen: usize,
) -> Option<ProfileEntry> {
    let [base, name] = [0, chosen].map(|run| &comparison.runs[run].name);
    let hint = if pane.has_menus { "click a name to expand it; " } else { "" };
    let note = format!("mean of ranks, {}; {name} is bold, and {base} dashed", comparison.basis());
    pane.title(canvas, "All runs", theme::TITLE, &[&format!("{hint}{note}"), &note]);
    let (axes, mut body) = (expanded.axes(comparison), pane.body);
    let levels = axes.iter().map(|entry| entry.depth() + 1).max()?.min(MAX_LEVELS);
    let pointed =
        names(canvas, cut_top(&mut body, levels as f32 * LEVEL_HEIGHT), comparison, expanded, &axes);
    let (tops, zeros) = (cut_top(&mut body, 20.0), cut_bottom(&mut body, 15.0));

    let mut lines: Vec<Vec<Pos2>> = vec![Vec::new(); comparison.runs.len()];
    for (index, entry) in axes.iter().enumerate() {
        let scale = Scale::linear(comparison.runs.iter().map(|run| run.mean(entry)), "ns");
        let [axis, top, zero] = [body, tops, zeros].map(|row| tile(row, [axes.len(), 1], index, 0.0));
        canvas.lines(&[[axis.center_top(), axis.center_bottom()]], canvas.palette.hairline());
        let end = format!("{} {}", trimmed_number(scale.high / scale.unit.size), scale.unit.name);
        canvas.text_if_fits(top, Align2::CENTER_CENTER, &end, theme::NOTE);
        canvas.text_if_fits(zero, Align2::CENTER_BOTTOM, "0", theme::NOTE);
        for (line, run) in lines.iter_mut().zip(&comparison.runs) {
            line.push(axis.center_bottom() - vec2(0.0, axis.height() * scale.fraction(run.mean(entry))));
        }
    }
    let hovered = canvas
        .input
        .pointer
        .filter(|&at| body.expand(HOVER_DISTANCE).contains(at))
        .and_then(|at| nearest(&lines, at));
    let in_front = [chosen].into_iter().chain(hovered.map(|(run, _)| run));
    for (run, is_bold) in (1..lines.len()).map(|run| (run, false)).chain(in_front.map(|run| (run, true))) {
        let colour = run_colour(comparison, run);
        canvas.painter.line(lines[run].clone(), Stroke::new(if is_bold { 3.25 } else { 1.25 }, colour));
        lines[run]
            .iter()
            .for_each(|&at| _ = canvas.painter.circle_filled(at, if is_bold { 4.0 } else { 2.0 }, colour));
    }
    canvas.painter.extend(Shape::dashed_line(&lines[0], Stroke::new(1.5, canvas.palette.text), 6.0, 4.0));
    if let Some((run, axis)) = hovered {
        let (own, entry) = (&comparison.runs[run], axes[axis]);
        canvas.hit_area(body.expand(HOVER_DISTANCE), [run as u32].into_iter(), || {
            format!("{}\n{}: {}", own.name, entry.name(comparison.has_steps()), duration(own.mean(entry)))
        });
    }
    pointed
}

/// Draws each entry's name in a box that spans its own axis and the axes of its descendants. Returns the
/// entry under the pointer.
fn names(
    canvas: &mut Canvas,
    room: Rect,
    comparison: &Comparison,
    expanded: &ExpandedNodes,
    axes: &[&ProfileEntry],
) -> Option<ProfileEntry> {
    let mut pointed = None;
    for (index, &entry) in axes.iter().enumerate() {
        let within = axes[index + 1..].iter().take_while(|inner| inner.depth() > entry.depth()).count();
        let top = room.top() + entry.depth().min(MAX_LEVELS - 1) as f32 * LEVEL_HEIGHT;
        let [own, last] =
            [index, index + within].map(|at| tile(room, [axes.len(), 1], at, 2.0).with_min_y(top));
        let band = own.union(last).with_max_y(top + LEVEL_HEIGHT - 2.0);
        let own = own.with_max_y(room.bottom() - 2.0);
        let is_pointed = canvas.input.pointer.is_some_and(|at| band.contains(at) || own.contains(at));
        for rect in [band, own] {
            canvas.cell(rect, if is_pointed { canvas.palette.line } else { canvas.palette.control });
            canvas.tooltip(rect, || entry.name(comparison.has_steps()));
        }
        let sign = match children(comparison, entry).next() {
            Some(_) if expanded.is_expanded(entry) => "▾ ",
            Some(_) => "▸ ",
            None => "",
        };
        let label = format!("{sign}{}", entry.label(comparison.has_steps()));
        let style = theme::BODY
            .sized((11.5 * own.width() / (canvas.text_width(&label, theme::BODY) + 6.0)).clamp(9.0, 11.5));
        canvas.text_in(own.intersect(band), Align2::CENTER_CENTER, &label, style);
        pointed = is_pointed.then(|| entry.clone()).or(pointed);
    }
    pointed
}

/// If a run's line is near the pointer, returns the index of that run and the index of the nearest axis.
fn nearest(lines: &[Vec<Pos2>], pointer: Pos2) -> Option<(usize, usize)> {
    let axes = lines.first()?;
    let after = axes.partition_point(|at| at.x < pointer.x).min(axes.len() - 1);
    let before = after.saturating_sub(1);
    let along = ((pointer.x - axes[before].x) / (axes[after].x - axes[before].x).max(1.0)).clamp(0.0, 1.0);
    let distance = |line: &Vec<Pos2>| line[before].lerp(line[after], along).distance(pointer);
    let (run, least) = lines.iter().map(distance).enumerate().min_by(|a, b| a.1.total_cmp(&b.1))?;
    (least <= HOVER_DISTANCE).then_some((run, if along < 0.5 { before } else { after }))
}
