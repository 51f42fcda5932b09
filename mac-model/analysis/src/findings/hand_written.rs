//! Sends and receives that do the work of one collective.

use rankscope_config::view::Measure;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;
use rankscope_model::text::{bytes, count, duration, percent};

use super::placement::slowest_transfer_ns;
use super::{AnalysisContext, Finding, words};
use crate::patterns::{HandWritten, Shape, Sizes};

pub fn broadcast(case: &AnalysisContext<'_>) -> Option<Finding> {
    find(case, Shape::Broadcast)
}

pub fn gather(case: &AnalysisContext<'_>) -> Option<Finding> {
    find(case, Shape::Gather)
}

pub fn all_to_all(case: &AnalysisContext<'_>) -> Option<Finding> {
    find(case, Shape::AllToAll)
}

/// The costliest of this shape. The others are among its evidence.
fn find(case: &AnalysisContext<'_>, shape: Shape) -> Option<Finding> {
    let mut all: Vec<_> = case.patterns.hand_written.iter().filter(|it| it.shape == shape).collect();
    all.sort_by_key(|it| std::cmp::Reverse(it.time_ns));
    let (worst, others) = all.split_first()?;
    let (run, lead) = (case.run, *worst.ranks.first()?);
    let (call_site, task) =
        (run.call_site(worst.sent_at), (worst.task != SymbolId::NONE).then(|| run.symbols.name(worst.task)));
    let place = call_site.as_ref().map_or(words::in_task(&task), |site| format!(", at {site}"));
    let (kind, deed) = deed(worst, lead);
    let (rounds, size) = (count(worst.rounds as usize, "round"), bytes(worst.mean_bytes.round()));
    let mean = if worst.sizes == Sizes::Equal { "" } else { " on average" };
    let mut evidence =
        vec![format!("{rounds} among {}, with messages of {size}{mean}.", count(worst.group, "rank"))];
    evidence.extend(run.call_site(worst.received_at).map(|site| format!("They are received at {site}.")));
    evidence.push(format!("Rank {lead} spends {} in these calls.", duration(worst.time_ns as f64)));
    evidence.extend(
        others
            .iter()
            .filter_map(|other| run.call_site(other.sent_at))
            .map(|site| format!("There is another at {site}.")),
    );
    let messages = worst.rounds as f64 * (worst.group - 1) as f64;
    let most_ns = slowest_transfer_ns(messages, messages * worst.mean_bytes).min(case.elapsed_ns);
    let at_stake_ns = most_ns.min(worst.time_ns as f64);
    let share = Some(at_stake_ns / case.elapsed_ns.max(1.0)).filter(|&share| share >= 0.01);
    let share = share.map_or("under 1%".into(), |share| format!("up to {}", percent(share)));
    Some(Finding {
        kind,
        ranks: worst.ranks.clone(),
        task,
        call_site,
        message: format!("{deed}{place}."),
        detail: format!(
            "Use {}. That could save {share} of the time, and more as ranks are added.",
            remedy(worst)
        ),
        evidence,
        at_stake_s: at_stake_ns / 1e9,
        paint: if shape == Shape::Gather { Metric::Mpi } else { Metric::MessagesSent },
        traffic: Some(Measure::Messages),
        ..Finding::default()
    })
}

fn deed(it: &HandWritten, lead: u32) -> (&'static str, String) {
    let (root, ending) = match it.ranks.len() {
        1 => (format!("Rank {lead}"), "s"),
        roots => (format!("{}, such as rank {lead},", count(roots, "root")), ""),
    };
    let others = count(it.group - 1, "rank");
    match it.shape {
        Shape::Broadcast => {
            let verb = if it.sizes == Sizes::Unequal { "scatter" } else { "broadcast" };
            ("hand-written-broadcast", format!("{root} {verb}{ending} to {others} by hand"))
        }
        Shape::Gather => ("hand-written-gather", format!("{root} gather{ending} from {others} by hand")),
        Shape::AllToAll if it.group == it.ranks.len() => {
            ("hand-written-all-to-all", format!("{} do an all-to-all by hand", count(it.group, "rank")))
        }
        Shape::AllToAll => (
            "hand-written-all-to-all",
            format!("Groups of {} do an all-to-all by hand", count(it.group, "rank")),
        ),
    }
}

/// Sizes cannot tell the same data from different data, so both collectives are named.
fn remedy(it: &HandWritten) -> &'static str {
    match (it.shape, it.sizes, it.is_tree) {
        (Shape::Broadcast, _, true) => "MPI_Bcast",
        (Shape::Broadcast, Sizes::Unequal, _) => "MPI_Scatterv",
        (Shape::Broadcast, ..) => "MPI_Bcast, or MPI_Scatter if each rank gets different data",
        (Shape::Gather, Sizes::Equal, true) => "MPI_Reduce",
        (Shape::Gather, Sizes::Equal, _) => "MPI_Gather, or MPI_Reduce if the root only combines the parts",
        (Shape::Gather, _, true) => "MPI_Gather, or MPI_Gatherv if the parts differ in size",
        (Shape::Gather, ..) => "MPI_Gatherv",
        (Shape::AllToAll, Sizes::Equal, _) => {
            "MPI_Alltoall, or MPI_Allgather if a rank sends the same data to all"
        }
        (Shape::AllToAll, Sizes::BySender, _) => {
            "MPI_Alltoallv, or MPI_Allgatherv if a rank sends the same data to all"
        }
        (Shape::AllToAll, Sizes::Unequal, _) => "MPI_Alltoallv",
    }
}
