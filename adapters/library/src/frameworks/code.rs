//! Tasks that are named after a place in the program's code.

use std::ffi::c_void;
use std::sync::{LazyLock, Mutex};

use rankscope_runtime::framework::PthreadLocal;
use rankscope_runtime::mpi_events::{catch_panic, lock};
use rankscope_runtime::task::Handle;
use rustc_hash::FxHashMap;

type Handles = FxHashMap<usize, Handle>;

static SHARED: LazyLock<Mutex<Handles>> = LazyLock::new(Mutex::default);
static OWN: PthreadLocal<Handles> = PthreadLocal::new();

/// The handle for an address, which `register` gives once for the process. 0 stands for none.
#[inline(always)]
pub fn handle(address: *const c_void, register: fn(usize) -> Handle) -> Handle {
    let address = address as usize;
    let first =
        || catch_panic(|| *lock(&SHARED).entry(address).or_insert_with(|| register(address))).unwrap_or(0);
    OWN.with(|own| *own.entry(address).or_insert_with(first)).unwrap_or(0)
}
