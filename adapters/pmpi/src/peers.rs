//! The world ranks behind a communicator or a window.
//!
//! Handles get reused, so each cached one carries an attribute whose deletion drops it from the cache.
//! That works however the object is freed.

use std::collections::hash_map::Entry;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, LazyLock, OnceLock};

use mpi::ffi::{self, MPI_Comm, MPI_Group, MPI_Win};
use rankscope_model::communication::Peer;
use rankscope_model::symbols::SymbolId;
use rankscope_runtime::mpi_events;
use rankscope_runtime::mpi_events::SpinLock;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::arguments::{Handle, Word};
use crate::constants::IS_OPEN_MPI;
use crate::kin::{self, Kin};
use crate::{groups, ranks};

/// The processes that ranks in a call refer to: for an intercommunicator, the remote group.
#[derive(Default)]
pub struct Peers {
    pub size: usize,
    pub local_size: usize,
    /// Our own rank, unless this is an intercommunicator.
    pub own: Option<usize>,
    /// How many are outside our world.
    pub external: usize,
    /// `None` if they are the world's, in order. An external one is negative.
    world_ranks: Option<Vec<c_int>>,
    group: OnceLock<SymbolId>,
    neighbours: OnceLock<Vec<c_int>>,
    pub kin: Kin,
}

/// Communicators and windows may have equal handles, which are told apart by the flag.
type Key = (Word, bool);

static CACHE: SpinLock<FxHashMap<Key, Arc<Peers>>> = SpinLock::new(FxHashMap::with_hasher(FxBuildHasher));

unsafe extern "C" fn forget<H: Handle, const WINDOW: bool>(
    handle: H,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
) -> c_int {
    ranks::forget(handle.key());
    let gone = CACHE.lock().remove(&(handle.key(), WINDOW));
    if let (Some(peers), false) = (gone, WINDOW) {
        kin::note_death(handle.key(), peers);
    }
    0
}

fn cached(key: Key, read: impl FnOnce() -> Peers, attach: impl FnOnce()) -> Arc<Peers> {
    if let Some(known) = CACHE.lock().get(&key) {
        return known.clone();
    }
    // No MPI call is made under the lock, since MPI may be waiting for it in `forget`.
    let peers = Arc::new(read());
    mpi_events::set_collective_history_source(kin::pasts);
    mpi_events::set_point_to_point_source(crate::suspense::describe_point_to_point);
    match CACHE.lock().entry(key) {
        Entry::Occupied(known) => return known.get().clone(),
        Entry::Vacant(place) => place.insert(peers.clone()),
    };
    attach();
    peers
}

impl Peers {
    /// For a communicator that a call has just used with success.
    pub fn of_comm(comm: MPI_Comm) -> Arc<Self> {
        static KEY: LazyLock<c_int> = LazyLock::new(|| {
            let mut key = 0;
            // SAFETY: the callbacks have MPI's signatures.
            unsafe {
                ffi::PMPI_Comm_create_keyval(
                    Some(mpi_events::never_copy),
                    Some(forget::<_, false>),
                    &mut key,
                    null_mut(),
                )
            };
            key
        });
        // SAFETY: the communicator is live, and the groups are ours to free.
        let read = || unsafe {
            let (mut inter, mut own, mut local_size, mut group) = (0, 0, 0, ffi::RSMPI_GROUP_NULL);
            ffi::PMPI_Comm_test_inter(comm, &mut inter);
            ffi::PMPI_Comm_rank(comm, &mut own);
            ffi::PMPI_Comm_size(comm, &mut local_size);
            if inter == 0 {
                ffi::PMPI_Comm_group(comm, &mut group)
            } else {
                ffi::PMPI_Comm_remote_group(comm, &mut group)
            };
            Self {
                own: (inter == 0).then_some(own as usize),
                local_size: local_size as usize,
                kin: Kin::of_fortran(ffi::RSMPI_Comm_c2f(comm)),
                ..Self::of_group(group)
            }
        };
        // SAFETY: the communicator is live, and the attribute's value is never read.
        cached((comm.key(), false), read, || _ = unsafe { ffi::PMPI_Comm_set_attr(comm, *KEY, null_mut()) })
    }

    /// For a window that a call has just used with success.
    pub fn of_window(window: MPI_Win) -> Arc<Self> {
        static KEY: LazyLock<c_int> = LazyLock::new(|| {
            let mut key = 0;
            // SAFETY: the callbacks have MPI's signatures.
            unsafe {
                ffi::PMPI_Win_create_keyval(
                    Some(mpi_events::never_copy),
                    Some(forget::<_, true>),
                    &mut key,
                    null_mut(),
                )
            };
            key
        });
        // SAFETY: the window is live, and the group is ours to free.
        let read = || unsafe {
            let mut group = ffi::RSMPI_GROUP_NULL;
            ffi::PMPI_Win_get_group(window, &mut group);
            Self::of_group(group)
        };
        // SAFETY: the window is live, and the attribute's value is never read.
        cached((window.key(), true), read, || _ = unsafe { ffi::PMPI_Win_set_attr(window, *KEY, null_mut()) })
    }

    /// # Safety
    /// `group` is live, and is freed here.
    unsafe fn of_group(mut group: MPI_Group) -> Self {
        // SAFETY: as the caller promises.
        unsafe {
            let mut size = 0;
            ffi::PMPI_Group_size(group, &mut size);
            let world_ranks = groups::world_ranks(group, size);
            ffi::PMPI_Group_free(&mut group);
            let external = world_ranks.iter().flatten().filter(|&&rank| rank < 0).count();
            Self { size: size as usize, external, world_ranks, ..Self::default() }
        }
    }

    /// The world, and the communicators that have been made or used, by handle. It makes no MPI call.
    pub fn known() -> Vec<(Word, Arc<Self>)> {
        let comm =
            |(&(handle, is_window), peers): (&Key, &Arc<Self>)| (!is_window).then(|| (handle, peers.clone()));
        let mut known: Vec<_> = CACHE.lock().iter().filter_map(comm).collect();
        // SAFETY: it is a constant.
        let world = unsafe { ffi::RSMPI_COMM_WORLD }.key();
        if known.iter().all(|(handle, _)| *handle != world) {
            let kin = Kin::of_fortran(if IS_OPEN_MPI != 0 { 0 } else { world as c_int });
            // Of our own rank, the watchdog asks only whether there is one.
            known.push((
                world,
                Arc::new(Self {
                    size: mpi_events::world_size() as usize,
                    own: Some(0),
                    kin,
                    ..Self::default()
                }),
            ));
        }
        known
    }

    pub fn are_the_world(&self) -> bool {
        self.world_ranks.is_none()
    }

    /// `None` for `MPI_PROC_NULL` and its like; `Some(None)` for a process outside our world.
    pub fn world_rank(&self, rank: c_int) -> Option<Option<u32>> {
        let index = usize::try_from(rank).ok().filter(|&index| index < self.size)?;
        Some(self.world_ranks.as_ref().map_or(rank, |ranks| ranks[index]).try_into().ok())
    }

    pub fn to(&self, rank: c_int) -> Option<Peer> {
        Some(self.world_rank(rank)?.map_or(Peer::ToExternal, Peer::To))
    }

    pub fn from(&self, rank: c_int) -> Option<Peer> {
        Some(self.world_rank(rank)?.map_or(Peer::FromExternal, Peer::From))
    }

    /// The symbol for those that are in our world.
    pub fn group(&self) -> SymbolId {
        let members = || (0..self.size as c_int).filter_map(|rank| self.world_rank(rank).flatten()).collect();
        *self.group.get_or_init(|| mpi_events::group_id(members()))
    }

    /// Where a neighbourhood collective on `comm`, whose peers these are, sends each of its blocks.
    pub fn destinations(&self, comm: MPI_Comm) -> &[c_int] {
        // SAFETY: the communicator is live, each query fits its topology, and each array has the length
        // that MPI gave, with one spare so that none is empty.
        self.neighbours.get_or_init(|| unsafe {
            let (mut topology, mut count) = (0, 0);
            ffi::PMPI_Topo_test(comm, &mut topology);
            let array = |length: c_int| vec![0; length as usize + 1];
            let mut ranks;
            if topology == ffi::RSMPI_CART {
                ffi::PMPI_Cartdim_get(comm, &mut count);
                count *= 2;
                ranks = array(count);
                for (axis, [below, above]) in ranks.as_chunks_mut().0.iter_mut().enumerate() {
                    ffi::PMPI_Cart_shift(comm, axis as c_int, 1, below, above);
                }
            } else if topology == ffi::RSMPI_GRAPH {
                let own = self.own.unwrap_or(0) as c_int;
                ffi::PMPI_Graph_neighbors_count(comm, own, &mut count);
                ranks = array(count);
                ffi::PMPI_Graph_neighbors(comm, own, count, ranks.as_mut_ptr());
            } else {
                let (mut incoming, mut weighted) = (0, 0);
                ffi::PMPI_Dist_graph_neighbors_count(comm, &mut incoming, &mut count, &mut weighted);
                let [mut sources, mut in_weights, mut out_weights] = [incoming, incoming, count].map(array);
                ranks = array(count);
                let (sources, in_weights) = (sources.as_mut_ptr(), in_weights.as_mut_ptr());
                let (out, out_weights) = (ranks.as_mut_ptr(), out_weights.as_mut_ptr());
                ffi::PMPI_Dist_graph_neighbors(comm, incoming, sources, in_weights, count, out, out_weights);
            }
            ranks.truncate(count as usize);
            ranks
        })
    }
}
