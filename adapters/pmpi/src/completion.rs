//! Counts what was received, from statuses: only they tell the true source and size.

use std::ffi::c_int;
use std::sync::Arc;

use mpi::ffi::{self, MPI_Message, MPI_Status};
use rankscope_model::communication::Kind;
use rankscope_runtime::probe::Traffic;
use smallvec::SmallVec;

use crate::arguments::{Arguments, Handle, Word};
use crate::constants::{BYTE, ERR_IN_STATUS, PROC_NULL};
use crate::peers::Peers;
use crate::requests::{self, Arrival};
use crate::spec::{Family, Role};
use crate::transfer::comm_peers;

/// What must be noted before a call, because the call destroys the handles.
#[derive(Default)]
pub struct Watch {
    /// What the call numbers its first request.
    pub first_index: c_int,
    /// The requests' handles, and the table's moment when they were read.
    requests: SmallVec<[Word; 8]>,
    moment: u64,
    message: Option<Arc<Peers>>,
    /// Stands in for `MPI_STATUS_IGNORE`. MPI holds its address, so the watch must not move.
    statuses: SmallVec<[MPI_Status; 4]>,
}

impl Watch {
    pub fn begin(&mut self, arguments: &mut Arguments<'_>) {
        match arguments.spec.family {
            Family::Complete | Family::Free => {
                let table = requests::table();
                if table.is_empty() {
                    return;
                }
                self.moment = table.moment;
                drop(table);
                self.requests.extend(requests::keys(arguments));
            }
            Family::Take => {
                let message = arguments.handle_at::<MPI_Message>(Role::Message, 0);
                self.message = message.and_then(|message| requests::table().messages.remove(&message.key()));
            }
            _ => {}
        }
        for (role, count) in [(Role::Status, Some(1)), (Role::Statuses, None)] {
            if arguments.ignores(role) {
                let count = count.or_else(|| arguments.count(Role::Count)).unwrap_or(0);
                // SAFETY: a status is plain integers.
                self.statuses.resize(count as usize, unsafe { std::mem::zeroed() });
                arguments.redirect(role, &mut self.statuses);
            }
        }
    }

    pub fn end(&mut self, arguments: &Arguments<'_>, code: c_int, traffic: &mut Traffic<'_>) -> Option<()> {
        let peers = match arguments.spec.family {
            Family::Complete | Family::Free => return self.complete(arguments, code, traffic),
            _ if code != 0 => return None,
            Family::Match => return keep_message(arguments),
            Family::Exchange if arguments.int(Role::Source)? != PROC_NULL => Some(comm_peers(arguments)?),
            Family::Take => Some(self.message.take()?),
            Family::Read => None,
            _ => return None,
        };
        let arrival = Arrival { function: arguments.spec.function.id(), peers };
        if arguments.has(Role::Request) {
            requests::keep_arrival(arguments, arrival);
            return Some(());
        }
        count(&arrival, &arguments.element(Role::Status, 0)?, traffic)
    }

    fn complete(&self, arguments: &Arguments<'_>, code: c_int, traffic: &mut Traffic<'_>) -> Option<()> {
        let mut finish = |index: usize, status: Option<MPI_Status>| {
            let key = *self.requests.get(index)?;
            let freed = requests::key(arguments, index) != Some(key);
            let arrival = (freed || status.is_some())
                .then(|| requests::table().complete(key, self.moment, freed))??;
            count(&arrival, &status?, traffic)
        };
        let partly_failed = code != 0 && error_class(code) == ERR_IN_STATUS;
        let reports = arguments.spec.family == Family::Complete && (code == 0 || partly_failed);
        if reports && !self.requests.is_empty() && arguments.flag() {
            let role = if arguments.has(Role::Statuses) { Role::Statuses } else { Role::Status };
            for (slot, index) in self.completed(arguments).enumerate() {
                finish(
                    index,
                    arguments
                        .element(role, slot)
                        .filter(|status: &MPI_Status| code == 0 || status.MPI_ERROR == 0),
                );
            }
        } else if !reports {
            // Freed or failed: forget those that are gone.
            (0..self.requests.len()).for_each(|index| _ = finish(index, None));
        }
        Some(())
    }

    /// The positions of the requests that the call completed, in the order of their statuses.
    fn completed(&self, arguments: &Arguments<'_>) -> impl Iterator<Item = usize> {
        let (listed, count) = match arguments.element::<c_int>(Role::Outcount, 0) {
            Some(count) => (Some(Role::Indices), count.try_into().unwrap_or(0)),
            None if arguments.has(Role::Index) => (Some(Role::Index), 1),
            None => (None, self.requests.len()),
        };
        let position = move |role, slot| {
            usize::try_from(arguments.element::<c_int>(role, slot)? - self.first_index).ok()
        };
        (0..count).map_while(move |slot| listed.map_or(Some(slot), |role| position(role, slot)))
    }
}

fn keep_message(arguments: &Arguments<'_>) -> Option<()> {
    let message: MPI_Message = arguments.flag().then(|| arguments.handle_at(Role::Message, 0))??;
    // SAFETY: it is a constant.
    if message != unsafe { ffi::RSMPI_MESSAGE_NO_PROC } {
        let peers = comm_peers(arguments)?;
        requests::table().messages.insert(message.key(), peers);
    }
    Some(())
}

fn error_class(code: c_int) -> c_int {
    let mut class = 0;
    // SAFETY: MPI has just returned this code.
    unsafe { ffi::PMPI_Error_class(code, &mut class) };
    class
}

fn count(arrival: &Arrival, status: &MPI_Status, traffic: &mut Traffic<'_>) -> Option<()> {
    let (mut bytes, mut cancelled) = (0, 0);
    // SAFETY: MPI has filled the status. Both MPIs keep its size in bytes, whatever the receive's type.
    unsafe { ffi::PMPI_Get_elements_x(status, BYTE, &mut bytes) };
    let bytes = bytes.try_into().ok()?;
    if let Some(peers) = &arrival.peers {
        // SAFETY: as above.
        unsafe { ffi::PMPI_Test_cancelled(status, &mut cancelled) };
        traffic.message(Kind::PointToPoint, peers.from(status.MPI_SOURCE).filter(|_| cancelled == 0)?, bytes);
    }
    traffic.payload(arrival.function, bytes);
    Some(())
}
