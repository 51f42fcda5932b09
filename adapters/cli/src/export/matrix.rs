//! The communication matrix as CSV.

use std::io::Write;

use anyhow::Result;
use rankscope_analysis::matrix;
use rankscope_model::communication::TrafficKind;

use crate::recording::Recording;

/// Every field is a number or a fixed word, so nothing needs quoting.
pub fn write(Recording { run, slice, .. }: &Recording, out: &mut impl Write) -> Result<()> {
    writeln!(out, "kind,src,dst,messages,bytes")?;
    for kind in TrafficKind::ALL {
        for ((sender, receiver), volume) in matrix::pairs(&run.symbols, slice, kind) {
            writeln!(out, "{},{sender},{receiver},{},{}", kind.key(), volume.messages, volume.bytes)?;
        }
    }
    Ok(())
}
