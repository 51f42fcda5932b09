//! Prepares text for a page's elements and attributes. `maud` escapes it afterwards.

use rankscope_model::text::{printable, ranges};

/// A line of text is cut after this many characters. Only a command line is likely to have more.
const MAX_LINE_CHARS: usize = 4000;

/// Returns a user's text as one line, with its control characters spelled out.
pub(crate) fn line(text: &str) -> String {
    match text.char_indices().nth(MAX_LINE_CHARS) {
        Some((end, _)) => printable(&text[..end]) + "…",
        None => printable(text),
    }
}

/// Formats a set of ranks for `page.js`, by their slots in the dashboard. Returns `None` for an empty set.
pub(crate) fn slot_ranges(slots: impl IntoIterator<Item = u32>) -> Option<String> {
    let mut slots = Vec::from_iter(slots);
    slots.sort_unstable();
    slots.dedup();
    (!slots.is_empty()).then(|| ranges(&slots))
}
