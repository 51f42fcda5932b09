//! Ranks that talk a lot, but sit on different nodes.

use std::sync::Arc;

use rankscope_config::view::Measure;
use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;
use rankscope_model::text::{bytes, duration, percent};
use rustc_hash::FxHashMap;

use super::{AnalysisContext, Finding};
use crate::flows::has_neighbourhoods;
use crate::placement;
use crate::placement::Gain;

/// A new placement is worth a word if it keeps this share of the off-node bytes within the nodes,
const LEAST_CUT: f64 = 0.25;
/// and this share of all bytes,
const LEAST_OF_ALL: f64 = 0.1;
/// and if this share of the time is at stake.
const LEAST_STAKE: f64 = 0.01;
const MOST_RANKS: usize = 16;

pub fn find(case: &AnalysisContext<'_>) -> Option<Finding> {
    let mut times = off_node_times(case)?;
    let mean_ns = times.iter().map(|it| it.1).sum::<f64>() / times.len() as f64;
    if mean_ns < LEAST_STAKE * case.elapsed_ns {
        return None;
    }
    let (gain @ Gain { all, present, predicted }, is_exact) = placement::estimate(case.run, case.slice);
    let [all, present, predicted] = [all, present, predicted].map(|count| count as f64);
    let at_stake_ns = (mean_ns * gain.reduction()).min(case.elapsed_ns);
    if gain.reduction() < LEAST_CUT
        || present - predicted < LEAST_OF_ALL * all
        || at_stake_ns < LEAST_STAKE * case.elapsed_ns
    {
        return None;
    }
    times.sort_by(|a, b| b.1.total_cmp(&a.1));
    let about = if is_exact { "" } else { "about " };
    Some(Finding {
        kind: "placement",
        ranks: times.iter().filter(|it| it.1 > 0.0).take(MOST_RANKS).map(|it| it.0).collect(),
        message: format!(
            "Ranks that talk are placed apart: {} of their bytes leave the node, where {about}{} would do.",
            percent(present / all),
            percent(predicted / all)
        ),
        detail: format!(
            "The placement from `rankscope export --format rankfile` would save up to {} of the time.",
            percent(at_stake_ns / case.elapsed_ns)
        ),
        evidence: vec![
            format!(
                "{} of {} pass between nodes, and {about}{} would with the advice.",
                bytes(present),
                bytes(all),
                bytes(predicted)
            ),
            format!("The mean rank spends {} on messages between nodes.", duration(mean_ns)),
        ],
        at_stake_s: at_stake_ns / 1e9,
        paint: Metric::Mpi,
        traffic: Some(Measure::Bytes),
        ..Finding::default()
    })
}

/// No network is taken to be slower, so what messages take beyond this is waiting.
pub(super) fn slowest_transfer_ns(messages: f64, bytes: f64) -> f64 {
    100_000.0 * messages + 10.0 * bytes
}

/// Each rank's time on messages to and from other nodes. `None` on one node.
fn off_node_times(case: &AnalysisContext<'_>) -> Option<Vec<(u32, f64)>> {
    let nodes: FxHashMap<u32, u32> =
        case.run.ranks.iter().map(|(&rank, history)| (rank, history.placement.node)).collect();
    let any = nodes.values().next()?;
    nodes.values().find(|&node| node != any)?;
    let with_collectives = has_neighbourhoods(case.run);
    let time = |(&rank, activity): (&u32, &Arc<FrameData>)| {
        let (home, mut spent_ns, mut most_ns) = (nodes.get(&rank), 0.0, 0.0);
        for (link, volume) in activity
            .traffic
            .iter()
            .filter(|(link, _)| with_collectives || link.kind != TrafficKind::Collective)
        {
            if matches!(link.peer, Peer::To(peer) | Peer::From(peer) if nodes.get(&peer) != home) {
                spent_ns += volume.time_ns as f64;
                most_ns += slowest_transfer_ns(volume.messages as f64, volume.bytes as f64);
            }
        }
        (rank, f64::min(spent_ns, most_ns))
    };
    Some(case.slice.ranks.iter().map(time).collect::<Vec<_>>()).filter(|times| !times.is_empty())
}
