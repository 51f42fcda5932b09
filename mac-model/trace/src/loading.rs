//! Decodes the events of one rank into a trace, and converts their times to the clock of the rank's node.
//!
//! The *details* of an MPI call are its messages and requests, which come just before the call itself.

use itertools::Itertools;
use rankscope_format::events::for_each_event;
use rankscope_log::OrLog;
use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_model::samples::SampleKey;
use rankscope_model::symbols::{Symbol, SymbolId, Symbols};
use rankscope_model::trace::{ClockReading, Envelope, Event, TracePart};
use rustc_hash::FxHashMap;

use crate::graph_builder::GraphBuilder;
use crate::requests::{Completion, Open, Requests};
use crate::thread::{Call, CallId, Sample, Thread};
use crate::trace::{Collective, EXTERNAL, Message, OtherTraffic, Trace, UNMATCHED};

/// While the clocks are aligned, a node's recording begins at this time, so that none of its times is below zero.
pub(crate) const ORIGIN_NS: u64 = 1 << 50;
/// No time is later than this, even in a damaged recording, so sums of times cannot overflow.
const LATEST_NS: u64 = 1 << 58;

/// One rank's records of a trace.
pub struct RankParts<'a> {
    /// The first rank of its node.
    pub node: u32,
    /// The records, in their order. There is at least one.
    pub parts: &'a [TracePart],
    /// Gives the run's ID for each of the rank's own symbol IDs.
    pub run_id: Box<dyn Fn(SymbolId) -> SymbolId + 'a>,
}

impl RankParts<'_> {
    /// Returns the run's ID for a symbol in an event.
    fn id(&self, own: SymbolId) -> SymbolId {
        let shift = if own == SymbolId::NONE { 0 } else { self.parts[0].joined.symbols };
        (self.run_id)(SymbolId(own.0.saturating_add(shift)))
    }
}

/// For each rank and peer, the messages that the rank had sent and received before its first traced call.
pub(crate) type EarlierCounts = FxHashMap<(u32, u32), [u64; 2]>;

/// Converts a rank's own times to those of its node.
struct NodeClock {
    readings: Vec<ClockReading>,
    origin_ns: u64,
}

impl NodeClock {
    fn new(parts: &[TracePart], origin_ns: u64) -> Self {
        let mut readings = Vec::from_iter(parts.iter().map(|part| part.clock));
        readings.dedup_by(|later, kept| later.own_ns <= kept.own_ns || later.node_ns <= kept.node_ns);
        Self { readings, origin_ns }
    }

    /// Interpolates between the readings. Before the first and after the last, both clocks are taken to have one rate.
    fn convert(&self, own_ns: u64) -> u64 {
        let next = self.readings.partition_point(|reading| reading.own_ns <= own_ns);
        let from = self.readings[next.saturating_sub(1)];
        let rate = match self.readings.get(next).filter(|_| next > 0) {
            Some(to) => (to.node_ns - from.node_ns) as f64 / (to.own_ns - from.own_ns) as f64,
            None => 1.0,
        };
        let since_ns = (own_ns.wrapping_sub(from.own_ns).cast_signed() as f64 * rate) as i64;
        let ns = from.node_ns.wrapping_sub(self.origin_ns).cast_signed().saturating_add(since_ns);
        ORIGIN_NS.saturating_add_signed(ns).min(LATEST_NS)
    }
}

/// Returns for each symbol whether it is the site of a probe or of a test.
pub(crate) fn asking_sites(symbols: &Symbols) -> Vec<bool> {
    let asks =
        |name: &str| name.ends_with("robe") || name.starts_with("MPI_Test") || name.contains("get_status");
    symbols.all().iter().map(|symbol| matches!(symbol, Symbol::Site(site) if asks(&site.function))).collect()
}

struct Loader<'a> {
    trace: &'a mut Trace,
    earlier: &'a mut EarlierCounts,
    asking_sites: &'a [bool],
    source: &'a RankParts<'a>,
    rank: u32,
    clock: NodeClock,
    requests: Requests,
    /// How many messages the rank has posted.
    order: u32,
    has_openmp_tasks: bool,
}

/// Adds one rank to `trace`. `origin_ns` is the time at which the recording began on its node.
pub(crate) fn add_rank(
    source: &RankParts<'_>,
    origin_ns: u64,
    asking_sites: &[bool],
    earlier: &mut EarlierCounts,
    trace: &mut Trace,
) {
    let (first, last) = (&source.parts[0], &source.parts[source.parts.len() - 1]);
    let (clock, rank) = (NodeClock::new(source.parts, origin_ns), first.rank);
    let start_ns = clock.convert(first.start_ns);
    let span_ns = start_ns..clock.convert(last.end.map_or(last.clock.own_ns, |end| end.0)).max(start_ns);
    let mut numbers = Vec::from_iter(source.parts.iter().map(|part| part.thread).chain([0]));
    numbers.sort_unstable();
    numbers.dedup();
    let (first_thread, first_messages) = (trace.threads.len(), [trace.sends.len(), trace.receives.len()]);
    let new_thread =
        |&number| Thread { rank, number, node: source.node, span_ns: span_ns.clone(), ..Thread::default() };
    trace.threads.extend(numbers.iter().map(new_thread));

    let requests = Requests::new(numbers.len() > 1);
    let mut loader = Loader {
        trace,
        earlier,
        asking_sites,
        source,
        rank,
        clock,
        requests,
        order: 0,
        has_openmp_tasks: false,
    };
    // Each thread's details that wait for their call.
    let mut pending = vec![Vec::new(); numbers.len()];
    for part in source.parts {
        let at = numbers.partition_point(|&number| number < part.thread);
        let read =
            for_each_event(part, |event| loader.add((first_thread + at) as u32, event, &mut pending[at]));
        loader.trace.damaged_parts += usize::from(read.or_log("decode a part of a trace").is_none());
        loader.trace.events += u64::from(part.count);
    }
    if loader.has_openmp_tasks {
        loader.add_task_graphs(first_thread);
    }
    loader.requests.finish(trace);
    for thread in &mut trace.threads[first_thread..] {
        thread.samples.sort_by_key(|sample| sample.at_ns);
        thread.calls.shrink_to_fit();
    }
    if trace.threads[first_thread..].iter().filter(|thread| !thread.calls.is_empty()).count() > 1 {
        order_by_time(first_messages, trace);
    }
}

/// Numbers the sends and the receives from these indices on again, as their threads' records are not in the order of time.
fn order_by_time(
    [first_send, first_receive]: [usize; 2],
    Trace { threads, sends, receives, .. }: &mut Trace,
) {
    for messages in [&mut sends[first_send..], &mut receives[first_receive..]] {
        let start_ns =
            |id: CallId| Some(threads.get(id.thread as usize)?.calls.get(id.index as usize)?.start_ns);
        messages.sort_by_cached_key(|it| {
            (start_ns(it.posted), start_ns(it.completed).filter(|_| it.posted == CallId::NONE), it.order)
        });
        messages.iter_mut().zip(0..).for_each(|(message, order)| message.order = order);
    }
}

impl Loader<'_> {
    /// Builds the graphs of the rank whose threads have the indices from `first_thread` on. It decodes the records again, one of each
    /// thread at a time, because all events together would take several times the memory of the result.
    fn add_task_graphs(&mut self, first_thread: usize) {
        let (source, clock) = (self.source, &self.clock);
        let of_thread = |(thread, number): (u32, u32)| {
            let mut last_ns = 0;
            source.parts.iter().filter(move |part| part.thread == number).flat_map(move |part| {
                let mut events = Vec::new();
                // A record that cannot be decoded has been counted already.
                _ = for_each_event(part, |mut event| {
                    match &mut event {
                        Event::OmpCreated { site, .. } => *site = source.id(*site),
                        Event::OmpDepends { .. } | Event::OmpRuns { .. } | Event::OmpJoined { .. } => {}
                        _ => return,
                    }
                    last_ns = last_ns.max(event.time_ns().map_or(0, |ns| clock.convert(ns)));
                    events.push((last_ns, thread, event));
                });
                events
            })
        };
        let threads = Vec::from_iter(
            (first_thread as u32..).zip(self.trace.threads[first_thread..].iter().map(|it| it.number)),
        );
        let mut builder = GraphBuilder::default();
        for (at_ns, thread, event) in
            threads.into_iter().map(of_thread).kmerge_by(|a, b| (a.0, a.1) < (b.0, b.1))
        {
            builder.add(at_ns, thread, event, self.trace);
        }
        self.trace.task_graphs.extend(builder.finish());
    }

    fn add(&mut self, thread: u32, event: Event, details: &mut Vec<Event>) {
        let (at, at_ns) = (thread as usize, event.time_ns().map_or(0, |ns| self.clock.convert(ns)));
        match event {
            Event::Call { end_ns, site, .. } => {
                let (site, calls) = (self.source.id(site), &mut self.trace.threads[at].calls);
                let start_ns = at_ns.max(calls.last().map_or(0, |last| last.end_ns));
                let only_asks = self.asking_sites.get(site.0 as usize) == Some(&true)
                    && details.iter().all(|detail| matches!(detail, Event::Posted { .. }));
                let call = Call {
                    start_ns,
                    end_ns: self.clock.convert(end_ns).max(start_ns),
                    earlier_ns: 0,
                    site,
                    only_asks,
                };
                let id = CallId { thread, index: calls.len() as u32 };
                calls.push(call);
                details.drain(..).for_each(|detail| self.add_detail(id, &call, detail));
            }
            Event::Message { .. }
            | Event::Posted { .. }
            | Event::Completed { .. }
            | Event::Collective { .. } => details.push(event),
            Event::Earlier { peer, sent, received } => {
                self.earlier.insert((self.rank, peer), [sent, received]);
            }
            Event::Task { task, .. } => {
                let (task, tasks) = (self.source.id(task), &mut self.trace.threads[at].tasks);
                tasks.push((at_ns.max(tasks.last().map_or(0, |last| last.0)), task));
            }
            Event::Step { number, .. } => self.trace.threads[at]
                .steps
                .push((at_ns, number.saturating_add(self.source.parts[0].joined.steps))),
            Event::Sample { weight_ns, stack, activity, .. } => {
                let key =
                    SampleKey { stack: self.source.id(stack), activity, thread: 0, task: SymbolId::NONE };
                self.trace.threads[at].samples.push(Sample { at_ns, weight_ns, key });
            }
            Event::OmpCreated { .. } => self.has_openmp_tasks = true,
            Event::OmpDepends { .. } | Event::OmpRuns { .. } | Event::OmpJoined { .. } => {}
        }
    }

    fn add_detail(&mut self, id: CallId, call: &Call, detail: Event) {
        let completed_if_blocking = |request| if request == 0 { id } else { CallId::NONE };
        self.order = self.order.wrapping_add(1);
        match detail {
            Event::Message { kind: TrafficKind::PointToPoint, peer, bytes, envelope } => {
                self.add_message(id, call, peer, bytes, envelope)
            }
            Event::Message { kind, peer, bytes, .. } => {
                let peer = match peer {
                    Peer::ToGroup(group) => Peer::ToGroup(self.source.id(group)),
                    Peer::ToLaterMembers(group) => Peer::ToLaterMembers(self.source.id(group)),
                    rank => rank,
                };
                self.trace.other_traffic.push(OtherTraffic { call: id, kind, peer, bytes });
            }
            Event::Posted { request, comm, matched } => {
                let probe = (matched != 0).then(|| self.requests.take(id.thread, matched)).flatten();
                let open = probe.unwrap_or(Open::Posted { call: id, comm, order: self.order });
                self.requests.post(id.thread, request, call.end_ns, open);
            }
            Event::Completed { request } => {
                self.requests.complete(id.thread, request, call.start_ns, Completion::By(id), self.trace)
            }
            Event::Collective { dependence, comm, group, sequence, root, request } => {
                let (group, completed) = (self.source.id(group), completed_if_blocking(request));
                if request != 0 {
                    self.requests.post(
                        id.thread,
                        request,
                        call.end_ns,
                        Open::Collective(self.trace.collectives.len()),
                    );
                }
                self.trace.collectives.push(Collective {
                    comm,
                    sequence,
                    group,
                    root,
                    dependence,
                    posted: id,
                    completed,
                });
            }
            _ => {}
        }
    }

    fn add_message(
        &mut self,
        id: CallId,
        call: &Call,
        peer: Peer,
        bytes: u64,
        Envelope { comm, tag, request }: Envelope,
    ) {
        let other = if let Peer::To(rank) | Peer::From(rank) = peer { rank } else { EXTERNAL };
        let (from, to, order) = (self.rank, other, self.order);
        let mut message =
            Message { from, to, comm, tag, bytes, posted: id, completed: id, order, partner: UNMATCHED };
        let is_receive = matches!(peer, Peer::From(_) | Peer::FromExternal);
        let list = if is_receive { &mut self.trace.receives } else { &mut self.trace.sends };
        let at = list.len();
        if is_receive {
            (message.from, message.to) = (to, from);
        }
        // Only a call that completes a receive does not know the communicator.
        let completes = is_receive && comm == 0;
        match request {
            0 => {}
            _ if completes => message.posted = CallId::NONE,
            _ => message.completed = CallId::NONE,
        }
        list.push(message);
        if request != 0 && completes {
            self.requests.complete(id.thread, request, call.start_ns, Completion::Received(at), self.trace);
        } else if request != 0 {
            self.requests.post(
                id.thread,
                request,
                call.end_ns,
                if is_receive { Open::Receive(at) } else { Open::Send(at) },
            );
        }
    }
}
