//! The calls that complete or free requests.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use mpi::ffi::{self, MPI_Status};
use rankscope_runtime::mpi_events::Traffic;

use crate::arguments::{Arguments, Word};
use crate::constants::ERR_IN_STATUS;
use crate::spec::{Family, Role};
use crate::status::Status;
use crate::{clues, failed_request, receive, requests};

/// For its handle, and for a status in place of an ignored one.
const WORDS_PER_REQUEST: usize = 1 + size_of::<MPI_Status>().div_ceil(size_of::<Word>());
/// More take their room from the heap. This room lies under MPI's own frames, which can fill most of a small stack.
const USUAL_REQUESTS: usize = 16;

pub type Room = MaybeUninit<[Word; USUAL_REQUESTS * WORDS_PER_REQUEST]>;

/// What must be noted before a call, because the call destroys the handles.
pub struct Watch<'a> {
    /// What the call numbers its first request.
    first_index: c_int,
    /// The requests' handles, and the table's moment when they were read.
    requests: &'a [Word],
    moment: u64,
}

impl<'a> Watch<'a> {
    #[inline(always)]
    pub fn begin(
        arguments: &mut Arguments<'_>,
        first_index: c_int,
        room: &'a mut Room,
        more_room: &'a mut Vec<Word>,
    ) -> Self {
        let count = requests::count(arguments);
        let mut start = room.as_mut_ptr().cast::<Word>();
        if count > USUAL_REQUESTS {
            std::hint::cold_path();
            *more_room = Vec::with_capacity(count * WORDS_PER_REQUEST);
            start = more_room.as_mut_ptr();
        }
        let moment = requests::moment();
        // SAFETY: there is room for `count` handles, and after them for as many statuses, or for one.
        let requests = unsafe {
            for index in 0..count {
                start.add(index).write(requests::key(arguments, index).unwrap_or(0));
            }
            arguments.redirect_if_ignored(Role::Status, start.add(count).cast());
            let requests = std::slice::from_raw_parts(start, count);
            if !(is_waitall_ignoring_statuses(arguments) && failed_request::is_among(requests)) {
                arguments.redirect_if_ignored(Role::Statuses, start.add(count).cast());
            }
            requests
        };
        clues::of_completion(arguments, requests);
        Self { first_index, requests, moment }
    }

    #[inline(always)]
    pub fn end(&self, arguments: &Arguments<'_>, code: c_int, traffic: &mut Traffic<'_>) {
        let reports = arguments.spec.family == Family::Complete && (code == 0 || is_in_statuses(code));
        if !reports {
            // Freed or failed: forget those that are gone.
            for (index, &key) in self.requests.iter().enumerate() {
                if requests::key(arguments, index) != Some(key) {
                    requests::forget(key, self.moment);
                }
            }
        } else if arguments.flag() {
            self.count_completed(arguments, code, traffic);
        }
    }

    #[inline(always)]
    fn count_completed(
        &self,
        arguments: &Arguments<'_>,
        code: c_int,
        traffic: &mut Traffic<'_>,
    ) -> Option<()> {
        let (listed, completed) = match arguments.element::<c_int>(Role::Outcount, 0) {
            Some(count) => (Some(Role::Indices), count.try_into().ok()?),
            None if arguments.has(Role::Index) => (Some(Role::Index), 1),
            None => (None, self.requests.len()),
        };
        let statuses = if arguments.has(Role::Statuses) { Role::Statuses } else { Role::Status };
        let mut table = requests::table();
        for slot in 0..completed {
            let index = match listed {
                Some(role) => {
                    usize::try_from(arguments.element::<c_int>(role, slot)? - self.first_index).ok()?
                }
                None => slot,
            };
            let key = *self.requests.get(index)?;
            let status = Status::of(arguments, statuses, slot)?;
            if code == 0
                && let Some((function, ranks)) = table.complete_receive(key, self.moment)
            {
                receive::count_message(function, &ranks, status, traffic);
            } else if code != 0 || table.has_others() {
                std::hint::cold_path();
                let freed = requests::key(arguments, index) != Some(key);
                let succeeded = code == 0 || status.error() == 0;
                if (freed || succeeded)
                    && let Some(arrival) = table.complete(key, self.moment, freed)
                    && succeeded
                {
                    arrival.count(status, traffic);
                }
            }
        }
        Some(())
    }
}

/// In C, that is: Open MPI's Fortran layer always passes real statuses on.
#[inline(always)]
fn is_waitall_ignoring_statuses(arguments: &Arguments<'_>) -> bool {
    let is_waitall =
        arguments.has(Role::Statuses) && !arguments.has(Role::Flag) && !arguments.has(Role::Outcount);
    is_waitall && !arguments.is_fortran() && arguments.address::<MPI_Status>(Role::Statuses, 0).is_none()
}

/// Whether only some requests failed, and their statuses say which.
#[cold]
fn is_in_statuses(code: c_int) -> bool {
    let mut class = 0;
    // SAFETY: MPI has just returned this code.
    unsafe { ffi::PMPI_Error_class(code, &mut class) };
    class == ERR_IN_STATUS
}
