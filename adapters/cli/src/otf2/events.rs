//! Writes the events of a trace's threads into an OTF2 archive: the regions that they enter and leave, their messages, and
//! their collectives.
//!
//! Other tools match messages by counting them, so one is left out unless both its ends are in the archive.

use std::ops::Range;

use anyhow::{Result, ensure};
use rankscope_model::limits::RANKS;
use rankscope_model::rank_traffic::receiver_count;
use rankscope_store::run::Run;
use rankscope_store::traces::TraceView;
use rankscope_trace::{CallId, Collective, Detail, Details, Message, RegionEvent, Trace};

use super::definitions::Definitions;
use super::library::{Archive, EventWriter};

/// The collectives in the order of `OTF2_CollectiveOp`. The next value is for the calls that create a handle.
const OPERATIONS: [&str; 17] = [
    "barrier",
    "bcast",
    "gather",
    "gatherv",
    "scatter",
    "scatterv",
    "allgather",
    "allgatherv",
    "alltoall",
    "alltoallv",
    "alltoallw",
    "allreduce",
    "reduce",
    "reduce_scatter",
    "scan",
    "exscan",
    "reduce_scatter_block",
];

struct CallWriter<'a> {
    run: &'a Run,
    trace: &'a Trace,
    window: &'a Range<u64>,
    details: Details,
}

/// Writes the events of all threads. Returns the rank, the thread's number and the number of events for each location.
pub(super) fn write(
    archive: &Archive<'_>,
    run: &Run,
    view: &TraceView,
    definitions: &mut Definitions<'_>,
) -> Result<Vec<(u32, u32, u64)>> {
    let (trace, window, mut locations) = (&*view.trace, &view.summary.window_ns, Vec::new());
    let (calls, ranks) =
        (CallWriter { run, trace, window, details: Details::new(trace) }, definitions.ranks());
    ensure!(ranks <= RANKS, "the trace is damaged");
    for rank in 0..ranks {
        // A rank that is not traced has a location too, as communicators are lists of locations.
        let threads = trace.threads_of(rank);
        for at in threads.clone().map(Some).chain(threads.is_empty().then_some(None)) {
            let events = archive.with_location(locations.len() as u64, |out| {
                let Some(at) = at else { return Ok(()) };
                trace.for_each_region(at, window, &run.symbols, |event| match event {
                    RegionEvent::Enter(at_ns, task) => out.enter(at_ns, definitions.region(task)),
                    RegionEvent::Leave(at_ns, task) => out.leave(at_ns, definitions.region(task)),
                    RegionEvent::Call(id, call, ns) => {
                        let region = definitions.region(call.site);
                        out.enter(ns.start, region)?;
                        calls
                            .details
                            .of(id)
                            .try_for_each(|it| calls.write_start(out, definitions, id, it, ns.start))?;
                        calls
                            .details
                            .of(id)
                            .try_for_each(|it| calls.write_end(out, definitions, id, it, ns.end))?;
                        out.leave(ns.end, region)
                    }
                })
            })?;
            locations.push((rank, at.map_or(0, |at| trace.threads[at].number), events));
        }
    }
    Ok(locations)
}

/// Returns a request's ID, which is unique in the archive.
fn request(detail: Detail) -> u64 {
    match detail {
        Detail::Send(at) => 3 * u64::from(at),
        Detail::Receive(at) => 3 * u64::from(at) + 1,
        Detail::Collective(at) => 3 * u64::from(at) + 2,
    }
}

impl CallWriter<'_> {
    fn is_exported(&self, id: CallId) -> bool {
        self.trace.call(id).is_some_and(|call| {
            let traced = self.trace.thread(id).traced(self.window);
            !traced.is_empty()
                && call.start_ns < traced.end
                && (traced.start < call.end_ns || traced.start <= call.start_ns)
        })
    }

    /// Whether the archive has a request for it, between two calls.
    fn has_request(&self, posted: CallId, completed: CallId) -> bool {
        posted != completed && self.is_exported(posted) && self.is_exported(completed)
    }

    fn send(&self, at: u32) -> Option<&Message> {
        let send = &self.trace.sends[at as usize];
        (self.is_exported(send.posted) && self.is_exported(self.trace.receives[send.partner()?].completed))
            .then_some(send)
    }

    fn receive(&self, at: u32) -> Option<&Message> {
        let receive = &self.trace.receives[at as usize];
        self.send(receive.partner()? as u32).map(|_| receive)
    }

    /// Writes what `detail` adds at the start of the call `id`.
    fn write_start(
        &self,
        out: &EventWriter<'_>,
        definitions: &Definitions<'_>,
        id: CallId,
        detail: Detail,
        at_ns: u64,
    ) -> Result<()> {
        match detail {
            Detail::Send(at) if let Some(send) = self.send(at).filter(|send| send.posted == id) => {
                let (comm, tag) = (&definitions.comms[&send.comm], send.tag.cast_unsigned());
                match self.has_request(send.posted, send.completed) {
                    true => {
                        out.isend(at_ns, comm.rank_of[&send.to], comm.id, tag, send.bytes, request(detail))
                    }
                    false => out.send(at_ns, comm.rank_of[&send.to], comm.id, tag, send.bytes),
                }
            }
            Detail::Receive(at)
                if self
                    .receive(at)
                    .is_some_and(|it| it.posted == id && self.has_request(id, it.completed)) =>
            {
                out.irecv_request(at_ns, request(detail))
            }
            Detail::Collective(at) => match self.trace.collectives[at as usize] {
                Collective { posted, completed, .. } if posted == completed => out.collective_begin(at_ns),
                Collective { posted, completed, .. } if posted == id && self.has_request(id, completed) => {
                    out.collective_request(at_ns, request(detail))
                }
                _ => Ok(()),
            },
            _ => Ok(()),
        }
    }

    /// Writes what `detail` adds at the end of the call `id`.
    fn write_end(
        &self,
        out: &EventWriter<'_>,
        definitions: &Definitions<'_>,
        id: CallId,
        detail: Detail,
        at_ns: u64,
    ) -> Result<()> {
        match detail {
            Detail::Send(at)
                if self.send(at).is_some_and(|it| it.completed == id && self.has_request(it.posted, id)) =>
            {
                out.isend_complete(at_ns, request(detail))
            }
            Detail::Receive(at) if let Some(receive) = self.receive(at).filter(|it| it.completed == id) => {
                let (comm, tag) = (&definitions.comms[&receive.comm], receive.tag.cast_unsigned());
                match self.has_request(receive.posted, id) {
                    true => out.irecv(
                        at_ns,
                        comm.rank_of[&receive.from],
                        comm.id,
                        tag,
                        receive.bytes,
                        request(detail),
                    ),
                    false => out.recv(at_ns, comm.rank_of[&receive.from], comm.id, tag, receive.bytes),
                }
            }
            Detail::Collective(at)
                if let it = &self.trace.collectives[at as usize]
                    && it.completed == id =>
            {
                let (operation, comm, sent) =
                    (self.operation(it), definitions.comms[&it.comm].id, self.sent_bytes(it));
                // A rank does not count what it receives in a collective.
                match (it.posted == id, self.has_request(it.posted, id)) {
                    (true, _) => out.collective_end(at_ns, operation, comm, it.root, sent, 0),
                    (_, true) => {
                        out.collective_complete(at_ns, operation, comm, it.root, sent, 0, request(detail))
                    }
                    _ => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    fn operation(&self, collective: &Collective) -> u8 {
        let name = self
            .trace
            .call(collective.posted)
            .map(|call| self.run.symbols.name(call.site).to_lowercase())
            .unwrap_or_default();
        let name = name
            .trim_start_matches("mpi_")
            .trim_start_matches('i')
            .trim_start_matches("neighbor_")
            .trim_end_matches("_c");
        OPERATIONS.iter().position(|&operation| operation == name).unwrap_or(OPERATIONS.len()) as u8
    }

    fn sent_bytes(&self, collective: &Collective) -> u64 {
        let rank = self.trace.thread(collective.posted).rank;
        let receivers = |peer| receiver_count(&self.run.symbols, rank, peer);
        let traffic = self.trace.other_traffic_of(collective.posted).iter();
        traffic.fold(0, |sum, it| it.bytes.saturating_mul(receivers(it.peer)).saturating_add(sum))
    }
}
