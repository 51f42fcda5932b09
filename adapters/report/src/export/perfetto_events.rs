//! Writes the events of a trace for Perfetto: a track for each thread, with its tasks, its MPI calls and their waits, and a
//! flow for each message. A *task* is a named, timed part of the program.

use std::io::{Result, Write};
use std::ops::Range;

use rankscope_analysis::text::trace::{construct_name, site_name, wait_name};
use rankscope_analysis::threads::own_name;
use rankscope_model::text::printable;
use rankscope_store::run::Run;
use rankscope_store::traces::TraceView;
use rankscope_trace::{Call, CallId, Detail, Details, EXTERNAL, Message, RegionEvent, Segment, Trace};

use super::perfetto_schema::{DebugAnnotation, EventType, TrackDescriptor, TrackEvent};
use super::perfetto_writer::PacketWriter;

pub(super) struct EventWriter<'a> {
    run: &'a Run,
    trace: &'a Trace,
    window: &'a Range<u64>,
    details: Details,
    /// The segments of the critical path, by thread.
    path: Vec<&'a Segment>,
}

impl<'a> EventWriter<'a> {
    pub(super) fn new(run: &'a Run, TraceView { trace, summary, .. }: &'a TraceView) -> Self {
        let mut path = Vec::from_iter(&summary.path.segments);
        path.sort_by_key(|segment| segment.thread);
        Self { run, trace, window: &summary.window_ns, details: Details::new(trace), path }
    }

    /// Writes the tracks of one rank.
    pub(super) fn write_rank(
        &self,
        out: &mut PacketWriter<impl Write>,
        rank: u32,
        process_track: u64,
    ) -> Result<()> {
        let (threads, symbols) = (self.trace.threads_of(rank), &self.run.symbols);
        for at in threads.clone() {
            let thread = &self.trace.threads[at];
            let track =
                out.add_track(TrackDescriptor::child(process_track, &format!("thread {}", thread.number)))?;
            self.trace.for_each_region(at, self.window, symbols, |event| match event {
                RegionEvent::Enter(at_ns, task) => {
                    out.write_event(at_ns, TrackEvent::begin(track, own_name(symbols, task)))
                }
                RegionEvent::Leave(at_ns, _) => {
                    out.write_event(at_ns, TrackEvent::new(EventType::SliceEnd, track))
                }
                RegionEvent::Call(id, call, ns) => self.write_call(out, track, id, call, ns),
            })?;
            let mut runs =
                thread.omp_runs.iter().filter(|run| self.window.contains(&run.ns.start)).peekable();
            if runs.peek().is_some() {
                let track = out.add_track(TrackDescriptor::child(
                    process_track,
                    &format!("thread {}, OpenMP tasks", thread.number),
                ))?;
                runs.try_for_each(|run| {
                    out.write_interval(track, (run.ns.start, run.ns.end), &construct_name(self.run, run.site))
                })?;
            }
        }
        let own = &self.path[self.path.partition_point(|it| it.thread < threads.start)
            ..self.path.partition_point(|it| it.thread < threads.end)];
        if !own.is_empty() {
            let track = out.add_track(TrackDescriptor::child(process_track, "critical path"))?;
            own.iter().try_for_each(|segment| {
                out.write_interval(track, (segment.ns.start, segment.ns.end), "on the critical path")
            })?;
        }
        Ok(())
    }

    /// Returns the ID of the flow for the send with this index, if both ends of its message are exported.
    fn flow(&self, send: usize) -> Option<u64> {
        let is_exported = |id| {
            self.trace
                .call(id)
                .is_some_and(|call| call.start_ns < self.window.end && self.window.start < call.end_ns)
        };
        let receive = &self.trace.receives[self.trace.sends[send].partner()?];
        (is_exported(self.trace.sends[send].posted) && is_exported(receive.completed))
            .then_some(send as u64 + 1)
    }

    fn write_call(
        &self,
        out: &mut PacketWriter<impl Write>,
        track: u64,
        id: CallId,
        call: &Call,
        ns: Range<u64>,
    ) -> Result<()> {
        let mut begin = TrackEvent::begin(track, &self.run.symbols.name(call.site));
        let (mut flows, mut messages) = ([Vec::new(), Vec::new()], Vec::new());
        let mut describe = |direction, peer: u32, message: &Message| {
            let peer = if peer == EXTERNAL { "another job".into() } else { format!("rank {peer}") };
            let unmatched = if message.partner().is_none() { ", unmatched" } else { "" };
            messages
                .push(format!("{} bytes {direction} {peer}, tag {}{unmatched}", message.bytes, message.tag));
        };
        for detail in self.details.of(id) {
            match detail {
                Detail::Send(at)
                    if let send = &self.trace.sends[at as usize]
                        && send.posted == id =>
                {
                    describe("to", send.to, send);
                    flows[0].extend(self.flow(at as usize));
                }
                Detail::Receive(at)
                    if let receive = &self.trace.receives[at as usize]
                        && receive.completed == id =>
                {
                    describe("from", receive.from, receive);
                    flows[1].extend(receive.partner().and_then(|send| self.flow(send)));
                }
                _ => {}
            }
        }
        let notes =
            [("call site", printable(&site_name(self.run, call.site))), ("messages", messages.join("; "))];
        let notes = notes.into_iter().filter(|note| !note.1.is_empty());
        begin.debug_annotations =
            notes.map(|(name, string_value)| DebugAnnotation { name: name.into(), string_value }).collect();
        let [sent, received] = flows;
        begin.flow_ids = sent;
        out.write_event(ns.start, begin)?;
        let thread = self.trace.thread(id);
        if let Some(wait) = thread.waits[thread.waits_in(&ns)].first() {
            let name =
                format!("waiting for rank {}: {}", self.trace.thread(wait.late).rank, wait_name(wait.kind));
            out.write_interval(track, (ns.start, wait.until_ns.min(ns.end)), &name)?;
        }
        // Perfetto joins a flow's events in the order of time, and a receive may begin before its send.
        if !received.is_empty() {
            let arrival = TrackEvent {
                name: Some("received".into()),
                terminating_flow_ids: received,
                ..TrackEvent::new(EventType::Instant, track)
            };
            out.write_event(ns.end, arrival)?;
        }
        out.write_event(ns.end, TrackEvent::new(EventType::SliceEnd, track))
    }
}
