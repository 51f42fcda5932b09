//! The data of the Timeline pane: a trace, which has every event of a range of time, and the threads that get a row.
//!
//! A *slot* is a rank's index when ranks are sorted by switch and node. A *slice* is a run's data summed over a range of steps.

use rankscope_analysis::rank_map::RankMap;
use rankscope_analysis::text::trace as words;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rankscope_store::traces::TraceView;

/// With more threads than this in all, only each rank's main thread has a row.
const MAX_THREAD_ROWS: usize = 32;

pub(crate) struct Timeline {
    pub(crate) view: TraceView,
    /// Whether the trace lies in the shown steps. If none does, this is the run's newest.
    pub(crate) is_in_slice: bool,
    /// The rows, in the order of the slots.
    pub(crate) rows: Vec<Row>,
    /// For each thread of the trace, its row or else that of its rank.
    pub(crate) row_of_thread: Vec<u32>,
    /// The traced range, who causes the waiting, and any warning.
    pub(crate) range: String,
    pub(crate) waiting: String,
    pub(crate) warning: Option<String>,
}

pub(crate) struct Row {
    /// The index of the thread in the trace.
    pub(crate) thread: usize,
    pub(crate) slot: u32,
    /// Where rows are binned, the one for which this is greatest is drawn: the waiting that the rank causes, and then its own.
    pub(crate) importance: (u64, u64),
}

impl Timeline {
    /// Returns `None` if the run has no trace.
    pub(super) fn new(run: &Run, slice: &Slice, rank_map: &RankMap) -> Option<Self> {
        let in_slice = slice.trace(run);
        let (is_in_slice, view) =
            (in_slice.is_some(), in_slice.or_else(|| run.trace_within(&(0..u64::MAX)))?);
        let threads = &view.trace.threads;
        let has_row = |number: u32| number == 0 || threads.len() <= MAX_THREAD_ROWS;
        let row = |thread: usize| {
            let (rank, waits) = (threads[thread].rank, view.summary.ranks.get(&threads[thread].rank)?);
            Some(Row {
                thread,
                slot: rank_map.slot(rank)?,
                importance: (waits.caused_ns as u64, waits.waiting_ns()),
            })
        };
        let mut rows =
            Vec::from_iter((0..threads.len()).filter(|&at| has_row(threads[at].number)).filter_map(row));
        rows.sort_by_key(|row| row.slot);
        let mut row_of_thread = vec![0; threads.len()];
        for (at, row) in (0..).zip(&rows) {
            let without_rows =
                threads[row.thread + 1..].iter().take_while(|thread| !has_row(thread.number)).count();
            row_of_thread[row.thread..=row.thread + without_rows].fill(at);
        }
        Some(Self {
            range: words::range(&view),
            waiting: if view.summary.ranks.len() > 1 {
                words::waiting_sentence(run, &view.summary)
            } else {
                String::new()
            },
            warning: words::warnings(run, &view).into_iter().next(),
            view,
            is_in_slice,
            rows,
            row_of_thread,
        })
    }
}
