//! Spreads work over all cores, where the process may start that many threads.

use std::sync::LazyLock;

use rankscope_log::OrLog;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// The threads, which start at their first use. Login nodes often limit a user's threads and memory, and the work
/// is then done without them.
static POOL: LazyLock<Option<ThreadPool>> =
    LazyLock::new(|| ThreadPoolBuilder::new().build().or_log("start threads"));

/// Returns the number of threads that [`map`] uses.
pub(crate) fn threads() -> usize {
    POOL.as_ref().map_or(1, ThreadPool::current_num_threads)
}

/// Returns the result of `work` for each of `items`, in their order. A single item is done on this thread.
pub fn map<T: Send, R: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    let items = Vec::from_iter(items);
    match (items.len() > 1).then(|| POOL.as_ref()).flatten() {
        Some(pool) => pool.install(|| items.into_par_iter().map(&work).collect()),
        None => items.into_iter().map(work).collect(),
    }
}
