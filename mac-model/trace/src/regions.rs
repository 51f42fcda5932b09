//! Turns a thread of a trace into nested regions that are entered and left, as other tools' formats have them.
//!
//! A *task* is a named, timed region of the program. The *details* of an MPI call are the messages and collectives that it
//! begins or completes.

use std::ops::Range;

use rankscope_model::symbols::{SymbolId, Symbols};

use crate::thread::{Call, CallId};
use crate::trace::Trace;

/// The next thing that a thread does.
pub enum RegionEvent<'a> {
    /// It enters a task at this time.
    Enter(u64, SymbolId),
    /// It leaves a task at this time.
    Leave(u64, SymbolId),
    /// It makes an MPI call, of which this much lies in the range.
    Call(CallId, &'a Call, Range<u64>),
}

/// One detail of a call. Each number is an index into the trace's list of that kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    /// It begins or completes a send.
    Send(u32),
    /// It posts or completes a receive.
    Receive(u32),
    /// It begins or completes a collective.
    Collective(u32),
}

/// The details of all calls of a trace.
pub struct Details(Vec<(CallId, u32, Detail)>);

impl Details {
    /// Lists the details.
    pub fn new(trace: &Trace) -> Self {
        let sends =
            (0..).zip(&trace.sends).map(|(at, it)| (it.posted, it.completed, it.order, Detail::Send(at)));
        let receives = (0..)
            .zip(&trace.receives)
            .map(|(at, it)| (it.posted, it.completed, it.order, Detail::Receive(at)));
        let collectives = (0..)
            .zip(&trace.collectives)
            .map(|(at, it)| (it.posted, it.completed, 0, Detail::Collective(at)));
        let mut all = Vec::new();
        for (posted, completed, order, detail) in sends.chain(receives).chain(collectives) {
            let calls = [posted, if completed == posted { CallId::NONE } else { completed }];
            all.extend(
                calls.into_iter().filter(|&call| call != CallId::NONE).map(|call| (call, order, detail)),
            );
        }
        all.sort_unstable();
        Self(all)
    }

    /// Returns the details of one call, with its messages in the order in which they were posted.
    pub fn of(&self, call: CallId) -> impl Iterator<Item = Detail> + Clone {
        self.0[self.0.partition_point(|it| it.0 < call)..]
            .iter()
            .take_while(move |it| it.0 == call)
            .map(|it| it.2)
    }
}

impl Trace {
    /// Passes what the thread with this index does in `range` to `take`, in order. All tasks are left at the end. A task that
    /// changes inside a call does so at the call's end.
    pub fn for_each_region<E>(
        &self,
        thread: usize,
        range: &Range<u64>,
        symbols: &Symbols,
        mut take: impl FnMut(RegionEvent<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (own, mut open) = (&self.threads[thread], Vec::new());
        let range = own.traced(range);
        let first = (range.start, own.task_at(range.start));
        let changes = own.tasks[own.task_changes_in(&range)].iter().copied();
        let mut changes = [first].into_iter().chain(changes).chain([(range.end, SymbolId::NONE)]).peekable();
        let (mut calls, mut now_ns) =
            (own.calls_in(&range).filter(|_| !range.is_empty()).peekable(), range.start);
        loop {
            let next_call_ns =
                calls.peek().map_or(u64::MAX, |&index| own.calls[index].start_ns.max(range.start));
            if let Some((at_ns, task)) = changes.next_if(|change| change.0 <= next_call_ns) {
                now_ns = now_ns.max(at_ns);
                let mut path = Vec::from_iter(symbols.enclosing(task).filter(|&task| task != SymbolId::NONE));
                path.reverse();
                let shared = open.iter().zip(&path).take_while(|(a, b)| a == b).count();
                open.drain(shared..).rev().try_for_each(|task| take(RegionEvent::Leave(now_ns, task)))?;
                path[shared..].iter().try_for_each(|&task| take(RegionEvent::Enter(now_ns, task)))?;
                open = path;
            } else if let Some(index) = calls.next() {
                now_ns = own.calls[index].end_ns.min(range.end);
                take(RegionEvent::Call(
                    CallId { thread: thread as u32, index: index as u32 },
                    &own.calls[index],
                    next_call_ns..now_ns,
                ))?;
            } else {
                return Ok(());
            }
        }
    }
}
