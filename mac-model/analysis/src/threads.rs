//! What each thread of a rank did, and where.

use std::cmp::Reverse;

use rankscope_model::application::TaskTime;
use rankscope_model::builtin::OPENMP_WAIT_TASK;
use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::{Symbol, SymbolId, Symbols};
use rankscope_model::table::{Merge, Table};

#[derive(Debug, Default)]
pub struct Thread {
    pub number: u32,
    /// Its time in tasks is these three.
    pub work_ns: u64,
    pub wait_ns: u64,
    pub mpi_ns: u64,
    pub tasks: Table<SymbolId, TaskTime>,
    /// With its time on each, the most used first.
    pub cpus: Vec<(u32, u64)>,
}

pub fn is_wait(symbols: &Symbols, task: SymbolId) -> bool {
    matches!(symbols.get(task), Symbol::Task { name, .. } if name == OPENMP_WAIT_TASK)
}

/// Those that had tasks, by number. None if the rank has had tasks on only one.
pub fn by_thread(symbols: &Symbols, activity: &FrameData) -> Vec<Thread> {
    let mut threads: Vec<Thread> = Vec::new();
    for (&(number, task), time) in activity.thread_tasks.iter() {
        let thread = match threads.last_mut().filter(|thread| thread.number == number) {
            Some(thread) => thread,
            None => threads.push_mut(Thread { number, ..Thread::default() }),
        };
        if is_wait(symbols, task) { &mut thread.wait_ns } else { &mut thread.work_ns }
            .merge(&time.compute_ns);
        thread.mpi_ns.merge(&time.mpi_ns);
        *thread.tasks.row(task) = *time;
    }
    for (&(number, cpu), &ns) in activity.thread_cpus.iter() {
        if let Ok(at) = threads.binary_search_by_key(&number, |thread| thread.number) {
            threads[at].cpus.push((cpu, ns));
        }
    }
    threads.iter_mut().for_each(|thread| thread.cpus.sort_by_key(|&(_, ns)| Reverse(ns)));
    threads
}

impl Thread {
    /// Its own part of a metric, if that is measured by thread. Its waiting is in no task but the wait itself.
    pub fn amount(&self, symbols: &Symbols, metric: Metric) -> Option<f64> {
        match metric {
            Metric::Compute => Some(self.work_ns as f64),
            Metric::Task(outer) => {
                let counts = |task: SymbolId| {
                    task == outer || !is_wait(symbols, task) && symbols.enclosing(task).any(|id| id == outer)
                };
                let inside = self.tasks.iter().filter(|&(&task, _)| counts(task));
                Some(inside.fold(0.0, |sum, (_, time)| sum + time.total_ns() as f64))
            }
            _ => None,
        }
    }
}
