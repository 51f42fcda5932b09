//! The messages to and from each peer since the start. They tell which of a call's requests are still open.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::communication::{Peer, TrafficKey, TrafficKind, TrafficStats};
use rankscope_model::stall::MessageCounts;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::fault::lock;
use crate::record::functions::MpiFunction;
use crate::record::thread::Thread;

type Tallies = FxHashMap<u32, MessageCounts>;

static SWEPT: Mutex<Tallies> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
static HAVE_MISSED_MESSAGES: AtomicBool = AtomicBool::new(false);

/// For a call that is made before the recording starts. Its message may still be under way afterwards.
#[inline(always)]
pub fn note_early_call(function: &MpiFunction) {
    if function.is_point_to_point && !have_missed_messages() {
        HAVE_MISSED_MESSAGES.store(true, Relaxed);
    }
}

#[inline(always)]
pub fn have_missed_messages() -> bool {
    HAVE_MISSED_MESSAGES.load(Relaxed)
}

fn add<'a>(tallies: &mut Tallies, links: impl Iterator<Item = (&'a TrafficKey, &'a TrafficStats)>) {
    for (link, volume) in
        links.filter(|(link, volume)| link.kind == TrafficKind::PointToPoint && volume.messages > 0)
    {
        match link.peer {
            Peer::To(rank) => tallies.entry(rank).or_default().sent += volume.messages,
            Peer::From(rank) => tallies.entry(rank).or_default().received += volume.messages,
            _ => {}
        }
    }
}

/// For links that leave the lanes.
pub fn keep<'a>(links: impl Iterator<Item = (&'a TrafficKey, &'a TrafficStats)>) {
    add(&mut lock(&SWEPT), links);
}

/// In order of peer.
pub fn so_far(threads: &[&Thread]) -> Vec<(u32, MessageCounts)> {
    let mut tallies = lock(&SWEPT).clone();
    threads.iter().for_each(|thread| add(&mut tallies, thread.visit().links.iter()));
    let mut tallies = Vec::from_iter(tallies);
    tallies.sort_by_key(|(peer, _)| *peer);
    tallies
}
