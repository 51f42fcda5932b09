//! The report's efficiencies, as a whole and over time.

use rankscope_analysis::efficiency::{Efficiency, NodeBalance, subranges};
use rankscope_analysis::findings::AnalysisContext;
use rankscope_model::text::percent;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use serde::Serialize;

use crate::table::table;

const MOST_STRETCHES: u64 = 32;
const STRETCHES_IN_TEXT: u64 = 8;

#[derive(Serialize)]
pub struct Efficiencies {
    #[serde(flatten)]
    whole: Efficiency,
    #[serde(flatten)]
    nodes: NodeBalance,
}

impl Efficiencies {
    pub fn of(run: &Run, slice: &Slice) -> Option<Self> {
        Some(Self { whole: Efficiency::compute(slice)?, nodes: NodeBalance::compute(run, slice)? })
    }
}

#[derive(Serialize)]
pub struct Stretch {
    steps: Option<(i64, i64)>,
    start_s: f64,
    end_s: f64,
    #[serde(flatten)]
    efficiencies: Efficiencies,
    #[serde(skip)]
    name: String,
}

fn stretches_of(
    &AnalysisContext { run, slice, .. }: &AnalysisContext<'_>,
    most: u64,
) -> impl Iterator<Item = Stretch> {
    subranges(run, slice, most).filter_map(|stretch| {
        let spans = || stretch.ranks.values().filter_map(|own| own.span_ns.0);
        Some(Stretch {
            steps: stretch.steps().numbers.0,
            start_s: spans().map(|span| span.0).min()? as f64 / 1e9,
            end_s: spans().map(|span| span.1).max()? as f64 / 1e9,
            efficiencies: Efficiencies::of(run, &stretch)?,
            name: stretch.describe(),
        })
    })
}

pub fn over_time(case: &AnalysisContext<'_>) -> Vec<Stretch> {
    stretches_of(case, MOST_STRETCHES).collect()
}

pub fn time_table(case: &AnalysisContext<'_>) -> Option<String> {
    let row = |Stretch { name, efficiencies: Efficiencies { whole, nodes }, .. }| {
        let shares = [
            whole.parallel,
            whole.communication,
            whole.load_balance,
            nodes.between_nodes,
            nodes.within_nodes,
        ];
        [name].into_iter().chain(shares.map(percent)).collect()
    };
    let header = ["Efficiency", "Parallel", "Communication", "Load balance", "Between nodes", "Within nodes"];
    let header = &header[..if case.run.nodes.len() > 1 { 6 } else { 4 }];
    let mut rows: Vec<Vec<String>> = stretches_of(case, STRETCHES_IN_TEXT).map(row).collect();
    rows.iter_mut().for_each(|row| row.truncate(header.len()));
    (rows.len() > 1).then(|| table(header, rows, usize::MAX))?
}
