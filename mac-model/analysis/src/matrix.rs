//! The communication matrix as a plain table of rank pairs, for exports.
//!
//! A collective is spread over all its pairs here, so the table can have ranks × ranks entries. The dashboard
//! uses [`crate::traffic`] instead, which stays sparse. A slice is a range of steps, with each rank's
//! measurements summed over it.

use std::collections::{BTreeMap, BTreeSet};

use rankscope_model::communication::{Peer, TrafficKind, TrafficStats};
use rankscope_model::rank_traffic::{recorded_by, sent_for_key};
use rankscope_model::symbols::Symbols;
use rankscope_model::table::Table;
use rankscope_store::slice::Slice;

/// Returns all traffic of one kind, keyed by sender and receiver.
pub fn pairs(symbols: &Symbols, slice: &Slice, kind: TrafficKind) -> Table<(u32, u32), TrafficStats> {
    slice.ranks.iter().flat_map(|(&rank, data)| recorded_by(symbols, rank, data, kind)).collect()
}

/// Returns the kinds of traffic that occur in a slice.
pub fn kinds(slice: &Slice) -> Vec<TrafficKind> {
    // A rank's traffic is sorted by kind, with the many point-to-point entries first. So reading backwards up
    // to the first of those finds every kind quickly.
    let mut found = BTreeSet::new();
    for links in slice.ranks.values().map(|own| &own.traffic) {
        for (link, _) in links.iter().rev() {
            found.insert(link.kind);
            if link.kind == TrafficKind::PointToPoint {
                break;
            }
        }
    }
    found.into_iter().collect()
}

/// Returns the kind of traffic that matters most. That is point-to-point, unless another has over twice its bytes.
pub fn main_kind(symbols: &Symbols, slice: &Slice) -> TrafficKind {
    // A few hundred ranks show what all of them do.
    let sample = slice.ranks.iter().step_by(slice.ranks.len().div_ceil(509).max(1));
    let mut bytes = BTreeMap::new();
    for (rank, key, stats) in
        sample.flat_map(|(&rank, data)| data.traffic.iter().map(move |(key, stats)| (rank, key, stats)))
    {
        let is_fetch = key.kind == TrafficKind::OneSided && matches!(key.peer, Peer::From(_));
        let moved = if is_fetch { stats.bytes } else { sent_for_key(symbols, rank, key, stats).bytes } as f64;
        *bytes.entry(key.kind).or_insert(0.0) +=
            if key.kind == TrafficKind::PointToPoint { 2.0 * moved } else { moved };
    }
    bytes
        .into_iter()
        .rev()
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map_or(TrafficKind::PointToPoint, |(kind, _)| kind)
}
