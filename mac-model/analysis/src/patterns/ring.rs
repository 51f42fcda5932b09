//! Recognises messages that go round most ranks in one direction.
//!
//! It searches the channels (the messages of one task and call site) that no other pattern has explained. A
//! task is a named, timed region of the application.

use super::channels::{self, Channel, Channels, Key};
use super::pattern::Pattern;

/// Finds a ring, and marks its channels as explained. If messages also go round the other way, they are part
/// of a halo exchange instead.
pub(super) fn detect(channels: &mut Channels) -> Option<Pattern> {
    let sparse: Vec<&Channel> = channels.unexplained().filter(|channel| !channel.edges.is_empty()).collect();
    let pairs = |channel: &Channel| channel.edges.iter().map(|edge| (edge.from, edge.to)).collect::<Vec<_>>();
    // Each channel is tried alone, and then all together, since the rank that starts a token often sends from
    // a call site of its own.
    let (keys, ranks) = sparse.chunks(1).chain([&sparse[..]]).find_map(|some| {
        let keys: Vec<Key> = some.iter().map(|channel| channel.key).collect();
        let mut pairs: Vec<_> = some.iter().flat_map(|channel| pairs(channel)).collect();
        pairs.sort_unstable();
        pairs.dedup();
        let is_mutual = |&(from, to): &(u32, u32)| {
            channels
                .flows
                .from(to)
                .any(|(peer, link, _)| peer == from && !channels.explained.contains(&channels::key(link)))
        };
        let is_ring = channels.are_most(pairs.len()) && is_cycle(&pairs) && !pairs.iter().all(is_mutual);
        is_ring.then_some((keys, pairs.len()))
    })?;
    channels.explained.extend(keys);
    Some(Pattern::Ring { ranks })
}

/// Returns whether the sorted pairs of sender and receiver form a single cycle.
fn is_cycle(pairs: &[(u32, u32)]) -> bool {
    let next = |&from: &u32| pairs.binary_search_by_key(&from, |pair| pair.0).ok().map(|at| pairs[at].1);
    let Some(&(first, second)) = pairs.first() else { return false };
    let back = std::iter::successors(Some(second), next).take(pairs.len()).position(|vertex| vertex == first);
    back == Some(pairs.len() - 1)
}
