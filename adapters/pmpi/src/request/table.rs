//! The table of the process's requests and matched messages, by handle.
//!
//! An entry says what to count later: a non-blocking receive or file read counts when it completes, and a persistent
//! request at each `MPI_Start`. It also has the call that created the request, for the watchdog, which is the thread
//! that examines a stalled rank.
//!
//! An entry needs no lock, because MPI lets only one thread at a time start or complete a request. The call that
//! creates a request overwrites its entry's state, which says what else is valid, so a handle that MPI reuses finds
//! nothing stale. MPI may give one handle to many sends that are complete at once, but they have nothing to count.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use mpi::ffi::MPI_Request;
use rankscope_lock_free::handle_table::HandleTable;
use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_model::trace::Envelope;
use rankscope_runtime::mpi_events::{FUNCTION_BITS, FunctionIndex, Traffic, lock};

use crate::arguments::{Arguments, Handle, SuccessfulCall, Word};
use crate::blocked_args::RequestOrigin;
use crate::comm::info::CommInfo;
use crate::spec::Role;
use crate::trace;
use crate::traffic_event::TrafficEvent;

static TABLE: HandleTable<Request> = HandleTable::empty();

/// What a request moves. A [`State`] has 0 instead if there is nothing to count later.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    /// A receive whose status gives the sender's rank in the world.
    FromWorld = 1,
    /// A receive from the peer in the request's [`State`].
    FromPeer,
    /// A receive from any rank of the communicator in the request's [`Rare`] part.
    FromAnyMember,
    FromFile,
    /// A persistent send to the peer in the request's [`State`].
    ToPeer,
    /// A persistent request with the events in its [`Rare`] part.
    Events,
}

/// A request's state in one word. From the lowest bit it has the function that received bytes are credited to, the
/// [`Kind`], the two flags below, the variant of the peer, and the peer's rank.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(crate) struct State(u64);

const KIND_SHIFT: u32 = FUNCTION_BITS;
/// The request is a receive or a file read that has begun, and that no call has completed yet.
const OPEN: u64 = 1 << (KIND_SHIFT + 3);
/// The request was open when a call began that may complete it. That call has [claimed](Request::claim) it.
const CLAIMED: u64 = OPEN << 1;
const VARIANT_SHIFT: u32 = 24;

impl State {
    #[inline(always)]
    pub(crate) fn new(kind: Kind) -> Self {
        Self((kind as u64) << KIND_SHIFT)
    }

    #[inline(always)]
    pub(crate) fn with_peer(kind: Kind, peer: Peer) -> Self {
        let (variant, rank) = peer.to_parts();
        Self(Self::new(kind).0 | u64::from(variant) << VARIANT_SHIFT | u64::from(rank) << 32)
    }

    /// Returns the state of this receive once `function` has begun it.
    #[inline(always)]
    pub(crate) fn opened_by(self, function: FunctionIndex) -> Self {
        Self(self.0 >> KIND_SHIFT << KIND_SHIFT & !CLAIMED | OPEN | function.to_bits())
    }

    #[inline(always)]
    pub(crate) fn is(self, kind: Kind) -> bool {
        self.0 >> KIND_SHIFT & 7 == kind as u64
    }

    pub(crate) fn is_message(self) -> bool {
        self.is(Kind::FromWorld) || self.is(Kind::FromPeer) || self.is(Kind::FromAnyMember)
    }

    #[inline(always)]
    pub(crate) fn is_open(self) -> bool {
        self.0 & OPEN != 0
    }

    /// Whether the request is open, given that a call which may complete it is in progress.
    pub(crate) fn is_open_or_claimed(self) -> bool {
        self.0 & (OPEN | CLAIMED) != 0
    }

    #[inline(always)]
    pub(crate) fn function(self) -> FunctionIndex {
        FunctionIndex::from_bits(self.0)
    }

    #[inline(always)]
    pub(crate) fn peer(self) -> Option<Peer> {
        Peer::from_parts((self.0 >> VARIANT_SHIFT) as u8, (self.0 >> 32) as u32)
    }
}

/// What only some kinds of request have.
#[derive(Default)]
struct Rare {
    /// It outlives its communicator, which may be freed while the receive is pending.
    comm: Option<Arc<CommInfo>>,
    events: Vec<TrafficEvent>,
}

/// The entry of one handle.
#[derive(Default)]
#[repr(C)]
pub(crate) struct Request {
    state: AtomicU64,
    pub origin: RequestOrigin,
    /// The size of a persistent send.
    bytes: AtomicU64,
    /// The communicator and the tag of a persistent send or receive, as a trace knows them.
    envelope: AtomicU64,
    rare: Mutex<Rare>,
}

/// Returns the entry of a handle, if any request or matched message has had it.
#[inline(always)]
pub(crate) fn find(handle: Word) -> Option<&'static Request> {
    TABLE.get(handle)
}

/// Returns the entry for a new request or matched message, with nothing to count yet.
#[inline(always)]
pub(crate) fn create(handle: Word) -> &'static Request {
    let request = TABLE.get_or_add(handle);
    request.set(State::default());
    request
}

/// Returns the receives that have been posted or started, and that no call has completed or claimed.
pub(crate) fn open_receives() -> impl Iterator<Item = &'static Request> {
    let is_open = |request: &&Request| request.state().is_open() && request.state().is_message();
    TABLE.all().into_iter().map(|(_, request)| request).filter(is_open)
}

impl Request {
    #[inline(always)]
    pub(crate) fn state(&self) -> State {
        State(self.state.load(Relaxed))
    }

    #[inline(always)]
    pub(super) fn set(&self, state: State) {
        self.state.store(state.0, Relaxed);
    }

    /// Notes that the request is complete, and returns its state before that.
    #[inline(always)]
    pub(super) fn complete(&self) -> State {
        let state = self.state();
        if state.is_open() {
            self.set(State(state.0 ^ OPEN));
        }
        state
    }

    /// Works as [`Self::complete`] does, but before a call that may complete the request, for when another thread
    /// can get the handle as soon as it has. If the request stays incomplete, its state must be [set](Self::set) again.
    pub(super) fn claim(&self) -> State {
        let state = self.state();
        if state.is_open_or_claimed() {
            self.set(State(state.0 & !(OPEN | CLAIMED) | if state.is_open() { CLAIMED } else { 0 }));
        }
        state
    }

    #[cold]
    pub(super) fn set_comm(&self, comm: Arc<CommInfo>) {
        lock(&self.rare).comm = Some(comm);
    }

    #[cold]
    pub(super) fn comm(&self) -> Option<Arc<CommInfo>> {
        lock(&self.rare).comm.clone()
    }

    pub(crate) fn set_envelope(&self, Envelope { comm, tag, .. }: Envelope) {
        self.envelope.store(u64::from(comm) << 32 | u64::from(tag.cast_unsigned()), Relaxed);
    }

    /// Makes this a persistent request with this traffic at each start.
    pub(crate) fn set_events(&self, events: Vec<TrafficEvent>) {
        use TrafficEvent::{Message, Payload};
        if let [Payload(payload), Message(TrafficKind::PointToPoint, peer, bytes)] = events[..]
            && payload == bytes
        {
            self.bytes.store(bytes, Relaxed);
            self.set(State::with_peer(Kind::ToPeer, peer));
        } else {
            lock(&self.rare).events = events;
            self.set(State::new(Kind::Events));
        }
    }

    /// Activates a persistent request, and counts what it sends. Its bytes, sent and received, are credited to
    /// `function`.
    fn start(&self, handle: Word, function: FunctionIndex, traffic: &mut Traffic<'_>) {
        let state = self.state();
        let envelope = || {
            let word = self.envelope.load(Relaxed);
            Some(Envelope { comm: (word >> 32) as u32, tag: word as i32, request: handle as u64 })
        };
        if let Some(peer) = state.peer().filter(|_| state.is(Kind::ToPeer)) {
            let bytes = self.bytes.load(Relaxed);
            traffic.payload(function, bytes);
            traffic.set_envelope(envelope);
            traffic.message(TrafficKind::PointToPoint, peer, bytes);
        } else if state.is(Kind::Events) {
            lock(&self.rare)
                .events
                .iter()
                .for_each(|event| event.apply_with_envelope(function, |_| envelope(), traffic));
        } else if state.is_message() {
            self.set(state.opened_by(function));
            traffic.trace(|| envelope().map(trace::posted));
        }
    }
}

/// Returns the key of one of the requests that a call acts on.
///
/// # Safety
/// MPI is running, and `index` is less than the call's [`request_count`].
#[inline(always)]
pub(super) unsafe fn request_key(arguments: &Arguments<'_>, index: usize) -> Option<Word> {
    // SAFETY: MPI is running, both roles are those of requests, and `index` is within the array.
    unsafe {
        if arguments.has(Role::Polled) {
            arguments.handle::<MPI_Request>(Role::Polled).map(Handle::key)
        } else {
            arguments.handle_at::<MPI_Request>(Role::Requests, index).map(Handle::key)
        }
    }
}

/// Returns how many requests a call acts on. It is 0 if their array is null or their count is negative.
#[inline(always)]
pub(super) fn request_count(arguments: &Arguments<'_>) -> usize {
    if !arguments.has(Role::Polled) && arguments.address::<Word>(Role::Requests, 0).is_none() {
        0
    } else if arguments.has(Role::Count) {
        arguments.int(Role::Count).unwrap_or(0).max(0) as usize
    } else {
        1
    }
}

/// Activates the persistent requests of an `MPI_Start` or `MPI_Startall`.
pub(crate) fn start(call: SuccessfulCall<'_>, traffic: &mut Traffic<'_>) {
    // SAFETY: MPI is running, and each index is less than the call's number of requests.
    let keys = (0..request_count(&call)).map_while(|index| unsafe { request_key(&call, index) });
    for key in keys {
        find(key).inspect(|request| request.start(key, call.spec().function.index(), traffic));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_that_is_reused_before_its_completion_is_counted_confuses_neither_request() {
        let [first, second] = [1, 1023].map(FunctionIndex::from_bits);
        create(7).set(State::with_peer(Kind::FromPeer, Peer::From(u32::MAX)).opened_by(first));
        let claimed = find(7).unwrap().claim();
        assert!(open_receives().count() == 0 && find(7).unwrap().state().is_open_or_claimed());
        // Another thread gets the handle for a send, and then for a receive.
        assert!(!create(7).claim().is_open());
        create(7).set(State::new(Kind::FromWorld).opened_by(second));
        assert!(
            claimed.is_open() && claimed.function() == first && claimed.peer() == Some(Peer::From(u32::MAX))
        );
        let completed = open_receives().next().unwrap().complete();
        assert!(completed.is_open() && completed.is(Kind::FromWorld) && completed.function() == second);
        assert!(!find(7).unwrap().complete().is_open());
    }
}
