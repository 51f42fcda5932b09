//! Each step is uneven, but another rank is the busiest each time, so the totals hide it.

use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::Table;
use rankscope_model::text::{count, duration, percent};
use rankscope_store::overview::OverviewBin;

use super::{AnalysisContext, Finding, words};

/// The time by which the highest rank passes the mean, over all of a column's steps.
fn excess_ns(column: &OverviewBin, metric: Metric) -> f64 {
    column.mean_and_peak(metric).map_or(0.0, |[mean, peak]| (peak - mean) * column.range.width() as f64)
}

pub fn find(case: &AnalysisContext<'_>) -> Option<Finding> {
    let (efficiency, columns) = (case.efficiency?, case.step_columns());
    let in_steps_ns: f64 = columns.clone().map(|column| excess_ns(column, Metric::Compute)).sum();
    let hidden_ns = in_steps_ns - (efficiency.communication - efficiency.parallel) * case.elapsed_ns;
    // Ranks that do not wait for each other lose nothing by it.
    let hidden_ns = hidden_ns.min((1.0 - efficiency.communication) * case.elapsed_ns);
    if !case.matters(hidden_ns) {
        return None;
    }
    let by_rank: Table<u32, u64> = columns
        .clone()
        .map(|column| (column.busiest_rank, excess_ns(column, Metric::Compute) as u64))
        .collect();
    let ranks = words::leading(by_rank);
    // A task that holds the waiting is uneven too, so only its own compute time counts.
    let in_task = |column: &OverviewBin, task: SymbolId| {
        let whole_ns = column.mean_and_peak(Metric::Task(task)).map_or(0.0, |[mean, _]| mean);
        (task, (excess_ns(column, Metric::Task(task)) * column.in_task(task) / whole_ns.max(1.0)) as u64)
    };
    let by_task: Table<SymbolId, u64> = columns
        .clone()
        .flat_map(|column| column.tasks().iter().map(move |(&task, _)| in_task(column, task)))
        .collect();
    let task = by_task
        .into_iter()
        .filter(|row| row.1 as f64 > hidden_ns / 4.0)
        .max_by_key(|row| row.1)
        .map(|row| row.0);
    let name = task.map(|task| case.run.symbols.name(task));

    let mean_ns = efficiency.parallel * case.elapsed_ns;
    let widest = columns.map(|column| column.range.width()).max().unwrap_or(1);
    Some(Finding {
        kind: "moving-imbalance",
        message: format!(
            "In each step one rank computes {:.1}× the mean{}, but which one changes, so the totals hide it.",
            1.0 + in_steps_ns / mean_ns,
            words::in_task(&name)
        ),
        detail: format!(
            "Balancing every step, or synchronising less often, would save up to {} of the time.",
            percent((in_steps_ns / case.elapsed_ns).min(1.0 - efficiency.parallel))
        ),
        evidence: vec![
            format!(
                "Load balance is {} over the totals, and {} in windows of up to {}.",
                percent(efficiency.load_balance),
                percent(mean_ns / (mean_ns + in_steps_ns)),
                count(widest as usize, "step")
            ),
            format!(
                "{} take turns as the busiest, and hold the others up for {}.",
                words::ranks(&ranks),
                duration(in_steps_ns)
            ),
        ],
        ranks,
        task: name,
        at_stake_s: hidden_ns / 1e9,
        paint: task.map_or(Metric::Compute, Metric::Task),
        positions: case
            .step_columns()
            .max_by(|a, b| {
                let per_step = |it: &OverviewBin| excess_ns(it, Metric::Compute) / it.range.width() as f64;
                per_step(a).total_cmp(&per_step(b))
            })
            .map(|column| column.range.positions()),
        traffic: words::waiting_measure(case),
        ..Finding::default()
    })
}
