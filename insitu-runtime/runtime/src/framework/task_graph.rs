//! Traces OpenMP tasks, for the OpenMP adapter. Outside a trace every function here does nothing.
//!
//! A traced OpenMP task has an ID from 1, and 0 stands for any other.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::symbols::SymbolId;
pub use rankscope_model::trace::Access;
use rankscope_model::trace::{Event, UNTRACED_TASK};
use rankscope_recorder::guard::catch_panic;
use rankscope_recorder::pthread_local::PthreadLocal;
use rankscope_recorder::trace;
use rustc_hash::FxHashMap;

use crate::host::Process;

static SITES: PthreadLocal<FxHashMap<usize, SymbolId>> = PthreadLocal::new();

fn new_id() -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(0);
    LAST.fetch_add(1, Relaxed) + 1
}

fn add(make: impl FnOnce(u64) -> Event) -> bool {
    trace::may_be_on() && catch_panic(|| trace::add_now::<Process>(make)) == Some(true)
}

/// Notes that `parent` has created a task at this place, in a team of so many `threads`. Returns the IDs of the parent, which
/// may be new, and of the task, if that is traced.
#[inline]
pub fn create(parent: u64, return_address: usize, threads: impl FnOnce() -> u32) -> Option<[u64; 2]> {
    let mut ids = None;
    add(|at_ns| {
        let site = SITES.with(|sites| {
            *sites.entry(return_address).or_insert_with(|| trace::site("omp task", return_address))
        });
        let [parent, id] = *ids.insert([if parent == 0 { new_id() } else { parent }, new_id()]);
        Event::OmpCreated { at_ns, id, parent, site: site.unwrap_or_default(), threads: threads() }
    });
    ids
}

/// Notes a `depend` clause of the task that the thread has just created.
pub fn depend(address: u64, access: Access) {
    add(|_| Event::OmpDepends { address, access });
}

/// Notes that the thread now runs the task `id`, or no traced one. `finished` is the task that it has just finished, if any.
#[inline]
pub fn run(id: u64, finished: Option<u64>) {
    let finished = finished.map_or(0, |id| if id == 0 { UNTRACED_TASK } else { id });
    add(|at_ns| Event::OmpRuns { at_ns, id, finished });
}

/// Notes that the task `id` has stopped waiting for those that it has created, and with `is_group` for their descendants.
#[inline]
pub fn join(id: u64, is_group: bool) {
    add(|at_ns| Event::OmpJoined { at_ns, id, is_group });
}
