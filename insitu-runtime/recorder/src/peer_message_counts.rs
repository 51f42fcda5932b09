//! The messages to and from each peer since the start. They tell which of a call's requests are still open.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::communication::{Peer, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::stall::MessageCounts;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::guard::lock;
use crate::mpi_function::MpiFunction;

pub(crate) type PeerCounts = FxHashMap<u32, MessageCounts>;

static COLLECTED: Mutex<PeerCounts> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
static HAVE_MISSED_MESSAGES: AtomicBool = AtomicBool::new(false);

/// For a call that is made before the recording starts. Its message may still be under way afterwards.
#[inline(always)]
pub(crate) fn note_early_call(function: &MpiFunction) {
    if function.is_point_to_point && !have_missed_messages() {
        HAVE_MISSED_MESSAGES.store(true, Relaxed);
    }
}

#[inline(always)]
pub fn have_missed_messages() -> bool {
    HAVE_MISSED_MESSAGES.load(Relaxed)
}

pub(crate) fn add<'a>(
    counts: &mut PeerCounts,
    traffic: impl Iterator<Item = (&'a TrafficKey, &'a TrafficStats)>,
) {
    for (key, stats) in
        traffic.filter(|(key, stats)| key.kind == TrafficKind::PointToPoint && stats.messages > 0)
    {
        match key.peer {
            Peer::To(rank) => counts.entry(rank).or_default().sent += stats.messages,
            Peer::From(rank) => counts.entry(rank).or_default().received += stats.messages,
            _ => {}
        }
    }
}

/// For links that leave the lanes.
pub(crate) fn add_collected<'a>(traffic: impl Iterator<Item = (&'a TrafficKey, &'a TrafficStats)>) {
    add(&mut lock(&COLLECTED), traffic);
}

/// Returns the counts of all messages that have been collected into frames.
pub(crate) fn collected() -> PeerCounts {
    lock(&COLLECTED).clone()
}
