//! Measures the CPU time of what works beside the application, as part of rankscope's overhead: each rank's helper
//! thread, and rank 0's writer and renderer.
//!
//! The helper thread reads its own CPU clock, and the writer thread reads those of the writer and the renderer. Threads
//! are recognised by name, because the renderer's libraries start threads that rankscope never sees.
//!
//! A *frame* is what the rank did over a range of steps or of time.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rankscope_model::builtin::{own_time_counter, renderer_cpu_counter, writer_cpu_counter};
use rankscope_model::frame::FrameData;
use rankscope_model::symbols::{Symbol, SymbolId};
use rankscope_model::table::Merge;

use super::collector::Collector;
use crate::cpu_clock::{clock_ns, thread_clock};
use crate::guard::lock;
use crate::{procfs, symbols};

/// A part of rankscope that works in the background.
#[derive(Clone, Copy)]
pub enum Worker {
    /// The window or the drawing of images, as threads or as a process.
    Renderer,
    /// The writer thread and the threads that it starts.
    Writer,
    /// The rank's helper thread, which builds and sends its frames.
    Helper,
}

/// The name of every thread of rankscope's starts with this.
pub(super) const THREAD_PREFIX: &[u8] = b"rankscope-";
/// The name of the thread that runs an in-process renderer.
pub const RENDERER_THREAD: &str = "rankscope-draw";
/// The name of the thread that appends to the recording.
pub const WRITER_THREAD: &str = "rankscope-write";
/// The name of the thread that finds the functions and lines of addresses.
pub const NAME_RESOLVER_THREAD: &str = "rankscope-name";
/// The name of the thread that compacts the recording.
pub const COMPACTION_THREAD: &str = "rankscope-merge";
/// The name of the thread that writes the recording's index.
pub const INDEX_THREAD: &str = "rankscope-index";

/// The worker that each thread name counts for. A new thread inherits its parent's name, and so its worker.
const THREAD_NAMES: [(&str, Worker); 5] = [
    (RENDERER_THREAD, Worker::Renderer),
    (WRITER_THREAD, Worker::Writer),
    (NAME_RESOLVER_THREAD, Worker::Writer),
    (COMPACTION_THREAD, Worker::Writer),
    (INDEX_THREAD, Worker::Writer),
];

/// The CPU time of each [`Worker`] so far.
static TOTAL_NS: [AtomicU64; 3] = [const { AtomicU64::new(0) }; _];
/// Maps a thread ID to its worker and the last reading of its clock, or to `None` for an application thread.
static THREADS: Mutex<BTreeMap<i32, Option<(Worker, u64)>>> = Mutex::new(BTreeMap::new());

/// Adds what `clock` has gained since `last_ns` to a worker's total, and updates `last_ns`.
pub fn sample_clock(worker: Worker, clock: libc::clockid_t, last_ns: &mut u64) {
    let now_ns = clock_ns(clock).max(*last_ns);
    TOTAL_NS[worker as usize].fetch_add(now_ns - std::mem::replace(last_ns, now_ns), Relaxed);
}

/// Adds what the CPU clock of the thread with this ID has gained since `last_ns`.
fn sample_thread(worker: Worker, id: i32, last_ns: &mut u64) {
    sample_clock(worker, thread_clock(id), last_ns);
}

/// Reads the clocks of the threads that [`sample_threads`] has found to be the writer's or the renderer's.
pub fn sample_known_threads() {
    for (&id, known) in lock(&THREADS).iter_mut() {
        known.iter_mut().for_each(|(worker, last_ns)| sample_thread(*worker, id, last_ns));
    }
}

/// Finds the threads of the writer and of the renderer in this process, and reads their clocks.
pub fn sample_threads() {
    let mut threads = lock(&THREADS);
    // This runs all the time, so a failure is not logged. The next sample makes up for it.
    let Ok(ids) = procfs::thread_ids() else { return };
    let sample = |id: i32| {
        let known = match threads.get(&id) {
            Some(None) => return Some((id, None)),
            known => known.copied().flatten(),
        };
        // A new thread has its parent's name for a moment, so the names of rankscope's threads are read every
        // time. The read fails if the thread has just ended.
        let name = std::fs::read(format!("/proc/self/task/{id}/comm")).ok()?;
        let named = THREAD_NAMES.iter().find(|(ours, _)| ours.as_bytes() == name.trim_ascii_end());
        let worker = named.map(|named| named.1).or(known.map(|known| known.0));
        let mut last_ns = known.map_or(0, |known| known.1);
        worker.inspect(|&worker| sample_thread(worker, id, &mut last_ns));
        Some((id, worker.map(|worker| (worker, last_ns))))
    };
    *threads = ids.into_iter().filter_map(sample).collect();
}

/// Returns the CPU time of the helper and the writer, as it was last read.
pub(super) fn in_rank_ns() -> u64 {
    TOTAL_NS[Worker::Helper as usize].load(Relaxed) + TOTAL_NS[Worker::Writer as usize].load(Relaxed)
}

/// Returns the CPU time so far of a renderer that runs on threads of this process.
pub fn renderer_threads_cpu_time() -> Duration {
    sample_threads();
    Duration::from_nanos(TOTAL_NS[Worker::Renderer as usize].load(Relaxed))
}

/// For each [`Worker`], the CPU time that has been recorded, and its counter once it has used any.
#[derive(Default)]
struct BackgroundCpu([(u64, Option<SymbolId>); 3]);

pub(super) fn start() -> Option<Box<dyn Collector>> {
    Some(Box::<BackgroundCpu>::default())
}

impl Collector for BackgroundCpu {
    fn collect(&mut self, _: u64, into: &mut FrameData) {
        let counters: [fn() -> Symbol; 3] = [renderer_cpu_counter, writer_cpu_counter, own_time_counter];
        for (((recorded_ns, id), total_ns), counter) in self.0.iter_mut().zip(&TOTAL_NS).zip(counters) {
            let total_ns = total_ns.load(Relaxed);
            let new_ns = total_ns - std::mem::replace(recorded_ns, total_ns);
            if new_ns > 0 {
                into.counters.row(*id.get_or_insert_with(|| symbols::fixed(counter()))).merge(&new_ns);
            }
        }
    }
}
