//! Counts what was received, from statuses: only they tell the true source and size.

use std::mem::MaybeUninit;

use mpi::ffi::{self, MPI_Message, MPI_Status};
use rankscope_model::communication::TrafficKind;
use rankscope_runtime::mpi_events::{MpiFunction, Traffic};

use crate::arguments::{Arguments, Handle};
use crate::constants::PROC_NULL;
use crate::ranks::Ranks;
use crate::requests;
use crate::spec::{Family, Role};
use crate::status::Status;

/// Stands in for `MPI_STATUS_IGNORE`.
pub type SpareStatus = MaybeUninit<MPI_Status>;

/// A receive or a file read, whose size only its status tells.
#[derive(Clone)]
pub struct Arrival {
    /// The function that its bytes are credited to.
    pub function: &'static MpiFunction,
    /// `None` for a file.
    pub ranks: Option<Ranks>,
}

impl Arrival {
    #[inline(always)]
    pub fn count(self, status: Status, traffic: &mut Traffic<'_>) {
        match &self.ranks {
            Some(ranks) => count_message(self.function, ranks, status, traffic),
            None => traffic.payload(self.function, status.outcome().0),
        }
    }
}

#[inline(always)]
pub fn count_message(
    function: &'static MpiFunction,
    ranks: &Ranks,
    status: Status,
    traffic: &mut Traffic<'_>,
) {
    if let (bytes, false) = status.outcome()
        && let Some(peer) = ranks.from(status.source())
    {
        traffic.message(TrafficKind::PointToPoint, peer, bytes);
        traffic.payload(function, bytes);
    }
}

/// Before a call that receives a matched message: the ranks of its communicator.
pub fn take_message(arguments: &Arguments<'_>) -> Option<Ranks> {
    let message = arguments.handle_at::<MPI_Message>(Role::Message, 0)?;
    requests::table().messages.remove(&message.key())
}

/// After a successful call that has no template of its own. `taken` is from [`take_message`].
pub fn count(arguments: &Arguments<'_>, taken: Option<&Ranks>, traffic: &mut Traffic<'_>) -> Option<()> {
    let ranks = match arguments.spec.family {
        Family::Match => return keep_message(arguments),
        Family::Exchange if arguments.int(Role::Source)? != PROC_NULL => Some(Ranks::of(arguments)?),
        Family::Take => Some(taken?.clone()),
        Family::Read => None,
        _ => return None,
    };
    let arrival = Arrival { function: &arguments.spec.function, ranks };
    if arguments.has(Role::Request) {
        requests::keep_arrival(arguments, arrival);
    } else {
        arrival.count(Status::of(arguments, Role::Status, 0)?, traffic);
    }
    Some(())
}

fn keep_message(arguments: &Arguments<'_>) -> Option<()> {
    let message: MPI_Message = arguments.flag().then(|| arguments.handle_at(Role::Message, 0))??;
    // SAFETY: it is a constant.
    if message != unsafe { ffi::RSMPI_MESSAGE_NO_PROC } {
        let ranks = Ranks::of(arguments)?;
        requests::table().messages.insert(message.key(), ranks);
    }
    Some(())
}
