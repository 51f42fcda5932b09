//! Some ranks have more work than the others.

use super::{Case, Finding};
use crate::analysis::breakdown::Piece;
use crate::analysis::efficiency::Efficiency;
use crate::text;

/// Imbalance is reported once an even spread would save this share of the elapsed time,
const WORTH_FIXING: f64 = 0.10;
/// or this share, if the load balance is not acceptable.
const WORTH_NOTING: f64 = 0.02;

pub fn find(&Case { run, slice, ref breakdown, efficiency, elapsed_ns, .. }: &Case<'_>) -> Option<Finding> {
    let efficiency = efficiency?;
    let saving = efficiency.communication - efficiency.parallel;
    if saving < if efficiency.load_balance < Efficiency::ACCEPTABLE { WORTH_NOTING } else { WORTH_FIXING } {
        return None;
    }
    let presence = slice.presence();
    let mut loads: Vec<_> =
        slice.ranks.iter().map(|(&rank, own)| (rank, own.compute_ns() as f64 / presence(own))).collect();
    let most = loads.iter().fold(0.0, |most, load| load.1.max(most));
    let mean = most * efficiency.load_balance;
    loads.retain(|(_, ns)| *ns > (mean + most) / 2.0);
    loads.sort_by(|a, b| b.1.total_cmp(&a.1));
    let ranks: Vec<u32> = loads.iter().map(|load| load.0).collect();
    let worst = *ranks.first()?;

    let own = breakdown.means.iter().zip(breakdown.mean_of([worst]));
    let (in_mpi, computing): (Vec<_>, Vec<_>) = own
        .map(|(&(piece, mean), own)| (piece, own - mean))
        .partition(|it| matches!(it.0, Piece::Function(_)));
    let by_excess = |a: &(Piece, f64), b: &(Piece, f64)| a.1.total_cmp(&b.1);
    let task = match computing.into_iter().max_by(by_excess) {
        Some((Piece::Task(task), _)) => Some(run.symbols.name(task)),
        _ => None,
    };
    let waiting = in_mpi.into_iter().min_by(by_excess).filter(|&(_, excess)| excess < 0.0);

    let subject = match ranks[..] {
        [only] => format!("Rank {only} ({}) computes", run.host(only)),
        [a, b] => format!("Ranks {a} and {b} compute up to"),
        _ => format!("{} ranks, led by rank {worst}, compute up to", ranks.len()),
    };
    let place = task.as_ref().map_or(String::new(), |task| format!(", in task “{task}”"));
    let others = waiting.map_or(String::new(), |(function, _)| {
        format!("; the others wait in {}", function.name(&run.symbols, true))
    });
    Some(Finding {
        kind: "load-imbalance",
        ranks,
        task,
        message: format!("{subject} {:.1}× the mean{place}{others}.", most / mean),
        detail: format!("An even spread would save up to {} of the time.", text::percent(saving)),
        at_stake_s: saving * elapsed_ns / 1e9,
        ..Finding::default()
    })
}
