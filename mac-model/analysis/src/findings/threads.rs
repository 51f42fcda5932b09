//! Work that a rank's threads share unevenly.

use std::collections::BTreeMap;

use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::{Symbol, SymbolId, Symbols};
use rankscope_model::table::{Merge, Table};
use rankscope_model::text::{count, duration, percent};

use super::{AnalysisContext, Finding};
use crate::threads::{Thread, is_wait};
use crate::{overhead, threads};

/// The busiest thread's work over the mean must pass this, as threads that share a core differ by chance.
const BEYOND_NOISE: f64 = 1.15;
const MOST_EVIDENCE: usize = 3;

/// How some work is spread over the threads that have a part in it.
#[derive(Clone, Copy)]
struct Spread {
    threads: usize,
    busiest: u32,
    most_ns: f64,
    mean_ns: f64,
}

impl Spread {
    fn of(work: &Table<u32, u64>) -> Option<Self> {
        let (&busiest, &most_ns) = work.iter().max_by_key(|&(_, ns)| ns)?;
        let mean_ns = work.values().map(|&ns| ns as f64).sum::<f64>() / work.len() as f64;
        Some(Self { threads: work.len(), busiest, most_ns: most_ns as f64, mean_ns })
    }

    fn saving_ns(&self) -> f64 {
        if self.most_ns > BEYOND_NOISE * self.mean_ns { self.most_ns - self.mean_ns } else { 0.0 }
    }
}

struct Uneven {
    rank: u32,
    saving_ns: f64,
    /// The worst task.
    task: SymbolId,
    spread: Spread,
}

/// Tasks go by their own names, since a thread of a pool is not inside the task that gave it its work.
fn own_name(symbols: &Symbols, task: SymbolId) -> &str {
    if let Symbol::Task { name, .. } = symbols.get(task) { name } else { "" }
}

#[derive(Default)]
struct Shared {
    task: SymbolId,
    /// By thread, with the tasks inside it. Time in MPI is no work that threads could share.
    work: Vec<(u32, u64)>,
    waits: Vec<(u32, u64)>,
    calls: Table<u32, u64>,
}

impl Shared {
    fn is_region(&self) -> bool {
        self.waits.iter().any(|&(_, ns)| ns > 0)
    }

    /// Leaves out the threads that were only in some of a region's teams, or in those of a region inside it.
    fn keep_regulars(&mut self) {
        let most = self.calls.values().copied().max().unwrap_or(0);
        let is_regular = |(thread, _): &(u32, u64)| self.calls.get(thread) >= Some(&(most - most / 10));
        self.work.retain(is_regular);
        self.waits.retain(is_regular);
    }

    /// The mean wait beyond the least. A leader that is busy waking its team makes nobody wait longer.
    fn uneven_wait_ns(&self) -> f64 {
        let waits: Table<u32, u64> = self.waits.iter().copied().collect();
        let least_ns = waits.values().min().map_or(0.0, |&ns| ns as f64);
        Spread::of(&waits).map_or(0.0, |spread| spread.mean_ns - least_ns)
    }
}

/// The outermost tasks that several threads have.
fn shared<'a>(symbols: &'a Symbols, threads: &[Thread]) -> BTreeMap<&'a str, Shared> {
    let rows = || threads.iter().flat_map(|thread| thread.tasks.iter().map(|row| (thread.number, row)));
    let mut users: BTreeMap<&str, (u32, bool)> = BTreeMap::new();
    for (number, (&task, _)) in rows().filter(|(_, (task, _))| !is_wait(symbols, **task)) {
        let (first, several) = users.entry(own_name(symbols, task)).or_insert((number, false));
        *several |= *first != number;
    }
    let is_shared = |task: &SymbolId| users.get(own_name(symbols, *task)).is_some_and(|users| users.1);
    let mut all: BTreeMap<&str, Shared> = BTreeMap::new();
    for (number, (&task, time)) in rows() {
        if let Some(outermost) = symbols.enclosing(task).filter(is_shared).last() {
            let shared = all.entry(own_name(symbols, outermost));
            let shared = shared.or_insert_with(|| Shared { task: outermost, ..Shared::default() });
            let (ns, waits) = (time.compute_ns, is_wait(symbols, task));
            shared.work.push((number, if waits { 0 } else { ns }));
            shared.waits.push((number, if waits { ns } else { 0 }));
            shared.calls.row(number).merge(&if task == outermost { time.calls } else { 0 });
        }
    }
    all.values_mut().filter(|shared| shared.is_region()).for_each(Shared::keep_regulars);
    all
}

fn uneven(symbols: &Symbols, rank: u32, activity: &FrameData) -> Option<Uneven> {
    let threads = threads::by_thread(symbols, activity);
    let mut tasks = Vec::from_iter(shared(symbols, &threads).into_values());
    // Each thread's budget stops the timing at a moment of its own.
    tasks.retain(|shared| overhead::untimed_calls(symbols, activity, &symbols.name(shared.task)) == 0);
    let spread = |shared: &Shared| Spread::of(&shared.work.iter().copied().collect());
    let saving_ns = |spread: Option<Spread>| spread.map_or(0.0, |spread| spread.saving_ns());

    // With no barrier between them, a thread can make up for one task with another, or with work of its own.
    let (regions, free): (Vec<_>, Vec<_>) = tasks.iter().partition(|shared| shared.is_region());
    let pool: Table<u32, u64> = free.iter().flat_map(|shared| shared.work.iter().copied()).collect();
    let members = threads.iter().filter(|thread| pool.get(&thread.number).is_some());
    let whole = members.map(|thread| (thread.number, thread.work_ns.saturating_add(thread.mpi_ns))).collect();
    let in_pool_ns = saving_ns(Spread::of(&pool)).min(saving_ns(Spread::of(&whole)));
    let in_region_ns = |shared: &&Shared| saving_ns(spread(shared)).min(shared.uneven_wait_ns());
    let total_ns = regions.iter().map(in_region_ns).sum::<f64>() + in_pool_ns;

    let blamed = regions.into_iter().chain(free.into_iter().filter(|_| in_pool_ns > 0.0));
    let (task, spread) = (blamed.filter_map(|shared| Some((shared.task, spread(shared)?))))
        .max_by(|a, b| a.1.saving_ns().total_cmp(&b.1.saving_ns()))?;
    Some(Uneven { rank, saving_ns: total_ns.min(activity.elapsed_ns as f64), task, spread })
}

pub(super) fn find(case: &AnalysisContext<'_>) -> Option<Finding> {
    let &AnalysisContext { run, slice, elapsed_ns, .. } = case;
    let symbols = &run.symbols;
    let mut all: Vec<_> = slice.ranks.iter().filter_map(|(&rank, own)| uneven(symbols, rank, own)).collect();
    all.retain(|uneven| case.matters(uneven.saving_ns));
    all.sort_by(|a, b| b.saving_ns.total_cmp(&a.saving_ns));
    let &Uneven { rank, saving_ns, task, spread } = all.first()?;

    let others = match all.len() - 1 {
        0 => String::new(),
        more => format!("; {} likewise", count(more, "more rank")),
    };
    let evidence = |Uneven { rank, task, spread, .. }: &Uneven| {
        let [most, mean] = [spread.most_ns, spread.mean_ns].map(duration);
        let Spread { busiest, threads, .. } = spread;
        let task = own_name(symbols, *task);
        format!("Rank {rank}, “{task}”: thread {busiest} works {most}, the mean of {threads} threads {mean}")
    };
    Some(Finding {
        kind: "thread-imbalance",
        ranks: all.iter().map(|uneven| uneven.rank).collect(),
        task: Some(symbols.name(task)),
        message: format!(
            "Thread {} of rank {rank} works {:.1}× as long as its mean thread, in task “{}”{others}.",
            spread.busiest,
            spread.most_ns / spread.mean_ns,
            own_name(symbols, task),
        ),
        detail: format!(
            "Sharing the work evenly, as with a dynamic schedule, would save that rank up to {} of its time.",
            percent(saving_ns / elapsed_ns)
        ),
        evidence: all.iter().take(MOST_EVIDENCE).map(evidence).collect(),
        at_stake_s: saving_ns / 1e9,
        paint: Metric::Compute,
        ..Finding::default()
    })
}
