//! The communication matrix: traffic spread over pairs of ranks, only when asked for.

use std::collections::BTreeSet;

use rankscope_model::communication::{TrafficKind, TrafficStats};
use rankscope_model::rank_traffic::recorded_by;
use rankscope_model::symbols::Symbols;
use rankscope_model::table::Table;
use rankscope_store::slice::Slice;

/// All traffic of one kind, by sender and receiver.
pub fn pairs(symbols: &Symbols, slice: &Slice, kind: TrafficKind) -> Table<(u32, u32), TrafficStats> {
    slice.ranks.iter().flat_map(|(&rank, activity)| recorded_by(symbols, rank, activity, kind)).collect()
}

/// The kinds of traffic that occur in a slice.
pub fn kinds(slice: &Slice) -> Vec<TrafficKind> {
    // Links are sorted by kind, and few come after those between two points.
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
