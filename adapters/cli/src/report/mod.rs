//! `rankscope report`.

mod advice;
mod cost;
mod counters;
mod efficiency;
mod json;
mod nodes;
mod sites;
mod stall;
mod table;
mod text;
mod threads;
mod waiting;
mod watch;

use std::io::Write;

use anyhow::Result;
use rankscope_model::steering::TimelineMarker;
use rankscope_model::text::is_terminal_control;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

pub use self::table::table;
pub use self::watch::watch;
use crate::arguments::Source;
use crate::recording::{Recording, load};

pub fn report(source: &Source, as_json: bool) -> Result<()> {
    let Recording { segment, run, slice, .. } = load(source)?;
    let report = if as_json {
        inert(&serde_json::to_string_pretty(&json::Report::of(&run, &slice))?)
    } else {
        text::report(segment, &run, &slice)
    };
    Ok(writeln!(std::io::stdout(), "{report}")?)
}

pub fn filter(source: &Source) -> Result<()> {
    let Recording { run, slice, .. } = load(source)?;
    Ok(writeln!(std::io::stdout(), "{}", cost::filter(&run, &slice))?)
}

/// JSON is read in terminals too, and its writer escapes only what lies below the space.
pub fn inert(json: &str) -> String {
    json.chars().fold(String::with_capacity(json.len()), |mut inert, c| {
        match c > ' ' && is_terminal_control(c) {
            true => inert.push_str(&format!("\\u{:04x}", u32::from(c))),
            false => inert.push(c),
        }
        inert
    })
}

/// The marks among the slice's steps, and at either end of them.
fn marks<'a>(run: &'a Run, slice: &Slice) -> impl Iterator<Item = &'a TimelineMarker> + use<'a> {
    let positions = slice.range.map_or(0..=u64::MAX, |window| window.start..=window.end);
    run.annotations.markers.iter().filter(move |mark| positions.contains(&mark.position))
}
