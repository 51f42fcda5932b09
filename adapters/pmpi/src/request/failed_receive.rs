//! Detects, in Open MPI, a receive that has already failed when `MPI_Waitall` is called.
//!
//! The wrapper normally replaces `MPI_STATUSES_IGNORE` by real statuses. But whether Open MPI raises such a
//! receive's error depends on that argument. Up to 5.0.9 a persistent request's error is raised only if statuses
//! are ignored, and from 5.0.10 any request's error only if they are not. So such a call must reach MPI with the
//! application's own arguments, although its messages then cannot be counted.

use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mpi::ffi::{self, MPI_Request, MPI_Status};
use rankscope_runtime::mpi_events;

use super::table;
use crate::arguments::{Handle, Word};
use crate::blocked_args;
use crate::constants::ANY_SOURCE;

/// Open MPI's request handles are pointers, and those of MPICH are not.
const IS_OPEN_MPI: bool = size_of::<MPI_Request>() == size_of::<Word>();
/// The offset of the status's error code in an `ompi_request_t`, or 0 if it is not known.
static ERROR_OFFSET: AtomicUsize = AtomicUsize::new(0);

/// Finds [`ERROR_OFFSET`], which differs between builds of Open MPI. It searches the null request for the empty
/// status, which has `MPI_ANY_SOURCE`, `MPI_ANY_TAG` and no error.
///
/// # Safety
/// MPI is running.
pub(crate) unsafe fn find_error_offset() {
    if IS_OPEN_MPI {
        // SAFETY: the null request is a predefined object, which Open MPI pads to at least 256 bytes.
        let (fields, any_tag) =
            unsafe { ((ffi::RSMPI_REQUEST_NULL.key() as *const [c_int; 64]).read(), ffi::RSMPI_ANY_TAG) };
        let status = fields.windows(3).position(|fields| fields == [ANY_SOURCE, any_tag, 0]);
        let error =
            status.map(|index| index * size_of::<c_int>() + std::mem::offset_of!(MPI_Status, MPI_ERROR));
        ERROR_OFFSET.store(error.unwrap_or(0), Relaxed);
    }
}

/// Returns whether any of `handles` is a receive that has failed, and warns if so.
///
/// # Safety
/// `handles` are the requests that the application is passing to `MPI_Waitall`.
#[inline(always)]
pub(super) unsafe fn is_among(handles: &[Word]) -> bool {
    let offset = if IS_OPEN_MPI { ERROR_OFFSET.load(Relaxed) } else { 0 };
    // SAFETY: a handle that is not 0 points to a request, and MPI is about to read the same field.
    let has_error =
        |&handle: &Word| handle != 0 && unsafe { ((handle + offset) as *const c_int).read_volatile() } != 0;
    offset != 0 && handles.iter().any(|handle| has_error(handle) && is_open_receive(*handle))
}

/// Returns whether a request that holds an error is a posted receive, and warns if so. Other kinds of request may
/// hold a stale error until they complete.
#[cold]
fn is_open_receive(handle: Word) -> bool {
    let is_receive = table::lock().open_receives().any(|open| open == handle);
    if is_receive {
        blocked_args::note_inexact_counts();
        mpi_events::warn("failed receive", || {
            "a receive failed, as when its message is too long; the messages of its MPI_Waitall are not counted".into()
        });
    }
    is_receive
}
