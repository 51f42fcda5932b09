//! The communication matrix: traffic spread over pairs of ranks, only when asked for.

use std::collections::BTreeSet;

use crate::communication::{Kind, Link, Members, Peer, Volume};
use crate::frame::Activity;
use crate::slice::Slice;
use crate::symbols::{Id, Symbol, Symbols};
use crate::table::{Merge, Table};

pub(crate) fn members(symbols: &Symbols, group: Id) -> Option<&Members> {
    match symbols.get(group) {
        Symbol::Group(members) => Some(members),
        _ => None,
    }
}

/// Calls `visit` with the sender and receiver of each pair that `rank` recorded as `link`.
fn for_each_pair(symbols: &Symbols, rank: u32, link: &Link, mut visit: impl FnMut(u32, u32)) {
    let group = |id| members(symbols, id).into_iter().flat_map(Members::iter);
    match link.peer {
        Peer::To(peer) => visit(rank, peer),
        Peer::From(peer) if link.kind == Kind::OneSided => visit(peer, rank),
        Peer::ToGroup(id) => group(id).filter(|&peer| peer != rank).for_each(|peer| visit(rank, peer)),
        Peer::ToLater(id) => {
            group(id).skip_while(|&peer| peer != rank).skip(1).for_each(|peer| visit(rank, peer))
        }
        Peer::From(_) | Peer::ToExternal | Peer::FromExternal => {}
    }
}

/// The traffic of one kind that `rank` recorded, by sender and receiver.
pub fn recorded_by(
    symbols: &Symbols,
    rank: u32,
    activity: &Activity,
    kind: Kind,
) -> Table<(u32, u32), Volume> {
    let mut rows = Vec::new();
    for (link, volume) in activity.links.iter().filter(|(link, _)| link.kind == kind) {
        for_each_pair(symbols, rank, link, |sender, receiver| rows.push(((sender, receiver), *volume)));
    }
    rows.into_iter().collect()
}

/// All traffic of one kind, by sender and receiver.
pub fn pairs(symbols: &Symbols, slice: &Slice, kind: Kind) -> Table<(u32, u32), Volume> {
    slice.ranks.iter().flat_map(|(&rank, activity)| recorded_by(symbols, rank, activity, kind)).collect()
}

/// All that `rank` sent over `link`.
pub fn sent_over(symbols: &Symbols, rank: u32, link: &Link, volume: &Volume) -> Volume {
    let in_group = |id, only_later| members(symbols, id).map_or(0, |group| group.receivers(rank, only_later));
    let receivers = match link.peer {
        Peer::To(_) | Peer::ToExternal => 1,
        Peer::ToGroup(id) => in_group(id, false),
        Peer::ToLater(id) => in_group(id, true),
        Peer::From(_) | Peer::FromExternal => 0,
    };
    Volume {
        messages: volume.messages.saturating_mul(receivers),
        bytes: volume.bytes.saturating_mul(receivers),
        time_ns: volume.time_ns,
    }
}

/// All that a rank sent, of every kind.
pub fn sent(symbols: &Symbols, rank: u32, activity: &Activity) -> Volume {
    let mut sum = Volume::default();
    activity.links.iter().for_each(|(link, volume)| sum.merge(&sent_over(symbols, rank, link, volume)));
    sum
}

/// The kinds of traffic that occur in a slice.
pub fn kinds(slice: &Slice) -> Vec<Kind> {
    // Links are sorted by kind, and few come after those between two points.
    let mut found = BTreeSet::new();
    for links in slice.ranks.values().map(|own| &own.links) {
        for (link, _) in links.iter().rev() {
            found.insert(link.kind);
            if link.kind == Kind::PointToPoint {
                break;
            }
        }
    }
    found.into_iter().collect()
}
