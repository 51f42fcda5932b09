//! Groups a rank's data by thread: each thread's time in tasks (the application's timed regions), and its
//! CPUs.

use std::cmp::Reverse;

use rankscope_model::application::TaskTime;
use rankscope_model::frame::FrameData;
use rankscope_model::symbols::{Symbol, SymbolId, Symbols};
use rankscope_model::table::{Merge, Table};

/// What one thread did. Its time in tasks is the sum of `work_ns`, `wait_ns` and `mpi_ns`.
#[derive(Debug, Default)]
pub struct Thread {
    /// The thread's number within its rank.
    pub number: u32,
    /// Its compute time in tasks.
    pub work_ns: u64,
    /// Its time at OpenMP barriers.
    pub wait_ns: u64,
    /// Its time in MPI inside tasks.
    pub mpi_ns: u64,
    /// Its time in each task.
    pub tasks: Table<SymbolId, TaskTime>,
    /// The CPUs that it ran on, each with the nanoseconds spent there, most used first.
    pub cpus: Vec<(u32, u64)>,
}

/// Returns a task's name without the names of the tasks around it.
pub fn own_name(symbols: &Symbols, task: SymbolId) -> &str {
    if let Symbol::Task { name, .. } = symbols.get(task) { name } else { "" }
}

/// Returns the threads that ran tasks, in the order of their numbers. The list is empty if the rank has only
/// ever run tasks on one thread.
pub fn by_thread(symbols: &Symbols, data: &FrameData) -> Vec<Thread> {
    let mut threads: Vec<Thread> = Vec::new();
    for (&(number, task), time) in data.thread_tasks.iter() {
        let thread = match threads.last_mut().filter(|thread| thread.number == number) {
            Some(thread) => thread,
            None => threads.push_mut(Thread { number, ..Thread::default() }),
        };
        let total_ns = if symbols.is_openmp_wait(task) { &mut thread.wait_ns } else { &mut thread.work_ns };
        total_ns.merge(&time.compute_ns);
        thread.mpi_ns.merge(&time.mpi_ns);
        *thread.tasks.row(task) = *time;
    }
    for (&(number, cpu), &ns) in data.thread_cpus.iter() {
        if let Ok(at) = threads.binary_search_by_key(&number, |thread| thread.number) {
            threads[at].cpus.push((cpu, ns));
        }
    }
    threads.iter_mut().for_each(|thread| thread.cpus.sort_by_key(|&(_, ns)| Reverse(ns)));
    threads
}
