//! Handles the calls that complete or free requests: `MPI_Wait`, `MPI_Test`, their variants and `MPI_Request_free`.
//!
//! Such a call overwrites the handles of the requests that it frees. So the wrapper saves the handles before the
//! call, and afterwards looks the completed ones up in the request table to count what they have received.
//!
//! Under `MPI_THREAD_MULTIPLE`, another thread may get a freed handle, and overwrite its entry, before the call has
//! returned. The wrapper then *claims* the open requests before the call, which copies their states.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::sync::Arc;

use mpi::ffi::MPI_Status;
use rankscope_model::trace::{Envelope, Event};
use rankscope_runtime::mpi_events::{self, OpenCall, Traffic};

use super::table::{self, Kind, Request, State};
use super::{failed_receive, receive};
use crate::arguments::{Arguments, Word};
use crate::blocked_args;
use crate::comm::info::CommInfo;
use crate::constants::ERR_IN_STATUS;
use crate::own_call::own_call;
use crate::spec::{Family, Role};
use crate::status::Status;

/// Each request needs room for its handle, for its claimed state, and for a status in case the application ignores its own.
const WORDS_PER_REQUEST: usize = 2 + size_of::<MPI_Status>().div_ceil(size_of::<Word>());
/// A call with more requests takes its room from the heap. The limit is low because the room lies on the stack below
/// MPI's own frames, which can fill most of a small stack.
const MAX_STACK_REQUESTS: usize = 16;

/// Room on the wrapper's stack for the handles and statuses of one call.
pub(crate) type Scratch = MaybeUninit<[Word; MAX_STACK_REQUESTS * WORDS_PER_REQUEST]>;

/// What a call needs of the heap. Most need nothing.
#[derive(Default)]
pub(crate) struct Spill(ManuallyDrop<Option<Box<Spilled>>>);

impl Drop for Spill {
    /// The check is inlined, which the compiler's own code to drop the box would not be.
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(spilled) = self.0.take() {
            std::hint::cold_path();
            drop(spilled);
        }
    }
}

#[derive(Default)]
struct Spilled {
    /// The room that would not fit in a [`Scratch`].
    words: Vec<Word>,
    /// The communicator of each claimed receive from any member, by the request's index in order.
    comms: Vec<(usize, Option<Arc<CommInfo>>)>,
}

/// The requests of one call, as they were before it.
#[derive(Clone, Copy)]
pub(crate) struct SavedRequests<'a> {
    /// The index that the call gives to its first request: 0 in C, and usually 1 in Fortran.
    first_index: c_int,
    handles: &'a [Word],
    /// The state of each request until its completion has been counted, if they were claimed.
    claims: Option<&'a [Cell<State>]>,
    spill: &'a Spill,
}

impl<'a> SavedRequests<'a> {
    /// Saves the handles in `scratch`, or in `spill` if they are many, and makes the call return its statuses there if
    /// the application ignores them.
    ///
    /// # Safety
    /// MPI is running, and the call is about to complete or free requests. `arguments` is not used after `'a`.
    #[inline(always)]
    pub(crate) unsafe fn save(
        open: OpenCall,
        arguments: &Arguments<'_>,
        first_index: c_int,
        scratch: &'a mut Scratch,
        spill: &'a mut Spill,
    ) -> Self {
        let count = table::request_count(arguments);
        let start =
            if count > MAX_STACK_REQUESTS { room_on_heap(count, spill) } else { scratch.as_mut_ptr().cast() };
        // SAFETY: MPI is running, and the call has `count` requests. At `start` there is room for that many handles,
        // as many states, and as many statuses, or one if `count` is 0.
        let (handles, claims) = unsafe {
            for index in 0..count {
                start.add(index).write(table::request_key(arguments, index).unwrap_or(0));
            }
            let (handles, statuses) = (std::slice::from_raw_parts(start, count), start.add(2 * count).cast());
            arguments.replace_ignored_status(Role::Status, statuses);
            if !(is_waitall_ignoring_statuses(arguments) && failed_receive::is_among(handles)) {
                arguments.replace_ignored_status(Role::Statuses, statuses);
            }
            (handles, std::slice::from_raw_parts_mut(start.add(count).cast(), count))
        };
        let claims =
            if mpi_events::is_thread_multiple() { Some(claim(handles, claims, spill)) } else { None };
        blocked_args::before_completion(open, arguments, handles);
        Self { first_index, handles, claims, spill }
    }

    /// Runs the `real` call. If an error handler throws an exception out of it, the claims are given back.
    #[inline(always)]
    pub(crate) fn around(self, real: impl FnOnce() -> c_int) -> c_int {
        let guard = GiveBack(self.handles, self.claims);
        let code = real();
        std::mem::forget(guard);
        code
    }

    /// Notes that the request at `index` is complete or gone, and returns its state before that.
    #[inline(always)]
    fn complete(&self, index: usize) -> State {
        match self.claims {
            Some(claims) => claims[index].take(),
            None => table::find(self.handles[index]).map_or(State::default(), |request| request.complete()),
        }
    }

    /// Returns the communicator of the request at `index`, which is a receive from any member.
    #[inline(always)]
    fn comm(&self, index: usize) -> Option<Arc<CommInfo>> {
        if self.claims.is_none() {
            return table::find(self.handles[index])?.comm();
        }
        let comms = &self.spill.0.as_ref()?.comms;
        comms[comms.binary_search_by_key(&index, |claimed| claimed.0).ok()?].1.clone()
    }

    /// Counts the receives that the call has completed, and notes which requests are no longer open.
    ///
    /// # Safety
    /// `arguments` are those that were given to [`Self::save`], and MPI has just returned `code` for them.
    #[inline(always)]
    pub(crate) unsafe fn finish(&self, arguments: &Arguments<'_>, code: c_int, traffic: &mut Traffic<'_>) {
        // SAFETY: the call has returned `code`, and has as many requests as there are handles. Its flag is read only
        // after success or `MPI_ERR_IN_STATUS`, when MPI has written it.
        unsafe {
            let has_statuses =
                arguments.spec().family == Family::Complete && (code == 0 || is_error_in_status(code));
            if has_statuses && arguments.element::<c_int>(Role::Flag, 0) != Some(0) {
                self.count_completed(arguments, code, traffic);
            }
            if has_statuses && self.claims.is_none() {
                return;
            }
            for (index, &key) in self.handles.iter().enumerate() {
                let claimed = self.claims.map(|claims| claims[index].get());
                if claimed.is_some_and(|state| !state.is_open()) {
                    continue;
                }
                // A request whose handle has changed is gone: the call has freed it, or has failed.
                if table::request_key(arguments, index) == Some(key) {
                    claimed.zip(table::find(key)).inspect(|(state, request)| request.set(*state));
                } else if self.complete(index).is_open() {
                    blocked_args::note_freed_receive();
                }
            }
        }
    }

    /// Returns `None` if it stops early, as it does when MPI reports `MPI_UNDEFINED` because no request was active.
    ///
    /// # Safety
    /// `arguments` are those that were given to [`Self::save`]. The call has returned `code`, which is success or
    /// `MPI_ERR_IN_STATUS`, and its flag is true if it has one.
    #[inline(always)]
    unsafe fn count_completed(
        &self,
        arguments: &Arguments<'_>,
        code: c_int,
        traffic: &mut Traffic<'_>,
    ) -> Option<()> {
        // `MPI_Waitsome` lists the completed requests, `MPI_Waitany` names one, and the other calls complete all.
        // SAFETY: the call has written its `outcount`, if it has one.
        let (index_role, completed) = match unsafe { arguments.element::<c_int>(Role::Outcount, 0) } {
            Some(count) => (Some(Role::Indices), count.try_into().ok()?),
            None if arguments.has(Role::Index) => (Some(Role::Index), 1),
            None => (None, self.handles.len()),
        };
        let status_role = if arguments.has(Role::Statuses) { Role::Statuses } else { Role::Status };
        for slot in 0..completed {
            let index = match index_role {
                Some(role) => {
                    // SAFETY: the call has written an index for each completed request.
                    usize::try_from(unsafe { arguments.element::<c_int>(role, slot) }? - self.first_index)
                        .ok()?
                }
                None => slot,
            };
            let key = *self.handles.get(index)?;
            // SAFETY: the call has written a status for each completed request. `save` has replaced ignored statuses,
            // except in an `MPI_Waitall` of Open MPI that holds a failed receive. The pointer is then null, which
            // gives `None`.
            let status = unsafe { Status::from_argument(arguments, status_role, slot) }?;
            // SAFETY: a code that is not 0 is `MPI_ERR_IN_STATUS` here.
            if code == 0 || unsafe { status.error() } == 0 {
                let state = self.complete(index);
                if state.is_open() {
                    let saved = *self;
                    traffic.set_envelope(
                        #[inline(always)]
                        || Some(Envelope { comm: 0, tag: status.tag(), request: key as u64 }),
                    );
                    receive::count_completed(
                        state,
                        #[inline(always)]
                        move || saved.comm(index),
                        status,
                        traffic,
                    );
                } else {
                    // `MPI_REQUEST_NULL` has no entry.
                    traffic.trace(
                        #[inline(always)]
                        || table::find(key).map(|_| Event::Completed { request: key as u64 }),
                    );
                }
            // SAFETY: MPI is running, and `index` is within the handles, and so within the call's requests.
            } else if unsafe { table::request_key(arguments, index) } != Some(key) {
                self.complete(index);
            }
        }
        Some(())
    }
}

/// Gives back the claims on the requests with these handles when it is dropped.
struct GiveBack<'a>(&'a [Word], Option<&'a [Cell<State>]>);

impl Drop for GiveBack<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        give_back(self.0, self.1.unwrap_or_default());
    }
}

#[cold]
fn give_back(handles: &[Word], claims: &[Cell<State>]) {
    for (&handle, claim) in handles.iter().zip(claims).filter(|(_, claim)| claim.get().is_open()) {
        let is_claimed =
            |request: &&Request| request.state().is_open_or_claimed() && !request.state().is_open();
        table::find(handle).filter(is_claimed).inspect(|request| request.set(claim.get()));
    }
}

/// Returns room for `count` requests in `spill`.
#[cold]
fn room_on_heap(count: usize, spill: &mut Spill) -> *mut Word {
    let words = &mut spill.0.get_or_insert_default().words;
    words.reserve(count * WORDS_PER_REQUEST);
    words.as_mut_ptr()
}

/// Claims the requests with these `handles`, and returns their states in `claims`.
#[inline(never)]
fn claim<'a>(handles: &[Word], claims: &'a mut [MaybeUninit<State>], spill: &mut Spill) -> &'a [Cell<State>] {
    for (index, (&handle, claim)) in handles.iter().zip(&mut *claims).enumerate() {
        let request = table::find(handle);
        let state = claim.write(request.map_or(State::default(), |request| request.claim()));
        if state.is_open() && state.is(Kind::FromAnyMember) {
            spill.0.get_or_insert_default().comms.push((index, request.and_then(|request| request.comm())));
        }
    }
    // SAFETY: the loop has written a state for each handle.
    Cell::from_mut(unsafe { claims[..handles.len()].assume_init_mut() }).as_slice_of_cells()
}

/// Returns whether this is `MPI_Waitall` in C with a null `MPI_STATUSES_IGNORE`, as Open MPI has. Fortran does not
/// count, because Open MPI's Fortran layer always passes real statuses on.
#[inline(always)]
fn is_waitall_ignoring_statuses(arguments: &Arguments<'_>) -> bool {
    let is_waitall =
        arguments.has(Role::Statuses) && !arguments.has(Role::Flag) && !arguments.has(Role::Outcount);
    is_waitall && !arguments.is_fortran() && arguments.address::<MPI_Status>(Role::Statuses, 0).is_none()
}

/// Returns whether `code` means that only some requests have failed, and that their statuses say which.
///
/// # Safety
/// MPI has just returned `code` on this thread.
#[cold]
unsafe fn is_error_in_status(code: c_int) -> bool {
    let mut class = 0;
    // SAFETY: MPI is running, and the code is one of its own.
    unsafe { own_call!(PMPI_Error_class(code, &mut class)) };
    class == ERR_IN_STATUS
}
