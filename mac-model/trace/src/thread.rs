//! What one thread did during a trace, and how to look up any moment of that.
//!
//! A *task* is a named, timed region of the program.

use std::ops::Range;

use rankscope_model::samples::SampleKey;
use rankscope_model::symbols::SymbolId;

use crate::task_graph::OmpRun;

/// Names an MPI call by its indices in the trace's threads and in that thread's calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallId {
    /// The index of the thread.
    pub thread: u32,
    /// The index of the call.
    pub index: u32,
}

impl CallId {
    /// Stands for a call outside the trace.
    pub const NONE: Self = Self { thread: u32::MAX, index: u32::MAX };
}

/// One MPI call, or several polls that found nothing.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    /// When it was entered.
    pub start_ns: u64,
    /// When it returned.
    pub end_ns: u64,
    /// The time in the thread's earlier calls.
    pub(crate) earlier_ns: u64,
    /// Its call site, or only its function if the trace ended during the call.
    pub site: SymbolId,
    /// Whether it only looks for a message or a completion, as a probe or a failed test does.
    pub(crate) only_asks: bool,
}

/// What a call waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WaitKind {
    /// A message that has not been sent yet.
    LateSender,
    /// The receiver of a message that MPI does not buffer.
    LateReceiver,
    /// Another member of a collective.
    Collective,
}

/// The first part of a call, in which it could not go on because another rank was late.
#[derive(Clone, Copy, Debug)]
pub struct Wait {
    /// The start of the call.
    pub start_ns: u64,
    /// When the other rank came, or else the end of the call.
    pub until_ns: u64,
    /// The time in the thread's earlier waits.
    pub(crate) earlier_ns: u64,
    /// When the two ranks were last in step, as far as their messages and collectives show.
    pub(crate) since_ns: u64,
    /// The other rank's call.
    pub late: CallId,
    /// The index of the waiting call.
    pub call: u32,
    /// What it waits for.
    pub kind: WaitKind,
}

impl Wait {
    /// Returns the thread's waiting before `at_ns`, if this is the last wait that begins before that.
    pub(crate) fn all_ns_before(&self, at_ns: u64) -> u64 {
        self.earlier_ns + self.until_ns.min(at_ns) - self.start_ns
    }

    /// Returns how much of the wait lies in `range`.
    pub fn ns_within(&self, range: &Range<u64>) -> u64 {
        self.until_ns.min(range.end).saturating_sub(self.start_ns.max(range.start))
    }
}

/// A sample of a thread's stack outside MPI.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sample {
    pub at_ns: u64,
    pub weight_ns: u64,
    pub key: SampleKey,
}

/// One thread of one rank. Each of its lists is in the order of time.
#[derive(Debug, Default)]
pub struct Thread {
    /// The rank in `MPI_COMM_WORLD`.
    pub rank: u32,
    /// The thread's number on the rank. Thread 0 started the recording.
    pub number: u32,
    /// The first rank of its node.
    pub node: u32,
    /// The time for which its rank was traced.
    pub span_ns: Range<u64>,
    /// Its MPI calls.
    pub calls: Vec<Call>,
    /// Its waits.
    pub waits: Vec<Wait>,
    /// Each time at which its innermost task changed, with the new one.
    pub tasks: Vec<(u64, SymbolId)>,
    /// The end and the number of each step.
    pub steps: Vec<(u64, i64)>,
    /// The times in which it ran OpenMP tasks.
    pub omp_runs: Vec<OmpRun>,
    pub(crate) samples: Vec<Sample>,
}

/// What a thread does during a [`Piece`].
#[derive(Clone, Copy, Debug)]
pub enum State<'a> {
    /// It is outside MPI.
    Compute {
        /// Its innermost task.
        task: SymbolId,
        /// The sites of the calls before and after, where those are in the trace.
        between: [SymbolId; 2],
    },
    /// It is in a call, and does not wait for another rank.
    Mpi(&'a Call),
    /// It waits in a call.
    Waiting(&'a Call, &'a Wait),
}

/// A time in which a thread does one thing.
#[derive(Clone, Debug)]
pub struct Piece<'a> {
    /// The time.
    pub ns: Range<u64>,
    /// What the thread does.
    pub state: State<'a>,
}

impl Thread {
    /// Returns the time spent waiting before `at_ns`.
    pub(crate) fn waiting_ns(&self, at_ns: u64) -> u64 {
        let wait = self.waits[..self.waits.partition_point(|wait| wait.start_ns < at_ns)].last();
        wait.map_or(0, |wait| wait.all_ns_before(at_ns))
    }

    /// Returns the time within `range` in calls that an end of the trace has cut, and whose waiting is not known.
    pub(crate) fn cut_ns(&self, range: &Range<u64>) -> u64 {
        let (range, ends) = (self.traced(range), [0, self.calls.len().wrapping_sub(1)]);
        let cut_ns = |&at: &usize| {
            let call = self
                .calls
                .get(at)
                .filter(|it| it.start_ns < self.span_ns.start || it.end_ns >= self.span_ns.end)?;
            let is_explained = self.waits.binary_search_by_key(&(at as u32), |wait| wait.call).is_ok();
            (!is_explained).then(|| call.end_ns.min(range.end).saturating_sub(call.start_ns.max(range.start)))
        };
        ends.iter().take(self.calls.len()).filter_map(cut_ns).sum()
    }

    /// Returns the indices of the calls that overlap `range`.
    pub fn calls_in(&self, range: &Range<u64>) -> Range<usize> {
        let first =
            self.calls.partition_point(|call| call.end_ns <= range.start && call.start_ns < range.start);
        first..first + self.calls[first..].partition_point(|call| call.start_ns < range.end)
    }

    /// Returns the indices of the waits that overlap `range`.
    pub fn waits_in(&self, range: &Range<u64>) -> Range<usize> {
        let first = self.waits.partition_point(|wait| wait.until_ns <= range.start);
        first..first + self.waits[first..].partition_point(|wait| wait.start_ns < range.end)
    }

    /// Returns the indices of the changes of task inside `range`.
    pub fn task_changes_in(&self, range: &Range<u64>) -> Range<usize> {
        let first = self.tasks.partition_point(|change| change.0 <= range.start);
        first..first + self.tasks[first..].partition_point(|change| change.0 < range.end)
    }

    pub(crate) fn samples_in(&self, range: &Range<u64>) -> &[Sample] {
        let later = &self.samples[self.samples.partition_point(|sample| sample.at_ns < range.start)..];
        &later[..later.partition_point(|sample| sample.at_ns < range.end)]
    }

    /// Returns the stack that has most of the samples in `range`, by the `class` that each stack has.
    pub fn most_sampled<T: Copy + Ord>(
        &self,
        range: &Range<u64>,
        class: impl Fn(SampleKey) -> T,
    ) -> Option<T> {
        const MOST_SAMPLES: usize = 64;
        let samples = self.samples_in(range);
        let some = samples.iter().step_by(samples.len().div_ceil(MOST_SAMPLES).max(1));
        let mut classes = Vec::from_iter(some.map(|sample| class(sample.key)));
        classes.sort_unstable();
        classes.chunk_by(T::eq).max_by_key(|equal| equal.len()).map(|equal| equal[0])
    }

    /// Returns the innermost task at `at_ns`.
    pub fn task_at(&self, at_ns: u64) -> SymbolId {
        self.task_before(self.tasks.partition_point(|change| change.0 <= at_ns))
    }

    pub(crate) fn task_before(&self, change: usize) -> SymbolId {
        self.tasks[..change].last().map_or(SymbolId::NONE, |change| change.1)
    }

    /// Returns the sites of the call before the one with this index, and of that one.
    pub(crate) fn sites_around(&self, next_call: usize) -> [SymbolId; 2] {
        [next_call.wrapping_sub(1), next_call]
            .map(|at| self.calls.get(at).map_or(SymbolId::NONE, |call| call.site))
    }

    /// Returns the traced part of `range`.
    pub fn traced(&self, range: &Range<u64>) -> Range<u64> {
        let start_ns = range.start.max(self.span_ns.start);
        start_ns..range.end.min(self.span_ns.end).max(start_ns)
    }

    /// Divides the traced part of `range` into pieces, in order.
    pub fn pieces(&self, range: &Range<u64>) -> impl Iterator<Item = Piece<'_>> + use<'_> {
        let range = self.traced(range);
        let (mut at_ns, mut call, mut wait, mut change) = (
            range.start,
            self.calls_in(&range).start,
            self.waits_in(&range).start,
            self.task_changes_in(&range).start,
        );
        std::iter::from_fn(move || {
            (at_ns < range.end).then_some(())?;
            call += self.calls[call..].iter().take_while(|it| it.end_ns <= at_ns).count();
            wait += self.waits[wait..].iter().take_while(|it| it.until_ns <= at_ns).count();
            change += self.tasks[change..].iter().take_while(|it| it.0 <= at_ns).count();
            let (end_ns, state) = match (self.calls.get(call), self.waits.get(wait)) {
                (Some(call), Some(wait)) if wait.start_ns <= at_ns => {
                    (wait.until_ns, State::Waiting(call, wait))
                }
                (Some(call), _) if call.start_ns <= at_ns => (call.end_ns, State::Mpi(call)),
                (next, _) => {
                    let ends = [next.map(|it| it.start_ns), self.tasks.get(change).map(|it| it.0)];
                    let state =
                        State::Compute { task: self.task_before(change), between: self.sites_around(call) };
                    (ends.into_iter().flatten().min().unwrap_or(u64::MAX), state)
                }
            };
            let start_ns = std::mem::replace(&mut at_ns, end_ns.min(range.end));
            Some(Piece { ns: start_ns..at_ns, state })
        })
    }

    /// Applies `convert`, which must keep the order, to all times. It must precede the search for waits.
    pub(crate) fn retime(&mut self, convert: impl Fn(u64) -> u64) {
        let mut earlier_ns = 0;
        for call in &mut self.calls {
            (call.start_ns, call.end_ns, call.earlier_ns) =
                (convert(call.start_ns), convert(call.end_ns), earlier_ns);
            earlier_ns += call.end_ns - call.start_ns;
        }
        let times = (self.tasks.iter_mut().map(|it| &mut it.0))
            .chain(self.steps.iter_mut().map(|it| &mut it.0))
            .chain(self.samples.iter_mut().map(|it| &mut it.at_ns))
            .chain(self.omp_runs.iter_mut().flat_map(|it| [&mut it.ns.start, &mut it.ns.end]))
            .chain([&mut self.span_ns.start, &mut self.span_ns.end]);
        times.for_each(|ns| *ns = convert(*ns));
    }
}
