//! Tasks that are named after a place in the program's code.

use std::cell::RefCell;
use std::ffi::c_void;
use std::sync::{LazyLock, Mutex};

use rankscope_runtime::probe::{contain, lock};
use rankscope_runtime::task::Handle;
use rustc_hash::FxHashMap;

type Handles = FxHashMap<usize, Handle>;

static SHARED: LazyLock<Mutex<Handles>> = LazyLock::new(Mutex::default);

thread_local! {
    static OWN: RefCell<Handles> = RefCell::default();
}

/// The handle for an address, which `register` gives once for the process. 0 stands for none.
#[inline(always)]
pub fn handle(address: *const c_void, register: fn(usize) -> Handle) -> Handle {
    let address = address as usize;
    let first =
        || contain(|| *lock(&SHARED).entry(address).or_insert_with(|| register(address))).unwrap_or(0);
    let own = |own: &RefCell<Handles>| Some(*own.try_borrow_mut().ok()?.entry(address).or_insert_with(first));
    OWN.try_with(own).ok().flatten().unwrap_or(0)
}
