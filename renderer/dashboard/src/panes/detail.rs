//! The detail pane, at the bottom right.
//!
//! It compares the selected ranks with the mean over all ranks. Without a selection it shows a bar for each
//! rank, or a histogram if there are many. While the run is stalled, it lists the blocked calls instead. A
//! *slot* is a rank's index when ranks are sorted by switch and node. A *scene* is the analysed data that one
//! picture shows. A *task* is a named, timed part of the program. A *finding* is a performance problem that
//! the analysis has detected.

use egui::{Align2, Color32, Rect, vec2};
use rankscope_analysis::spread::Spread;
use rankscope_config::view::{Application, View};
use rankscope_model::text::{count, duration};

use super::{Pane, application, histogram, rank_bars, stall};
use crate::canvas::Canvas;
use crate::layout::{cut_left, cut_right, cut_top};
use crate::scene::Scene;
use crate::theme::{self, LabelStyle};

/// Up to this many ranks each get a bar.
const MAX_BARS: usize = 8;
/// In an image of up to this many ranks, the pane shows the times of the rank that a finding names as a
/// cause. With more, it shows the histogram.
const MAX_EXPLAINED: usize = 32;
const ROW: f32 = 18.0;
const NAMES_WIDTH: f32 = 124.0;

/// Draws the pane. `is_chosen` is whether the user made the selection, since an image also selects the rank
/// that a finding names.
pub(crate) fn show(canvas: &mut Canvas, pane: Pane, scene: &Scene, view: &View, is_chosen: bool) {
    if let Some(stall) = &scene.stall {
        return stall::show(canvas, pane, scene, stall, is_chosen);
    }
    let (selected, ranks) = (canvas.input.selected.slots(), scene.rank_map.locations.len());
    let mut body = pane.body;
    let figures = cut_top(&mut body, 22.0).translate(vec2(0.0, -4.0));
    let own_spread = Spread::compute(&scene.own_values, selected.iter().copied());
    spread(canvas, figures, scene, if selected.len() > 1 { own_spread } else { scene.spread });

    let is_few = ranks <= MAX_BARS;
    if is_few && !is_chosen && application::shown(scene, view) != Application::Ranks {
        let note = format!("{}, then where the time went, {}", scene.metric_name(), scene.basis.describe());
        pane.title(canvas, "Ranks", theme::TITLE, &[&note, &scene.metric_caption("rank")]);
        rank_bars::show(canvas, body, scene, [0.0, 1.0], (&scene.own_values, &scene.scales.own));
    } else if is_chosen || (!selected.is_empty() && ranks <= MAX_EXPLAINED) {
        let style = theme::TITLE.coloured(canvas.palette.selection);
        match selected {
            &[slot] => pane.title(
                canvas,
                &format!("Rank {}", scene.rank_map.rank(slot)),
                style,
                &[&place(scene, slot)],
            ),
            _ => pane.title(canvas, &count(selected.len(), "rank"), style, &[&places(scene, selected)]),
        }
        comparison_table(canvas, body, scene, selected);
    } else if let Some(&slot) = scene.highest_slots.first().filter(|_| is_few) {
        let title =
            format!("Rank {}{}", scene.rank_map.rank(slot), if ranks > 1 { ", the highest" } else { "" });
        pane.title(canvas, &title, theme::TITLE, &[&place(scene, slot)]);
        comparison_table(canvas, body, scene, &[slot]);
    } else {
        pane.title(canvas, "All ranks", theme::TITLE, &[&scene.metric_caption("rank")]);
        histogram::show(canvas, body, scene);
    }
}

/// Says where a rank runs, and how many patches it has.
fn place(scene: &Scene, slot: u32) -> String {
    let patches = scene.patches.as_ref().map(|field| count(field.owned[slot as usize].len(), "patch"));
    [scene.location_text(slot)].into_iter().chain(patches).collect::<Vec<_>>().join(" · ")
}

/// Says on which node, or on how many nodes, these ranks run.
fn places(scene: &Scene, slots: &[u32]) -> String {
    let host = |slot: &u32| scene.rank_map.resources[*slot as usize].host;
    match (slots.chunk_by(|a, b| host(a) == host(b)).count(), slots.first()) {
        (1, Some(&slot)) => format!("on {}", scene.rank_map.host(slot).name),
        (nodes, _) => format!("on {}", count(nodes, "node")),
    }
}

/// Writes the metric's minimum, mean, maximum and standard deviation, with the ranks that have the extremes.
fn spread(canvas: &mut Canvas, mut row: Rect, scene: &Scene, spread: Option<Spread>) {
    let Some(Spread { min, max, mean, deviation }) = spread else { return };
    // `min` and `max` are each a value and the slot that has it.
    let figures = [
        ("min", min.0, Some(min.1)),
        ("mean", mean, None),
        ("max", max.0, Some(max.1)),
        ("σ", deviation, None),
    ];
    let texts = figures.map(|(name, value, slot)| {
        let holder = slot.map_or(String::new(), |slot| format!(" r{}", scene.rank_map.rank(slot)));
        [format!("{name} "), scene.scales.own.format(value), holder]
    });
    let needed = texts.iter().map(|parts| canvas.text_width(&parts.concat(), theme::BODY)).sum::<f32>();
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
        canvas.hit_area(row.with_max_x(row.left()).with_min_x(start), slot.into_iter(), meaning);
        row.min.x += gap;
    }
}

/// Draws a table that compares the mean of `slots` with the mean of all ranks: first for the chosen metric,
/// and then for the costliest tasks or sampled functions, and MPI functions.
fn comparison_table(canvas: &mut Canvas, mut body: Rect, scene: &Scene, slots: &[u32]) {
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
    let (means, scale) = (
        [Spread::compute(&scene.own_values, slots.iter().copied()), scene.spread].map(mean),
        &scene.scales.own,
    );
    let name =
        scene.metric_name() + &scene.metric.level_label().map_or(String::new(), |label| format!(", {label}"));
    let room = row(canvas, cut_top(&mut body, ROW), &name, means, &|value| scale.format(value));
    bar(canvas, room, scale.fraction(means[0]), canvas.value_fill(means[0], scale).colour);
    canvas.cell(cut_top(&mut body, 3.0).shrink2(vec2(0.0, 1.0)), canvas.palette.control);

    let breakdown = scene.best_breakdown();
    let own = breakdown.mean_of(slots.iter().map(|&slot| scene.rank_map.rank(slot)));
    let mut categories: Vec<_> =
        breakdown.means.iter().zip(own).map(|(&(it, mean), own)| (it, own, mean)).collect();
    categories.sort_by(|a, b| b.1.max(b.2).total_cmp(&a.1.max(a.2)));
    categories.truncate(((body.height() + 4.0) / ROW) as usize);
    let longest = categories.iter().map(|category| category.1).fold(1.0, f64::max);
    for (category, own, mean) in categories {
        let room = row(canvas, cut_top(&mut body, ROW), &scene.category_name(category), [own, mean], &|ns| {
            if ns.is_nan() { "no data".into() } else { duration(ns) }
        });
        bar(canvas, room, (own / longest) as f32, scene.category_colour(category, canvas.palette));
    }
}

/// Writes the four texts of a table row, and returns the room for its bar.
fn columns(canvas: &Canvas, mut row: Rect, [name, own, mean, ratio]: [&str; 4], style: LabelStyle) -> Rect {
    let name = &Scene::fitted_name(name, NAMES_WIDTH, |text| canvas.text_width(text, style));
    canvas.text_in(cut_left(&mut row, NAMES_WIDTH), Align2::LEFT_CENTER, name, style);
    canvas.text_in(cut_right(&mut row, 44.0), Align2::RIGHT_CENTER, ratio, style);
    canvas.text_in(cut_right(&mut row, 72.0), Align2::RIGHT_CENTER, mean, theme::NOTE.sized(style.size));
    canvas.text_in(cut_right(&mut row, 72.0), Align2::RIGHT_CENTER, own, style);
    row.with_min_x(row.left() + 6.0)
}
