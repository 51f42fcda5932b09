//! [`CommInfo`]: the members of a communicator or a window, as ranks of `MPI_COMM_WORLD`.
//!
//! It is read from MPI once, and can then be used without calling MPI, which the watchdog (the thread that examines
//! a stalled rank) must not do.

use std::ffi::c_int;
use std::hash::BuildHasher;
use std::sync::OnceLock;

use mpi::ffi::{self, MPI_Comm, MPI_Group, MPI_Win};
use rankscope_model::communication::{Members, Peer};
use rankscope_model::symbols::SymbolId;
use rankscope_runtime::mpi_events;
use rustc_hash::FxBuildHasher;

use super::comm_id::CommIdentity;
use super::groups;
use crate::arguments::Handle;
use crate::constants::IS_OPEN_MPI;
use crate::own_call::own_call;

/// Describes the peers of a communicator or a window: the processes that the ranks in a call refer to. For an
/// intercommunicator, those are the remote group.
#[derive(Default)]
pub(crate) struct CommInfo {
    size: usize,
    local_size: usize,
    own_rank: Option<usize>,
    external_count: usize,
    /// The world rank of each peer, negative for an external one. `None` if the peers are the world's ranks in order.
    world_ranks: Option<Vec<c_int>>,
    group_id: OnceLock<SymbolId>,
    sorted_members: OnceLock<Members>,
    neighbours: OnceLock<Vec<c_int>>,
    trace_number: OnceLock<u32>,
    pub identity: CommIdentity,
}

impl CommInfo {
    /// # Safety
    /// This thread may call MPI, and `comm` is live.
    pub(super) unsafe fn read_comm(comm: MPI_Comm) -> Self {
        // SAFETY: the communicator is live, and the group that MPI returns is a new reference.
        unsafe {
            let (mut is_inter, mut own_rank, mut local_size, mut group) = (0, 0, 0, ffi::RSMPI_GROUP_NULL);
            own_call!(PMPI_Comm_test_inter(comm, &mut is_inter));
            own_call!(PMPI_Comm_rank(comm, &mut own_rank));
            own_call!(PMPI_Comm_size(comm, &mut local_size));
            if is_inter == 0 {
                own_call!(PMPI_Comm_group(comm, &mut group));
            } else {
                own_call!(PMPI_Comm_remote_group(comm, &mut group));
            }
            Self {
                own_rank: (is_inter == 0).then_some(own_rank as usize),
                local_size: local_size as usize,
                identity: CommIdentity::with_fortran_handle(ffi::RSMPI_Comm_c2f(comm)),
                ..Self::read_group(group)
            }
        }
    }

    /// # Safety
    /// This thread may call MPI, and `window` is live.
    pub(super) unsafe fn read_window(window: MPI_Win) -> Self {
        // SAFETY: the window is live, and the group that MPI returns is a new reference.
        unsafe {
            let mut group = ffi::RSMPI_GROUP_NULL;
            own_call!(PMPI_Win_get_group(window, &mut group));
            Self::read_group(group)
        }
    }

    /// # Safety
    /// This thread may call MPI, and owns a reference to `group`, which is freed here.
    unsafe fn read_group(mut group: MPI_Group) -> Self {
        // SAFETY: the group is live until it is freed, and MPI itself gives its size.
        unsafe {
            let mut size = 0;
            own_call!(PMPI_Group_size(group, &mut size));
            let world_ranks = groups::world_ranks(group, size);
            own_call!(PMPI_Group_free(&mut group));
            let external_count = world_ranks.iter().flatten().filter(|&&rank| rank < 0).count();
            Self { size: size as usize, external_count, world_ranks, ..Self::default() }
        }
    }

    /// Describes `MPI_COMM_WORLD` without calling MPI, for the watchdog. This process's rank is given as 0, because
    /// the watchdog needs to know only that the world is not an intercommunicator.
    pub(super) fn unused_world() -> Self {
        // SAFETY: rsmpi's C shim defines it as a constant.
        let world = unsafe { ffi::RSMPI_COMM_WORLD };
        let fortran_handle = if IS_OPEN_MPI { 0 } else { world.key() as c_int };
        Self {
            size: mpi_events::world_size() as usize,
            own_rank: Some(0),
            identity: CommIdentity::with_fortran_handle(fortran_handle),
            ..Self::default()
        }
    }

    /// Returns the number of peers.
    #[inline(always)]
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// Returns the size of this process's own group. It differs from [`Self::size`] only for an intercommunicator.
    pub(crate) fn local_size(&self) -> usize {
        self.local_size
    }

    /// Returns this process's rank among the peers, or `None` for an intercommunicator or a window.
    #[inline(always)]
    pub(crate) fn own_rank(&self) -> Option<usize> {
        self.own_rank
    }

    /// Returns how many peers are external: outside this process's `MPI_COMM_WORLD`, as spawned processes are.
    #[inline(always)]
    pub(crate) fn external_count(&self) -> usize {
        self.external_count
    }

    /// Returns whether the peers are the ranks of `MPI_COMM_WORLD`, in the same order.
    #[inline(always)]
    pub(crate) fn is_world_like(&self) -> bool {
        self.world_ranks.is_none()
    }

    /// Translates a peer's rank. Returns `None` for a special rank such as `MPI_PROC_NULL`, and `Some(None)` for an
    /// external process.
    #[inline(always)]
    pub(crate) fn world_rank(&self, rank: c_int) -> Option<Option<u32>> {
        let index = usize::try_from(rank).ok().filter(|&index| index < self.size)?;
        Some(self.world_ranks.as_ref().map_or(rank, |ranks| ranks[index]).try_into().ok())
    }

    /// Returns the recorder's key for traffic to `rank`, or `None` for a special rank.
    #[inline(always)]
    pub(crate) fn destination(&self, rank: c_int) -> Option<Peer> {
        Some(self.world_rank(rank)?.map_or(Peer::ToExternal, Peer::To))
    }

    /// Returns the recorder's key for traffic from `rank`, or `None` for a special rank.
    #[inline(always)]
    pub(crate) fn source(&self, rank: c_int) -> Option<Peer> {
        Some(self.world_rank(rank)?.map_or(Peer::FromExternal, Peer::From))
    }

    /// Returns the world ranks of the peers that are not external, in the communicator's order.
    fn members(&self) -> impl Iterator<Item = u32> {
        (0..self.size as c_int).filter_map(|rank| self.world_rank(rank)?)
    }

    /// Returns the symbol for the list of members, under which the recorder stores collective traffic.
    #[inline(always)]
    pub(crate) fn group_id(&self) -> SymbolId {
        *self.group_id.get_or_init(|| mpi_events::group_id(self.members().collect()))
    }

    /// Returns the members' world ranks in ascending order, in which they are stored as few ranges.
    pub(crate) fn sorted_members(&self) -> &Members {
        self.sorted_members.get_or_init(|| {
            let mut ranks: Vec<u32> = self.members().collect();
            ranks.sort_unstable();
            ranks.into_iter().collect()
        })
    }

    /// Returns an ID that is equal on all members. The children of one `MPI_Comm_split` share their creation hash, so
    /// the ID includes the members too.
    pub(crate) fn id(&self) -> u64 {
        FxBuildHasher.hash_one((self.identity.creation_hash(), self.sorted_members()))
    }

    /// Returns the number by which a trace knows the communicator. It is not 0, and is equal on all members, even across an
    /// intercommunicator.
    #[inline(always)]
    pub(crate) fn trace_number(&self) -> u32 {
        *self.trace_number.get_or_init(|| {
            // A copy of the world that has no parent, as from `MPI_Comm_create_from_group`, has the world's ID.
            let is_world = self.identity.fortran_handle == Self::unused_world().identity.fortran_handle;
            let id = if self.own_rank.is_some() { self.id() } else { self.identity.creation_hash() };
            (FxBuildHasher.hash_one((id, is_world, self.size + self.local_size)) as u32).max(1)
        })
    }

    /// Returns the rank to which a neighbourhood collective sends each of its blocks.
    ///
    /// # Safety
    /// This thread may call MPI. `comm` is the live communicator that this describes, and it has a topology.
    pub(crate) unsafe fn out_neighbours(&self, comm: MPI_Comm) -> &[c_int] {
        // SAFETY: the communicator is live, each query fits its kind of topology, and each array has the length that
        // MPI gave, plus one so that none is empty.
        self.neighbours.get_or_init(|| unsafe {
            let (mut topology, mut count) = (0, 0);
            own_call!(PMPI_Topo_test(comm, &mut topology));
            let array = |length: c_int| vec![0; length as usize + 1];
            let mut ranks;
            if topology == ffi::RSMPI_CART {
                own_call!(PMPI_Cartdim_get(comm, &mut count));
                count *= 2;
                ranks = array(count);
                for (axis, [below, above]) in ranks.as_chunks_mut().0.iter_mut().enumerate() {
                    own_call!(PMPI_Cart_shift(comm, axis as c_int, 1, below, above));
                }
            } else if topology == ffi::RSMPI_GRAPH {
                let own_rank = self.own_rank.unwrap_or(0) as c_int;
                own_call!(PMPI_Graph_neighbors_count(comm, own_rank, &mut count));
                ranks = array(count);
                own_call!(PMPI_Graph_neighbors(comm, own_rank, count, ranks.as_mut_ptr()));
            } else {
                let (mut incoming, mut weighted) = (0, 0);
                own_call!(PMPI_Dist_graph_neighbors_count(comm, &mut incoming, &mut count, &mut weighted));
                let [mut sources, mut in_weights, mut out_weights] = [incoming, incoming, count].map(array);
                ranks = array(count);
                let (sources, in_weights) = (sources.as_mut_ptr(), in_weights.as_mut_ptr());
                let (out, out_weights) = (ranks.as_mut_ptr(), out_weights.as_mut_ptr());
                own_call!(PMPI_Dist_graph_neighbors(
                    comm,
                    incoming,
                    sources,
                    in_weights,
                    count,
                    out,
                    out_weights
                ));
            }
            ranks.truncate(count as usize);
            ranks
        })
    }
}
