//! The communication matrix as a plain table of rank pairs, for exports.
//!
//! A collective is spread over all its pairs here, so the table can have ranks × ranks entries. The dashboard
//! uses [`crate::traffic`] instead, which stays sparse. A slice is a range of steps, with each rank's
//! measurements summed over it.

use std::collections::BTreeSet;

use rankscope_model::communication::{TrafficKind, TrafficStats};
use rankscope_model::rank_traffic::recorded_by;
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
