//! Follows the process's threads as they come and go, and samples those that use CPU time.
//!
//! A perf ring is locked memory, so a thread gets one only while it works. A thread that ends within a tenth of a
//! second may not be sampled at all. The *main* thread is the one that started the recording.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use rankscope_config::options::Sampler;
use rankscope_log::OrLog;
use rankscope_model::samples::FIRST_UNNUMBERED_THREAD;

use super::perf_ring::PerfRing;
use super::sample::{STACK_BYTES, Sample};
use super::signal_timer::SignalTimer;
use crate::collectors::background_cpu::THREAD_PREFIX;
use crate::collectors::other_threads;
use crate::cpu_clock::{clock_ns, thread_clock};
use crate::guard::warn;
use crate::{procfs, thread};

/// A worker's stack is shallower than the main thread's, and there can be many workers.
const WORKER_STACK_BYTES: usize = 6 << 10;
const MOST_WORKERS: u32 = 256;
/// A thread is sampled once it has used this much CPU time between two looks.
const BUSY_NS: u64 = 2_000_000;
/// It loses its ring when it has not been busy for this long.
const IDLE_NS: u64 = 5_000_000_000;

enum Source {
    Perf(PerfRing),
    /// Its samples go to the queue.
    Signal {
        _timer: SignalTimer,
    },
}

/// A thread other than the main one.
#[derive(Default)]
struct Worker {
    cpu_ns: u64,
    busy_at_ns: u64,
    /// Whether it is one of rankscope's threads, or one that cannot be sampled.
    is_left_out: bool,
    /// While it is sampled, its source, and the lowest number that no other such thread has.
    sampled: Option<(Source, u32)>,
}

pub(super) struct Threads {
    sampler: Sampler,
    period_ns: u64,
    /// An epoll instance to which every perf event is added, if a thread reads samples as they come.
    poller: Option<Arc<OwnedFd>>,
    main_id: libc::pid_t,
    main: Option<Source>,
    workers: BTreeMap<libc::pid_t, Worker>,
    /// The CPU time of all workers at the last look.
    workers_cpu_ns: u64,
}

impl Threads {
    /// Starts sampling the calling thread, which becomes the main one.
    pub(super) fn start(sampler: Sampler, period_ns: u64, poller: Option<Arc<OwnedFd>>) -> io::Result<Self> {
        let (main_id, workers) = (thread::current_id(), BTreeMap::new());
        let mut threads =
            Self { sampler, period_ns, poller, main_id, main: None, workers, workers_cpu_ns: 0 };
        threads.main = Some(threads.open(main_id, STACK_BYTES)?);
        Ok(threads)
    }

    fn open(&self, id: libc::pid_t, stack_bytes: usize) -> io::Result<Source> {
        if self.sampler == Sampler::Signal {
            return Ok(Source::Signal { _timer: SignalTimer::start(id, self.period_ns)? });
        }
        let ring = PerfRing::open(id, self.period_ns, stack_bytes, self.poller.is_some())?;
        if let (Some(poller), Some(event)) = (&self.poller, &ring.event) {
            watch(poller, event)?;
        }
        Ok(Source::Perf(ring))
    }

    /// Starts sampling the threads that have become busy, and forgets those that have ended. Their rings must have
    /// just been drained.
    pub(super) fn follow(&mut self, now_ns: u64) {
        // Listing the threads costs more than the samples of one, so it is left out while only the main thread works.
        let cpu_ns = other_threads::cpu_ns(self.main_id);
        if cpu_ns < self.workers_cpu_ns + BUSY_NS && self.workers.values().all(|it| it.sampled.is_none()) {
            return;
        }
        let Some(ids) = procfs::thread_ids().or_log("list the threads to sample") else { return };
        self.workers_cpu_ns = cpu_ns;
        let mut known = std::mem::take(&mut self.workers);
        self.workers = ids.iter().map(|&id| (id, known.remove(&id).unwrap_or_default())).collect();
        drop(known);
        for id in ids.into_iter().filter(|&id| id != self.main_id) {
            let Some(worker) = self.workers.get_mut(&id).filter(|worker| !worker.is_left_out) else {
                continue;
            };
            let cpu_ns = clock_ns(thread_clock(id));
            if cpu_ns.saturating_sub(std::mem::replace(&mut worker.cpu_ns, cpu_ns)) < BUSY_NS {
                worker.sampled.take_if(|_| now_ns.saturating_sub(worker.busy_at_ns) > IDLE_NS);
                continue;
            }
            worker.busy_at_ns = now_ns;
            if worker.sampled.is_none() {
                let sampled = self.sample_worker(id);
                self.workers
                    .entry(id)
                    .and_modify(|it| (it.is_left_out, it.sampled) = (sampled.is_none(), sampled));
            }
        }
    }

    fn sample_worker(&self, id: libc::pid_t) -> Option<(Source, u32)> {
        // The read fails if the thread has just ended.
        std::fs::read(format!("/proc/self/task/{id}/comm"))
            .ok()
            .filter(|name| !name.starts_with(THREAD_PREFIX))?;
        let taken =
            Vec::from_iter(self.workers.values().filter_map(|worker| Some(worker.sampled.as_ref()?.1)));
        let number = (0..MOST_WORKERS).find(|number| !taken.contains(number));
        let number =
            number.ok_or_else(|| io::Error::other(format!("more than {MOST_WORKERS} threads are busy")));
        // A Python thread's stack starts with the interpreter's frames, which are large.
        let stack_bytes = if self.poller.is_some() { 2 * WORKER_STACK_BYTES } else { WORKER_STACK_BYTES };
        match number.and_then(|number| Ok((self.open(id, stack_bytes)?, number))) {
            Err(error) if !matches!(error.raw_os_error(), Some(libc::ESRCH | libc::EINVAL)) => {
                warn("sampled threads", || {
                    format!("some threads are not sampled, because {}", explain(&error))
                });
                None
            }
            result => result.ok(),
        }
    }

    /// Returns the number under which the samples of a thread that has never run a task are counted.
    pub(super) fn number(&self, id: libc::pid_t) -> u32 {
        let own = self.workers.get(&id).and_then(|worker| Some(worker.sampled.as_ref()?.1));
        if id == self.main_id { 0 } else { FIRST_UNNUMBERED_THREAD + own.unwrap_or(0) }
    }

    /// Drains every ring as [`PerfRing::drain`] does.
    pub(super) fn drain(&mut self, origin_ns: u64, mut take: impl FnMut(Sample, &[u8])) -> u64 {
        let workers = self.workers.values_mut().filter_map(|worker| Some(&mut worker.sampled.as_mut()?.0));
        let drain = |source: &mut Source| match source {
            Source::Perf(ring) => ring.drain(origin_ns, &mut take),
            Source::Signal { .. } => 0,
        };
        self.main.iter_mut().chain(workers).map(drain).sum()
    }
}

/// Makes the epoll instance `poller` return whenever `source` gets new data.
pub(super) fn watch(poller: &OwnedFd, source: &OwnedFd) -> io::Result<()> {
    let mut interest = libc::epoll_event { events: (libc::EPOLLIN | libc::EPOLLET) as u32, u64: 0 };
    // SAFETY: both descriptors are open, and the pointer is to a local.
    match unsafe {
        libc::epoll_ctl(poller.as_raw_fd(), libc::EPOLL_CTL_ADD, source.as_raw_fd(), &mut interest)
    } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Says why a thread cannot be sampled, and what would help.
pub(super) fn explain(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported => {
            let level = std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid");
            format!(
                "perf events are forbidden here. They need kernel.perf_event_paranoid at 2 or less (it is {}), and no \
                 seccomp filter against them. --sampler signal does without them",
                level.as_deref().map_or("unknown", str::trim)
            )
        }
        io::ErrorKind::OutOfMemory => {
            "no more memory can be locked. Raise `ulimit -l` or kernel.perf_event_mlock_kb".into()
        }
        _ => error.to_string(),
    }
}
