//! Counts the point-to-point messages to and from each peer since the recording began.
//!
//! When a rank is blocked, the watchdog reports these totals, which show whether a message is still in transit.
//!
//! The *watchdog* is the thread that reports what a stalled rank waits for. A *frame* is what the rank did over a
//! range of steps or of time.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::communication::{Peer, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::stall::MessageCounts;
use rankscope_model::table::Table;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::guard::lock;
use crate::mpi_function::MpiFunction;

/// Message counts by the peer's rank in `MPI_COMM_WORLD`.
type PeerCounts = FxHashMap<u32, MessageCounts>;

/// The counts of the messages up to the last cut that has been built into a frame.
static COLLECTED: Mutex<PeerCounts> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
static HAVE_MISSED_MESSAGES: AtomicBool = AtomicBool::new(false);

/// Notes an MPI call made before the recording starts. Its message is not counted, and may still be in transit.
#[inline(always)]
pub(crate) fn note_early_call(function: &MpiFunction) {
    if function.is_point_to_point && !have_missed_messages() {
        HAVE_MISSED_MESSAGES.store(true, Relaxed);
    }
}

/// Whether point-to-point calls were made before the recording, so that the counts cannot be trusted.
#[inline(always)]
pub fn have_missed_messages() -> bool {
    HAVE_MISSED_MESSAGES.load(Relaxed)
}

/// Adds the point-to-point rows of a traffic table to the counts.
pub(crate) fn add(traffic: &Table<TrafficKey, TrafficStats>) {
    let mut counts = lock(&COLLECTED);
    for (key, stats) in traffic.iter().filter(|(key, _)| key.kind == TrafficKind::PointToPoint) {
        match key.peer {
            Peer::To(rank) => counts.entry(rank).or_default().sent += stats.messages,
            Peer::From(rank) => counts.entry(rank).or_default().received += stats.messages,
            _ => {}
        }
    }
}

/// Returns the messages to and from each peer up to the last cut that has been built, sorted by peer.
pub fn sorted() -> Vec<(u32, MessageCounts)> {
    let mut counts = Vec::from_iter(lock(&COLLECTED).clone());
    counts.sort_by_key(|(peer, _)| *peer);
    counts
}
