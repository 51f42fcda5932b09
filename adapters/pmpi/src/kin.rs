//! What tells a communicator from others of the same members, on all of them alike and with no message.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::hash::BuildHasher;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use mpi::ffi::{self, MPI_Comm};
use rankscope_model::communication::Members;
use rankscope_model::stall::CollectiveHistory;
use rankscope_runtime::mpi_events::{SpinLock, hash_index};
use rustc_hash::FxBuildHasher;

use crate::arguments::{Arguments, Handle, Word};
use crate::peers::Peers;
use crate::ranks::Ranks;
use crate::spec::{Family, Role, Spec};
use crate::transfer::comm_peers;

const REMEMBERED: usize = 8;
const BITS: u32 = 6;
/// In place of a handle, while the rest of its shortcut is written.
const CLAIMED: Word = Word::MAX;

/// From the handle of a communicator like the world to its kin, with no lock. Each keeps its place until it is freed.
static SHORTCUTS: [(AtomicUsize, AtomicPtr<Kin>); 1 << BITS] =
    [const { (AtomicUsize::new(0), AtomicPtr::new(std::ptr::null_mut())) }; _];
/// The last that were freed. Other ranks may still wait in a call on one.
static FREED: SpinLock<VecDeque<Arc<Peers>>> = SpinLock::new(VecDeque::new());

/// MPI has a communicator's collective calls made one at a time, so the counts need no lock.
#[derive(Default)]
pub struct Kin {
    /// Its handle in Fortran. `None` for a window.
    pub fortran: Option<c_int>,
    /// Made of its parent's and its place among that one's children. 0 if its birth was not seen.
    lineage: AtomicU64,
    children: AtomicU64,
    collectives: AtomicU64,
    marks: AtomicU64,
    sorted: OnceLock<Members>,
}

fn next(count: &AtomicU64) -> u64 {
    let before = count.load(Relaxed);
    count.store(before + 1, Relaxed);
    before
}

/// Equal for collective calls that match, and seldom for others.
pub fn mark(spec: &Spec, root: c_int) -> u8 {
    (spec.family as u8).wrapping_add((root as u8).wrapping_mul(37))
}

impl Kin {
    pub fn of_fortran(handle: c_int) -> Self {
        Self { fortran: Some(handle), ..Self::default() }
    }

    pub fn lineage(&self) -> u64 {
        self.lineage.load(Relaxed)
    }

    pub fn collectives(&self) -> u64 {
        self.collectives.load(Relaxed)
    }

    /// Returns how many went before.
    fn count(&self, arguments: &Arguments<'_>) -> u64 {
        let mark = mark(arguments.spec, arguments.int(Role::Root).unwrap_or(0));
        self.marks.store(self.marks.load(Relaxed) << 8 | u64::from(mark), Relaxed);
        next(&self.collectives)
    }
}

impl Peers {
    /// In rising order, which makes them brief.
    pub fn sorted(&self) -> &Members {
        self.kin.sorted.get_or_init(|| {
            let mut ranks: Vec<u32> =
                (0..self.size as c_int).filter_map(|rank| self.world_rank(rank)?).collect();
            ranks.sort_unstable();
            ranks.into_iter().collect()
        })
    }

    /// The children of one split share their lineage, but not this.
    pub fn identity(&self) -> u64 {
        FxBuildHasher.hash_one((self.kin.lineage(), self.sorted()))
    }
}

/// After a successful collective call among these `ranks`. Returns how many went before it.
pub fn count_collective(arguments: &Arguments<'_>, ranks: &Ranks) -> Option<u64> {
    if let Some(peers) = &ranks.0 {
        return Some(peers.kin.count(arguments));
    }
    let comm: MPI_Comm = arguments.handle(Role::Comm)?;
    let (handle, kin) = &SHORTCUTS[hash_index(comm.key() as u64, BITS)];
    if handle.load(Acquire) == comm.key() {
        // SAFETY: the cache keeps it until the communicator is freed, which cannot be during a call on it.
        return Some(unsafe { &*kin.load(Relaxed) }.count(arguments));
    }
    let peers = Peers::of_comm(comm);
    if handle.compare_exchange(0, CLAIMED, Acquire, Relaxed).is_ok() {
        kin.store(std::ptr::from_ref(&peers.kin).cast_mut(), Relaxed);
        handle.store(comm.key(), Release);
    }
    Some(peers.kin.count(arguments))
}

/// Whether the function makes communicators, or is collective without moving data.
#[inline]
pub fn is_concerned(spec: &Spec) -> bool {
    spec.has(Role::NewComm)
        || (spec.family == Family::Timed && spec.has(Role::Comm) && !spec.has(Role::Source))
}

/// After a successful call of one. The watchdog cannot ask MPI who is in a communicator, and the very first
/// call on it may be the one that hangs.
pub fn note(arguments: &Arguments<'_>) {
    let lineage = comm_peers(arguments)
        .inspect(|parent| _ = parent.kin.count(arguments))
        .map_or(0, |parent| FxBuildHasher.hash_one((parent.kin.lineage(), next(&parent.kin.children) + 1)));
    // SAFETY: it is a constant.
    let null = unsafe { ffi::RSMPI_COMM_NULL };
    if let Some(comm) = arguments.handle_at::<MPI_Comm>(Role::NewComm, 0).filter(|&comm| comm != null) {
        Peers::of_comm(comm).kin.lineage.store(lineage, Relaxed);
    }
}

pub fn note_death(comm: Word, peers: Arc<Peers>) {
    let _ = SHORTCUTS[hash_index(comm as u64, BITS)].0.compare_exchange(comm, 0, Release, Relaxed);
    let mut freed = FREED.lock();
    freed.push_front(peers);
    freed.truncate(REMEMBERED);
}

/// The busiest come first.
pub fn pasts() -> Vec<CollectiveHistory> {
    let freed = FREED.lock().clone();
    let past = |peers: Arc<Peers>| CollectiveHistory {
        communicator: peers.identity(),
        calls: peers.kin.collectives(),
        signatures: peers.kin.marks.load(Relaxed),
    };
    let mut pasts: Vec<_> =
        Peers::known().into_iter().map(|(_, peers)| peers).chain(freed).map(past).collect();
    pasts.sort_by_key(|past| (std::cmp::Reverse(past.calls), past.communicator));
    pasts
}
