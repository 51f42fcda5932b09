//! Translates the ranks in a call, which are relative to its communicator, to ranks of `MPI_COMM_WORLD`.
//!
//! This is on the hot path of every send and receive. A world-like communicator, which has the world's ranks in the
//! same order, needs no translation, no lock and no reference count.

use std::ffi::c_int;
use std::sync::{Arc, OnceLock};

use mpi::ffi::MPI_Comm;
use rankscope_model::communication::Peer;

use super::info::CommInfo;
use super::{cache, world_like};
use crate::arguments::{Handle, SuccessfulCall};

/// The description of the first world-like communicator that was used. Its members serve for all the others.
static WORLD: OnceLock<Arc<CommInfo>> = OnceLock::new();

/// The translation for one communicator. It stays valid after that communicator has been freed.
#[derive(Clone)]
pub(crate) struct RankTranslation {
    /// `None` for a world-like communicator.
    info: Option<Arc<CommInfo>>,
}

impl RankTranslation {
    #[cfg(test)]
    pub(crate) const WORLD_LIKE: Self = Self { info: None };

    /// Returns the translation for the communicator that `call` was made on.
    #[inline(always)]
    pub(crate) fn for_call(call: SuccessfulCall<'_>) -> Option<Self> {
        let comm = call.comm()?;
        if world_like::contains(comm.key()) {
            return Some(Self { info: None });
        }
        // SAFETY: this thread has just used the communicator in a successful call.
        Some(unsafe { Self::look_up(comm) })
    }

    /// Like [`Self::for_call`], but [`Self::info`] then describes this very communicator even if it is world-like.
    pub(crate) fn with_own_info(call: SuccessfulCall<'_>) -> Option<Self> {
        Some(Self { info: Some(cache::for_call(call)?) })
    }

    /// # Safety
    /// This thread may call MPI, and `comm` is live.
    #[cold]
    unsafe fn look_up(comm: MPI_Comm) -> Self {
        // SAFETY: this thread may call MPI, and the communicator is live.
        let info = unsafe { cache::for_comm(comm) };
        if info.is_world_like() {
            WORLD.get_or_init(|| info);
            world_like::insert(comm.key());
            return Self { info: None };
        }
        Self { info: Some(info) }
    }

    /// Returns the communicator's members. For a world-like communicator, the identity and the topology in the
    /// result may belong to another world-like communicator.
    #[inline(always)]
    pub(crate) fn info(&self) -> &CommInfo {
        self.info.as_ref().unwrap_or_else(|| WORLD.wait())
    }

    /// Returns the description of this very communicator, if the translation holds it.
    pub(super) fn own_info(&self) -> Option<&CommInfo> {
        self.info.as_deref()
    }

    /// Returns the recorder's key for traffic to `rank`, or `None` for a special rank such as `MPI_PROC_NULL`. All
    /// special ranks are negative.
    #[inline(always)]
    pub(crate) fn destination(&self, rank: c_int) -> Option<Peer> {
        match &self.info {
            None => rank.try_into().ok().map(Peer::To),
            Some(info) => {
                std::hint::cold_path();
                info.destination(rank)
            }
        }
    }

    /// Returns the recorder's key for traffic from `rank`, or `None` for a special rank.
    #[inline(always)]
    pub(crate) fn source(&self, rank: c_int) -> Option<Peer> {
        match &self.info {
            None => rank.try_into().ok().map(Peer::From),
            Some(info) => {
                std::hint::cold_path();
                info.source(rank)
            }
        }
    }
}
