//! Handles the calls that complete or free requests: `MPI_Wait`, `MPI_Test`, their variants and `MPI_Request_free`.
//!
//! Such a call overwrites the handles of the requests that it frees. So the wrapper saves the handles before the
//! call, and afterwards looks the completed ones up in the request table to count what they have received.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use mpi::ffi::MPI_Status;
use rankscope_runtime::mpi_events::Traffic;

use super::{failed_receive, receive, table};
use crate::arguments::{Arguments, Word};
use crate::blocked_args;
use crate::constants::ERR_IN_STATUS;
use crate::own_call::own_call;
use crate::spec::{Family, Role};
use crate::status::Status;

/// Each request needs room for its handle, and for a status in case the application ignores its own.
const WORDS_PER_REQUEST: usize = 1 + size_of::<MPI_Status>().div_ceil(size_of::<Word>());
/// A call with more requests takes its room from the heap. The limit is low because the room lies on the stack below
/// MPI's own frames, which can fill most of a small stack.
const MAX_STACK_REQUESTS: usize = 16;

/// Room on the wrapper's stack for the handles and statuses of one call.
pub(crate) type Scratch = MaybeUninit<[Word; MAX_STACK_REQUESTS * WORDS_PER_REQUEST]>;

/// The requests of one call, as they were before it.
pub(crate) struct SavedRequests<'a> {
    /// The index that the call gives to its first request: 0 in C, and usually 1 in Fortran.
    first_index: c_int,
    handles: &'a [Word],
    /// The request table's epoch when the handles were read. It identifies the requests even if MPI reuses a handle.
    epoch: u64,
}

impl<'a> SavedRequests<'a> {
    /// Saves the handles in `scratch`, or in `heap` if they are many, and makes the call return its statuses there if
    /// the application ignores them.
    ///
    /// # Safety
    /// MPI is running, and the call is about to complete or free requests. `arguments` is not used after `'a`.
    #[inline(always)]
    pub(crate) unsafe fn save(
        arguments: &mut Arguments<'_>,
        first_index: c_int,
        scratch: &'a mut Scratch,
        heap: &'a mut Vec<Word>,
    ) -> Self {
        let count = table::request_count(arguments);
        let mut start = scratch.as_mut_ptr().cast::<Word>();
        if count > MAX_STACK_REQUESTS {
            std::hint::cold_path();
            *heap = Vec::with_capacity(count * WORDS_PER_REQUEST);
            start = heap.as_mut_ptr();
        }
        let epoch = table::epoch();
        // SAFETY: MPI is running, and the call has `count` requests. At `start` there is room for that many handles,
        // followed by as many statuses, and by one even if `count` is 0.
        let handles = unsafe {
            for index in 0..count {
                start.add(index).write(table::request_key(arguments, index).unwrap_or(0));
            }
            arguments.replace_ignored_status(Role::Status, start.add(count).cast());
            let handles = std::slice::from_raw_parts(start, count);
            if !(is_waitall_ignoring_statuses(arguments) && failed_receive::is_among(handles)) {
                arguments.replace_ignored_status(Role::Statuses, start.add(count).cast());
            }
            handles
        };
        blocked_args::before_completion(arguments, handles);
        Self { first_index, handles, epoch }
    }

    /// Counts the receives that the call has completed, and removes the requests that it has freed from the table.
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
            if !has_statuses {
                // The call has freed a request or has failed. The requests whose handles have changed are gone.
                for (index, &key) in self.handles.iter().enumerate() {
                    if table::request_key(arguments, index) != Some(key) {
                        table::discard(key, self.epoch);
                    }
                }
            } else if arguments.element::<c_int>(Role::Flag, 0) != Some(0) {
                self.count_completed(arguments, code, traffic);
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
        let mut requests = table::lock();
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
            if code == 0
                && let Some((function, translation)) = requests.complete_receive(key, self.epoch)
            {
                receive::count_message(function, &translation, status, traffic);
            } else if code != 0 || requests.has_other_requests() {
                std::hint::cold_path();
                // SAFETY: MPI is running, and `index` is within the handles, and so within the call's requests.
                let is_freed = unsafe { table::request_key(arguments, index) } != Some(key);
                // SAFETY: a code that is not 0 is `MPI_ERR_IN_STATUS` here.
                let has_succeeded = code == 0 || unsafe { status.error() } == 0;
                if (is_freed || has_succeeded)
                    && let Some(pending) = requests.complete(key, self.epoch, is_freed)
                    && has_succeeded
                {
                    receive::count_completed(pending, status, traffic);
                }
            }
        }
        Some(())
    }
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
