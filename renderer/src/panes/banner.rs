//! What matters, in one sentence, and the figures behind it.

use egui::{Align2, Color32, Rect, vec2};
use rankscope_model::analysis::efficiency::Efficiency;
use rankscope_model::slice::Basis;
use rankscope_model::text::{count, duration, percent};

use crate::canvas::Canvas;
use crate::layout::{cut_left, cut_right};
use crate::scene::Scene;
use crate::theme;

pub fn show(canvas: &mut Canvas, mut panel: Rect, scene: &Scene) {
    let finding = scene.findings.first();
    let accent = match scene.efficiency {
        _ if finding.is_some() => theme::WARNING,
        Some(efficiency) if efficiency.parallel >= Efficiency::ACCEPTABLE => theme::GOOD,
        _ => theme::MUTED,
    };
    canvas.cell(cut_left(&mut panel, 4.0), accent);
    let mut row = panel.shrink2(vec2(12.0, 6.0));
    for (value, name, colour, meaning) in figures(scene).into_iter().rev() {
        let room = cut_right(&mut row, 104.0);
        canvas.text_in(room, Align2::CENTER_TOP, &value, theme::TITLE.sized(16.0).coloured(colour));
        canvas.text_in(room, Align2::CENTER_BOTTOM, name, theme::NOTE);
        canvas.target(room, None, || meaning.into());
    }
    let sentence = finding.map_or(&scene.summary, |finding| &finding.message);
    let squeeze = (row.width() / canvas.width(sentence, theme::TITLE) * 0.98).clamp(0.8, 1.0);
    canvas.text_in(row, Align2::LEFT_TOP, sentence, theme::TITLE.sized(theme::TITLE.size * squeeze));
    canvas.text_in(row, Align2::LEFT_BOTTOM, &remarks(scene), theme::NOTE.sized(11.5));
    canvas.target(row, finding.and_then(|finding| finding.ranks.first().copied()), || sentence.clone());
}

fn remarks(scene: &Scene) -> String {
    let mut remarks: Vec<String> =
        scene.findings.first().map(|finding| finding.detail.clone()).into_iter().collect();
    let silent: Vec<_> =
        scene.ranks.iter().filter_map(|(&number, rank)| Some((rank.silent_ns?, number))).collect();
    if let Some(&(ns, rank)) = silent.iter().max() {
        remarks.push(format!(
            "{} silent; rank {rank} was last heard {} ago.",
            count(silent.len(), "rank"),
            duration(ns as f64)
        ));
    }
    if scene.slice.window.is_none_or(|window| window.width() > 1) && scene.efficiency.is_some() {
        remarks.push("Summed over time, so single steps may be less even.".into());
    }
    remarks.join(" ")
}

fn figures(scene: &Scene) -> Vec<(String, &'static str, Color32, &'static str)> {
    let Some(efficiency) = scene.efficiency else { return Vec::new() };
    let rated = |value, name, meaning| {
        (
            percent(value),
            name,
            if value < Efficiency::ACCEPTABLE { theme::WARNING } else { theme::TEXT },
            meaning,
        )
    };
    let basis = scene.slice.basis();
    let (name, divide) = if basis == Basis::PerStep { ("step", basis) } else { ("elapsed", Basis::Total) };
    let times = scene.slice.ranks.values().map(|own| own.elapsed_ns as f64 / divide.divisor_for(own));
    vec![
        (duration(times.fold(0.0, f64::max)), name, theme::TEXT, "Wall time, on the rank that took longest"),
        rated(efficiency.load_balance, "load balance", "Mean compute time over the greatest"),
        rated(
            efficiency.communication,
            "comm. efficiency",
            "The greatest compute time over the elapsed time",
        ),
        rated(efficiency.parallel, "parallel efficiency", "Mean compute time over the elapsed time"),
    ]
}
