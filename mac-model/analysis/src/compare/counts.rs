//! The figures of a run that do not depend on its timing.

use rankscope_model::frame::FrameData;
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_store::slice::Slice;

/// How often these are called depends on how long the wait is.
const POLLS: [&str; 7] = [
    "MPI_Test",
    "MPI_Iprobe",
    "MPI_Improbe",
    "MPI_Waitsome",
    "MPI_Request_get_status",
    "MPI_Win_test",
    "MPI_Parrived",
];

/// Sums over all ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize)]
pub struct Counts {
    pub bytes: f64,
    pub messages: f64,
    /// Of MPI functions, but for those that poll.
    pub calls: f64,
    /// `None` unless every rank counted them.
    pub instructions: Option<f64>,
}

impl Counts {
    pub(super) fn of(symbols: &Symbols, slice: &Slice, steps: u64) -> Self {
        let ids = || (0..symbols.all().len() as u32).map(SymbolId);
        let polls: Vec<SymbolId> =
            ids().filter(|&id| POLLS.iter().any(|poll| symbols.name(id).starts_with(poll))).collect();
        let instructions = |activity: &FrameData| {
            let is_it =
                |id: &SymbolId| symbols.descriptor(*id).is_some_and(|metric| metric.name == "instructions");
            activity.counters.iter().find(|(id, _)| is_it(id)).map(|(_, &count)| count as f64)
        };
        let mut sums = Self { instructions: Some(0.0), ..Self::default() };
        for (&rank, activity) in &slice.ranks {
            let sent = rankscope_model::rank_traffic::sent(symbols, rank, activity);
            sums.bytes += sent.bytes as f64;
            sums.messages += sent.messages as f64;
            let functions = activity.functions.iter().filter(|(id, _)| !polls.contains(id));
            sums.calls += functions.map(|(_, own)| own.calls as f64).sum::<f64>();
            sums.instructions = sums.instructions.zip(instructions(activity)).map(|(sum, own)| sum + own);
        }
        let each = |sum: f64| sum / steps.max(1) as f64;
        Self {
            bytes: each(sums.bytes),
            messages: each(sums.messages),
            calls: each(sums.calls),
            instructions: sums.instructions.map(each),
        }
    }
}
