//! Connects the call that posts a request with the one that completes it, on one rank.
//!
//! MPI reuses a request's handle, so a completion belongs to the last posting of its handle. Mostly one thread makes both
//! calls. The rest are paired at the end, in the order of time.

use rustc_hash::FxHashMap;

use crate::thread::CallId;
use crate::trace::Trace;

/// What a request that has not completed stands for. The numbers are indices into the trace's lists.
#[derive(Clone, Copy)]
pub(crate) enum Open {
    /// A receive whose message is not known yet.
    Posted {
        call: CallId,
        comm: u32,
        order: u32,
    },
    Send(usize),
    /// A receive that was counted as it was posted.
    Receive(usize),
    Collective(usize),
}

/// What has become of a request.
#[derive(Clone, Copy)]
pub(crate) enum Completion {
    /// It has received the message with this index.
    Received(usize),
    /// This call has completed it.
    By(CallId),
}

/// The requests of one rank.
#[derive(Default)]
pub(crate) struct Requests {
    /// Each open request with the end of the call that posted it, by its thread and handle.
    open: FxHashMap<(u32, u64), (u64, Open)>,
    /// The postings and completions whose own thread has no counterpart, with their times and handles. They are kept only
    /// if the rank has several threads.
    left_over: Option<Vec<LeftOver>>,
}

type LeftOver = (u64, u64, Result<Open, Completion>);

fn apply(open: Open, completion: Completion, trace: &mut Trace) {
    match (open, completion) {
        (Open::Posted { call, comm, order }, Completion::Received(at)) => {
            let receive = &mut trace.receives[at];
            (receive.posted, receive.comm, receive.order) = (call, comm, order);
        }
        (Open::Send(at), Completion::By(call)) => trace.sends[at].completed = call,
        (Open::Receive(at), Completion::By(call)) => trace.receives[at].completed = call,
        (Open::Collective(at), Completion::By(call)) => trace.collectives[at].completed = call,
        // A receive was cancelled, or the request's posting is outside the trace.
        _ => {}
    }
}

impl Requests {
    pub(crate) fn new(has_several_threads: bool) -> Self {
        Self { open: FxHashMap::default(), left_over: has_several_threads.then(Vec::new) }
    }

    /// Notes a request that `thread` has posted in a call which ended at `at_ns`.
    pub(crate) fn post(&mut self, thread: u32, handle: u64, at_ns: u64, open: Open) {
        if let (Some((at_ns, replaced)), Some(left_over)) =
            (self.open.insert((thread, handle), (at_ns, open)), &mut self.left_over)
        {
            left_over.push((at_ns, handle, Ok(replaced)));
        }
    }

    /// Removes a request that `thread` has posted.
    pub(crate) fn take(&mut self, thread: u32, handle: u64) -> Option<Open> {
        self.open.remove(&(thread, handle)).map(|(_, open)| open)
    }

    /// Notes that `thread` has completed a request in a call which began at `at_ns`.
    pub(crate) fn complete(
        &mut self,
        thread: u32,
        handle: u64,
        at_ns: u64,
        completion: Completion,
        trace: &mut Trace,
    ) {
        match self.take(thread, handle) {
            Some(open) => apply(open, completion, trace),
            None => self
                .left_over
                .iter_mut()
                .for_each(|left_over| left_over.push((at_ns, handle, Err(completion)))),
        }
    }

    /// Pairs the requests that one thread has posted and another completed.
    pub(crate) fn finish(self, trace: &mut Trace) {
        let (Some(mut left_over), mut open) = (self.left_over, FxHashMap::default()) else { return };
        left_over.extend(self.open.into_iter().map(|((_, handle), (at_ns, open))| (at_ns, handle, Ok(open))));
        left_over.sort_by_key(|&(at_ns, _, what)| (at_ns, what.is_err()));
        for (_, handle, what) in left_over {
            match what {
                Ok(posting) => drop(open.insert(handle, posting)),
                Err(completion) => {
                    open.remove(&handle).into_iter().for_each(|it| apply(it, completion, trace))
                }
            }
        }
    }
}
