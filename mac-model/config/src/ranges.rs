//! Parses ranges of steps and of seconds, as in `10..20`. Each error says what was expected.

use std::ops::{Range, RangeInclusive};

/// Splits a range into its two ends, each of which may be empty. Returns `None` for a single value.
///
/// Besides `A..B`, it accepts the forms that people type or paste from a report, such as `A-B`, `A–B` and `A:B`.
fn split_range(text: &str) -> Option<[String; 2]> {
    // A hyphen at the start or in an exponent is a minus sign, and any other separates the ends.
    let is_separator = |&(at, _): &(usize, _)| at > 0 && !text[..at].ends_with(['e', 'E']);
    let at_hyphen =
        || text.match_indices('-').find(is_separator).map(|(at, _)| (&text[..at], &text[at + 1..]));
    let at_separator = ["...", "..=", "..", "…", ":"].iter().find_map(|separator| text.split_once(separator));
    at_separator.or_else(at_hyphen).map(|(first, last)| [first, last].map(|end| end.trim().into()))
}

fn with_hyphens(text: &str) -> String {
    text.trim().replace(['–', '—', '−'], "-")
}

/// Parses a range of steps, or a single step.
pub fn parse_steps(text: &str) -> Result<RangeInclusive<i64>, &'static str> {
    let text = with_hyphens(text);
    let [first, last] = split_range(&text).unwrap_or_else(|| [text.clone(), text]);
    let end = |text: &str, if_omitted| if text.is_empty() { Ok(if_omitted) } else { text.parse() };
    match (end(&first, i64::MIN), end(&last, i64::MAX)) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("expected a first and a last step number, in that order, such as 10..20"),
    }
}

/// Parses a range of seconds into nanoseconds.
pub fn parse_time(text: &str) -> Result<Range<u64>, &'static str> {
    let end = |text: &str, if_omitted| match text.trim_end_matches(['s', 'S']).trim_end() {
        "" if text.is_empty() => Some(if_omitted),
        number => number
            .parse::<f64>()
            .ok()
            .filter(|seconds| *seconds >= 0.0)
            .map(|seconds| (seconds * 1e9).round() as u64),
    };
    let range = split_range(&with_hyphens(text))
        .and_then(|[start, end_text]| Some(end(&start, 0)?..end(&end_text, u64::MAX)?));
    range
        .filter(|range| !range.is_empty())
        .ok_or("expected a start and a later end in seconds, such as 2.5..10")
}
