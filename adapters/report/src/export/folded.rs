//! The sampled stacks in the folded format that flame graph tools read: on each line a stack's functions, outermost
//! first and between semicolons, then a space and its time in milliseconds, summed over ranks and threads.

use std::io::Write;

use rankscope_analysis::sampled::merge_stacks;
use rankscope_model::table::Table;
use rankscope_model::text::printable;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::error::{Result, refuse};

/// Writes the stacks of `slice`, sorted by their text.
pub fn folded(run: &Run, slice: &Slice, out: &mut impl Write) -> Result<()> {
    let (functions, stacks) = (run.symbols.functions(), merge_stacks(&run.symbols, slice));
    if stacks.is_empty() {
        return refuse(
            "the run has no samples of its stacks; it was too short, or was recorded without the sampler",
        );
    }
    let line = |(key, sampled): (rankscope_model::samples::SampleKey, rankscope_model::samples::Sampled)| {
        let mut names = Vec::from_iter(
            key.path(functions).map(|id| printable(&functions.get(id).name).replace(';', ",")),
        );
        names.reverse();
        (names.join(";"), sampled.time_ns)
    };
    for (stack, ns) in Table::from_iter(stacks.into_iter().map(line)) {
        writeln!(out, "{stack} {}", (ns as f64 / 1e6).round().max(1.0))?;
    }
    Ok(())
}
