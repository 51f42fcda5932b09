//! `rankscope export`.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use rankscope_model::analysis::matrix;
use rankscope_model::communication::Kind;

use crate::arguments::{Format, Source};
use crate::recording::{Recording, load};

pub fn export(source: &Source, format: Format, output: Option<&Path>) -> Result<()> {
    let recording = load(source)?;
    let write = |out: &mut dyn Write| match format {
        Format::MatrixCsv => matrix_csv(&recording, std::io::BufWriter::new(out)),
    };
    match output {
        Some(path) => std::fs::File::create(path)
            .and_then(|mut file| write(&mut file))
            .with_context(|| path.display().to_string()),
        None => Ok(write(&mut std::io::stdout().lock())?),
    }
}

/// Every field is a number or a fixed word, so nothing needs quoting.
fn matrix_csv(Recording { run, slice, .. }: &Recording, mut out: impl Write) -> std::io::Result<()> {
    writeln!(out, "kind,src,dst,messages,bytes")?;
    for kind in Kind::ALL {
        for ((sender, receiver), volume) in matrix::pairs(&run.symbols, slice, kind) {
            writeln!(out, "{},{sender},{receiver},{},{}", kind.key(), volume.messages, volume.bytes)?;
        }
    }
    out.flush()
}
