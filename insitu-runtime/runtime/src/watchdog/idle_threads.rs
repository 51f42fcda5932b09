//! Finds out whether a thread outside MPI computes, and whether it may yet make the call that a blocked rank is
//! waiting for.
//!
//! Such a thread need never have called a hook or MPI, so the kernel is asked what it is doing.

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use libc::pid_t;
use rankscope_recorder::cpu_clock::thread_cpu_time;
use rankscope_recorder::guard::{catch_panic, lock};

use super::proc_threads;
use super::proc_threads::{ASLEEP, RUNNING, Threads};

/// The threads that MPI started for itself in `MPI_Init`. They make none of the application's calls.
static MPI_THREADS: OnceLock<Threads> = OnceLock::new();

/// The process's threads just before `MPI_Init`.
pub struct ThreadsBefore(Option<Threads>);

/// Lists the process's threads. Call it just before the real `MPI_Init`.
pub fn threads_before_mpi_init() -> ThreadsBefore {
    ThreadsBefore(catch_panic(proc_threads::all).flatten())
}

/// Finds MPI's own threads. Call it just after the real `MPI_Init`, on the same thread.
///
/// Linux does not say which thread started another, so the new threads are taken to be MPI's only if all the
/// application's other threads have slept meanwhile.
pub fn note_mpi_threads(ThreadsBefore(before): ThreadsBefore) {
    catch_panic(|| {
        let (before, mut after) = (before?, proc_threads::all()?);
        // SAFETY: `gettid` takes no arguments and cannot fail.
        let own = unsafe { libc::syscall(libc::SYS_gettid) } as pid_t;
        for (id, status) in before {
            let has_slept = after.remove(&id) == Some(status) && status.state == ASLEEP;
            if !has_slept && id != own {
                return None;
            }
        }
        MPI_THREADS.set(after).ok()
    });
}

/// Lists the application's threads that are not `inside` MPI. The `known` threads have called a hook or MPI, so they
/// are never taken for MPI's own.
fn outside_mpi(inside: &[pid_t], known: &[pid_t]) -> Option<Threads> {
    let mut others = proc_threads::all()?;
    others.retain(|id, thread| {
        let is_mpis =
            MPI_THREADS.get().and_then(|all| all.get(id)).is_some_and(|it| it.started == thread.started);
        !inside.contains(id) && (known.contains(id) || !is_mpis)
    });
    Some(others)
}

/// Whether the threads of [`outside_mpi`] compute: one runs or waits for a CPU now, or they have run for a part of the
/// time since the last call. It is true if that is unknown.
pub(crate) fn does_any_run_except(inside: &[pid_t], known: &[pid_t]) -> bool {
    /// Threads that run for less than this part of the time only poll.
    const POLLING_DIVISOR: u32 = 5;
    static LAST: Mutex<Option<(Instant, Duration)>> = Mutex::new(None);
    let Some(threads) = outside_mpi(inside, known) else { return true };
    let cpu_time: Duration = threads.keys().map(|&id| thread_cpu_time(id)).sum();
    let last = lock(&LAST).replace((Instant::now(), cpu_time));
    threads.values().any(|thread| thread.state == RUNNING)
        || last.is_some_and(|(at, before)| cpu_time.saturating_sub(before) > at.elapsed() / POLLING_DIVISOR)
}

/// Whether all threads of [`outside_mpi`] sleep in a way that only a thread of this process can end, as in a join or an
/// idle pool.
pub(crate) fn are_all_idle_except(inside: &[pid_t], known: &[pid_t]) -> bool {
    let others = || outside_mpi(inside, known);
    let Some(before) = others() else { return false };
    let futexes: Option<Vec<u64>> = before.keys().map(|&id| proc_threads::untimed_futex(id)).collect();
    // Threads that wake one another could each be seen asleep in turn, so none may have run in the meantime.
    futexes.is_some_and(|futexes| proc_threads::are_private(&futexes)) && others() == Some(before)
}
