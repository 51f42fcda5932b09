//! Keeps a page's pictures within its size, by binning their data more coarsely than a PNG does.

use maud::{Markup, html};

/// The pictures and the tables get this many bytes if the run has at most [`SMALL_RANKS`] ranks, and the second figure
/// otherwise. That leaves room for the text.
const BYTES: [usize; 2] = [1_850_000, 8_000_000];
const SMALL_RANKS: u32 = 256;
/// The factors on the least size of a bin that are tried, until a picture fits.
const COARSER: [f32; 3] = [2.0, 4.0, 8.0];

/// Returns the bytes that the pictures may take beside these `tables`.
pub(crate) fn picture_budget(ranks: u32, tables: &Markup) -> usize {
    BYTES[usize::from(ranks > SMALL_RANKS)].saturating_sub(tables.0.len())
}

pub(crate) fn bytes_of(figures: &[Markup]) -> usize {
    figures.iter().map(|figure| figure.0.len()).sum()
}

/// Returns the finest figures that take at most `bytes`, and the coarseness with which `draw` has made them. Coarser
/// figures that save less than a fifth are not taken.
pub(crate) fn finest_within(bytes: usize, mut draw: impl FnMut(f32) -> Vec<Markup>) -> (Vec<Markup>, f32) {
    let mut best = (draw(1.0), 1.0);
    for coarseness in COARSER {
        if bytes_of(&best.0) > bytes {
            let figures = draw(coarseness);
            if 5 * bytes_of(&figures) < 4 * bytes_of(&best.0) {
                best = (figures, coarseness);
            }
        }
    }
    best
}

/// Tells the reader if the pictures are coarser than a PNG's.
pub(crate) fn coarseness_note(coarseness: f32) -> Markup {
    html! {
        @if coarseness > 1.0 {
            p.note { "To keep this page small, its binned pictures have cells " (coarseness) " times as wide as a PNG's." }
        }
    }
}
