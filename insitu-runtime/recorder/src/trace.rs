//! Opens a *trace*, which keeps every event of a range of time, and adds events to it from outside the MPI calls.
//!
//! `thread::trace` has the buffers of events.

use std::sync::Arc;

use rankscope_model::call_site::CallSite;
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::trace::Event;

use crate::code_address::locate;
use crate::host::Host;
pub use crate::thread::trace::OpenTrace;
use crate::{peer_message_counts, state, symbols, thread};

/// Opens a trace of these times, and ends any other at its start. A thread's buffer holds up to `capacity` events.
pub fn open(start_ns: u64, end_ns: u64, capacity: usize) -> Arc<OpenTrace> {
    OpenTrace::open(start_ns, end_ns, capacity, thread::main())
}

/// Adds to `trace` the counts of the messages up to the cut that has just been built into a frame.
pub(crate) fn add_earlier_messages(trace: &OpenTrace) {
    let earlier = peer_message_counts::sorted().into_iter();
    trace.add_to_first_thread(earlier.map(|(peer, it)| Event::Earlier {
        peer,
        sent: it.sent,
        received: it.received,
    }));
}

/// Whether a trace is open or about to begin. It reads no clock.
#[inline(always)]
pub fn may_be_on() -> bool {
    state::trace_is_due(u64::MAX - 1) && state::is_recording()
}

/// Adds an event of the calling thread, if `at_ns` is traced. Returns whether it is.
pub fn add(at_ns: u64, event: impl FnOnce() -> Event) -> bool {
    let thread = thread::current();
    let mut recorder = state::trace_is_due(at_ns).then(|| thread.recorder()).flatten();
    let writer = recorder.as_mut().map(|recorder| &mut recorder.trace);
    writer.is_some_and(|writer| writer.add_if_on(at_ns, event))
}

/// Adds the event that `make` returns for the present time, if that is traced. Returns whether it is.
#[inline(always)]
pub fn add_now<H: Host>(make: impl FnOnce(u64) -> Event) -> bool {
    may_be_on() && {
        let now_ns = H::now_ns();
        add(now_ns, || make(now_ns))
    }
}

/// Returns the symbol for a place in the program that is no MPI call. Rank 0 finds its file and line.
pub fn site(what: &str, return_address: usize) -> SymbolId {
    symbols::fixed(Symbol::Site(CallSite { function: what.into(), address: locate(return_address) }))
}
