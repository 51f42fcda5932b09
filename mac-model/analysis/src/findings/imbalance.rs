//! Some ranks compute for longer than the others: they have more work, or do the same more slowly.

use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;
use rankscope_model::text::{count, duration, percent};
use rankscope_model::time_category::TimeCategory;

use super::{AnalysisContext, Finding, cores, words};
use crate::efficiency::{Efficiency, NodeBalance};
use crate::rebalance;

/// Imbalance is reported once an even spread would save this share of the elapsed time,
const WORTH_FIXING: f64 = 0.10;
/// or this share, if the load balance is not acceptable.
const WORTH_NOTING: f64 = 0.02;
/// Ranks are named from this multiple of the mean on, or from halfway to the worst if that is less.
const OVERLOADED: f64 = 1.1;
/// With more, working out their rebalancing would slow every picture. The report has it all the same.
const MOST_PATCHES: usize = 50_000;
/// Amounts of work are the same, and slowdowns alike, within this factor.
const ALIKE: f64 = 1.15;

pub fn find(case: &AnalysisContext<'_>) -> Option<Finding> {
    let (AnalysisContext { run, slice, .. }, presence, work_ns) =
        (case, case.slice.active_fraction(), cores::work_ns(case));
    let mut loads: Vec<_> =
        slice.ranks.iter().map(|(&rank, own)| (rank, work_ns(own) / presence(own))).collect();
    let most = loads.iter().map(|load| load.1).reduce(f64::max).filter(|&most| most > 0.0)?;
    let mean = slice.ranks.values().map(|own| work_ns(own)).sum::<f64>()
        / slice.ranks.values().map(|own| presence(own)).sum::<f64>();
    let saving = (most - mean) / case.elapsed_ns;
    if saving < if mean / most < Efficiency::ACCEPTABLE { WORTH_NOTING } else { WORTH_FIXING } {
        return None;
    }
    loads.retain(|(_, ns)| *ns > (OVERLOADED * mean).min((mean + most) / 2.0));
    loads.sort_by(|a, b| b.1.total_cmp(&a.1));
    let ranks: Vec<u32> = loads.iter().map(|load| load.0).collect();
    let worst = *ranks.first()?;

    let mut evidence =
        vec![format!("Rank {worst} works for {}; the mean is {}.", duration(most), duration(mean))];
    evidence
        .extend(NodeBalance::compute(run, slice).filter(|_| run.nodes.len() > 1).map(|it| it.to_string()));
    let work = Work::of(case, worst);
    evidence.extend(work.as_ref().map(|Work { cells, cost }| {
        format!("It has {cells:.2}× the mean rank's cells, at {cost:.2}× the mean cost per cell.")
    }));
    evidence.extend(cores::evidence(case, worst));
    evidence.extend(words::waiting_for(case, &ranks));
    let task = case.task_in_excess(worst);
    let mut finding = Finding {
        task: task.map(|task| run.symbols.name(task)),
        at_stake_s: saving * case.elapsed_ns / 1e9,
        paint: task.map_or(Metric::Compute, Metric::Task),
        traffic: words::waiting_measure(case),
        evidence,
        ..Finding::default()
    };
    let subject = match ranks[..] {
        [only] => format!("Rank {only} ({}) computes", run.host(only)),
        [a, b] => format!("Ranks {a} and {b} compute up to"),
        _ => format!("{} ranks, led by rank {worst}, compute up to", ranks.len()),
    };
    if work.is_some_and(|work| work.cells < ALIKE)
        && let Some(tasks) = evenly_slower_tasks(case, worst)
    {
        return Some(Finding {
            kind: "slow-core",
            message: format!(
                "{subject} {:.1}× the mean on no more cells, and is slower alike in all {}.",
                most / mean,
                count(tasks, "large task")
            ),
            detail: format!(
                "Look at its clock speed, cooling and memory; a core like the others would save {}.",
                percent(saving)
            ),
            ranks,
            ..finding
        });
    }
    let patches: usize = slice.ranks.values().map(|own| own.patches.len()).sum();
    finding.evidence.extend((patches <= MOST_PATCHES).then(|| rebalance::gain(run, slice)).flatten());
    let others =
        awaited_function(case, worst).map_or(String::new(), |name| format!("; the others wait in {name}"));
    Some(Finding {
        kind: "load-imbalance",
        message: format!("{subject} {:.1}× the mean{}{others}.", most / mean, words::in_task(&finding.task)),
        detail: format!("An even spread would save up to {} of the time.", percent(saving)),
        call_site: words::site_waiting_for(case, worst),
        ranks,
        ..finding
    })
}

/// A rank's cells, and its compute time for each, over the means.
struct Work {
    cells: f64,
    cost: f64,
}

impl Work {
    fn of(&AnalysisContext { slice, .. }: &AnalysisContext<'_>, rank: u32) -> Option<Self> {
        let cells = |own: &FrameData| -> f64 {
            own.patches.iter().map(|(patch, held)| patch.cells as f64 * held.owned_ns as f64).sum()
        };
        let own = slice.ranks.get(&rank).filter(|own| cells(own) > 0.0)?;
        let over_mean = |of: &dyn Fn(&FrameData) -> f64| {
            of(own) * slice.ranks.len() as f64 / slice.ranks.values().map(|other| of(other)).sum::<f64>()
        };
        let cells = over_mean(&cells);
        Some(Self { cells, cost: over_mean(&|own| own.compute_ns() as f64) / cells })
    }
}

/// Dear cells slow some tasks, and a slow core all. Returns how many take a tenth of the time, if they are
/// several, are slower alike, and are called no more often.
fn evenly_slower_tasks(
    AnalysisContext { slice, breakdown, .. }: &AnalysisContext<'_>,
    rank: u32,
) -> Option<usize> {
    let pieces = breakdown.means.iter().zip(breakdown.mean_of([rank]));
    let tasks: Vec<(SymbolId, f64, f64)> = pieces
        .filter_map(
            |(&(piece, mean), own)| {
                if let TimeCategory::Task(id) = piece { Some((id, mean, own)) } else { None }
            },
        )
        .collect();
    let all: f64 = tasks.iter().map(|task| task.1).sum();
    let large: Vec<_> = tasks.iter().filter(|task| task.1 >= all / 10.0).collect();
    let slowdowns = || large.iter().map(|(_, mean, own)| own / mean);
    let calls = |own: &FrameData, task| own.tasks.get(task).map_or(0.0, |time| time.calls as f64);
    let has_no_more_calls = large.iter().all(|(task, ..)| {
        let mean = slice.ranks.values().map(|own| calls(own, task)).sum::<f64>() / slice.ranks.len() as f64;
        calls(&slice.ranks[&rank], task) < ALIKE * mean
    });
    let are_alike = slowdowns().fold(0.0, f64::max) < ALIKE * slowdowns().fold(f64::MAX, f64::min);
    (large.len() > 1 && are_alike && has_no_more_calls).then_some(large.len())
}

/// The MPI function in which the others spend the most beyond this rank.
fn awaited_function(
    AnalysisContext { run, breakdown, .. }: &AnalysisContext<'_>,
    rank: u32,
) -> Option<String> {
    let excess = breakdown
        .means
        .iter()
        .zip(breakdown.mean_of([rank]))
        .map(|(&(piece, mean), own)| (piece, mean - own));
    let functions =
        excess.filter(|&(piece, excess)| matches!(piece, TimeCategory::Function(_)) && excess > 0.0);
    Some(functions.max_by(|a, b| a.1.total_cmp(&b.1))?.0.name(&run.symbols, true))
}
