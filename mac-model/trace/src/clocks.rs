//! Aligns the clocks of the nodes, by the messages and collectives in the trace itself.
//!
//! The clocks start together at a barrier, and then drift apart. A message gives a *bound* on how far the receiver's clock
//! is ahead, as it cannot arrive before it is sent. If the receiver was waiting for it, the bound is *tight*: it is off by
//! only the message's latency. The last member to enter a collective gives each other member a tight bound too.
//!
//! For each pair of nodes, a line gives the offset over time. It follows the tight bounds where there are some, and otherwise
//! changes as little as the others allow. Each node is then aligned to the first along the pairs that are known best.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use rankscope_model::trace::Dependence;
use rustc_hash::FxHashMap;

use crate::thread::{Call, CallId};
use crate::trace::Trace;

/// The trace is divided into this many intervals, and only the closest bound in each is used.
const INTERVALS: f64 = 32.0;
/// A call that takes longer than this for one small message has waited for it.
const WAITED_NS: u64 = 50_000;
const SMALL_BYTES: u64 = 16 << 10;
/// The latency that is assumed where it cannot be measured, and how wrong that may be.
const LATENCY_NS: f64 = 2000.0;
const TIGHT_ERROR_NS: f64 = 20_000.0;
/// Clocks that nothing in the trace confirms are taken to be as close as NTP keeps them.
pub(crate) const UNALIGNED_ERROR_NS: u64 = 1_000_000;
/// No clock is taken to drift by more than this.
const MAX_DRIFT: f64 = 0.1;

/// How far one clock is ahead of another. Times count from the middle of the trace.
#[derive(Clone, Copy, Default)]
struct Line {
    offset_ns: f64,
    drift: f64,
}

/// Upper bounds on how far one node's clock is ahead of another's, from the messages that it has received from that one.
///
/// Each bound is a pair: when the send began, and the receiver's time at the end of the receive less the sender's time at that start.
#[derive(Default)]
struct Bounds {
    /// Those whose receive has waited for nothing else, so that they exceed the true offset by little more than the latency.
    tight: Vec<(f64, f64)>,
    all: Vec<(f64, f64)>,
}

/// Returns the highest offset that a line with this drift can have below all `points`.
fn highest(points: &[(f64, f64)], drift: f64) -> f64 {
    points.iter().map(|(at, bound)| bound - drift * at).fold(f64::INFINITY, f64::min)
}

/// Returns the drift at which a concave function is greatest.
fn best_drift(quality: impl Fn(f64) -> f64) -> f64 {
    let (mut low, mut high) = (-MAX_DRIFT, MAX_DRIFT);
    for _ in 0..60 {
        let [left, right] = [1.0, 2.0].map(|thirds| low + (high - low) * thirds / 3.0);
        (low, high) = if quality(left) < quality(right) { (left, high) } else { (low, right) };
    }
    low.midpoint(high)
}

/// Returns the drift of the line that lies closest below `points`, if they are spread over a quarter of the trace.
fn drift_below(points: &[(f64, f64)]) -> Option<f64> {
    let mean = points.iter().map(|point| point.0).sum::<f64>() / points.len() as f64;
    (points.len() as f64 >= INTERVALS / 4.0)
        .then(|| best_drift(|drift| highest(points, drift) + drift * mean))
}

/// Returns how far the receiver of the messages `there` is ahead of their sender, and the possible error.
fn fit(there: &Bounds, back: &Bounds) -> (Line, f64) {
    let room = |drift: f64| highest(&there.all, drift) + highest(&back.all, -drift);
    let drifts = Vec::from_iter(
        [drift_below(&there.tight), drift_below(&back.tight).map(|it| -it)].into_iter().flatten(),
    );
    let mut drift = drifts.iter().sum::<f64>() / drifts.len().max(1) as f64;
    if room(drift) < 0.0 {
        drift = best_drift(room);
    }
    let (high, low) = (highest(&there.all, drift), -highest(&back.all, -drift));
    let half_ns = (high - low) / 2.0;
    let (offset_ns, error_ns) = match (!there.tight.is_empty(), !back.tight.is_empty()) {
        _ if half_ns <= LATENCY_NS => (low + half_ns, half_ns.abs()),
        (true, true) => (low + half_ns, half_ns),
        (true, false) => (high - LATENCY_NS, TIGHT_ERROR_NS.min(2.0 * half_ns)),
        (false, true) => (low + LATENCY_NS, TIGHT_ERROR_NS.min(2.0 * half_ns)),
        (false, false) => (
            0.0_f64.clamp(low + LATENCY_NS, high - LATENCY_NS),
            (2.0 * half_ns).min(UNALIGNED_ERROR_NS as f64),
        ),
    };
    (Line { offset_ns, drift }, error_ns)
}

/// Returns the bounds for each sending and receiving node.
fn bounds(trace: &Trace, middle_ns: u64, length_ns: f64) -> BTreeMap<(u32, u32), Bounds> {
    let mut closest = FxHashMap::<_, (f64, f64)>::default();
    let mut add = |from: CallId, to: CallId, is_tight: &dyn Fn(&Call) -> bool| {
        let (Some(send), Some(receive)) = (trace.call(from), trace.call(to)) else { return };
        let nodes = (trace.thread(from).node, trace.thread(to).node);
        if nodes.0 != nodes.1 {
            let [at, bound] = [(send.start_ns, middle_ns), (receive.end_ns, send.start_ns)]
                .map(|(a, b)| (a as i64 - b as i64) as f64);
            let key = (nodes, is_tight(receive), (at / length_ns * INTERVALS).floor() as i64);
            closest
                .entry(key)
                .and_modify(|it| *it = if bound < it.1 { (at, bound) } else { *it })
                .or_insert((at, bound));
        }
    };
    // A call that completes more than one receive, or a large send, may have waited for something else.
    let mut awaited = Vec::from_iter(trace.threads.iter().map(|thread| vec![0_u8; thread.calls.len()]));
    let large_sends = trace.sends.iter().filter(|send| send.bytes > SMALL_BYTES);
    let completions = trace.receives.iter().chain(large_sends).map(|it| it.completed);
    for id in
        completions.chain(trace.collectives.iter().map(|it| it.completed)).filter(|&id| id != CallId::NONE)
    {
        let count = &mut awaited[id.thread as usize][id.index as usize];
        *count = count.saturating_add(1);
    }
    let has_waited = |id: CallId, call: &Call| {
        awaited[id.thread as usize][id.index as usize] == 1 && call.end_ns - call.start_ns > WAITED_NS
    };
    for receive in &trace.receives {
        let Some(send) = receive.partner() else { continue };
        add(trace.sends[send].posted, receive.completed, &|call| {
            receive.bytes <= SMALL_BYTES && has_waited(receive.completed, call)
        });
    }
    for members in trace.collective_instances().filter(|members| members[0].dependence == Dependence::All) {
        let length = |id| trace.call(id).map_or(0, |call| call.end_ns - call.start_ns);
        // The member that spends the least time in a blocking collective has entered it last.
        let Some(last) = members.iter().min_by_key(|it| length(it.posted)) else { continue };
        for member in members {
            add(last.posted, member.completed, &|_| member.posted == member.completed);
            add(member.posted, last.completed, &|_| false);
        }
    }
    let mut by_nodes = BTreeMap::<_, Bounds>::new();
    for ((nodes, is_tight, _), point) in BTreeMap::from_iter(closest) {
        let bounds = by_nodes.entry(nodes).or_default();
        bounds.all.push(point);
        bounds.tight.extend(is_tight.then_some(point));
    }
    by_nodes
}

/// Moves the times of all nodes to the clock of the first. Returns how far any may still be off.
pub(crate) fn align(trace: &mut Trace) -> u64 {
    let Some(first) = trace.threads.first() else { return 0 };
    let (middle_ns, length_ns) =
        (first.span_ns.start.midpoint(first.span_ns.end), (first.span_ns.end - first.span_ns.start).max(1));
    let (bounds, no_bounds) = (bounds(trace, middle_ns, length_ns as f64), Bounds::default());
    let mut neighbours = BTreeMap::<u32, Vec<(u32, Line, u64)>>::new();
    for (&(from, to), there) in
        bounds.iter().filter(|((from, to), _)| from < to || !bounds.contains_key(&(*to, *from)))
    {
        let (line, error_ns) = fit(there, bounds.get(&(to, from)).unwrap_or(&no_bounds));
        // The reverse line is over the other node's time.
        let reverse =
            Line { offset_ns: -line.offset_ns / (1.0 + line.drift), drift: -line.drift / (1.0 + line.drift) };
        neighbours.entry(from).or_default().push((to, line, error_ns as u64));
        neighbours.entry(to).or_default().push((from, reverse, error_ns as u64));
    }
    // This is Dijkstra's search, by the sum of the errors. A node that it does not reach starts a search of its own.
    let (mut lines, mut most_error_ns) = (BTreeMap::<u32, Line>::new(), 0);
    for node in trace.threads.iter().map(|thread| thread.node) {
        let mut candidates = vec![Line::default()];
        let mut heap =
            BinaryHeap::from([Reverse((if lines.is_empty() { 0 } else { UNALIGNED_ERROR_NS }, node, 0))]);
        while let Some(Reverse((error_ns, node, at))) = heap.pop() {
            if lines.contains_key(&node) {
                continue;
            }
            let own = candidates[at];
            lines.insert(node, own);
            most_error_ns = most_error_ns.max(error_ns);
            for &(next, line, added_ns) in neighbours.get(&node).into_iter().flatten() {
                heap.push(Reverse((error_ns.saturating_add(added_ns), next, candidates.len())));
                let offset_ns = own.offset_ns * (1.0 + line.drift) + line.offset_ns;
                candidates.push(Line { offset_ns, drift: (1.0 + own.drift) * (1.0 + line.drift) - 1.0 });
            }
        }
    }
    trace.retime(|node, ns| {
        let Line { offset_ns, drift } = lines[&node];
        let since_ns = ((ns as i64 - middle_ns as i64) as f64 - offset_ns) / (1.0 + drift);
        middle_ns.saturating_add_signed(since_ns as i64).min(i64::MAX as u64 / 2)
    });
    most_error_ns
}
