//! The totals of a range of a trace, which is called its *window*.

use std::collections::BTreeMap;
use std::ops::Range;

use rankscope_model::symbols::SymbolId;
use rustc_hash::FxHashMap;

use crate::causes::{self, Cause};
use crate::critical_path::{self, CriticalPath};
use crate::task_graph::TaskGraph;
use crate::thread::WaitKind;
use crate::trace::{Message, Trace};

/// How long one rank waits, and how much waiting it causes.
#[derive(Clone, Copy, Debug, Default)]
pub struct RankWaits {
    /// The waiting of all its threads, indexed by [`WaitKind`].
    pub by_kind_ns: [u64; 3],
    /// The waiting of the other ranks that is traced back to it.
    pub caused_ns: f64,
    /// Its time in calls that an end of the trace has cut, and whose waiting is therefore not known.
    pub cut_ns: u64,
    /// The rank that it waits for longest.
    pub most_awaited: Option<u32>,
}

impl RankWaits {
    /// Returns all its waiting.
    pub fn waiting_ns(&self) -> u64 {
        self.by_kind_ns.iter().fold(0, |sum, &ns| sum.saturating_add(ns))
    }
}

/// How long one rank waits for another at one call site.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PairWait {
    /// The time.
    pub ns: u64,
    /// The rank that waits.
    pub rank: u32,
    /// The rank that is late.
    pub late: u32,
    /// The call site of the rank that waits.
    pub site: SymbolId,
    /// What it waits for.
    pub kind: WaitKind,
}

/// What a window of a trace adds up to.
#[derive(Debug, Default)]
pub struct Summary {
    /// The window.
    pub window_ns: Range<u64>,
    /// The waiting of each traced rank.
    pub ranks: BTreeMap<u32, RankWaits>,
    /// The waiting between each pair of ranks, the longest first.
    pub pairs: Vec<PairWait>,
    /// What the waiting is traced back to, the greatest first.
    pub causes: Vec<Cause>,
    /// The critical path.
    pub path: CriticalPath,
    /// For each rank that has OpenMP tasks, the sum of its graphs.
    pub task_graphs: Vec<TaskGraph>,
    /// The number of messages whose send and receive are both traced.
    pub matched: usize,
    /// The number of sends without a receive, and of receives without a send.
    pub unmatched: [usize; 2],
}

impl Summary {
    /// Sums up `window_ns` of `trace`.
    pub fn new(trace: &Trace, window_ns: Range<u64>) -> Self {
        let window = &window_ns;
        let (mut ranks, mut pairs) = (BTreeMap::<u32, RankWaits>::new(), Vec::new());
        for threads in trace.threads.chunk_by(|a, b| a.rank == b.rank) {
            let (rank, mut sums, mut by_late) =
                (threads[0].rank, FxHashMap::<_, u64>::default(), BTreeMap::<_, u64>::new());
            for thread in threads {
                for wait in &thread.waits[thread.waits_in(window)] {
                    let sum = sums
                        .entry((
                            trace.thread(wait.late).rank,
                            thread.calls[wait.call as usize].site,
                            wait.kind,
                        ))
                        .or_default();
                    *sum = sum.saturating_add(wait.ns_within(window));
                }
            }
            let own = ranks.entry(rank).or_default();
            for ((late, site, kind), ns) in sums {
                for sum in [&mut own.by_kind_ns[kind as usize], by_late.entry(late).or_default()] {
                    *sum = sum.saturating_add(ns);
                }
                pairs.push(PairWait { ns, rank, late, site, kind });
            }
            own.cut_ns = threads.iter().fold(0, |sum, thread| sum.saturating_add(thread.cut_ns(window)));
            own.most_awaited = by_late.into_iter().max_by_key(|it| it.1).map(|it| it.0);
        }
        pairs.sort_unstable_by(|a, b| b.cmp(a));
        let causes = causes::find(trace, window);
        causes.iter().for_each(|cause| ranks.entry(cause.rank).or_default().caused_ns += cause.ns);

        let is_inside = |message: &&Message| {
            let call = trace.call(message.posted).or(trace.call(message.completed));
            call.is_some_and(|call| window.contains(&call.start_ns))
        };
        let count = |messages: &[Message], is_matched| {
            messages.iter().filter(|it| it.partner().is_some() == is_matched).filter(is_inside).count()
        };
        let graphs = Vec::from_iter(
            trace.task_graphs.iter().filter(|it| window.contains(&it.ns.start.midpoint(it.ns.end))),
        );
        Self {
            ranks,
            pairs,
            causes,
            path: critical_path::find(trace, window),
            task_graphs: graphs.chunk_by(|a, b| a.rank == b.rank).map(TaskGraph::sum).collect(),
            matched: count(&trace.sends, true),
            unmatched: [&trace.sends, &trace.receives].map(|messages| count(messages, false)),
            window_ns,
        }
    }

    /// Returns the length of the window.
    pub fn elapsed_ns(&self) -> u64 {
        self.window_ns.end.saturating_sub(self.window_ns.start)
    }
}
