//! The colours of runs and verdicts in a comparison.

use egui::Color32;
use rankscope_analysis::compare::{Comparison, Verdict};

use crate::theme;

const SLOWER: Color32 = Color32::from_rgb(0xe0, 0x5c, 0x4c);
const FASTER: Color32 = Color32::from_rgb(0x43, 0x93, 0xc3);

pub(crate) fn verdict_colour(verdict: Verdict, palette: &theme::Palette) -> Color32 {
    match verdict {
        Verdict::Slower => SLOWER,
        Verdict::Faster => FASTER,
        Verdict::Same => palette.muted,
    }
}

/// Like runs share one.
pub(crate) fn run_colour(comparison: &Comparison, run: usize) -> Color32 {
    let colours = [&theme::TASKS[..], &theme::FUNCTIONS].concat();
    colours[comparison.group_of(run) % colours.len()]
}
