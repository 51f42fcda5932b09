//! The banner under the header. It states the main *finding*, a performance problem that the analysis has
//! detected, in one sentence. It also has a *chip*, a small clickable label, for each other finding, and the
//! efficiency figures at the right.
//!
//! A *scene* is the analysed data that one picture shows.

use egui::{Align2, Rect, vec2};
use rankscope_analysis::efficiency::Efficiency;
use rankscope_analysis::text::DescribedFinding;

use crate::canvas::Canvas;
use crate::layout::{cut_left, cut_right};
use crate::scene::{KeyFigure, LOAD_BALANCE, Scene};
use crate::theme;

/// The most findings that get a chip. The report lists the rest.
const MAX_LISTED: usize = 4;

/// Draws the banner, with the finding of the `chosen` kind on its first line, or else the worst finding.
/// Returns the index of the finding under the pointer.
pub(crate) fn show(canvas: &mut Canvas, mut panel: Rect, scene: &Scene, chosen: &str) -> Option<usize> {
    let shown = scene.findings.iter().position(|finding| finding.kind == chosen).unwrap_or(0);
    let (finding, palette) = (scene.findings.get(shown), canvas.palette);
    let accent = match scene.efficiency {
        _ if finding.is_some() => palette.warning,
        Some(efficiency) if efficiency.parallel >= Efficiency::ACCEPTABLE && !scene.lacks_advice => {
            palette.good
        }
        _ => palette.muted,
    };
    canvas.cell(cut_left(&mut panel, 4.0), accent);
    let mut row = panel.shrink2(vec2(12.0, 6.0));
    for KeyFigure { value, name, meaning, is_poor } in scene.key_figures().into_iter().rev() {
        let colour = if is_poor { palette.warning } else { palette.text };
        let room = cut_right(&mut row, canvas.text_width(name, theme::NOTE).max(62.0) + 14.0);
        canvas.text_in(room, Align2::CENTER_TOP, &value, theme::TITLE.sized(16.0).coloured(colour));
        canvas.text_in(room, Align2::CENTER_BOTTOM, name, theme::NOTE);
        canvas.tooltip(room, || match scene.node_balance.filter(|_| name == LOAD_BALANCE) {
            Some(split) => format!("{meaning}\n{split}"),
            None => meaning.into(),
        });
    }
    let sentence = finding.map_or(&scene.headline, |finding| &finding.message);
    let squeeze = (row.width() / canvas.text_width(sentence, theme::TITLE) * 0.98).clamp(0.8, 1.0);
    canvas.text_in(row, Align2::LEFT_TOP, sentence, theme::TITLE.sized(theme::TITLE.size * squeeze));
    let mut targets = vec![(row, shown)];
    let mut foot = row.with_min_y(row.bottom() - 16.0);
    for (index, other) in
        scene.findings.iter().enumerate().take(MAX_LISTED).rev().filter(|_| scene.findings.len() > 1)
    {
        let name = format!("{} {}", index + 1, other.kind.replace('-', " "));
        let chip = cut_right(&mut foot, canvas.text_width(&name, theme::NOTE) + 12.0);
        cut_right(&mut foot, 5.0);
        canvas.cell(chip, palette.control);
        let style = theme::NOTE.coloured(if index == shown { palette.warning } else { palette.text });
        canvas.text_in(chip, Align2::CENTER_CENTER, &name, style);
        targets.push((chip, index));
    }
    canvas.text_in(foot, Align2::LEFT_BOTTOM, &remarks(scene, finding), theme::NOTE.sized(11.5));

    let is_pointed_at =
        |(room, _): &(Rect, usize)| canvas.input.pointer.is_some_and(|pointer| room.contains(pointer));
    let (room, index) = targets.into_iter().rfind(is_pointed_at)?;
    let Some(DescribedFinding { ranks, message, evidence, detail, .. }) = scene.findings.get(index) else {
        canvas.tooltip(room, || sentence.clone());
        return None;
    };
    let lines =
        || [message].into_iter().chain(evidence).chain([detail]).cloned().collect::<Vec<_>>().join("\n");
    canvas.hit_area(room, ranks.iter().filter_map(|&rank| scene.rank_map.slot(rank)), lines);
    Some(index)
}

/// The banner's second line: the finding's detail, a note on ranks whose data is overdue, and a caveat on
/// sums over time.
fn remarks(scene: &Scene, finding: Option<&DescribedFinding>) -> String {
    let mut remarks = Vec::from_iter(finding.map(|finding| finding.detail.clone()));
    remarks.extend(scene.overdue_remark());
    if scene.range.is_none_or(|range| range.width() > 1)
        && scene.efficiency.is_some()
        && scene.findings.len() < 2
    {
        remarks.push("These are sums over time; single steps may be more imbalanced.".into());
    }
    remarks.join(" ")
}
