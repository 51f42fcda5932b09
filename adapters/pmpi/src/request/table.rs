//! The table of the requests and matched messages whose traffic is counted later than the call that creates them.
//!
//! It holds non-blocking receives and file reads, which count when they complete, and persistent requests, which
//! count at each `MPI_Start`. Ordinary sends count when they are posted, and are not stored. That matters because
//! MPI may give one handle to many sends.
//!
//! MPI may give a handle to another thread as soon as its request completes, before the completing thread has
//! looked the request up. So the table has a logical clock, the epoch, which advances at each insertion. A
//! completing call reads the epoch before it calls MPI, and afterwards finds the request that had the handle at
//! that epoch.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use mpi::ffi::MPI_Request;
use rankscope_runtime::mpi_events::{MpiFunction, SpinLock, SpinLockGuard, Traffic, hash_index};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::arguments::{Arguments, Handle, SuccessfulCall, Word};
use crate::blocked_args;
use crate::comm::translation::RankTranslation;
use crate::spec::Role;
use crate::traffic_event::TrafficEvent;

/// The limit on displaced requests. It is far more than all threads can have between MPI's return and their
/// look-up.
const MAX_DISPLACED: usize = 1 << 16;
const RECEIVE_BITS: u32 = 10;

static TABLE: SpinLock<RequestTable> = SpinLock::new(RequestTable::new());
/// The current epoch. It is changed only under the table's lock.
static EPOCH: AtomicU64 = AtomicU64::new(0);

#[inline(always)]
pub(crate) fn epoch() -> u64 {
    EPOCH.load(Acquire)
}

/// A receive or a file read that has not been counted yet, because only its status will give its size.
#[derive(Clone)]
pub(super) struct PendingRecv {
    /// The function that the bytes are credited to.
    pub function: &'static MpiFunction,
    /// The translation for the receive's communicator, or `None` for a file.
    pub translation: Option<RankTranslation>,
}

/// The request of an `MPI_Irecv`. Nearly every entry is one, so it has this smaller form.
struct OrdinaryRecv {
    key: Word,
    created_at: u64,
    function: &'static MpiFunction,
    translation: RankTranslation,
}

impl From<OrdinaryRecv> for Request {
    fn from(OrdinaryRecv { created_at, function, translation, .. }: OrdinaryRecv) -> Self {
        Self {
            created_at,
            receive: Some(PendingRecv { function, translation: Some(translation) }),
            is_active: true,
            ..Self::default()
        }
    }
}

/// Any request in the table.
#[derive(Default)]
struct Request {
    /// The epoch at which the request was inserted.
    created_at: u64,
    receive: Option<PendingRecv>,
    is_persistent: bool,
    /// Whether the request has been started and has not completed.
    is_active: bool,
    /// The traffic of each start of a persistent request.
    events: Vec<TrafficEvent>,
}

/// All requests and matched messages of the process. A key is a handle as an integer.
pub(crate) struct RequestTable {
    /// The ordinary receives, indexed by a hash of the handle. One that finds its slot taken goes to `requests`.
    receives: [Option<OrdinaryRecv>; 1 << RECEIVE_BITS],
    requests: FxHashMap<Word, Request>,
    /// The requests whose handles MPI has reused, newest first. Each has its handle, and the epoch of the reuse.
    displaced: VecDeque<(Word, u64, Request)>,
    /// For each message that `MPI_Mprobe` has matched, the translation for its communicator.
    pub matched_messages: FxHashMap<Word, RankTranslation>,
}

#[inline(always)]
fn receive_slot(key: Word) -> usize {
    hash_index(key as u64, RECEIVE_BITS)
}

impl RequestTable {
    const fn new() -> Self {
        Self {
            receives: [const { None }; _],
            requests: FxHashMap::with_hasher(FxBuildHasher),
            displaced: VecDeque::new(),
            matched_messages: FxHashMap::with_hasher(FxBuildHasher),
        }
    }

    #[inline(always)]
    fn next_epoch(&mut self) -> u64 {
        let epoch = EPOCH.load(Relaxed) + 1;
        EPOCH.store(epoch, Relaxed);
        epoch
    }

    /// Returns whether the table holds any request that [`Self::complete_receive`] does not find.
    #[inline(always)]
    pub(crate) fn has_other_requests(&self) -> bool {
        self.requests.len() | self.displaced.len() != 0
    }

    /// Returns the handles of the receives that have been posted or started, and have not completed.
    pub(crate) fn open_receives(&self) -> impl Iterator<Item = Word> {
        let is_open =
            |it: &Request| it.is_active && it.receive.as_ref().is_some_and(|it| it.translation.is_some());
        let others = self.requests.iter().filter(move |(_, request)| is_open(request)).map(|(&key, _)| key);
        self.receives.iter().flatten().map(|receive| receive.key).chain(others)
    }

    /// The fast path of [`Self::complete`]. It finds and removes nearly every ordinary receive.
    #[inline(always)]
    pub(crate) fn complete_receive(
        &mut self,
        key: Word,
        epoch: u64,
    ) -> Option<(&'static MpiFunction, RankTranslation)> {
        let receive = self.receives[receive_slot(key)]
            .take_if(|receive| receive.key == key && receive.created_at <= epoch)?;
        Some((receive.function, receive.translation))
    }

    /// Notes that the request which had this handle at `epoch` is complete, and removes it unless it is persistent
    /// and has not been freed. Returns its receive, if that has yet to be counted.
    pub(super) fn complete(&mut self, key: Word, epoch: u64, is_freed: bool) -> Option<PendingRecv> {
        if let Some((function, translation)) = self.complete_receive(key, epoch) {
            return Some(PendingRecv { function, translation: Some(translation) });
        }
        let request = match self.requests.get_mut(&key).filter(|request| request.created_at <= epoch) {
            Some(request) if request.is_persistent && !is_freed => {
                return std::mem::take(&mut request.is_active).then(|| request.receive.clone())?;
            }
            Some(_) => self.requests.remove(&key)?,
            None => {
                // Only the few requests that were displaced during this call are searched. Older ones pile up if an
                // unwrapped call completes requests.
                let mut recent = self.displaced.iter().take_while(|(_, until, _)| *until > epoch);
                let index = recent.position(|(handle, _, old)| *handle == key && old.created_at <= epoch)?;
                self.displaced.remove(index)?.2
            }
        };
        request.receive.filter(|_| request.is_active)
    }

    /// Moves any request with this handle to `displaced`, because MPI has given the handle to a new request.
    #[inline(always)]
    fn displace(&mut self, key: Word) {
        if self.receives[receive_slot(key)].is_some() || !self.requests.is_empty() {
            self.displace_if_known(key);
        }
    }

    #[cold]
    fn displace_if_known(&mut self, key: Word) {
        let receive = self.receives[receive_slot(key)].take_if(|receive| receive.key == key);
        if let Some(old) = receive.map(Request::from).or_else(|| self.requests.remove(&key)) {
            let until = self.next_epoch();
            self.displaced.push_front((key, until, old));
            self.displaced.truncate(MAX_DISPLACED);
        }
    }

    fn insert(&mut self, key: Word, request: Request) {
        let created_at = self.next_epoch();
        self.requests.insert(key, Request { created_at, ..request });
    }

    /// Inserts an ordinary receive.
    #[inline(always)]
    fn post(&mut self, key: Word, function: &'static MpiFunction, translation: RankTranslation) {
        self.displace(key);
        let created_at = self.next_epoch();
        match &mut self.receives[receive_slot(key)] {
            free @ None => *free = Some(OrdinaryRecv { key, created_at, function, translation }),
            Some(_) => self.post_in_map(key, function, translation),
        }
    }

    #[cold]
    fn post_in_map(&mut self, key: Word, function: &'static MpiFunction, translation: RankTranslation) {
        self.insert(key, OrdinaryRecv { key, created_at: 0, function, translation }.into());
    }
}

#[inline(always)]
pub(crate) fn lock() -> SpinLockGuard<'static, RequestTable> {
    TABLE.lock()
}

/// Removes a request that has been freed or has failed, without counting anything.
#[inline(never)]
pub(super) fn discard(key: Word, epoch: u64) {
    if lock().complete(key, epoch, true).is_some() {
        blocked_args::note_freed_receive();
    }
}

/// Notes that the handle of any request that `call` has created no longer belongs to an older request. This must
/// precede [`insert_events`] and [`insert_pending_recv`].
#[inline(always)]
pub(crate) fn note_new_request(call: SuccessfulCall<'_>) {
    if let Some(key) = call.new_request() {
        lock().displace(key);
    }
}

/// Inserts the request of an `MPI_Irecv`. It does the work of [`note_new_request`] too.
#[inline(always)]
pub(crate) fn insert_receive(call: SuccessfulCall<'_>, translation: RankTranslation) {
    if let Some(key) = call.new_request() {
        lock().post(key, &call.spec().function, translation);
    }
}

fn insert(call: SuccessfulCall<'_>, request: Request) {
    if let Some(key) = call.new_request() {
        let is_persistent = call.spec().is_persistent;
        lock().insert(key, Request { is_persistent, is_active: !is_persistent, ..request });
    }
}

/// Inserts the persistent request that `call` has created, with the traffic of each of its starts.
pub(crate) fn insert_events(call: SuccessfulCall<'_>, events: Vec<TrafficEvent>) {
    insert(call, Request { events, ..Request::default() });
}

/// Inserts the request that `call` has created, with the receive to count when it completes.
pub(super) fn insert_pending_recv(call: SuccessfulCall<'_>, receive: PendingRecv) {
    insert(call, Request { receive: Some(receive), ..Request::default() });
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

/// Activates the persistent requests of an `MPI_Start` or `MPI_Startall`, and counts what they send. Their bytes, sent
/// and received, are credited to that function.
pub(crate) fn start(call: SuccessfulCall<'_>, traffic: &mut Traffic<'_>) {
    let function = &call.spec().function;
    let mut table = lock();
    // SAFETY: MPI is running, and each index is less than the call's number of requests.
    for key in (0..request_count(&call)).map_while(|index| unsafe { request_key(&call, index) }) {
        if let Some(request) = table.requests.get_mut(&key) {
            request.is_active = true;
            request.events.iter().for_each(|event| event.apply(function, traffic));
            if let Some(receive) = &mut request.receive {
                receive.function = function;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handle_that_is_reused_before_its_completion_is_noted_confuses_neither_request() {
        static FIRST: MpiFunction = MpiFunction::new(1, "first");
        static SECOND: MpiFunction = MpiFunction::new(2, "second");
        // The table is tried empty, and so full that the handle's slot is taken.
        for others in [0, 20_000] {
            let mut table = RequestTable::new();
            (100..100 + others).for_each(|key| table.post(key, &FIRST, RankTranslation::WORLD_LIKE));
            table.post(7, &FIRST, RankTranslation::WORLD_LIKE);
            let first_wait = epoch();
            // Another thread gets the handle for a send, and then for a receive.
            table.displace(7);
            assert!(table.complete(7, epoch(), true).is_none());
            table.post(7, &SECOND, RankTranslation::WORLD_LIKE);
            assert!(table.has_other_requests());
            assert!(std::ptr::eq(table.complete(7, first_wait, true).unwrap().function, &FIRST));
            assert!(std::ptr::eq(table.complete(7, epoch(), true).unwrap().function, &SECOND));
            assert!((100..100 + others).all(|key| table.complete(key, epoch(), true).is_some()));
            assert!(!table.has_other_requests() && table.receives.iter().all(Option::is_none));
        }
    }
}
