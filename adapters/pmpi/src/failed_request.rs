//! Finds a receive that has failed before `MPI_Waitall` is called, in Open MPI.
//!
//! Whether that call then raises the error depends on whether its statuses are ignored: up to 5.0.9 a persistent
//! request's error is raised only if they are, and from 5.0.10 any request's only if they are not. So such a call must
//! reach MPI with the application's own arguments, although we then cannot count its messages.

use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use mpi::ffi::{self, MPI_Request, MPI_Status};
use rankscope_runtime::mpi_events;

use crate::arguments::{Handle, Word};
use crate::constants::ANY_SOURCE;
use crate::{clues, requests};

/// Open MPI's request handles are pointers, and those of MPICH are not.
const IS_OPEN_MPI: bool = size_of::<MPI_Request>() == size_of::<Word>();
/// Where an `ompi_request_t` keeps its status's error, or 0 if that is not known.
static ERROR_OFFSET: AtomicUsize = AtomicUsize::new(0);

/// For the start of the recording. The offset differs between builds of Open MPI, so it is found from the null
/// request, whose status is the empty one.
pub fn find_error_offset() {
    if IS_OPEN_MPI {
        // SAFETY: the null request is a predefined object, which Open MPI pads to at least 256 bytes.
        let (fields, any_tag) =
            unsafe { (&*(ffi::RSMPI_REQUEST_NULL.key() as *const [c_int; 64]), ffi::RSMPI_ANY_TAG) };
        let status = fields.windows(3).position(|fields| fields == [ANY_SOURCE, any_tag, 0]);
        let error =
            status.map(|index| index * size_of::<c_int>() + std::mem::offset_of!(MPI_Status, MPI_ERROR));
        ERROR_OFFSET.store(error.unwrap_or(0), Relaxed);
    }
}

/// # Safety
/// `handles` are the requests that the application is passing to `MPI_Waitall`.
#[inline(always)]
pub unsafe fn is_among(handles: &[Word]) -> bool {
    let offset = if IS_OPEN_MPI { ERROR_OFFSET.load(Relaxed) } else { 0 };
    // SAFETY: a handle that is not 0 points to a request, and MPI is about to read the same field.
    let has_error =
        |&handle: &Word| handle != 0 && unsafe { ((handle + offset) as *const c_int).read_volatile() } != 0;
    offset != 0 && handles.iter().any(|handle| has_error(handle) && is_open_receive(*handle))
}

/// Other kinds of request may hold an old error until they complete.
#[cold]
fn is_open_receive(handle: Word) -> bool {
    let is_receive = requests::table().open_receives().any(|open| open == handle);
    if is_receive {
        clues::note_inexact_counts();
        mpi_events::warn("failed receive", || {
            "a receive failed, as when its message is too long; the messages of its MPI_Waitall are not counted".into()
        });
    }
    is_receive
}
