//! Counts what was received, from statuses: only they tell the true source and size.

use std::ffi::c_int;
use std::sync::Arc;

use mpi::ffi::{self, MPI_Message, MPI_Request, MPI_Status};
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
    requests: SmallVec<[Watched; 4]>,
    message: Option<Arc<Peers>>,
    /// Stands in for `MPI_STATUS_IGNORE`. MPI holds its address, so the watch must not move.
    statuses: SmallVec<[MPI_Status; 4]>,
}

struct Watched {
    index: usize,
    key: Word,
    serial: u64,
    arrival: Option<Arrival>,
}

impl Watch {
    pub fn begin(&mut self, arguments: &mut Arguments<'_>) {
        match arguments.spec.family {
            Family::Complete | Family::Free => {
                let table = requests::table();
                let watched = |(index, key)| {
                    let pending = table.requests.get(&key)?;
                    let arrival = pending.arrival.clone().filter(|_| pending.active);
                    Some(Watched { index, key, serial: pending.serial, arrival })
                };
                self.requests.extend(requests::keys(arguments).enumerate().filter_map(watched));
                if self.requests.iter().all(|watched| watched.arrival.is_none()) {
                    return;
                }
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
        let partly_failed = code != 0 && error_class(code) == ERR_IN_STATUS;
        let reports =
            arguments.spec.family == Family::Complete && (code == 0 || partly_failed) && arguments.flag();
        for watched in &self.requests {
            let slot = if reports { status_slot(arguments, watched.index, self.first_index) } else { None };
            let mut done = slot.is_some();
            if let (Some(arrival), Some(slot)) = (&watched.arrival, slot) {
                let role = if arguments.has(Role::Statuses) { Role::Statuses } else { Role::Status };
                let status: MPI_Status = arguments.element(role, slot)?;
                done = !partly_failed || status.MPI_ERROR == 0;
                if done {
                    count(arrival, &status, traffic);
                }
            }
            let handle = arguments.handle_at::<MPI_Request>(Role::Requests, watched.index);
            let freed = handle.map(Handle::key) != Some(watched.key);
            if freed || done {
                let mut table = requests::table();
                match table.requests.get_mut(&watched.key) {
                    Some(pending) if pending.serial != watched.serial => {}
                    Some(pending) if pending.persistent && !freed => pending.active = false,
                    _ => drop(table.requests.remove(&watched.key)),
                }
            }
        }
        Some(())
    }
}

/// Which status belongs to the request at `index`, if the call completed it.
fn status_slot(arguments: &Arguments<'_>, index: usize, first_index: c_int) -> Option<usize> {
    let number = index as c_int + first_index;
    if arguments.has(Role::Index) {
        (arguments.element(Role::Index, 0) == Some(number)).then_some(0)
    } else if arguments.has(Role::Outcount) {
        let completed = usize::try_from(arguments.element::<c_int>(Role::Outcount, 0)?).ok()?;
        (0..completed).find(|&slot| arguments.element(Role::Indices, slot) == Some(number))
    } else {
        Some(index)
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
