//! The report's parallel efficiency and its factors, for all the reported steps together and for consecutive
//! intervals of them.
//!
//! The figures are those of the POP model: parallel efficiency = load balance × communication efficiency.
//! Load balance is split further into the balance between nodes and the balance within nodes.
//!
//! A *slice* is each rank's data, summed over a range of steps.

use rankscope_analysis::efficiency::{Efficiency, NodeBalance, subranges};
use rankscope_analysis::findings::AnalysisContext;
use rankscope_model::text::percent;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use serde::Serialize;

use crate::table::{Table, table};

const INTERVALS_IN_JSON: u64 = 32;
const INTERVALS_IN_TEXT: u64 = 8;

/// The JSON's `efficiency`.
#[derive(Serialize)]
pub(super) struct EfficiencyJson {
    #[serde(flatten)]
    overall: Efficiency,
    #[serde(flatten)]
    nodes: NodeBalance,
}

impl EfficiencyJson {
    /// Returns `None` if no time has been recorded in the slice.
    pub(super) fn new(run: &Run, slice: &Slice) -> Option<Self> {
        Some(Self { overall: Efficiency::compute(slice)?, nodes: NodeBalance::compute(run, slice)? })
    }
}

/// One element of the JSON's `efficiency_over_time`.
#[derive(Serialize)]
pub(super) struct IntervalJson {
    /// The first and last step number, or `None` if the program has no step hook.
    steps: Option<(i64, i64)>,
    start_s: f64,
    end_s: f64,
    #[serde(flatten)]
    efficiencies: EfficiencyJson,
    /// The interval's label in the text table.
    #[serde(skip)]
    name: String,
}

/// Cuts the slice into at most `max_intervals` intervals, and computes the efficiencies of each that has any time.
fn by_interval(
    &AnalysisContext { run, slice, .. }: &AnalysisContext<'_>,
    max_intervals: u64,
) -> impl Iterator<Item = IntervalJson> {
    subranges(run, slice, max_intervals).filter_map(|interval| {
        // `span_ns.0` is a rank's start and end time, and `numbers.0` the first and last step number.
        let spans = || interval.ranks.values().filter_map(|data| data.span_ns.0);
        Some(IntervalJson {
            steps: interval.steps().numbers.0,
            start_s: spans().map(|span| span.0).min()? as f64 / 1e9,
            end_s: spans().map(|span| span.1).max()? as f64 / 1e9,
            efficiencies: EfficiencyJson::new(run, &interval)?,
            name: interval.describe(),
        })
    })
}

/// Returns the JSON's `efficiency_over_time`.
pub(super) fn over_time(context: &AnalysisContext<'_>) -> Vec<IntervalJson> {
    by_interval(context, INTERVALS_IN_JSON).collect()
}

/// Formats a row for each interval. Returns `None` for a single interval, which would repeat the overall figures.
pub(super) fn in_words(context: &AnalysisContext<'_>) -> Option<Table> {
    let row = |IntervalJson { name, efficiencies: EfficiencyJson { overall, nodes }, .. }| {
        let shares = [
            overall.parallel,
            overall.communication,
            overall.load_balance,
            nodes.between_nodes,
            nodes.within_nodes,
        ];
        [name].into_iter().chain(shares.map(percent)).collect()
    };
    let header = ["Efficiency", "Parallel", "Communication", "Load balance", "Between nodes", "Within nodes"];
    // A run on one node has no use for the last two columns.
    let header = &header[..if context.run.nodes.len() > 1 { 6 } else { 4 }];
    let mut rows: Vec<Vec<String>> = by_interval(context, INTERVALS_IN_TEXT).map(row).collect();
    rows.iter_mut().for_each(|row| row.truncate(header.len()));
    (rows.len() > 1).then(|| table("Efficiency over time", header, rows, usize::MAX))?
}
