//! Detects ranks that exchange many bytes but run on different nodes.
//!
//! The saving is an upper bound: the time on messages between nodes, averaged over the ranks, times the share
//! of those bytes that a better placement would keep within a node.

use std::sync::Arc;

use rankscope_config::view::Measure;
use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;
use rustc_hash::FxHashMap;

use super::context::AnalysisContext;
use super::finding::{Finding, Problem};
use crate::flows::has_neighbourhood_collectives;
use crate::placement;

/// A new placement is worth a rerun only if it removes this share of the bytes between nodes.
const MIN_REDUCTION: f64 = 0.25;
/// Those bytes must also be this share of all bytes, or the placement is already good.
const MIN_SHARE_OF_ALL_BYTES: f64 = 0.1;
/// The saving must be this share of the elapsed time. It is low because bytes are exact, and free of noise.
const MIN_SAVING_SHARE: f64 = 0.01;
/// The finding names at most this many ranks, since nearly all are affected.
const MAX_NAMED_RANKS: usize = 16;
/// No network is assumed to need longer than this for a message. Time beyond that is waiting, not transfer.
const MAX_MESSAGE_NS: f64 = 100_000.0;
/// The same bound for each byte of a message.
const MAX_BYTE_NS: f64 = 10.0;

pub(super) fn detect<'a>(context: &AnalysisContext<'a>) -> Option<Finding<'a>> {
    let mut times = off_node_times(context)?;
    let off_node_ns = times.iter().map(|&(_, ns)| ns).sum::<f64>() / times.len() as f64;
    let min_saving_ns = MIN_SAVING_SHARE * context.elapsed_ns;
    if off_node_ns < min_saving_ns {
        return None;
    }
    let (gain, is_exact) = placement::estimate(context.run, context.slice);
    let saving_ns = (off_node_ns * gain.reduction()).min(context.elapsed_ns);
    if gain.reduction() < MIN_REDUCTION
        || (gain.present as f64 - gain.predicted as f64) < MIN_SHARE_OF_ALL_BYTES * gain.all as f64
        || saving_ns < min_saving_ns
    {
        return None;
    }
    times.sort_by(|a, b| b.1.total_cmp(&a.1));
    let ranks =
        times.iter().filter(|&&(_, ns)| ns > 0.0).take(MAX_NAMED_RANKS).map(|&(rank, _)| rank).collect();
    Some(Finding {
        paint: Metric::Mpi,
        traffic: Some(Measure::Bytes),
        ..Finding::new(Problem::Placement { gain, is_exact, off_node_ns }, ranks, saving_ns)
    })
}

/// Returns the longest that transferring these messages could take.
pub(super) fn max_transfer_ns(messages: f64, bytes: f64) -> f64 {
    MAX_MESSAGE_NS * messages + MAX_BYTE_NS * bytes
}

/// Returns each rank's time on messages to and from other nodes, or `None` if the run has one node or no
/// data.
fn off_node_times(context: &AnalysisContext<'_>) -> Option<Vec<(u32, f64)>> {
    let nodes: FxHashMap<u32, u32> =
        context.run.ranks.iter().map(|(&rank, history)| (rank, history.placement.node)).collect();
    let first = nodes.values().next()?;
    if nodes.values().all(|node| node == first) || context.slice.ranks.is_empty() {
        return None;
    }
    let with_collectives = has_neighbourhood_collectives(context.run);
    let time = |(&rank, data): (&u32, &Arc<FrameData>)| {
        let (own_node, mut spent_ns, mut max_ns) = (nodes.get(&rank), 0.0, 0.0);
        for (link, stats) in
            data.traffic.iter().filter(|(link, _)| with_collectives || link.kind != TrafficKind::Collective)
        {
            if matches!(link.peer, Peer::To(peer) | Peer::From(peer) if nodes.get(&peer) != own_node) {
                spent_ns += stats.time_ns as f64;
                max_ns += max_transfer_ns(stats.messages as f64, stats.bytes as f64);
            }
        }
        (rank, f64::min(spent_ns, max_ns))
    };
    Some(context.slice.ranks.iter().map(time).collect())
}
