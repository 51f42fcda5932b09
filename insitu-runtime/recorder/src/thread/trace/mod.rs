//! The buffers of a *trace*, which keeps every event of a range of time.
//!
//! While a trace is open, each of the application's threads writes its events into a buffer of its own, through its `TraceWriter`,
//! and the helper thread empties those. A thread never waits for that. It ends the trace if its buffer is full.

mod buffer;
mod writer;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};

use rankscope_model::samples::FIRST_UNNUMBERED_THREAD;
use rankscope_model::trace::{EndReason, Event};

use self::buffer::Consumer;
pub(crate) use self::writer::TraceWriter;
use super::shared::Thread;
use crate::guard::lock;
use crate::state;

/// The traces that are not closed yet. Threads write only to the last.
static OPEN: Mutex<Vec<Arc<OpenTrace>>> = Mutex::new(Vec::new());
/// How many traces have been opened.
static OPENED: AtomicU64 = AtomicU64::new(0);

/// A trace on this rank, until all its events have been taken.
pub struct OpenTrace {
    start_ns: u64,
    end_ns: AtomicU64,
    early_end: OnceLock<EndReason>,
    /// The number of events that a thread's buffer can hold.
    capacity: usize,
    /// Whether no MPI call has been traced yet.
    awaits_first_call: AtomicBool,
    threads: Mutex<Vec<TracedThread>>,
}

struct TracedThread {
    thread: &'static Thread,
    number: u32,
    /// It is `None` until the thread's first event, and while it is being emptied.
    buffer: Option<Consumer>,
    /// The end of the last call that was taken from the buffer.
    call_end_ns: u64,
    /// The events that other threads have made for this one.
    added: Vec<Event>,
}

impl OpenTrace {
    /// `main` is the thread that has started the recording.
    pub(crate) fn open(
        start_ns: u64,
        end_ns: u64,
        capacity: usize,
        main: Option<&'static Thread>,
    ) -> Arc<Self> {
        let main = main.map(|main| TracedThread::new(main, 0));
        let trace = Arc::new(Self {
            start_ns,
            end_ns: end_ns.into(),
            early_end: OnceLock::new(),
            capacity,
            awaits_first_call: true.into(),
            threads: Mutex::new(main.into_iter().collect()),
        });
        let mut open = lock(&OPEN);
        open.iter().for_each(|earlier| earlier.end(start_ns));
        open.push(trace.clone());
        OPENED.fetch_add(1, Release);
        state::set_trace_deadline(start_ns);
        trace
    }

    /// Returns when the trace begins.
    pub fn start_ns(&self) -> u64 {
        self.start_ns
    }

    /// Returns when the trace ends, as far as that is known yet.
    #[inline(always)]
    pub fn end_ns(&self) -> u64 {
        self.end_ns.load(Relaxed)
    }

    /// Returns why the trace ends.
    pub fn end_reason(&self) -> EndReason {
        self.early_end.get().copied().unwrap_or(EndReason::Complete)
    }

    /// Ends the trace at `at_ns`, unless it ends before.
    pub fn end(&self, at_ns: u64) {
        self.end_ns.fetch_min(at_ns.max(self.start_ns), Relaxed);
    }

    /// Ends the trace at `at_ns`, because the events from then on cannot all be kept.
    pub fn end_early(&self, at_ns: u64, reason: EndReason) {
        if at_ns < self.end_ns() {
            self.early_end.get_or_init(|| reason);
            self.end(at_ns);
        }
    }

    /// Lets calls and tasks skip the check for this trace, which has ended.
    fn disarm(&self) {
        let open = lock(&OPEN);
        if open.last().is_some_and(|last| std::ptr::eq(&**last, self)) {
            state::set_trace_deadline(u64::MAX);
        }
    }

    /// Stops adding samples to this trace, which has ended.
    pub fn close(&self) {
        self.disarm();
        lock(&OPEN).retain(|trace| !std::ptr::eq(&**trace, self));
        lock(&self.threads).clear();
    }

    fn add_buffer(&self, thread: &'static Thread, buffer: Consumer) {
        let mut threads = lock(&self.threads);
        let at = threads.iter().position(|it| std::ptr::eq(it.thread, thread)).unwrap_or(threads.len());
        if at == threads.len() {
            threads.push(TracedThread::new(
                thread,
                thread.known_number().unwrap_or(FIRST_UNNUMBERED_THREAD + at as u32),
            ));
        }
        threads[at].buffer = Some(buffer);
    }

    /// Adds events that belong to the whole rank.
    pub(crate) fn add_to_first_thread(&self, events: impl Iterator<Item = Event>) {
        if let Some(first) = lock(&self.threads).first_mut() {
            first.added.extend(events);
        }
    }

    /// Passes each thread's number and its new events to `take`. The last time, a call that was in progress at the trace's
    /// end is added.
    pub fn take_events(&self, is_last: bool, mut take: impl FnMut(u32, &[Event])) {
        let end_ns = self.end_ns();
        // The lock is not held for `take`, as a thread needs it for its first event.
        for at in 0.. {
            let mut threads = lock(&self.threads);
            let Some(traced) = threads.get_mut(at) else { return };
            let (number, thread) = (traced.number, traced.thread);
            // This comes first, so that a call which returns meanwhile is found in the buffers.
            let open_call = thread.call_interval.read(|| thread.call()).filter(|_| is_last);
            let (added, mut buffer, mut call_end_ns) =
                (std::mem::take(&mut traced.added), traced.buffer.take(), traced.call_end_ns);
            drop(threads);
            take(number, &added);
            if let Some(buffer) = &mut buffer {
                let end_of =
                    |event: &Event| if let Event::Call { end_ns, .. } = *event { Some(end_ns) } else { None };
                buffer.take_events(|events| {
                    call_end_ns = events.iter().rev().find_map(end_of).unwrap_or(call_end_ns);
                    take(number, events);
                });
            }
            if let Some((start_ns, Some((function, _)))) =
                open_call.filter(|it| (call_end_ns..end_ns).contains(&it.0))
            {
                take(number, &[Event::Call { start_ns, end_ns, site: function.symbol(), count: 1 }]);
            }
            if buffer.is_some() && !is_last {
                let traced = &mut lock(&self.threads)[at];
                (traced.buffer, traced.call_end_ns) = (buffer, call_end_ns);
            }
        }
    }
}

impl TracedThread {
    fn new(thread: &'static Thread, number: u32) -> Self {
        Self { thread, number, buffer: None, call_end_ns: 0, added: Vec::new() }
    }
}

/// Returns how many traces this rank has started, and the newest one that is still open. A thread keeps that count, and
/// sees from a change in it that a new trace has started.
pub(crate) fn newest() -> (u64, Option<Arc<OpenTrace>>) {
    // Both are read under the lock. With an outdated count, a thread would join the same trace twice and lose events.
    let open = lock(&OPEN);
    (OPENED.load(Acquire), open.last().cloned())
}

/// Adds a sample of `thread` at `at_ns` to any trace of that time.
pub(crate) fn add_sample(thread: &Thread, at_ns: u64, sample: Event) {
    for trace in lock(&OPEN).iter().filter(|trace| (trace.start_ns..trace.end_ns()).contains(&at_ns)) {
        let mut threads = lock(&trace.threads);
        threads.iter_mut().filter(|it| std::ptr::eq(it.thread, thread)).for_each(|it| it.added.push(sample));
    }
}
