//! The colours that the panes of a comparison give to runs and to verdicts (slower, faster or the same).

use egui::Color32;
use rankscope_analysis::compare::{Comparison, Verdict};

use crate::theme;

const SLOWER: Color32 = Color32::from_rgb(0xe0, 0x5c, 0x4c);
const FASTER: Color32 = Color32::from_rgb(0x43, 0x93, 0xc3);

/// Red for slower, blue for faster, and grey for no significant change.
pub(crate) fn verdict_colour(verdict: Verdict, palette: &theme::Palette) -> Color32 {
    match verdict {
        Verdict::Slower => SLOWER,
        Verdict::Faster => FASTER,
        Verdict::Same => palette.muted,
    }
}

/// The colour of the run with this index. Runs in one group of similar runs share a colour.
pub(crate) fn run_colour(comparison: &Comparison, run: usize) -> Color32 {
    let colours = [&theme::TASKS[..], &theme::FUNCTIONS].concat();
    colours[comparison.group_of(run) % colours.len()]
}
