//! Ranks in a call as world ranks. The world and its duplicates need no look-up and no lock.

use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use mpi::ffi::MPI_Comm;
use rankscope_model::communication::Peer;
use rankscope_runtime::mpi_events::hash_index;

use crate::arguments::{Arguments, Handle, Word};
use crate::peers::Peers;
use crate::spec::Role;

const BITS: u32 = 6;
/// Handles of communicators that have the world's ranks in order, by their hash.
static LIKE_WORLD: [AtomicUsize; 1 << BITS] = [const { AtomicUsize::new(0) }; _];

/// The peers of the first of those.
static WORLD: OnceLock<Arc<Peers>> = OnceLock::new();

#[inline(always)]
fn place(comm: Word) -> &'static AtomicUsize {
    &LIKE_WORLD[hash_index(comm as u64, BITS)]
}

/// For a communicator that is being freed.
pub fn forget(comm: Word) {
    let _ = place(comm).compare_exchange(comm, 0, Relaxed, Relaxed);
}

/// `None` for the world's.
#[derive(Clone)]
pub struct Ranks(pub Option<Arc<Peers>>);

impl Ranks {
    /// Those of the communicator that a call has just used with success.
    #[inline(always)]
    pub fn of(arguments: &Arguments<'_>) -> Option<Self> {
        let comm: MPI_Comm = arguments.handle(Role::Comm)?;
        Some(if place(comm.key()).load(Relaxed) == comm.key() { Self(None) } else { Self::look_up(comm) })
    }

    #[cold]
    fn look_up(comm: MPI_Comm) -> Self {
        let peers = Peers::of_comm(comm);
        if peers.are_the_world() {
            WORLD.get_or_init(|| peers);
            place(comm.key()).store(comm.key(), Relaxed);
            return Self(None);
        }
        Self(Some(peers))
    }

    /// Their neighbours may be those of another communicator.
    #[inline(always)]
    pub fn peers(&self) -> &Peers {
        self.0.as_ref().unwrap_or_else(|| WORLD.wait())
    }

    /// `None` for `MPI_PROC_NULL` and its like, which are negative.
    #[inline(always)]
    pub fn to(&self, rank: c_int) -> Option<Peer> {
        match &self.0 {
            None => rank.try_into().ok().map(Peer::To),
            Some(peers) => {
                std::hint::cold_path();
                peers.to(rank)
            }
        }
    }

    #[inline(always)]
    pub fn from(&self, rank: c_int) -> Option<Peer> {
        match &self.0 {
            None => rank.try_into().ok().map(Peer::From),
            Some(peers) => {
                std::hint::cold_path();
                peers.from(rank)
            }
        }
    }
}
