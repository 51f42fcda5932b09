//! Helpers for all JSON output: the run report, the comparison and the Extra-P export.

use rankscope_model::text::is_terminal_control;
use serde::Serialize;

/// How JSON text is laid out.
#[derive(Clone, Copy, PartialEq)]
pub enum JsonLayout {
    /// Over several indented lines.
    Indented,
    /// On one line, for a stream that has one document per line.
    OneLine,
}

/// Serialises a value, and writes every character that a terminal would act on as a `\u` escape.
///
/// JSON is read in terminals too, and `serde_json` only escapes the control characters below the space.
pub(crate) fn to_string(value: &impl Serialize, layout: JsonLayout) -> serde_json::Result<String> {
    let json = match layout {
        JsonLayout::Indented => serde_json::to_string_pretty(value)?,
        JsonLayout::OneLine => serde_json::to_string(value)?,
    };
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        if character > ' ' && is_terminal_control(character) {
            escaped.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            escaped.push(character);
        }
    }
    Ok(escaped)
}

/// Converts nanoseconds, the unit of a recording, to seconds, the unit of the JSON.
pub(crate) fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
}
