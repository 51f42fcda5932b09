//! Counts the bytes, messages, calls and instructions of a run. Unlike times, these hardly depend on the
//! machine's load, so a check in continuous integration can put a tight limit on their growth.
//!
//! A slice is a range of steps, with each rank's measurements summed over it.

use rankscope_model::frame::FrameData;
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_store::slice::Slice;

/// The prefixes of the MPI functions that poll. Their number of calls depends on how long the wait is.
const POLLS: [&str; 7] = [
    "MPI_Test",
    "MPI_Iprobe",
    "MPI_Improbe",
    "MPI_Waitsome",
    "MPI_Request_get_status",
    "MPI_Win_test",
    "MPI_Parrived",
];

/// Sums over all ranks, per step if the run has steps. They include the set-up, unless steps were selected.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Counts {
    /// The bytes sent.
    pub bytes: f64,
    /// The messages sent.
    pub messages: f64,
    /// The calls of MPI functions, except those that poll.
    pub calls: f64,
    /// The instructions executed, or `None` unless every rank counted them.
    pub instructions: Option<f64>,
}

impl Counts {
    pub(super) fn new(symbols: &Symbols, slice: &Slice, steps: u64) -> Self {
        let ids = || (0..symbols.all().len() as u32).map(SymbolId);
        let polls: Vec<SymbolId> =
            ids().filter(|&id| POLLS.iter().any(|poll| symbols.name(id).starts_with(poll))).collect();
        let instructions = |data: &FrameData| {
            let is_instructions =
                |id: &SymbolId| symbols.descriptor(*id).is_some_and(|metric| metric.name == "instructions");
            data.counters.iter().find(|(id, _)| is_instructions(id)).map(|(_, &count)| count as f64)
        };
        let mut sums = Self { instructions: Some(0.0), ..Self::default() };
        for (&rank, data) in &slice.ranks {
            let sent = rankscope_model::rank_traffic::sent(symbols, rank, data);
            sums.bytes += sent.bytes as f64;
            sums.messages += sent.messages as f64;
            let functions = data.functions.iter().filter(|(id, _)| !polls.contains(id));
            sums.calls += functions.map(|(_, own)| own.calls as f64).sum::<f64>();
            sums.instructions = sums.instructions.zip(instructions(data)).map(|(sum, own)| sum + own);
        }
        let per_step = |sum: f64| sum / steps.max(1) as f64;
        Self {
            bytes: per_step(sums.bytes),
            messages: per_step(sums.messages),
            calls: per_step(sums.calls),
            instructions: sums.instructions.map(per_step),
        }
    }
}
