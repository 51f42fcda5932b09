//! Puts the nodes' streams of records together again from their parcels, on rank 0's writer thread.
//!
//! A parcel is a piece of one node's stream. It may come through the tree, through the relay file or through both,
//! and those of one route may overtake those of the other.

use std::collections::BTreeMap;
use std::time::Instant;

use crate::outbox::STANDSTILL;
use crate::parcel::Parcel;

/// The relay file is not read for a node that has this many bytes waiting behind a gap in its stream.
const MAX_EARLY_BYTES: usize = 1 << 20;

/// One node's stream.
struct Stream {
    /// The length of the stream so far.
    bytes: u64,
    /// The start of a record that is not whole yet.
    unfinished: Vec<u8>,
    /// The parcels that lie beyond a gap, by their offset.
    early: BTreeMap<u64, Vec<u8>>,
    /// When the tree last brought a parcel of the node, or `None` once the node has nothing more to send.
    heard_at: Option<Instant>,
}

/// The stream of each node, by the node's number.
pub(super) struct Streams(Vec<Stream>);

impl Streams {
    pub(super) fn new(nodes: u32, now: Instant) -> Self {
        let stream =
            |_| Stream { bytes: 0, unfinished: Vec::new(), early: BTreeMap::new(), heard_at: Some(now) };
        Self((0..nodes).map(stream).collect())
    }

    /// Takes in the parcels of `message`, and appends the records that they complete to `records`. `received_at` is
    /// when the tree brought the message, or `None` if it is from the relay file.
    pub(super) fn add(&mut self, message: &[u8], received_at: Option<Instant>, records: &mut Vec<u8>) {
        for Parcel { node, offset, is_last, bytes } in Parcel::all_in(message) {
            let Some(stream) = self.0.get_mut(node as usize) else { continue };
            stream.heard_at = stream.heard_at.filter(|_| !is_last).map(|at| received_at.unwrap_or(at));
            // The tree keeps the order, so a gap before one of its parcels is from an MPI error, and will stay.
            let may_wait = offset > stream.bytes && received_at.is_none();
            if (offset == stream.bytes || may_wait) && !bytes.is_empty() {
                stream.early.insert(offset, bytes.into());
            }
            while let Some(mut next) = stream.early.remove(&stream.bytes) {
                stream.bytes += next.len() as u64;
                stream.unfinished.append(&mut next);
            }
            rankscope_format::move_whole_records(&mut stream.unfinished, records);
        }
    }

    /// Returns the nodes whose way through the tree stands still at `now`, so that they use the relay file. Rank 0's
    /// own node needs neither.
    pub(super) fn held_up(&self, now: Instant) -> Vec<u32> {
        let is_held_up = |stream: &Stream| {
            stream.heard_at.is_some_and(|at| now.saturating_duration_since(at) >= STANDSTILL)
                && stream.early.values().map(Vec::len).sum::<usize>() < MAX_EARLY_BYTES
        };
        (0..).zip(&self.0).skip(1).filter(|(_, stream)| is_held_up(stream)).map(|(node, _)| node).collect()
    }
}

#[cfg(test)]
mod tests {
    use rankscope_model::record::{Metadata, Record};

    use super::*;
    use crate::outbox::Outbox;

    /// Returns the records of a node, and each of their parcels as a message of its own.
    fn parcels_of(node: u32) -> (Vec<u8>, Vec<Vec<u8>>) {
        let (mut outbox, mut all) = (Outbox::new(node), Vec::new());
        for length in [10, 100_000, 0, 40_000] {
            let (value, mut record) = ("x".repeat(length), Vec::new());
            let metadata = Record::Metadata(Metadata { rank: node, key: length.to_string(), value });
            rankscope_format::encode(&metadata, &mut record).unwrap();
            outbox.add_records(&record);
            outbox.add_empty_parcel(false);
            all.extend(record);
        }
        (all, (0..).map_while(|from| Some(outbox.message(from, 0)?.0)).collect())
    }

    #[test]
    fn parcels_that_come_twice_and_in_any_order_give_each_record_once_and_in_order() {
        let (expected, parcels) = parcels_of(1);
        for seed in 0..50 {
            let mut arrivals = [parcels.clone(), parcels.clone()].concat();
            fastrand::Rng::with_seed(seed).shuffle(&mut arrivals);
            let (mut streams, mut records) = (Streams::new(2, Instant::now()), Vec::new());
            arrivals.iter().for_each(|message| streams.add(message, None, &mut records));
            assert!(records == expected && streams.0[1].early.is_empty(), "seed {seed}");
        }
    }

    #[test]
    fn a_node_is_held_up_from_when_the_tree_is_silent_until_it_moves_or_the_node_ends() {
        let start = Instant::now();
        let (mut streams, later, mut records) = (Streams::new(4, start), start + 2 * STANDSTILL, Vec::new());
        assert_eq!((streams.held_up(start), streams.held_up(later)), (vec![], vec![1, 2, 3]));
        let empty = |node, is_last| Parcel { node, offset: 0, is_last, bytes: &[] }.encode();
        streams.add(&empty(1, false), Some(later), &mut records);
        streams.add(&empty(2, false), None, &mut records);
        streams.add(&empty(3, true), None, &mut records);
        assert_eq!(streams.held_up(later), [2]);
    }
}
