//! Turns the traffic rows that one rank recorded into sender-receiver pairs and into totals sent.
//!
//! A rank records a collective as a single row whose peer is a whole group, so that its table stays small. The
//! functions here expand such rows for the traffic matrix and for the "bytes sent" metric.

use crate::communication::{Members, Peer, TrafficKey, TrafficKind, TrafficStats};
use crate::frame::FrameData;
use crate::symbols::{Symbol, SymbolId, Symbols};
use crate::table::{Merge, Table};

/// Returns the world ranks of `group`, or `None` if that symbol is not a group.
pub fn members(symbols: &Symbols, group: SymbolId) -> Option<&Members> {
    match symbols.get(group) {
        Symbol::Group(members) => Some(members),
        _ => None,
    }
}

/// Calls `visit` with the sender and the receiver of each pair that the row `key` of `rank` stands for. Receives
/// are skipped because their senders record them too. A one-sided fetch is visited, because only its origin rank
/// records it.
fn for_each_pair(symbols: &Symbols, rank: u32, key: &TrafficKey, mut visit: impl FnMut(u32, u32)) {
    let group = |id| members(symbols, id).into_iter().flat_map(Members::iter);
    match key.peer {
        Peer::To(peer) => visit(rank, peer),
        Peer::From(peer) if key.kind == TrafficKind::OneSided => visit(peer, rank),
        Peer::ToGroup(id) => group(id).filter(|&peer| peer != rank).for_each(|peer| visit(rank, peer)),
        Peer::ToLaterMembers(id) => {
            group(id).skip_while(|&peer| peer != rank).skip(1).for_each(|peer| visit(rank, peer))
        }
        Peer::From(_) | Peer::ToExternal | Peer::FromExternal => {}
    }
}

/// Returns the traffic of one kind that `rank` recorded, keyed by sender and receiver.
pub fn recorded_by(
    symbols: &Symbols,
    rank: u32,
    data: &FrameData,
    kind: TrafficKind,
) -> Table<(u32, u32), TrafficStats> {
    let mut rows = Vec::new();
    for (key, stats) in data.traffic.iter().filter(|(key, _)| key.kind == kind) {
        for_each_pair(symbols, rank, key, |sender, receiver| rows.push(((sender, receiver), *stats)));
    }
    rows.into_iter().collect()
}

/// Returns how many processes receive what `rank` has recorded under `peer`. That is none for a message that it has received.
pub fn receiver_count(symbols: &Symbols, rank: u32, peer: Peer) -> u64 {
    let in_group =
        |id, only_later| members(symbols, id).map_or(0, |group| group.receiver_count(rank, only_later));
    match peer {
        Peer::To(_) | Peer::ToExternal => 1,
        Peer::ToGroup(id) => in_group(id, false),
        Peer::ToLaterMembers(id) => in_group(id, true),
        Peer::From(_) | Peer::FromExternal => 0,
    }
}

/// Returns what `rank` sent in one row of its traffic table, summed over all receivers of that row.
pub fn sent_for_key(symbols: &Symbols, rank: u32, key: &TrafficKey, stats: &TrafficStats) -> TrafficStats {
    let receivers = receiver_count(symbols, rank, key.peer);
    TrafficStats {
        messages: stats.messages.saturating_mul(receivers),
        bytes: stats.bytes.saturating_mul(receivers),
        time_ns: stats.time_ns,
    }
}

/// Returns everything that `rank` sent: point-to-point, one-sided and collective.
pub fn sent(symbols: &Symbols, rank: u32, data: &FrameData) -> TrafficStats {
    let mut sum = TrafficStats::default();
    data.traffic.iter().for_each(|(key, stats)| sum.merge(&sent_for_key(symbols, rank, key, stats)));
    sum
}
