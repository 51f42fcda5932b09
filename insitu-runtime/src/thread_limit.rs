//! Finds out whether the limits on threads leave room for ours. Under a tight limit, our threads would take the
//! place of those that the program starts later.

use std::sync::RwLock;

use rankscope_os::signals::without_signals;

/// The writer's and the renderer's threads, with some to spare.
const ROOT_THREADS: usize = 16;
const STACK_BYTES: usize = 64 << 10;

/// For rank 0, whose node has `node_ranks` ranks with a watchdog each. The threads are tried, because neither
/// `ulimit -u` nor a cgroup says how much of its limit is left.
pub fn check(node_ranks: usize) -> Result<(), String> {
    let (wanted, gate) = (ROOT_THREADS + node_ranks, RwLock::new(()));
    let started = std::thread::scope(|scope| {
        let closed = gate.write();
        let spawn =
            |_| std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || drop(gate.read()));
        let threads: Vec<_> = without_signals(|| (0..wanted).map(spawn).collect());
        drop(closed);
        // A thread counts against the limit until it has ended, which only a join waits for.
        threads.into_iter().try_for_each(|thread| thread.map(|thread| drop(thread.join())))
    });
    started.map_err(|error| {
        format!("there is no room for rankscope's {wanted} threads ({error}); raise `ulimit -u`")
    })
}
