//! Expands the traffic that one rank recorded into pairs of ranks, and sums what it sent.

use crate::communication::{Members, Peer, TrafficKey, TrafficKind, TrafficStats};
use crate::frame::FrameData;
use crate::symbols::{Symbol, SymbolId, Symbols};
use crate::table::{Merge, Table};

pub fn members(symbols: &Symbols, group: SymbolId) -> Option<&Members> {
    match symbols.get(group) {
        Symbol::Group(members) => Some(members),
        _ => None,
    }
}

/// Calls `visit` with the sender and receiver of each pair that `rank` recorded as `link`.
fn for_each_pair(symbols: &Symbols, rank: u32, link: &TrafficKey, mut visit: impl FnMut(u32, u32)) {
    let group = |id| members(symbols, id).into_iter().flat_map(Members::iter);
    match link.peer {
        Peer::To(peer) => visit(rank, peer),
        Peer::From(peer) if link.kind == TrafficKind::OneSided => visit(peer, rank),
        Peer::ToGroup(id) => group(id).filter(|&peer| peer != rank).for_each(|peer| visit(rank, peer)),
        Peer::ToLaterMembers(id) => {
            group(id).skip_while(|&peer| peer != rank).skip(1).for_each(|peer| visit(rank, peer))
        }
        Peer::From(_) | Peer::ToExternal | Peer::FromExternal => {}
    }
}

/// The traffic of one kind that `rank` recorded, by sender and receiver.
pub fn recorded_by(
    symbols: &Symbols,
    rank: u32,
    activity: &FrameData,
    kind: TrafficKind,
) -> Table<(u32, u32), TrafficStats> {
    let mut rows = Vec::new();
    for (link, volume) in activity.traffic.iter().filter(|(link, _)| link.kind == kind) {
        for_each_pair(symbols, rank, link, |sender, receiver| rows.push(((sender, receiver), *volume)));
    }
    rows.into_iter().collect()
}

/// All that `rank` sent over `link`.
pub fn sent_for_key(symbols: &Symbols, rank: u32, link: &TrafficKey, volume: &TrafficStats) -> TrafficStats {
    let in_group =
        |id, only_later| members(symbols, id).map_or(0, |group| group.receiver_count(rank, only_later));
    let receivers = match link.peer {
        Peer::To(_) | Peer::ToExternal => 1,
        Peer::ToGroup(id) => in_group(id, false),
        Peer::ToLaterMembers(id) => in_group(id, true),
        Peer::From(_) | Peer::FromExternal => 0,
    };
    TrafficStats {
        messages: volume.messages.saturating_mul(receivers),
        bytes: volume.bytes.saturating_mul(receivers),
        time_ns: volume.time_ns,
    }
}

/// All that a rank sent, of every kind.
pub fn sent(symbols: &Symbols, rank: u32, activity: &FrameData) -> TrafficStats {
    let mut sum = TrafficStats::default();
    activity.traffic.iter().for_each(|(link, volume)| sum.merge(&sent_for_key(symbols, rank, link, volume)));
    sum
}
