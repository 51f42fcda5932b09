//! Detects, in Open MPI, a receive that has already failed when `MPI_Waitall` is called.
//!
//! The wrapper normally replaces `MPI_STATUSES_IGNORE` by real statuses. But whether Open MPI raises such a
//! receive's error depends on that argument. Up to 5.0.9 a persistent request's error is raised only if statuses
//! are ignored, and from 5.0.10 any request's error only if they are not. So such a call must reach MPI with the
//! application's own arguments, although its messages then cannot be counted.

use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mpi::ffi::{self, MPI_Status};
use rankscope_runtime::mpi_events;

use super::table;
use crate::arguments::{Handle, Word};
use crate::blocked_args;
use crate::constants::{ANY_SOURCE, IS_OPEN_MPI};

/// The offset of the status in an `ompi_request_t`, or 0 if it is not known.
static STATUS_OFFSET: AtomicUsize = AtomicUsize::new(0);
/// The value of `req_complete`, the word after that status, in a request that has completed.
const REQUEST_COMPLETED: Word = 1;

/// Finds [`STATUS_OFFSET`], which differs between builds of Open MPI. It searches the null request for the empty
/// status, which has `MPI_ANY_SOURCE`, `MPI_ANY_TAG` and no error.
///
/// # Safety
/// MPI is running.
pub(crate) unsafe fn find_status_offset() {
    if IS_OPEN_MPI {
        // SAFETY: the null request is a predefined object, which Open MPI pads to at least 256 bytes.
        let (fields, any_tag) =
            unsafe { ((ffi::RSMPI_REQUEST_NULL.key() as *const [c_int; 64]).read(), ffi::RSMPI_ANY_TAG) };
        let status = fields.windows(3).position(|fields| fields == [ANY_SOURCE, any_tag, 0]);
        STATUS_OFFSET.store(status.map_or(0, |index| index * size_of::<c_int>()), Relaxed);
    }
}

/// Returns whether any of `handles` is a receive that has failed, and warns if so.
///
/// # Safety
/// `handles` are the requests that the application is passing to `MPI_Waitall`.
#[inline(always)]
pub(super) unsafe fn is_among(handles: &[Word]) -> bool {
    let offset = if IS_OPEN_MPI { STATUS_OFFSET.load(Relaxed) } else { 0 };
    // A pending send's status is uninitialised, so only that of a completed request is read.
    // SAFETY: a handle that is not 0 points to a request, and MPI is about to read the same fields.
    let has_error = |&handle: &Word| unsafe {
        let status = (handle + offset) as *const MPI_Status;
        handle != 0
            && status.add(1).cast::<Word>().read_volatile() == REQUEST_COMPLETED
            && (&raw const (*status).MPI_ERROR).read_volatile() != 0
    };
    offset != 0 && handles.iter().any(|handle| has_error(handle) && is_open_receive(*handle))
}

/// Returns whether a request that holds an error is a posted receive, and warns if so. Other kinds of request may
/// hold a stale error until they complete.
#[cold]
fn is_open_receive(handle: Word) -> bool {
    let is_receive =
        table::find(handle).is_some_and(|request| request.state().is_open() && request.state().is_message());
    if is_receive {
        blocked_args::note_inexact_counts();
        mpi_events::warn("failed receive", || {
            "a receive failed, as when its message is too long; the messages of its MPI_Waitall are not counted".into()
        });
    }
    is_receive
}
