//! `rankscope report`.

mod json;
mod nodes;
mod text;
mod watch;

use std::io::Write;

use anyhow::Result;

pub use self::watch::watch;
use crate::arguments::Source;
use crate::recording::{Recording, load};

pub fn report(source: &Source, as_json: bool) -> Result<()> {
    let Recording { segment, run, slice, .. } = load(source)?;
    let report = if as_json {
        serde_json::to_string_pretty(&json::Report::of(&run, &slice))?
    } else {
        text::report(segment, &run, &slice)
    };
    Ok(writeln!(std::io::stdout(), "{report}")?)
}
