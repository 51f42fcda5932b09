//! Detects work that the threads of a rank share unevenly.
//!
//! A task (a timed region of the application) is *shared* if several threads run a task of that name. A
//! shared task in which threads wait at an OpenMP barrier is a *region*, and each region's imbalance is lost.
//! The other shared tasks form one *pool*, in which a thread can make up for one task with another.
//!
//! Where the threads run no tasks, as under GNU OpenMP, the sampled functions that several threads run form the pool.

use std::collections::BTreeMap;

use rankscope_model::frame::FrameData;
use rankscope_model::function_kind::FunctionKind;
use rankscope_model::metric::Metric;
use rankscope_model::samples::{Activity, SampleKey, Sampled};
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_model::table::{Merge, Table, total};

use super::context::AnalysisContext;
use super::figures::{SharedCode, ThreadSpread, UnevenRank};
use super::finding::{Finding, Problem};
use crate::overhead;
use crate::sampled::{MIN_SAMPLES, is_beyond_error, is_work};
use crate::threads::{Thread, by_thread, own_name};

/// The busiest thread must work more than this multiple of the mean, as threads on one core differ by chance.
const MIN_RATIO: f64 = 1.15;

pub(super) fn detect<'a>(context: &AnalysisContext<'a>) -> Option<Finding<'a>> {
    let measured =
        context.slice.ranks.iter().filter_map(|(&rank, data)| match data.thread_tasks.is_empty() {
            true => estimate(&context.run.symbols, rank, data),
            false => measure(&context.run.symbols, rank, data),
        });
    let mut uneven: Vec<_> = measured.filter(|it| context.is_significant(it.saving_ns)).collect();
    uneven.sort_by(|a, b| b.saving_ns.total_cmp(&a.saving_ns));
    let worst = *uneven.first()?;
    let ranks = uneven.iter().map(|it| it.rank).collect();
    let (task, function) = match worst.code {
        SharedCode::Task(task) => (Some(task), None),
        SharedCode::Function(function) => (None, Some(function)),
    };
    Some(Finding {
        task,
        function,
        paint: Metric::Compute,
        ..Finding::new(Problem::ThreadImbalance(uneven), ranks, worst.saving_ns)
    })
}

/// Computes what an even split would save one rank, and finds its most uneven task.
fn measure(symbols: &Symbols, rank: u32, data: &FrameData) -> Option<UnevenRank> {
    let threads = by_thread(symbols, data);
    let mut tasks = shared_tasks(symbols, &threads);
    // The overhead budget stops timing a task at a different moment on each thread, which would look uneven.
    tasks.retain(|shared| overhead::untimed_calls(symbols, data, &symbols.name(shared.task)) == 0);
    let (regions, pooled): (Vec<_>, Vec<_>) = tasks.iter().partition(|shared| shared.is_region());
    let saving_ns = |spread: Option<ThreadSpread>| spread.map_or(0.0, |spread| spread.saving_ns());

    // A thread can also make up for the pool with work of its own, so the threads' totals must be uneven too.
    let pool: Table<u32, u64> = pooled.iter().flat_map(|shared| shared.work.iter().copied()).collect();
    let members = threads.iter().filter(|thread| pool.get(&thread.number).is_some());
    let totals =
        members.map(|thread| (thread.number, thread.work_ns.saturating_add(thread.mpi_ns))).collect();
    let in_pool_ns = saving_ns(ThreadSpread::new(&pool)).min(saving_ns(ThreadSpread::new(&totals)));
    let in_region_ns = |shared: &&SharedTask| saving_ns(shared.spread()).min(shared.uneven_wait_ns());
    let total_ns = regions.iter().map(in_region_ns).sum::<f64>() + in_pool_ns;

    let candidates = regions.into_iter().chain(pooled.into_iter().filter(|_| in_pool_ns > 0.0));
    let (task, spread) = (candidates.filter_map(|shared| Some((shared.task, shared.spread()?))))
        .max_by(|a, b| a.1.saving_ns().total_cmp(&b.1.saving_ns()))?;
    Some(UnevenRank {
        rank,
        saving_ns: total_ns.min(data.elapsed_ns as f64),
        code: SharedCode::Task(task),
        spread,
    })
}

/// Works as [`measure`] does, from the samples of the threads' stacks.
fn estimate(symbols: &Symbols, rank: u32, data: &FrameData) -> Option<UnevenRank> {
    let (functions, computing) =
        (symbols.functions(), || data.stacks.iter().filter(|row| row.0.activity == Activity::Compute));
    computing().find(|(key, _)| key.thread != 0)?;
    let rows: Table<_, Sampled> =
        computing().map(|(key, &sampled)| ((key.owner(functions), key.thread), sampled)).collect();
    let by_function = || rows.rows().chunk_by(|a, b| a.0.0 == b.0.0);
    let shared =
        Vec::from_iter(by_function().filter(|rows| rows.len() > 1 && is_work(functions, rows[0].0.0)));
    let by_thread =
        |rows: &[((_, u32), Sampled)]| Table::from_iter(rows.iter().map(|&((_, thread), it)| (thread, it)));
    let mut pool = by_thread(&shared.concat());
    // A thread that gets none of the work only waits in the OpenMP runtime.
    let waiting = rows
        .iter()
        .filter(|(key, it)| functions.get(key.0).kind == FunctionKind::OpenMp && it.count >= MIN_SAMPLES);
    waiting.for_each(|(&(_, thread), _)| _ = pool.row(thread));
    // Threads that live only briefly have few samples each, and are no team.
    let in_team = total(pool.values()).count >= MIN_SAMPLES * pool.len() as u64;
    let times = |rows: &Table<u32, Sampled>| {
        Table::from_iter(
            pool.iter().map(|(&thread, _)| (thread, rows.get(&thread).map_or(0, |it| it.time_ns))),
        )
    };
    let all_work =
        by_thread(&Vec::from_iter(rows.rows().iter().copied().filter(|row| is_work(functions, row.0.0))));
    let [spread, totals] = [&pool, &all_work].map(|rows| ThreadSpread::new(&times(rows)));
    let (spread, busiest) = spread.filter(|_| in_team).and_then(|it| Some((it, *pool.get(&it.busiest)?)))?;
    // The busiest thread is part of the mean, so its own error counts only in part.
    let (count, others) = (spread.threads as f64, total(pool.values()).variance() - busiest.variance());
    let variance = busiest.variance() * (1.0 - 1.0 / count).powi(2) + others.max(0.0) / (count * count);
    let in_pool_ns = spread.saving_ns().min(data.elapsed_ns as f64);
    let candidates =
        shared.iter().filter_map(|rows| Some((rows[0].0.0, ThreadSpread::new(&times(&by_thread(rows)))?)));
    let (function, spread) = candidates.max_by(|a, b| a.1.saving_ns().total_cmp(&b.1.saving_ns()))?;
    // An OpenMP region ends with a barrier, so a thread cannot make up for it with other work.
    let is_in_region = |key: &SampleKey| {
        functions.places(key.stack.0).any(|place| functions.get(place.function).kind == FunctionKind::OpenMp)
    };
    let is_region = computing().any(|(key, _)| key.owner(functions) == function && is_in_region(key));
    let saving_ns = if is_region { in_pool_ns } else { in_pool_ns.min(totals?.saving_ns()) };
    is_beyond_error(saving_ns, variance).then_some(UnevenRank {
        rank,
        saving_ns,
        code: SharedCode::Function(function),
        spread,
    })
}

impl ThreadSpread {
    /// Summarises times that are keyed by thread. Returns `None` if there are none.
    fn new(work: &Table<u32, u64>) -> Option<Self> {
        let (&busiest, &max_ns) = work.iter().max_by_key(|&(_, ns)| ns)?;
        let mean_ns = work.values().map(|&ns| ns as f64).sum::<f64>() / work.len() as f64;
        Some(Self { threads: work.len(), busiest, max_ns: max_ns as f64, mean_ns })
    }

    /// Returns what an even split would save, or 0 if the difference may be chance.
    fn saving_ns(&self) -> f64 {
        if self.max_ns > MIN_RATIO * self.mean_ns { self.max_ns - self.mean_ns } else { 0.0 }
    }
}

/// A shared task, with the tasks inside it. The lists are keyed by thread, and may have several rows for one.
#[derive(Default)]
struct SharedTask {
    task: SymbolId,
    /// Compute time. Time in MPI is left out, since threads cannot share it.
    work: Vec<(u32, u64)>,
    /// Time at OpenMP barriers.
    waits: Vec<(u32, u64)>,
    /// Calls of the shared task itself.
    calls: Table<u32, u64>,
}

impl SharedTask {
    fn is_region(&self) -> bool {
        self.waits.iter().any(|&(_, ns)| ns > 0)
    }

    fn spread(&self) -> Option<ThreadSpread> {
        ThreadSpread::new(&self.work.iter().copied().collect())
    }

    /// Keeps the threads that took part in nine tenths of a region's calls. The others were only in some of
    /// its teams, or in the team of a nested region, and would look underloaded.
    fn keep_regular_threads(&mut self) {
        let most = self.calls.values().copied().max().unwrap_or(0);
        let is_regular = |(thread, _): &(u32, u64)| self.calls.get(thread) >= Some(&(most - most / 10));
        self.work.retain(is_regular);
        self.waits.retain(is_regular);
    }

    /// Returns the mean barrier wait above the shortest one, which bounds the saving. A primary thread that
    /// is busy waking its team has more work, but makes no thread wait longer.
    fn uneven_wait_ns(&self) -> f64 {
        let waits: Table<u32, u64> = self.waits.iter().copied().collect();
        let least_ns = waits.values().min().map_or(0.0, |&ns| ns as f64);
        ThreadSpread::new(&waits).map_or(0.0, |spread| spread.mean_ns - least_ns)
    }
}

/// Returns the outermost shared tasks. Tasks are matched by their own names rather than by their paths, since
/// a worker thread is not inside the task that gave it the work.
fn shared_tasks(symbols: &Symbols, threads: &[Thread]) -> Vec<SharedTask> {
    let rows = || threads.iter().flat_map(|thread| thread.tasks.iter().map(|row| (thread.number, row)));
    // For each name: the first thread that ran it, and whether another did.
    let mut users: BTreeMap<&str, (u32, bool)> = BTreeMap::new();
    for (thread, (&task, _)) in rows().filter(|(_, (task, _))| !symbols.is_openmp_wait(**task)) {
        let (first, has_several) = users.entry(own_name(symbols, task)).or_insert((thread, false));
        *has_several |= *first != thread;
    }
    let is_shared = |task: &SymbolId| users.get(own_name(symbols, *task)).is_some_and(|users| users.1);
    let mut by_name: BTreeMap<&str, SharedTask> = BTreeMap::new();
    for (thread, (&task, time)) in rows() {
        if let Some(outermost) = symbols.enclosing(task).filter(is_shared).last() {
            let shared = by_name.entry(own_name(symbols, outermost));
            let shared = shared.or_insert_with(|| SharedTask { task: outermost, ..SharedTask::default() });
            let (work_ns, wait_ns) =
                if symbols.is_openmp_wait(task) { (0, time.compute_ns) } else { (time.compute_ns, 0) };
            shared.work.push((thread, work_ns));
            shared.waits.push((thread, wait_ns));
            shared.calls.row(thread).merge(&if task == outermost { time.calls } else { 0 });
        }
    }
    by_name.values_mut().filter(|shared| shared.is_region()).for_each(SharedTask::keep_regular_threads);
    by_name.into_values().collect()
}
