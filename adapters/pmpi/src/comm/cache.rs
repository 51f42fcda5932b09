//! Keeps the [`CommInfo`], which lists the members, of each communicator and window that the program has used.
//!
//! MPI reuses handles. So each cached object gets an attribute, and when MPI deletes that attribute the object is
//! dropped from the cache. That works however the object is freed.
//!
//! The *watchdog* is the thread that reports what a stalled rank waits for.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

use mpi::ffi::{self, MPI_Comm, MPI_Win};
use rankscope_runtime::mpi_events::{SpinLock, never_copy};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::info::CommInfo;
use super::world_like;
use crate::arguments::{Handle, SuccessfulCall, Word};
use crate::callbacks::CALLBACKS;
use crate::own_call::own_call;

const MAX_FREED: usize = 8;

/// A communicator and a window may have equal handles.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Comm(Word),
    Window(Word),
}

static CACHE: SpinLock<FxHashMap<Key, Arc<CommInfo>>> = SpinLock::new(FxHashMap::with_hasher(FxBuildHasher));
/// The communicators that were freed last, newest first. Other ranks may still be blocked in a call on one.
static FREED: SpinLock<VecDeque<Arc<CommInfo>>> = SpinLock::new(VecDeque::new());

/// Returns the description of the communicator that `call` was made on.
pub(crate) fn for_call(call: SuccessfulCall<'_>) -> Option<Arc<CommInfo>> {
    // SAFETY: this thread has just used the communicator in a successful call.
    call.comm().map(|comm| unsafe { for_comm(comm) })
}

/// Returns a communicator's description. The cache keeps it until the communicator is freed.
///
/// # Safety
/// This thread may call MPI, and `comm` is live.
pub(super) unsafe fn for_comm(comm: MPI_Comm) -> Arc<CommInfo> {
    static KEYVAL: OnceLock<c_int> = OnceLock::new();
    // SAFETY: this thread may call MPI, and the communicator is live.
    let read = || unsafe { CommInfo::read_comm(comm) };
    // SAFETY: the communicator is live, the callbacks have MPI's signatures, and the attribute's value is never read.
    let set_attribute = || unsafe {
        let keyval = KEYVAL.get_or_init(|| {
            let mut keyval = 0;
            own_call!(PMPI_Comm_create_keyval(
                Some(never_copy),
                Some(on_comm_freed),
                &mut keyval,
                null_mut()
            ));
            keyval
        });
        own_call!(PMPI_Comm_set_attr(comm, *keyval, null_mut()));
    };
    get_or_read(Key::Comm(comm.key()), read, set_attribute)
}

/// Returns a window's description.
///
/// # Safety
/// This thread may call MPI, and `window` is live.
pub(crate) unsafe fn for_window(window: MPI_Win) -> Arc<CommInfo> {
    static KEYVAL: OnceLock<c_int> = OnceLock::new();
    // SAFETY: this thread may call MPI, and the window is live.
    let read = || unsafe { CommInfo::read_window(window) };
    // SAFETY: the window is live, the callbacks have MPI's signatures, and the attribute's value is never read.
    let set_attribute = || unsafe {
        let keyval = KEYVAL.get_or_init(|| {
            let mut keyval = 0;
            own_call!(PMPI_Win_create_keyval(
                Some(never_copy),
                Some(on_window_freed),
                &mut keyval,
                null_mut()
            ));
            keyval
        });
        own_call!(PMPI_Win_set_attr(window, *keyval, null_mut()));
    };
    get_or_read(Key::Window(window.key()), read, set_attribute)
}

fn get_or_read(key: Key, read: impl FnOnce() -> CommInfo, set_attribute: impl FnOnce()) -> Arc<CommInfo> {
    if let Some(known) = CACHE.lock().get(&key) {
        return known.clone();
    }
    // No MPI call is made under the lock, because MPI may be waiting for it in one of the callbacks below.
    let info = Arc::new(read());
    if let Some(callbacks) = CALLBACKS.get() {
        (callbacks.on_new_comm)();
    }
    match CACHE.lock().entry(key) {
        // Another thread has read it meanwhile, and sets the attribute.
        Entry::Occupied(known) => return known.get().clone(),
        Entry::Vacant(slot) => slot.insert(info.clone()),
    };
    set_attribute();
    info
}

/// MPI calls this when it deletes the attribute of a cached communicator.
extern "C" fn on_comm_freed(comm: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    // The lock-free tables in `world_like` point into the cached description, so they are cleared first.
    world_like::remove(comm.key());
    let removed = CACHE.lock().remove(&Key::Comm(comm.key()));
    if let Some(info) = removed {
        let mut freed = FREED.lock();
        freed.push_front(info);
        freed.truncate(MAX_FREED);
    }
    0
}

/// MPI calls this when it deletes the attribute of a cached window.
extern "C" fn on_window_freed(window: MPI_Win, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    // The description is dropped after the lock has been released.
    let _removed = CACHE.lock().remove(&Key::Window(window.key()));
    0
}

/// Returns the world and every live communicator that has been created or used, each with its handle. It makes no MPI
/// call, so the watchdog thread may use it.
pub(crate) fn live_comms() -> Vec<(Word, Arc<CommInfo>)> {
    let comm = |(key, info): (&Key, &Arc<CommInfo>)| match *key {
        Key::Comm(handle) => Some((handle, info.clone())),
        Key::Window(_) => None,
    };
    let mut comms: Vec<_> = CACHE.lock().iter().filter_map(comm).collect();
    // SAFETY: rsmpi's C shim defines it as a constant.
    let world = unsafe { ffi::RSMPI_COMM_WORLD }.key();
    if comms.iter().all(|(handle, _)| *handle != world) {
        comms.push((world, Arc::new(CommInfo::unused_world())));
    }
    comms
}

/// Returns the communicators that were freed last, newest first.
pub(super) fn freed_comms() -> VecDeque<Arc<CommInfo>> {
    FREED.lock().clone()
}
