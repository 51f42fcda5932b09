//! Records ranges that may overlap in any way, and may end on another thread than they started on.
//!
//! They cannot be on a thread's stack of tasks (its named, timed regions). So each counts as a duration when it ends, as
//! one that the application has measured does. Its ID holds all that is known of it, and nothing else is stored.

use crate::host::Host;
use crate::state::is_recording;
use crate::task::{Naming, time_if, with_recorder};
use crate::task_handles::{self, Handle};
use crate::thread::task_counters::{CALLS, TIME_NS, UNTIMED_CALLS};
use crate::thread::task_tree::Mode;

/// The low bits of an ID are the task's handle. The others are the start time, or 0 if the range is only counted.
/// They are enough for a range of 6 days.
const HANDLE_BITS: u32 = task_handles::OTHER.ilog2() + 1;

/// Starts a range, and returns its ID. That is 0 if the range is not recorded.
pub fn start<H: Host>(task: impl Naming) -> u64 {
    let start = || {
        with_recorder::<H, _>(|recorder| {
            let handle = task.handle(recorder);
            match recorder.range_node(handle).mode {
                Mode::Excluded => 0,
                mode => {
                    time_if::<H>(mode == Mode::Timed).map_or(0, |ns| ns.max(1) << HANDLE_BITS)
                        | u64::from(handle)
                }
            }
        })
    };
    is_recording().then(start).flatten().unwrap_or(0)
}

/// Ends the range with this ID.
pub fn end<H: Host>(id: u64) {
    let handle = (id % (1 << HANDLE_BITS)) as Handle;
    if handle != 0 && is_recording() {
        with_recorder::<H, _>(|recorder| {
            let start = id - u64::from(handle);
            let now_ns = time_if::<H>(start != 0);
            let counts = &recorder.range_node(handle).counters.counts;
            counts[CALLS].add(1);
            match now_ns {
                // Two threads' clocks may differ a little, so the difference is signed.
                Some(ns) => counts[TIME_NS]
                    .add((ns << HANDLE_BITS).wrapping_sub(start).cast_signed().max(0) as u64 >> HANDLE_BITS),
                None => counts[UNTIMED_CALLS].add(1),
            }
        });
    }
}
