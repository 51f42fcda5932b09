//! Wraps the four range functions of ROCTx, in `libroctx64` or `librocprofiler-sdk-roctx`.
//!
//! Every call is passed on and returns ROCTx's own result, so a profiler of AMD's still gets the ranges.

use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};
use std::ptr::null;
use std::sync::Mutex;

use rankscope_recorder::guard::{lock, warn};
use rankscope_recorder::state;

use super::ranges::{self, Source};
use crate::wrapped_library::{Function, Library};

type Push = unsafe extern "C" fn(*const c_char) -> c_int;
type Pop = unsafe extern "C" fn() -> c_int;
type Start = unsafe extern "C" fn(*const c_char) -> u64;
type Stop = unsafe extern "C" fn(u64);

static PUSH: Function = Function::new(c"roctxRangePushA");
static POP: Function = Function::new(c"roctxRangePop");
static START: Function = Function::new(c"roctxRangeStartA");
static STOP: Function = Function::new(c"roctxRangeStop");

pub(super) static LIBRARY: Library = Library {
    functions: &[&PUSH, &POP, &START, &STOP],
    wrappers: || {
        vec![push as Push as usize, pop as Pop as usize, start as Start as usize, stop as Stop as usize]
    },
};

const MOST_STARTED: usize = 1 << 16;
/// Maps ROCTx's ID of each started range to rankscope's.
static STARTED: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

unsafe extern "C" fn push(name: *const c_char) -> c_int {
    // SAFETY: ROCTx gives its function this type, and requires a C string.
    unsafe {
        let level = PUSH.get::<Push>()(name);
        ranges::push(Source::Roctx, null(), name);
        level
    }
}

unsafe extern "C" fn pop() -> c_int {
    ranges::pop(Source::Roctx, null());
    // SAFETY: ROCTx gives its function this type.
    unsafe { POP.get::<Pop>()() }
}

unsafe extern "C" fn start(name: *const c_char) -> u64 {
    // SAFETY: ROCTx gives its function this type, and requires a C string.
    let (id, own) = unsafe { (START.get::<Start>()(name), ranges::start(Source::Roctx, null(), name)) };
    if own != 0 {
        let mut started = lock(&STARTED);
        started.insert(id, own);
        if started.len() > MOST_STARTED {
            started.pop_first();
            warn("ROCTx", || {
                format!("more than {MOST_STARTED} ROCTx ranges are open; the oldest are left out")
            });
        }
    }
    id
}

unsafe extern "C" fn stop(id: u64) {
    // In a forked child the lock may be held for ever.
    if let Some(own) = state::is_recording().then(|| lock(&STARTED).remove(&id)).flatten() {
        ranges::end(own);
    }
    // SAFETY: ROCTx gives its function this type.
    unsafe { STOP.get::<Stop>()(id) };
}
