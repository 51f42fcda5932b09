//! The detail pane: the selection against the mean, or else the ranks side by side.

use egui::{Align2, Color32, Rect, vec2};
use rankscope_analysis::roll_up::Spread;
use rankscope_config::view::{Application, View};
use rankscope_model::text::{count, duration};

use super::{Pane, application, histogram, rank_bars, stall};
use crate::canvas::Canvas;
use crate::layout::{cut_left, cut_right, cut_top};
use crate::scene::Scene;
use crate::theme::{self, Type};

/// Up to this many ranks each get a bar.
const MOST_BARS: usize = 8;
/// Up to this many, a picture explains the rank that it blames; with more, how all are spread.
const MOST_EXPLAINED: usize = 32;
const ROW: f32 = 18.0;

/// `is_chosen` is whether the user made the selection.
pub(crate) fn show(canvas: &mut Canvas, pane: Pane, scene: &Scene, view: &View, is_chosen: bool) {
    if let Some(standing) = &scene.stall {
        return stall::show(canvas, pane, scene, standing, is_chosen);
    }
    let (selected, ranks) = (canvas.hand.selected.slots(), scene.site.locations.len());
    let mut body = pane.body;
    let figures = cut_top(&mut body, 22.0).translate(vec2(0.0, -4.0));
    let own_spread = Spread::compute(&scene.own, selected.iter().copied());
    spread(canvas, figures, scene, if selected.len() > 1 { own_spread } else { scene.spread });

    let is_few = ranks <= MOST_BARS;
    if is_few && !is_chosen && application::shown(scene, view) != Application::Ranks {
        let note = format!("{}, then where the time went, {}", scene.metric_name(), scene.basis.describe());
        pane.title(canvas, "Ranks", theme::TITLE, &[&note, &scene.metric_caption("rank")]);
        rank_bars::show(canvas, body, scene, [0.0, 1.0], (&scene.own, &scene.scales.own));
    } else if is_chosen || (!selected.is_empty() && ranks <= MOST_EXPLAINED) {
        let style = theme::TITLE.coloured(canvas.palette.selection);
        match selected {
            &[slot] => {
                pane.title(canvas, &format!("Rank {}", scene.site.rank(slot)), style, &[&place(scene, slot)])
            }
            _ => pane.title(canvas, &count(selected.len(), "rank"), style, &[&places(scene, selected)]),
        }
        against_the_mean(canvas, body, scene, selected);
    } else if let Some(&slot) = scene.highest.first().filter(|_| is_few) {
        let title = format!("Rank {}{}", scene.site.rank(slot), if ranks > 1 { ", the highest" } else { "" });
        pane.title(canvas, &title, theme::TITLE, &[&place(scene, slot)]);
        against_the_mean(canvas, body, scene, &[slot]);
    } else {
        pane.title(canvas, "All ranks", theme::TITLE, &[&scene.metric_caption("rank")]);
        histogram::show(canvas, body, scene);
    }
}

fn place(scene: &Scene, slot: u32) -> String {
    let patches = scene.patches.as_ref().map(|field| count(field.owned[slot as usize].len(), "patch"));
    [scene.whereabouts(slot)].into_iter().chain(patches).collect::<Vec<_>>().join(" · ")
}

fn places(scene: &Scene, slots: &[u32]) -> String {
    let host = |slot: &u32| scene.site.resources[*slot as usize].host;
    match (slots.chunk_by(|a, b| host(a) == host(b)).count(), slots.first()) {
        (1, Some(&slot)) => format!("on {}", scene.site.host(slot).name),
        (nodes, _) => format!("on {}", count(nodes, "node")),
    }
}

/// The metric's least, mean and greatest value and its deviation, with the ranks that hold the extremes.
fn spread(canvas: &mut Canvas, mut row: Rect, scene: &Scene, spread: Option<Spread>) {
    let Some(Spread { min, max, mean, deviation }) = spread else { return };
    let figures = [
        ("min", min.0, Some(min.1)),
        ("mean", mean, None),
        ("max", max.0, Some(max.1)),
        ("σ", deviation, None),
    ];
    let texts = figures.map(|(name, value, slot)| {
        let holder = slot.map_or(String::new(), |slot| format!(" r{}", scene.site.rank(slot)));
        [format!("{name} "), scene.scales.own.show(value), holder]
    });
    let needed = texts.iter().map(|parts| canvas.width(&parts.concat(), theme::BODY)).sum::<f32>();
    let size = theme::BODY.size * ((row.width() - 30.0) / needed).clamp(0.75, 1.0);
    let gap = ((row.width() - needed * size / theme::BODY.size) / 3.0 - 2.0).max(6.0);
    for (parts, (name, _, slot)) in texts.iter().zip(figures) {
        let start = row.left();
        for (part, style) in parts.iter().zip([theme::NOTE, theme::BODY, theme::NOTE]) {
            row.min.x = canvas.text_in(row, Align2::LEFT_CENTER, part, style.sized(size)).right();
        }
        let meaning = || {
            format!(
                "{} of {}",
                if name == "σ" { "standard deviation" } else { name },
                scene.metric_caption("rank")
            )
        };
        canvas.target(row.with_max_x(row.left()).with_min_x(start), slot.into_iter(), meaning);
        row.min.x += gap;
    }
}

fn against_the_mean(canvas: &mut Canvas, mut body: Rect, scene: &Scene, slots: &[u32]) {
    let whose = if slots.len() == 1 { "this rank" } else { "their mean" };
    columns(
        canvas,
        cut_top(&mut body, 15.0),
        [scene.basis.describe(), whose, "all ranks", "ratio"],
        theme::NOTE,
    );
    let row = |canvas: &mut Canvas, rect, name: &str, [own, mean]: [f64; 2], show: &dyn Fn(f64) -> String| {
        let ratio = if mean != 0.0 && !own.is_nan() { format!("{:.2}", own / mean) } else { String::new() };
        columns(canvas, rect, [name, &show(own), &show(mean), &ratio], theme::BODY).shrink2(vec2(0.0, 4.5))
    };
    let bar = |canvas: &mut Canvas, room: Rect, fraction: f32, colour: Color32| {
        canvas.cell(room.with_max_x(room.left() + room.width() * fraction.max(0.0)), colour);
    };
    let mean = |spread: Option<Spread>| spread.map_or(f64::NAN, |spread| spread.mean);
    let (means, scale) =
        ([Spread::compute(&scene.own, slots.iter().copied()), scene.spread].map(mean), &scene.scales.own);
    let name = scene.metric_name() + if scene.metric.is_gauge() { ", mean" } else { "" };
    let room = row(canvas, cut_top(&mut body, ROW), &name, means, &|value| scale.show(value));
    bar(canvas, room, scale.fraction(means[0]), canvas.fill(means[0], scale).colour);
    canvas.cell(cut_top(&mut body, 3.0).shrink2(vec2(0.0, 1.0)), canvas.palette.control);

    let own = scene.breakdown.mean_of(slots.iter().map(|&slot| scene.site.rank(slot)));
    let mut pieces: Vec<_> =
        scene.breakdown.means.iter().zip(own).map(|(&(it, mean), own)| (it, own, mean)).collect();
    pieces.sort_by(|a, b| b.1.max(b.2).total_cmp(&a.1.max(a.2)));
    pieces.truncate(((body.height() + 4.0) / ROW) as usize);
    let longest = pieces.iter().map(|piece| piece.1).fold(1.0, f64::max);
    for (piece, own, mean) in pieces {
        let room = row(canvas, cut_top(&mut body, ROW), &scene.piece_name(piece), [own, mean], &|ns| {
            if ns.is_nan() { "no data".into() } else { duration(ns) }
        });
        bar(canvas, room, (own / longest) as f32, scene.piece_colour(piece, canvas.palette));
    }
}

/// Writes a row of the table, and returns the room for its bar.
fn columns(canvas: &Canvas, mut row: Rect, [name, own, mean, ratio]: [&str; 4], style: Type) -> Rect {
    canvas.text_in(cut_left(&mut row, 124.0), Align2::LEFT_CENTER, name, style);
    canvas.text_in(cut_right(&mut row, 44.0), Align2::RIGHT_CENTER, ratio, style);
    canvas.text_in(cut_right(&mut row, 72.0), Align2::RIGHT_CENTER, mean, theme::NOTE.sized(style.size));
    canvas.text_in(cut_right(&mut row, 72.0), Align2::RIGHT_CENTER, own, style);
    row.with_min_x(row.left() + 6.0)
}
