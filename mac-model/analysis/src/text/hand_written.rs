//! The sentences for a collective that the program writes by hand, out of sends and receives.

use rankscope_model::symbols::SymbolId;
use rankscope_model::text::{bytes, count, duration, percent};

use super::phrases::{Sentences, SiteName};
use crate::patterns::{HandWritten, Shape, Sizes};

/// Describes `found`, which names at least one rank. The clause `in_task`, which names the application's
/// timed region, locates the collective if its call site is unknown, and `saving` is a share of the elapsed
/// time.
pub(super) fn sentences(
    site_name: SiteName<'_>,
    found: &HandWritten,
    other_sites: &[SymbolId],
    in_task: &str,
    saving: f64,
) -> Sentences {
    let location = site_name(found.sent_at).map_or(in_task.into(), |site| format!(", at {site}"));
    let (rounds, size) = (count(found.rounds as usize, "round"), bytes(found.mean_bytes.round()));
    let on_average = if found.sizes == Sizes::Equal { "" } else { " on average" };
    let mut evidence =
        vec![format!("{rounds} among {}, with messages of {size}{on_average}.", count(found.group, "rank"))];
    evidence.extend(site_name(found.received_at).map(|site| format!("They are received at {site}.")));
    evidence.push(format!(
        "Rank {} spends {} in these calls.",
        found.ranks[0],
        duration(found.time_ns as f64)
    ));
    let other_sites = other_sites.iter().filter_map(|&site| site_name(site));
    evidence.extend(other_sites.map(|site| format!("There is another at {site}.")));
    let saving = if saving >= 0.01 { format!("up to {}", percent(saving)) } else { "under 1%".into() };
    Sentences {
        message: format!("{} by hand{location}.", action(found)),
        detail: format!(
            "Use {}. That could save {saving} of the time, and more as ranks are added.",
            replacement(found)
        ),
        evidence,
    }
}

/// Returns a clause such as `Rank 0 broadcasts to 7 ranks`.
fn action(found: &HandWritten) -> String {
    let (roots, ending) = match found.ranks.len() {
        1 => (format!("Rank {}", found.ranks[0]), "s"),
        roots => (format!("{}, such as rank {},", count(roots, "root"), found.ranks[0]), ""),
    };
    let (others, group) = (count(found.group - 1, "rank"), count(found.group, "rank"));
    match found.shape {
        Shape::Broadcast if found.sizes == Sizes::Unequal => format!("{roots} scatter{ending} to {others}"),
        Shape::Broadcast => format!("{roots} broadcast{ending} to {others}"),
        Shape::Gather => format!("{roots} gather{ending} from {others}"),
        Shape::AllToAll if found.group == found.ranks.len() => format!("{group} do an all-to-all"),
        Shape::AllToAll => format!("Groups of {group} do an all-to-all"),
    }
}

/// Names the collective to use. rankscope sees sizes and not contents, so it names two where both would fit.
fn replacement(found: &HandWritten) -> &'static str {
    match (found.shape, found.sizes, found.is_tree) {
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
