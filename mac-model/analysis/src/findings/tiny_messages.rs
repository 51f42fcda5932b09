//! So many tiny messages that their latency takes the time.

use rankscope_config::view::Measure;
use rankscope_model::communication::{Peer, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::{Table, total};
use rankscope_model::text::{bytes, count, duration, number, percent};

use super::{AnalysisContext, Finding, words};

const TINY_BYTES: u64 = 256;
/// Fewer to one peer in a step could hardly be packed.
const LEAST_PER_STEP: u64 = 32;
/// Without steps, messages to one peer that are further apart than this may each be a step's only one.
const LONGEST_GAP_NS: u64 = 50_000;
/// What sending and receiving one can cost at most, beyond which the time is waiting.
const MOST_COST_NS: f64 = 10_000.0;

fn floods(own: &FrameData) -> impl Iterator<Item = (&TrafficKey, &TrafficStats)> {
    let sends = own
        .traffic
        .iter()
        .take_while(|(link, _)| link.kind == TrafficKind::PointToPoint && matches!(link.peer, Peer::To(_)));
    let least = match own.steps.count {
        ..=1 => own.elapsed_ns / LONGEST_GAP_NS,
        steps => steps.saturating_mul(LEAST_PER_STEP),
    };
    sends.filter(move |(_, volume)| {
        volume.bytes <= volume.messages.saturating_mul(TINY_BYTES) && volume.messages >= least
    })
}

pub fn find(case: &AnalysisContext<'_>) -> Option<Finding> {
    let AnalysisContext { run, slice, .. } = case;
    let in_mpi = slice.ranks.iter().filter(|(_, own)| case.matters(own.mpi_ns as f64));
    let sent = in_mpi.map(|(&rank, own)| (rank, total(floods(own).map(|link| link.1)).messages));
    let ranks = words::leading(sent.collect());
    let own = &slice.ranks[ranks.first()?];
    let all: TrafficStats = total(floods(own).map(|link| link.1));
    // What every rank spends in MPI is not the waiting for a busier one.
    let least_mpi_ns = ranks.iter().map(|rank| slice.ranks[rank].mpi_ns).min()? as f64;
    let lost_ns = least_mpi_ns.min(all.messages as f64 * MOST_COST_NS);
    if !case.matters(lost_ns) {
        return None;
    }
    let by_origin: Table<(SymbolId, SymbolId), TrafficStats> =
        floods(own).map(|(link, &volume)| ((link.site, link.task), volume)).collect();
    let ((site, task), _) = by_origin.into_iter().max_by_key(|row| row.1.messages)?;
    let (call_site, task) =
        (run.call_site(site), Some(run.symbols.name(task)).filter(|name| !name.is_empty()));
    let rate = match own.steps.count {
        ..=1 => {
            format!("{} messages a second", number(all.messages as f64 / own.elapsed_ns.max(1) as f64 * 1e9))
        }
        steps => format!("{} a step", count((all.messages / steps) as usize, "message")),
    };
    Some(Finding {
        kind: "tiny-messages",
        message: format!(
            "{} {} {rate} of about {}{}.",
            words::ranks(&ranks),
            if ranks.len() == 1 { "sends" } else { "send up to" },
            bytes((all.bytes / all.messages) as f64),
            call_site.as_ref().map_or(words::in_task(&task), |site| format!(", from {site}"))
        ),
        detail: format!(
            "Packing them into one for each peer would save up to {} of the time.",
            percent(lost_ns / case.elapsed_ns)
        ),
        evidence: vec![format!(
            "Rank {} sent {} with {} in all, and spent {} in MPI.",
            ranks[0],
            count(all.messages as usize, "such message"),
            bytes(all.bytes as f64),
            duration(own.mpi_ns as f64)
        )],
        ranks,
        task,
        call_site,
        at_stake_s: lost_ns / 1e9,
        paint: Metric::MessagesSent,
        traffic: Some(Measure::Messages),
        ..Finding::default()
    })
}
