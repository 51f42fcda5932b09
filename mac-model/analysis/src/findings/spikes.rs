//! A few steps take far longer than those around them.

use rankscope_model::frame::WorstStep;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::Table;
use rankscope_model::text::{count, duration, percent};
use rankscope_store::overview::OverviewBin;

use super::{AnalysisContext, Finding, words};

/// A spike takes this many times as long as the usual step around it, and this much more.
const TIMES_USUAL: f64 = 3.0;
const LEAST_EXCESS_NS: f64 = 10e6;
/// The usual step is the median of this many windows on each side.
const NEIGHBOURS: usize = 8;

struct Spike<'a> {
    column: &'a OverviewBin,
    usual: &'a OverviewBin,
    step: WorstStep,
    excess_ns: f64,
}

impl Spike<'_> {
    /// How much more of something its window has than as many usual steps.
    fn more(&self, per_step: impl Fn(&OverviewBin) -> f64) -> f64 {
        (per_step(self.column) - per_step(self.usual)) * self.column.range.width() as f64
    }
}

pub fn find(case: &AnalysisContext<'_>) -> Option<Finding> {
    let columns: Vec<(f64, &OverviewBin)> =
        case.step_columns().map(|column| (column.step_ns(), column)).collect();
    let spike = |index: usize| {
        let (column, step) = (columns[index].1, columns[index].1.worst.0?);
        if (step.time_ns as f64) < LEAST_EXCESS_NS {
            return None;
        }
        let mut around =
            columns[index.saturating_sub(NEIGHBOURS)..columns.len().min(index + NEIGHBOURS + 1)].to_vec();
        let middle = around.len() / 2;
        let &mut (usual_ns, usual) = around.select_nth_unstable_by(middle, |a, b| a.0.total_cmp(&b.0)).1;
        let excess_ns = step.time_ns as f64 - usual_ns;
        (excess_ns >= LEAST_EXCESS_NS.max((TIMES_USUAL - 1.0) * usual_ns)).then_some(Spike {
            column,
            usual,
            step,
            excess_ns,
        })
    };
    let spikes: Vec<Spike<'_>> = (0..columns.len()).filter_map(spike).collect();
    let lost_ns: f64 = spikes.iter().map(|spike| spike.excess_ns).sum();
    let worst = spikes.iter().max_by_key(|spike| spike.step).filter(|_| case.matters(lost_ns))?;

    let compute = |which: usize| {
        move |column: &OverviewBin| column.mean_and_peak(Metric::Compute).map_or(0.0, |both| both[which])
    };
    let is_one_ranks = |spike: &&Spike<'_>| {
        let (mean, peak) = (spike.more(compute(0)), spike.more(compute(1)));
        peak > spike.excess_ns / 2.0 && mean < 0.75 * peak
    };
    let ranks = words::leading(
        spikes.iter().filter(is_one_ranks).map(|it| (it.column.busiest_rank, it.excess_ns as u64)).collect(),
    );
    let computing_ns: f64 = spikes.iter().map(|spike| spike.more(compute(0))).sum();
    let by_task: Table<SymbolId, u64> = spikes
        .iter()
        .flat_map(|spike| {
            spike
                .column
                .tasks()
                .iter()
                .map(move |(&task, _)| (task, spike.more(|it| it.in_task(task)) as u64))
        })
        .collect();
    let task = by_task
        .into_iter()
        .filter(|row| row.1 as f64 > computing_ns / 2.0)
        .max_by_key(|row| row.1)
        .map(|row| row.0);
    let name = task.map(|task| case.run.symbols.name(task));

    let numbers: Vec<String> = spikes.iter().take(8).map(|spike| spike.step.number.to_string()).collect();
    let because = if ranks.is_empty() {
        String::new()
    } else {
        format!(", held up by {}", words::ranks(&ranks).to_lowercase())
    };
    Some(Finding {
        kind: "spikes",
        message: format!(
            "{} {} up to {:.0}× as long as the usual one{because}{}.",
            count(spikes.len(), "step"),
            if spikes.len() == 1 { "takes" } else { "take" },
            worst.step.time_ns as f64 / worst.usual.step_ns().max(1.0),
            words::in_task(&name)
        ),
        detail: format!(
            "Doing that less often, or beside the steps, would save up to {} of the time.",
            percent(lost_ns / case.elapsed_ns)
        ),
        evidence: vec![
            format!(
                "Step {} took {}; the usual one there takes {}.",
                worst.step.number,
                duration(worst.step.time_ns as f64),
                duration(worst.usual.step_ns())
            ),
            format!(
                "The slow steps are {}{}.",
                numbers.join(", "),
                if spikes.len() > numbers.len() { " and more" } else { "" }
            ),
        ],
        ranks,
        task: name,
        steps: Some((spikes[0].step.number, spikes[spikes.len() - 1].step.number)),
        at_stake_s: lost_ns / 1e9,
        paint: task.map_or(Metric::Compute, Metric::Task),
        positions: Some(worst.column.range.positions()),
        ..Finding::default()
    })
}
