//! `rankscope export`. Each format has a file, and refuses a run before it writes its first byte.

mod matrix;
mod output;

use std::path::Path;

use anyhow::Result;

use self::output::Output;
use crate::arguments::{Format, Source};
use crate::recording::load;

pub fn export(source: &Source, format: Format, path: Option<&Path>) -> Result<()> {
    let recording = load(source)?;
    let mut out = Output::to(path);
    match format {
        Format::MatrixCsv => matrix::write(&recording, &mut out),
    }?;
    Ok(out.finish()?)
}
