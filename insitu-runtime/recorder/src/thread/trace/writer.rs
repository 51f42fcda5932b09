//! One thread's end of its buffer of trace events.
//!
//! The *details* of an MPI call are its messages and requests, which are added before the call itself.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::symbols::SymbolId;
use rankscope_model::trace::{EndReason, Event};

use super::buffer::{self, Producer};
use super::{OPENED, OpenTrace, newest};
use crate::thread::Thread;

/// Polls that find nothing make one event if they are this close together, or a loop of them would fill the buffer at once.
const POLL_GAP_NS: u64 = 1500;
/// That event ends after this long, because other threads cannot see it before.
const POLLS_NS: u64 = 1_000_000;

pub(crate) struct TraceWriter {
    thread: &'static Thread,
    /// The value of [`OPENED`] when `trace` was looked up.
    opened: u64,
    trace: Option<Arc<OpenTrace>>,
    /// It is made for the first event, and dropped when it is full.
    buffer: Option<Producer>,
    has_made_buffer: bool,
    /// The time up to which all events are in the buffer.
    written_ns: u64,
    /// Whether the call that is being described has any detail.
    has_details: bool,
    /// The polls that are not in the buffer yet.
    polls: Option<Polls>,
}

#[derive(Clone, Copy)]
struct Polls {
    start_ns: u64,
    end_ns: u64,
    site: SymbolId,
    count: u32,
}

impl TraceWriter {
    pub(crate) fn new(thread: &'static Thread) -> Self {
        let (opened, trace, buffer, has_made_buffer, written_ns, has_details, polls) = Default::default();
        Self { thread, opened, trace, buffer, has_made_buffer, written_ns, has_details, polls }
    }

    /// Returns the newest trace, unless the thread has left it.
    #[inline(always)]
    fn trace(&mut self) -> Option<&Arc<OpenTrace>> {
        if self.opened != OPENED.load(Relaxed) {
            self.change_trace();
        }
        self.trace.as_ref()
    }

    #[cold]
    fn change_trace(&mut self) {
        self.flush_polls();
        let (opened, trace) = newest();
        *self = Self { opened, trace, ..Self::new(self.thread) };
    }

    /// Whether some of the time from `start_ns` to `end_ns` is traced.
    #[inline(always)]
    pub(crate) fn overlaps(&mut self, start_ns: u64, end_ns: u64) -> bool {
        self.trace().is_some_and(|trace| trace.start_ns <= end_ns && start_ns < trace.end_ns())
    }

    /// Returns whether the MPI call that is entered at `now_ns` is traced. If it is the rank's first such call,
    /// it runs `on_first_call`.
    #[inline(always)]
    pub(crate) fn begin_call(&mut self, now_ns: u64, on_first_call: impl FnOnce()) -> bool {
        let Some(trace) = self.trace().filter(|trace| trace.start_ns <= now_ns) else { return false };
        if now_ns >= trace.end_ns() {
            self.leave();
            return false;
        }
        if trace.awaits_first_call.load(Relaxed) && trace.awaits_first_call.swap(false, Relaxed) {
            std::hint::cold_path();
            on_first_call();
        }
        true
    }

    /// Lets go of a trace that has ended, so that its buffer can be freed.
    #[cold]
    fn leave(&mut self) {
        self.flush_polls();
        self.buffer = None;
        self.trace.take().inspect(|trace| trace.disarm());
    }

    /// No cold function gets the event, as that would put it on the stack in every call.
    #[inline(always)]
    fn push(&mut self, event: Event) {
        if self.buffer.is_none() {
            self.make_buffer();
        }
        if self.buffer.as_mut().is_some_and(|buffer| !buffer.push(event)) {
            self.end_for_lack_of_room();
        }
    }

    #[cold]
    fn make_buffer(&mut self) {
        let Some(trace) = self.trace.as_ref().filter(|_| !self.has_made_buffer) else { return };
        let (mut producer, consumer) = buffer::new(trace.capacity);
        producer
            .push(Event::Task { at_ns: trace.start_ns, task: self.thread.task_log.task_at(trace.start_ns) });
        trace.add_buffer(self.thread, consumer);
        (self.buffer, self.has_made_buffer) = (Some(producer), true);
    }

    #[cold]
    fn end_for_lack_of_room(&mut self) {
        self.buffer = None;
        self.trace.as_ref().inspect(|trace| trace.end_early(self.written_ns, EndReason::BufferFull));
    }

    #[inline(always)]
    fn flush_polls(&mut self) {
        if let Some(Polls { start_ns, end_ns, site, count }) = self.polls {
            std::hint::cold_path();
            self.polls = None;
            self.push(Event::Call { start_ns, end_ns, site, count });
        }
    }

    #[inline(always)]
    fn add_timed(&mut self, event: Event, until_ns: u64) {
        self.flush_polls();
        self.push(event);
        if self.buffer.is_some() {
            self.written_ns = until_ns;
        }
    }

    /// Adds an event of `at_ns` if that time is traced, and returns whether it is.
    #[inline(never)]
    pub(crate) fn add_if_on(&mut self, at_ns: u64, event: impl FnOnce() -> Event) -> bool {
        let is_on = self.overlaps(at_ns, at_ns);
        if is_on {
            self.add_timed(event(), at_ns);
        }
        is_on
    }

    /// Adds a detail of the traced call that has just returned.
    #[inline(always)]
    pub(crate) fn add_detail(&mut self, event: Event) {
        self.flush_polls();
        self.push(event);
        self.has_details = true;
    }

    /// Adds a call, after its details.
    #[inline(always)]
    pub(crate) fn add_call(&mut self, start_ns: u64, end_ns: u64, site: SymbolId, is_poll: bool) {
        if std::mem::take(&mut self.has_details) || !is_poll {
            return self.add_timed(Event::Call { start_ns, end_ns, site, count: 1 }, end_ns);
        }
        match &mut self.polls {
            Some(polls) if start_ns < polls.end_ns + POLL_GAP_NS && end_ns < polls.start_ns + POLLS_NS => {
                (polls.end_ns, polls.count) = (end_ns, polls.count + 1);
            }
            _ => {
                self.flush_polls();
                self.polls = Some(Polls { start_ns, end_ns, site, count: 1 });
            }
        }
    }
}
