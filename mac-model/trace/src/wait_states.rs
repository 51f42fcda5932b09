//! Finds the wait states: the time for which a call could not go on, because another rank had not yet made its own.
//!
//! A call may depend on several calls of other ranks. It waits from its start until the last of those has begun. The probes
//! and the failed tests just before a call wait for the same, unless the rank mostly computes between them.

use rankscope_model::communication::Peer;
use rankscope_model::rank_traffic::members;
use rankscope_model::symbols::Symbols;
use rankscope_model::trace::Dependence;
use rustc_hash::FxHashMap;

use crate::thread::{Call, CallId, Thread, Wait, WaitKind};
use crate::trace::{Collective, Message, Trace};

/// Every MPI sends a message up to this size without its receiver's help, unless the send is synchronous.
const EAGER_BYTES: u64 = 256;
/// A message above this size may need both ranks to be in MPI while it moves.
const LARGE_BYTES: u64 = 4000;
/// Probes and tests that take less than this share of the time only keep MPI moving while the rank computes.
const MIN_ASKING_SHARE: f64 = 0.1;

/// A call of another rank that has begun after one which depends on it.
#[derive(Clone, Copy)]
struct Lateness {
    at_ns: u64,
    since_ns: u64,
    late: CallId,
    call: u32,
    kind: WaitKind,
    /// Whether MPI may well have done without the other call.
    is_doubtful: bool,
}

struct Finder<'a> {
    trace: &'a Trace,
    /// The findings for each thread.
    found: Vec<Vec<Lateness>>,
    /// For each thread, the indices of the calls that complete a collective, and of those that complete one which no member
    /// can leave before all have entered.
    collective_calls: Vec<[Vec<u32>; 2]>,
}

/// Returns the probes and the failed tests with which a thread has waited just before a call, and that call.
fn with_asking_calls(calls: &[Call], call: u32) -> std::ops::RangeInclusive<usize> {
    let (call, mut first, mut asking_ns) = (call as usize, call as usize, 0);
    for (at, it) in calls[..call].iter().enumerate().rev().take_while(|it| it.1.only_asks) {
        asking_ns += it.end_ns - it.start_ns;
        if asking_ns as f64 >= MIN_ASKING_SHARE * (calls[call].start_ns - it.start_ns) as f64 {
            first = at;
        }
    }
    first..=call
}

impl Finder<'_> {
    /// Returns when a call may have ended by another rank's clock. A small error between nodes must not hide a long wait.
    fn latest_end_ns(&self, call: &Call) -> u64 {
        call.end_ns + self.trace.clock_error_ns.map_or(0, |_| (call.end_ns - call.start_ns) / 20)
    }

    /// Notes that `call` depends on `late`. `since` gives the index of the call in which the two ranks were last in step.
    fn depend(
        &mut self,
        call: CallId,
        late: CallId,
        kind: WaitKind,
        is_doubtful: bool,
        since: impl FnOnce() -> Option<u32>,
    ) {
        let (Some(own), Some(other)) = (self.trace.call(call), self.trace.call(late)) else { return };
        let calls = &self.trace.thread(call).calls;
        let follows_asking = calls[..call.index as usize].last().is_some_and(|it| it.only_asks);
        // A send that is complete before its receive is posted has not needed it.
        let is_needed = kind != WaitKind::LateReceiver || other.start_ns <= self.latest_end_ns(own);
        if call.thread != late.thread && is_needed && (other.start_ns > own.start_ns || follows_asking) {
            let collectives =
                &self.collective_calls[call.thread as usize][usize::from(kind != WaitKind::Collective)];
            let since = since()
                .max(collectives[..collectives.partition_point(|&it| it < call.index)].last().copied());
            let since_ns = since.map_or(0, |at| calls[at as usize].end_ns);
            let at_ns = other.start_ns.min(own.end_ns);
            self.found[call.thread as usize].push(Lateness {
                at_ns,
                since_ns,
                late,
                call: call.index,
                kind,
                is_doubtful,
            });
        }
    }

    /// Looks at the sends or the receives of one pair of ranks. `partners` are all their counterparts.
    fn add_messages(&mut self, messages: &[Message], partners: &[Message], kind: WaitKind) {
        let mut completions = Vec::from_iter(messages.iter().map(|it| it.completed));
        completions.sort_unstable();
        for message in messages {
            let (Some(partner), Some(call)) =
                (message.partner().map(|at| &partners[at]), self.trace.call(message.completed))
            else {
                continue;
            };
            let own = message.completed;
            let since = || {
                let earlier = completions[..completions.partition_point(|&it| it < own)].last();
                earlier.filter(|it| it.thread == own.thread).map(|it| it.index)
            };
            let is_doubtful = kind == WaitKind::LateReceiver && message.bytes <= EAGER_BYTES;
            self.depend(own, partner.posted, kind, is_doubtful, since);
            // A rank that has posted its end and then computes holds a large message up too.
            let moves_it = self.trace.call(partner.completed).is_some_and(|it| it.start_ns <= call.end_ns);
            if message.bytes > LARGE_BYTES && partner.completed != partner.posted && moves_it {
                self.depend(own, partner.completed, kind, true, since);
            }
        }
    }

    /// Looks at the calls that were in progress when the trace began. The trace lacks their messages, but has the other ends, which
    /// are unmatched or miss a member.
    fn add_first_calls(&mut self, symbols: &Symbols) {
        let trace = self.trace;
        let is_cut =
            |thread: &Thread| thread.calls.first().is_some_and(|it| it.start_ns < thread.span_ns.start);
        let threads = (0..).zip(&trace.threads).filter(|(_, thread)| is_cut(thread));
        let first_calls =
            FxHashMap::from_iter(threads.map(|(thread, it)| (it.rank, CallId { thread, index: 0 })));
        let mut depend = |rank: u32, late: CallId, kind: WaitKind| {
            if let Some((&call, other)) = first_calls.get(&rank).zip(trace.call(late))
                && other.start_ns <= self.latest_end_ns(&trace.thread(call).calls[0])
            {
                self.depend(call, late, kind, kind == WaitKind::LateReceiver, || None);
            }
        };
        let is_unmatched = |message: &&Message| message.partner().is_none();
        trace.sends.iter().filter(is_unmatched).for_each(|it| depend(it.to, it.posted, WaitKind::LateSender));
        trace
            .receives
            .iter()
            .filter(is_unmatched)
            .for_each(|it| depend(it.from, it.posted, WaitKind::LateReceiver));
        for instance in trace.collective_instances().filter(|_| !first_calls.is_empty()) {
            let group =
                members(symbols, instance[0].group).filter(|group| group.count() > instance.len() as u64);
            let last = instance
                .iter()
                .map(|it| it.posted)
                .max_by_key(|&it| trace.call(it).map(|call| call.start_ns));
            let Some((group, last)) = group.zip(last) else { continue };
            let is_absent =
                |rank: &u32| instance.binary_search_by_key(rank, |it| trace.thread(it.posted).rank).is_err();
            // A damaged recording may name a group of any size.
            let ranks = group.iter().take(trace.threads.len());
            ranks.filter(is_absent).for_each(|rank| depend(rank, last, WaitKind::Collective));
        }
    }

    fn add_collective(&mut self, instance: &[Collective], symbols: &Symbols) {
        let (trace, first) = (self.trace, &instance[0]);
        let start_ns = |id| trace.call(id).map_or(0, |call| call.start_ns);
        let of_rank = |rank| {
            let at = instance.binary_search_by_key(&rank, |it| trace.thread(it.posted).rank).ok()?;
            Some(&instance[at])
        };
        if first.dependence == Dependence::Neighbours {
            for sender in instance {
                let receivers = trace.other_traffic_of(sender.posted).iter();
                for receiver in
                    receivers.filter_map(|it| if let Peer::To(rank) = it.peer { of_rank(rank) } else { None })
                {
                    self.depend(receiver.completed, sender.posted, WaitKind::Collective, false, || None);
                }
            }
            return;
        }
        let mut entries = Vec::from_iter(instance.iter().map(|it| (start_ns(it.posted), it.posted)));
        entries.sort_unstable();
        let root = (first.dependence == Dependence::Root)
            .then(|| members(symbols, first.group)?.iter().nth(first.root as usize));
        let root = root.flatten().and_then(of_rank).map(|root| root.posted);
        for member in instance {
            let Some(call) = trace.call(member.completed) else { continue };
            let entered = entries.partition_point(|entry| {
                entry.0 <= self.latest_end_ns(call) || first.dependence == Dependence::All
            });
            let last = entries[..entered].last().map(|entry| entry.1);
            let late = root.filter(|&root| root != member.posted && start_ns(root) > call.start_ns).or(last);
            late.inspect(|&late| self.depend(member.completed, late, WaitKind::Collective, false, || None));
        }
    }
}

/// Returns a thread's waits, from all that was `found` to be late for its calls.
fn waits(thread: &Thread, mut found: Vec<Lateness>) -> Vec<Wait> {
    found.sort_unstable_by_key(|it| (it.call, it.at_ns));
    let (mut waits, mut earlier_ns) = (Vec::new(), 0);
    for all in found.chunk_by(|a, b| a.call == b.call) {
        // A doubtful call counts if it makes the wait more than twice as long as the certain ones do.
        let (last, calls) = (all[all.len() - 1], with_asking_calls(&thread.calls, all[0].call));
        let waited_ns = |it: &Lateness| it.at_ns.saturating_sub(thread.calls[*calls.start()].start_ns);
        let is_enough = |it: &&Lateness| !it.is_doubtful && 2 * waited_ns(it) >= waited_ns(&last);
        let Lateness { at_ns, since_ns, late, kind, .. } =
            all.iter().rfind(is_enough).copied().unwrap_or(last);
        for (index, call) in calls
            .map(|index| (index, &thread.calls[index]))
            .filter(|it| it.1.start_ns < at_ns.min(it.1.end_ns))
        {
            let (start_ns, until_ns) = (call.start_ns, at_ns.min(call.end_ns));
            waits.push(Wait {
                start_ns,
                until_ns,
                earlier_ns,
                since_ns: since_ns.min(start_ns),
                late,
                call: index as u32,
                kind,
            });
            earlier_ns += until_ns - start_ns;
        }
    }
    waits.shrink_to_fit();
    waits
}

/// Gives each thread of `trace` its waits.
pub(crate) fn find(trace: &mut Trace, symbols: &Symbols) {
    let mut collective_calls = vec![[Vec::new(), Vec::new()]; trace.threads.len()];
    for &Collective { completed, dependence, .. } in
        trace.collectives.iter().filter(|it| it.completed != CallId::NONE)
    {
        let lists = &mut collective_calls[completed.thread as usize]
            [..1 + usize::from(dependence == Dependence::All)];
        lists.iter_mut().for_each(|list| list.push(completed.index));
    }
    collective_calls.iter_mut().flatten().for_each(|list| list.sort_unstable());
    let mut finder = Finder { trace, found: vec![Vec::new(); trace.threads.len()], collective_calls };
    for (messages, partners, kind) in [
        (&trace.receives, &trace.sends, WaitKind::LateSender),
        (&trace.sends, &trace.receives, WaitKind::LateReceiver),
    ] {
        messages
            .chunk_by(|a, b| (a.from, a.to) == (b.from, b.to))
            .for_each(|pair| finder.add_messages(pair, partners, kind));
    }
    trace.collective_instances().for_each(|instance| finder.add_collective(instance, symbols));
    finder.add_first_calls(symbols);
    let found = finder.found;
    trace.threads.iter_mut().zip(found).for_each(|(thread, found)| thread.waits = waits(thread, found));
}
