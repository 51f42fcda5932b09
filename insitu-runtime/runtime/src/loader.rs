//! Which copy of the recorder this is. A Rust simulation has one built in, and may have `librankscope`
//! loaded as well; then the library's does all the work.

use std::ffi::{CStr, c_void};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use crate::api::{Entry, TaskEntry};
use crate::steer::call::SteerEntry;
use crate::{session, symbolise};

/// The way into the process's one recorder.
pub static ENTRY: LazyLock<Entry> = LazyLock::new(|| other_recorder().unwrap_or(crate::api::perform));
/// Likewise for steering. `None` if that recorder is in a library from before steering.
pub static STEER_ENTRY: LazyLock<Option<SteerEntry>> = LazyLock::new(|| {
    // SAFETY: a release that exports the symbol does so with this type.
    let theirs = |symbol| unsafe { std::mem::transmute::<*mut c_void, Option<SteerEntry>>(symbol) };
    in_other_recorder(c"rankscope_steer_call_v1").map_or(Some(crate::steer::call::perform), theirs)
});

/// Its way for tasks by handle. `None` if it is a library from before those.
pub static TASK_ENTRY: LazyLock<Option<TaskEntry>> = LazyLock::new(|| {
    // SAFETY: a release that exports the symbol does so with this type.
    let theirs = |symbol| unsafe { std::mem::transmute::<*mut c_void, Option<TaskEntry>>(symbol) };
    in_other_recorder(c"rankscope_task_call_v1").map_or(Some(crate::api::perform_task), theirs)
});

/// Its phase. A library that does not show it is taken to be recording.
static PHASE: LazyLock<&AtomicU8> = LazyLock::new(|| {
    static UNKNOWN: AtomicU8 = AtomicU8::new(session::RECORDING);
    // SAFETY: a release that exports the symbol does so with this type.
    let theirs =
        |symbol: *mut c_void| unsafe { symbol.cast::<&AtomicU8>().as_ref() }.map_or(&UNKNOWN, |phase| *phase);
    in_other_recorder(c"rankscope_phase_v1").map_or(&session::PHASE, theirs)
});

#[inline]
pub fn may_be_recording() -> bool {
    PHASE.load(Relaxed) == session::RECORDING
}

/// `None` if this code is the recorder, and null if the other lacks the symbol.
fn in_other_recorder(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: the name is a C string.
    (!is_own_code(*ENTRY as *const c_void)).then(|| unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) })
}

fn object_at(address: *const c_void) -> Option<libc::Dl_info> {
    // SAFETY: `Dl_info` is plain pointers, and `dladdr` takes any address.
    unsafe {
        let mut info = std::mem::zeroed();
        (libc::dladdr(address, &mut info) != 0).then_some(info)
    }
}

fn own_object() -> Option<libc::Dl_info> {
    object_at(own_object as *const c_void)
}

/// Whether `address` is in the same program or library as this code.
fn is_own_code(address: *const c_void) -> bool {
    object_at(address).zip(own_object()).is_some_and(|(theirs, ours)| theirs.dli_fbase == ours.dli_fbase)
}

/// The entry point of a `librankscope` that is not this code.
fn other_recorder() -> Option<Entry> {
    // SAFETY: the name is a C string.
    let symbol = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"rankscope_call_v1".as_ptr()) };
    // SAFETY: every release exports this symbol with the type `Entry`.
    (!symbol.is_null() && !is_own_code(symbol))
        .then(|| unsafe { std::mem::transmute::<*mut c_void, Entry>(symbol) })
}

/// Whether this copy records the process, as no `librankscope` comes before it.
pub fn is_the_recorder() -> bool {
    other_recorder().is_none()
}

/// The folder of the program or library that holds this code. This does not take the loader's lock, which the
/// application holds for as long as it calls MPI from a library's constructor.
pub fn own_folder() -> Option<PathBuf> {
    let file = symbolise::locate(own_folder as *const () as usize).module;
    Some(std::fs::canonicalize(file).ok()?.parent()?.to_owned())
}

/// The `rankscope` command: the one installed with this code, else the one on the `PATH`.
pub fn command() -> PathBuf {
    let candidates = own_folder().map(|folder| [folder.join("../bin/rankscope"), folder.join("rankscope")]);
    candidates.into_iter().flatten().find(|path| path.is_file()).unwrap_or_else(|| "rankscope".into())
}
