//! Parallel coordinates: an axis for each part of the hierarchy, and a line for each run.

use egui::{Align2, Pos2, Rect, Shape, Stroke, vec2};
use rankscope_analysis::compare::{Comparison, ProfileEntry};
use rankscope_model::text::duration;

use super::colours::run_colour;
use super::expanded_nodes::{Unfolding, inside};
use crate::canvas::Canvas;
use crate::layout::{cut_bottom, cut_top, tile};
use crate::panes::Pane;
use crate::scale::{Scale, plain};
use crate::theme;

const LEVEL: f32 = 18.0;
/// Deeper parts share the last level of the names.
const MOST_LEVELS: usize = 6;
/// How near the pointer must be to a line, in points.
const REACH: f32 = 6.0;

/// Returns the part whose name is under the pointer.
pub(crate) fn show(
    canvas: &mut Canvas,
    pane: Pane,
    comparison: &Comparison,
    unfolding: &Unfolding,
    chosen: usize,
) -> Option<ProfileEntry> {
    let [base, name] = [0, chosen].map(|run| &comparison.runs[run].name);
    let hint = if pane.has_menus { "click a name to unfold it; " } else { "" };
    let note = format!("mean rank, {}; {name} is bold, and {base} dashed", comparison.basis());
    pane.title(canvas, "All runs", theme::TITLE, &[&format!("{hint}{note}"), &note]);
    let (axes, mut body) = (unfolding.axes(comparison), pane.body);
    let levels = axes.iter().map(|part| part.depth() + 1).max()?.min(MOST_LEVELS);
    let pointed = names(canvas, cut_top(&mut body, levels as f32 * LEVEL), comparison, unfolding, &axes);
    let (tops, zeros) = (cut_top(&mut body, 20.0), cut_bottom(&mut body, 15.0));

    let mut lines: Vec<Vec<Pos2>> = vec![Vec::new(); comparison.runs.len()];
    for (index, part) in axes.iter().enumerate() {
        let scale = Scale::linear(comparison.runs.iter().map(|run| run.mean(part)), "ns");
        let [axis, top, zero] = [body, tops, zeros].map(|row| tile(row, [axes.len(), 1], index, 0.0));
        canvas.lines(&[[axis.center_top(), axis.center_bottom()]], canvas.palette.hairline());
        let end = format!("{} {}", plain(scale.high / scale.unit.size), scale.unit.name);
        canvas.label(top, Align2::CENTER_CENTER, &end, theme::NOTE);
        canvas.label(zero, Align2::CENTER_BOTTOM, "0", theme::NOTE);
        for (line, run) in lines.iter_mut().zip(&comparison.runs) {
            line.push(axis.center_bottom() - vec2(0.0, axis.height() * scale.fraction(run.mean(part))));
        }
    }
    let hovered =
        canvas.hand.pointer.filter(|&at| body.expand(REACH).contains(at)).and_then(|at| nearest(&lines, at));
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
        let (own, part) = (&comparison.runs[run], axes[axis]);
        canvas.target(body.expand(REACH), [run as u32].into_iter(), || {
            format!("{}\n{}: {}", own.name, part.name(comparison.has_steps()), duration(own.mean(part)))
        });
    }
    pointed
}

/// Each part's name in a box that spans its own axis and those of the parts inside it.
fn names(
    canvas: &mut Canvas,
    room: Rect,
    comparison: &Comparison,
    unfolding: &Unfolding,
    axes: &[&ProfileEntry],
) -> Option<ProfileEntry> {
    let mut pointed = None;
    for (index, &part) in axes.iter().enumerate() {
        let within = axes[index + 1..].iter().take_while(|inner| inner.depth() > part.depth()).count();
        let top = room.top() + part.depth().min(MOST_LEVELS - 1) as f32 * LEVEL;
        let [own, last] =
            [index, index + within].map(|at| tile(room, [axes.len(), 1], at, 2.0).with_min_y(top));
        let band = own.union(last).with_max_y(top + LEVEL - 2.0);
        let own = own.with_max_y(room.bottom() - 2.0);
        let is_pointed = canvas.hand.pointer.is_some_and(|at| band.contains(at) || own.contains(at));
        for rect in [band, own] {
            canvas.cell(rect, if is_pointed { canvas.palette.line } else { canvas.palette.control });
            canvas.tooltip(rect, || part.name(comparison.has_steps()));
        }
        let sign = match inside(comparison, part).next() {
            Some(_) if unfolding.is_unfolded(part) => "▾ ",
            Some(_) => "▸ ",
            None => "",
        };
        let label = format!("{sign}{}", part.label(comparison.has_steps()));
        let style = theme::BODY
            .sized((11.5 * own.width() / (canvas.width(&label, theme::BODY) + 6.0)).clamp(9.0, 11.5));
        canvas.text_in(own.intersect(band), Align2::CENTER_CENTER, &label, style);
        pointed = is_pointed.then(|| part.clone()).or(pointed);
    }
    pointed
}

/// The run whose line is in reach of the pointer, and the nearest axis.
fn nearest(lines: &[Vec<Pos2>], pointer: Pos2) -> Option<(usize, usize)> {
    let axes = lines.first()?;
    let after = axes.partition_point(|at| at.x < pointer.x).min(axes.len() - 1);
    let before = after.saturating_sub(1);
    let along = ((pointer.x - axes[before].x) / (axes[after].x - axes[before].x).max(1.0)).clamp(0.0, 1.0);
    let distance = |line: &Vec<Pos2>| line[before].lerp(line[after], along).distance(pointer);
    let (run, least) = lines.iter().map(distance).enumerate().min_by(|a, b| a.1.total_cmp(&b.1))?;
    (least <= REACH).then_some((run, if along < 0.5 { before } else { after }))
}
