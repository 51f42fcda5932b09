//! Maps an address in the program's code to a task handle, for the tasks that are named after an instrumented
//! function or an OpenMP parallel region.
//!
//! Finding the name at an address is slow, so each address is registered once for the process. Each thread also
//! keeps its own copy of the map, which needs no lock.
//!
//! A *task* is a named, timed region of the program, and its *handle* is the number of its name.

use std::ffi::c_void;
use std::sync::{LazyLock, Mutex};

use rankscope_runtime::framework::PthreadLocal;
use rankscope_runtime::mpi_events::{catch_panic, lock};
use rankscope_runtime::task::Handle;
use rustc_hash::FxHashMap;

type Handles = FxHashMap<usize, Handle>;

static PROCESS_HANDLES: LazyLock<Mutex<Handles>> = LazyLock::new(Mutex::default);
static THREAD_HANDLES: PthreadLocal<Handles> = PthreadLocal::new();

/// Returns the task handle for `address`, and calls `register` if the process has none yet. The handle 0 means that
/// no task is recorded.
#[inline(always)]
pub(super) fn handle(address: *const c_void, register: fn(usize) -> Handle) -> Handle {
    let address = address as usize;
    let look_up_shared = || {
        catch_panic(|| *lock(&PROCESS_HANDLES).entry(address).or_insert_with(|| register(address)))
            .unwrap_or(0)
    };
    THREAD_HANDLES.with(|handles| *handles.entry(address).or_insert_with(look_up_shared)).unwrap_or(0)
}
