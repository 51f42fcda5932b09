//! Keeps the [`CommInfo`], which lists the members, of each communicator and window that the program has used.
//!
//! MPI reuses handles. So each cached object gets an attribute, and when MPI deletes that attribute the object is
//! dropped from the cache. That works however the object is freed. A call finds its object without a lock.
//!
//! The *watchdog* is the thread that reports what a stalled rank waits for.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, OnceLock};

use mpi::ffi::{self, MPI_Comm, MPI_Win};
use rankscope_lock_free::handle_table::HandleTable;
use rankscope_runtime::mpi_events::{lock, never_copy};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::info::CommInfo;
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

impl Key {
    /// Returns the object's pointer into [`CACHE`].
    fn pointer(self) -> &'static AtomicPtr<CommInfo> {
        match self {
            Self::Comm(handle) => COMMS.get_or_add(handle),
            Self::Window(handle) => WINDOWS.get_or_add(handle),
        }
    }
}

static CACHE: Mutex<FxHashMap<Key, Arc<CommInfo>>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));
/// For each handle, the description in [`CACHE`] of the live object that has it, or null.
static COMMS: HandleTable<AtomicPtr<CommInfo>> = HandleTable::empty();
static WINDOWS: HandleTable<AtomicPtr<CommInfo>> = HandleTable::empty();
/// The communicators that were freed last, newest first. Other ranks may still be blocked in a call on one.
static FREED: Mutex<VecDeque<Arc<CommInfo>>> = Mutex::new(VecDeque::new());

/// The creation hash of each communicator from `MPI_Comm_idup`, by its handle.
static EXPECTED: Mutex<FxHashMap<Word, u64>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

/// Keeps the creation hash of a communicator until its first use, as it cannot be read before its request completes.
pub(super) fn expect(comm: MPI_Comm, creation_hash: u64) {
    lock(&EXPECTED).insert(comm.key(), creation_hash);
}

/// Returns the description of the communicator that `call` was made on.
#[inline(always)]
pub(crate) fn for_call(call: SuccessfulCall<'_>) -> Option<&CommInfo> {
    // SAFETY: this thread has just used the communicator in a successful call, and may not free it during that call.
    Some(unsafe { for_comm(call.comm()?) })
}

/// Works as [`for_call`] does, but the description stays valid after the communicator has been freed.
#[inline(always)]
pub(crate) fn shared_for_call(call: SuccessfulCall<'_>) -> Option<Arc<CommInfo>> {
    // SAFETY: this thread has just used the communicator in a successful call, and may not free it during that call.
    // The cache therefore still has the `Arc` that the pointer is from.
    unsafe {
        let pointer = find_or_read(call.comm()?);
        Arc::increment_strong_count(pointer);
        Some(Arc::from_raw(pointer))
    }
}

/// Returns a communicator's description.
///
/// # Safety
/// This thread may call MPI, and `comm` is live and is not freed during `'a`.
#[inline(always)]
pub(super) unsafe fn for_comm<'a>(comm: MPI_Comm) -> &'a CommInfo {
    // SAFETY: the communicator is live, and the cache keeps its description until it is freed.
    unsafe { &*find_or_read(comm) }
}

/// # Safety
/// This thread may call MPI, and `comm` is live.
#[inline(always)]
unsafe fn find_or_read(comm: MPI_Comm) -> *const CommInfo {
    match COMMS.get(comm.key()).map(|pointer| pointer.load(Acquire)) {
        Some(known) if !known.is_null() => known,
        // SAFETY: this thread may call MPI, and the communicator is live.
        _ => unsafe { first_use(comm) },
    }
}

/// # Safety
/// This thread may call MPI, and `comm` is live.
#[cold]
unsafe fn first_use(comm: MPI_Comm) -> *const CommInfo {
    // SAFETY: this thread may call MPI, and the communicator is live.
    Arc::as_ptr(&unsafe { read_comm(comm) })
}

/// Returns a communicator's description from the cache, and first reads it from MPI if it is not there.
///
/// # Safety
/// This thread may call MPI, and `comm` is live.
#[cold]
unsafe fn read_comm(comm: MPI_Comm) -> Arc<CommInfo> {
    static KEYVAL: OnceLock<c_int> = OnceLock::new();
    let read = || {
        // SAFETY: this thread may call MPI, and the communicator is live.
        let info = unsafe { CommInfo::read_comm(comm) };
        info.identity.set_creation_hash(lock(&EXPECTED).get(&comm.key()).copied().unwrap_or(0));
        info
    };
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
/// This thread may call MPI, and `window` is live and is not freed during `'a`.
pub(crate) unsafe fn for_window<'a>(window: MPI_Win) -> &'a CommInfo {
    // SAFETY: the window is live, and the cache keeps its description until it is freed.
    unsafe {
        let known = WINDOWS.get(window.key()).and_then(|pointer| pointer.load(Acquire).as_ref());
        known.unwrap_or_else(|| &*Arc::as_ptr(&read_window(window)))
    }
}

/// # Safety
/// This thread may call MPI, and `window` is live.
#[cold]
unsafe fn read_window(window: MPI_Win) -> Arc<CommInfo> {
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
    if let Some(known) = lock(&CACHE).get(&key) {
        return known.clone();
    }
    // No MPI call is made under the lock, because MPI may be waiting for it in one of the callbacks below.
    let info = Arc::new(read());
    if let Some(callbacks) = CALLBACKS.get() {
        (callbacks.on_new_comm)();
    }
    match lock(&CACHE).entry(key) {
        // Another thread has read it meanwhile, and sets the attribute.
        Entry::Occupied(known) => return known.get().clone(),
        Entry::Vacant(slot) => slot.insert(info.clone()),
    };
    key.pointer().store(Arc::as_ptr(&info).cast_mut(), Release);
    set_attribute();
    info
}

/// Removes an object that is being freed from the cache, and returns its description.
fn remove(key: Key) -> Option<Arc<CommInfo>> {
    key.pointer().store(null_mut(), Release);
    lock(&CACHE).remove(&key)
}

/// MPI calls this when it deletes the attribute of a cached communicator.
extern "C" fn on_comm_freed(comm: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    lock(&EXPECTED).remove(&comm.key());
    if let Some(info) = remove(Key::Comm(comm.key())) {
        let mut freed = lock(&FREED);
        freed.push_front(info);
        freed.truncate(MAX_FREED);
    }
    0
}

/// MPI calls this when it deletes the attribute of a cached window.
extern "C" fn on_window_freed(window: MPI_Win, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    remove(Key::Window(window.key()));
    0
}

/// Returns the world and every live communicator that has been created or used, each with its handle. It makes no MPI
/// call, so the watchdog thread may use it.
pub(crate) fn live_comms() -> Vec<(Word, Arc<CommInfo>)> {
    let comm = |(key, info): (&Key, &Arc<CommInfo>)| match *key {
        Key::Comm(handle) => Some((handle, info.clone())),
        Key::Window(_) => None,
    };
    let mut comms: Vec<_> = lock(&CACHE).iter().filter_map(comm).collect();
    // SAFETY: rsmpi's C shim defines it as a constant.
    let world = unsafe { ffi::RSMPI_COMM_WORLD }.key();
    if comms.iter().all(|(handle, _)| *handle != world) {
        comms.push((world, Arc::new(CommInfo::unused_world())));
    }
    comms
}

/// Returns the communicators that were freed last, newest first.
pub(super) fn freed_comms() -> VecDeque<Arc<CommInfo>> {
    lock(&FREED).clone()
}
