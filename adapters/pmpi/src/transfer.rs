//! The traffic that a successful call's arguments describe: all but what a status must tell.

use std::sync::Arc;

use mpi::ffi::{MPI_Datatype, MPI_Op};
use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_runtime::mpi_events::Traffic;

use crate::arguments::Arguments;
use crate::constants::{NO_OP, PROC_NULL};
use crate::peers::Peers;
use crate::ranks::Ranks;
use crate::spec::{Family, Role};
use crate::status::Status;
use crate::{collective, datatype, receive, requests};

#[derive(Clone, Copy)]
pub enum Effect {
    /// Adds to the function's bytes.
    Payload(u64),
    /// Adds to the matrix.
    Message(TrafficKind, Peer, u64),
}

/// Where effects go: into the counts at once, or into a list for each `MPI_Start`.
pub type Sink<'a> = &'a mut dyn FnMut(Effect);

pub fn apply(effect: Effect, arguments: &Arguments<'_>, traffic: &mut Traffic<'_>) {
    match effect {
        Effect::Payload(bytes) => traffic.payload(&arguments.spec.function, bytes),
        Effect::Message(kind, peer, bytes) => traffic.message(kind, peer, bytes),
    }
}

pub fn count(arguments: &Arguments<'_>, traffic: &mut Traffic<'_>) {
    if arguments.spec.persistent {
        let mut effects = Vec::new();
        describe(arguments, &mut |effect| effects.push(effect));
        requests::keep_effects(arguments, effects);
    } else {
        describe(arguments, &mut |effect| apply(effect, arguments, traffic));
    }
}

/// After a successful send, receive or both that is not persistent.
#[inline(always)]
pub fn exchange(arguments: &Arguments<'_>, traffic: &mut Traffic<'_>) -> Option<()> {
    let function = &arguments.spec.function;
    let ranks = Ranks::of(arguments)?;
    if let Some(peer) = arguments.int(Role::Dest).and_then(|dest| ranks.to(dest))
        && let Some(bytes) = sent(arguments)
    {
        traffic.payload(function, bytes);
        traffic.message(TrafficKind::PointToPoint, peer, bytes);
    }
    if arguments.int(Role::Source).is_none_or(|source| source == PROC_NULL) {
        requests::note_new(arguments);
    } else if arguments.has(Role::Request) {
        requests::keep_receive(arguments, ranks);
    } else {
        receive::count_message(function, &ranks, Status::of(arguments, Role::Status, 0)?, traffic);
    }
    Some(())
}

/// The payload of `count` elements. The type is not looked at if there are none.
#[inline(always)]
pub fn bytes(count: u64, datatype: impl FnOnce() -> Option<MPI_Datatype>) -> Option<u64> {
    Some(if count == 0 { 0 } else { count.saturating_mul(datatype::size(datatype()?)?) })
}

/// The bytes of `Count` elements of `Type`; one element if there is no count.
#[inline(always)]
fn sent(arguments: &Arguments<'_>) -> Option<u64> {
    let count =
        arguments.count(Role::Count).unwrap_or(1) * arguments.int(Role::Partitions).unwrap_or(1) as u64;
    bytes(
        count,
        #[inline(always)]
        || arguments.handle(Role::Type),
    )
}

/// The bytes of the receive buffer, which may be the send buffer.
fn expected(arguments: &Arguments<'_>) -> Option<u64> {
    match arguments.count(Role::RecvCount) {
        Some(count) => bytes(count, || arguments.handle(Role::RecvType)),
        None => sent(arguments),
    }
}

pub fn comm_peers(arguments: &Arguments<'_>) -> Option<Arc<Peers>> {
    arguments.handle(Role::Comm).map(Peers::of_comm)
}

fn describe(arguments: &Arguments<'_>, sink: Sink<'_>) -> Option<()> {
    let mut message = |kind, peer, bytes| {
        sink(Effect::Payload(bytes));
        sink(Effect::Message(kind, peer, bytes));
    };
    let rank = |role| arguments.int(role).filter(|&rank| rank != PROC_NULL);
    match arguments.spec.family {
        family @ (Family::Exchange | Family::PostedExchange) => {
            if let Some(dest) = rank(Role::Dest) {
                message(TrafficKind::PointToPoint, comm_peers(arguments)?.to(dest)?, sent(arguments)?);
            }
            if let (Family::PostedExchange, Some(source)) = (family, rank(Role::Source)) {
                message(
                    TrafficKind::PointToPoint,
                    comm_peers(arguments)?.from(source)?,
                    expected(arguments)?,
                );
            }
        }
        family @ (Family::Put | Family::Get | Family::Fetch | Family::Swap) => {
            let (target, peers) = (rank(Role::Dest)?, Peers::of_window(arguments.handle(Role::Window)?));
            if family != Family::Get && arguments.handle::<MPI_Op>(Role::Op) != Some(NO_OP) {
                // A swap sends the value to compare with as well.
                let values = if family == Family::Swap { 2 } else { 1 };
                message(TrafficKind::OneSided, peers.to(target)?, values * sent(arguments)?);
            }
            if family != Family::Put {
                message(TrafficKind::OneSided, peers.from(target)?, expected(arguments)?);
            }
        }
        Family::Write => sink(Effect::Payload(sent(arguments)?)),
        _ => collective::describe(arguments, sink)?,
    }
    Some(())
}
