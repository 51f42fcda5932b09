//! Exports the communication matrix as CSV: the messages and bytes that each rank sent to each other rank.
//!
//! A *slice* is each rank's data, summed over a range of steps.

use std::io::{Result, Write};

use rankscope_analysis::matrix;
use rankscope_model::communication::TrafficKind;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

/// Writes a row for each kind of traffic and each pair of ranks that has any.
///
/// Every field is a number or a fixed word, so nothing needs quoting.
pub fn matrix_csv(run: &Run, slice: &Slice, out: &mut impl Write) -> Result<()> {
    writeln!(out, "kind,src,dst,messages,bytes")?;
    for kind in TrafficKind::ALL {
        for ((sender, receiver), traffic) in matrix::pairs(&run.symbols, slice, kind) {
            writeln!(out, "{},{sender},{receiver},{},{}", kind.key(), traffic.messages, traffic.bytes)?;
        }
    }
    Ok(())
}
