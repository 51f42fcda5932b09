//! Samples the call stacks of the application's threads, which shows where a program without tasks spends its time.
//!
//! The kernel copies the registers and the top of the stack into a ring for each thread (`threads`, `perf_ring`).
//! The helper thread unwinds those copies (`unwinder`, `modules`), gives each stack a symbol (`stack_budget`), and
//! adds it to the frame in whose time it was taken. Rank 0 later finds the names. A *frame* here is what the rank
//! did over a range of steps or of time.
//!
//! Python's frames are not on the copied stack, and are gone a moment later. So in a Python process, one more thread
//! reads each sample as soon as it is taken.

mod modules;
mod perf_ring;
mod python;
pub(crate) mod queue;
mod sample;
mod signal_timer;
mod stack_budget;
mod threads;
mod unwinder;

use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::{Arc, Mutex, Weak};

use rankscope_config::options::Sampler;
use rankscope_model::frame::FrameData;
use rankscope_model::samples::{Activity, SampleKey, Sampled};
use rankscope_model::stack::{Placeholder, StackFrame};
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::Merge;
use rankscope_model::trace::Event;
use rankscope_os::elf::with_locked_list;
use rankscope_os::signals::without_signals;

use self::modules::Modules;
use self::python::Python;
use self::sample::Sample;
use self::stack_budget::StackBudget;
use self::threads::Threads;
use self::unwinder::Unwinder;
pub use self::unwinder::Wrapper;
use super::background_cpu::{self, Worker};
use super::collector::{Collector, Schedule};
use super::gpu_use;
use crate::cpu_clock::clock_ns;
use crate::guard::{catch_panic, lock, warn};
use crate::{state, thread};

/// Samples that are older than this belong to the next frame that ends, and so need no time of their own.
const DATED_NS: u64 = 1_000_000_000;
/// A main thread that has had no sample for this long is looked for in the kernel.
const UNSEEN_NS: u64 = 1_000_000_000;

/// How a rank is sampled.
pub struct Settings {
    /// What makes a thread take a sample.
    pub sampler: Sampler,
    /// The samples in a second of a thread's CPU time. It is not 0.
    pub hertz: u32,
    /// The most frames of stacks that the rank records.
    pub stack_limit: usize,
    /// The recording's clock.
    pub clock: fn() -> u64,
    /// rankscope's wrappers, each with the address of its first instruction.
    pub wrappers: Vec<(usize, Wrapper)>,
}

struct Reader {
    clock: fn() -> u64,
    period_ns: u64,
    threads: Threads,
    modules: Modules,
    unwinder: Unwinder,
    python: Option<Python>,
    budget: StackBudget,
    /// When the main thread last had a sample, or was looked for in the kernel.
    main_seen_ns: u64,
    /// The samples that are in no frame yet, each with its time.
    pending: Vec<(u64, SampleKey, Sampled)>,
}

static OPENED: Mutex<Option<Arc<Mutex<Reader>>>> = Mutex::new(None);

/// Starts sampling the calling thread, or warns. Call it just before the recording starts, as it can take some
/// milliseconds.
pub fn open(settings: Settings) {
    match try_open(settings) {
        Ok(reader) => {
            gpu_use::expect_samples();
            *lock(&OPENED) = Some(reader);
        }
        Err(error) => {
            warn("sampler", || format!("functions are not recorded, because {}", threads::explain(&error)))
        }
    }
}

fn try_open(
    Settings { sampler, hertz, stack_limit, clock, wrappers }: Settings,
) -> io::Result<Arc<Mutex<Reader>>> {
    let (period_ns, python) = (1_000_000_000 / u64::from(hertz), Python::find());
    if sampler == Sampler::Signal {
        signal_timer::install_handler(clock, period_ns)?;
    }
    let poller = python.is_some().then(new_poller).transpose()?.map(Arc::new);
    let threads = Threads::start(sampler, period_ns, poller.clone())?;
    queue::create(period_ns);
    let (unwinder, budget, (modules, pending)) =
        (Unwinder::new(wrappers), StackBudget::new(stack_limit), Default::default());
    let reader = Arc::new(Mutex::new(Reader {
        clock,
        period_ns,
        threads,
        modules,
        unwinder,
        python,
        budget,
        main_seen_ns: 0,
        pending,
    }));
    if let Some(poller) = poller {
        let (reader, builder) =
            (Arc::downgrade(&reader), std::thread::Builder::new().name("rankscope-py".into()));
        without_signals(|| builder.spawn(move || read_at_once(&poller, &reader)))?;
    }
    Ok(reader)
}

/// Returns an epoll instance that returns whenever a sample is added to the queue.
fn new_poller() -> io::Result<OwnedFd> {
    let own = |result| match result {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: a descriptor that one of these calls returns is new.
        descriptor => Ok(unsafe { OwnedFd::from_raw_fd(descriptor) }),
    };
    // SAFETY: neither call takes a pointer.
    let (poller, event) = unsafe {
        (
            own(libc::epoll_create1(libc::EPOLL_CLOEXEC))?,
            own(libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK))?,
        )
    };
    threads::watch(&poller, queue::WAKE_UP.get_or_init(|| event)).map(|()| poller)
}

/// Reads each sample as it comes, until the collector is gone. The thread keeps the CPUs of the main thread, so where
/// that has one CPU, it stands still while its frames are read.
fn read_at_once(poller: &OwnedFd, reader: &Weak<Mutex<Reader>>) {
    ask_for_short_slices();
    let (mut cpu_ns, mut events) = (0, [libc::epoll_event { events: 0, u64: 0 }; 16]);
    // A program can link the interpreter, and start it late or never.
    let has_started =
        |reader: Arc<Mutex<Reader>>| lock(&reader).python.as_ref().is_some_and(Python::has_started);
    while !reader.upgrade().is_none_or(has_started) {
        std::thread::sleep(std::time::Duration::from_millis(500));
    }
    loop {
        // SAFETY: the count is that of `events`.
        let ready =
            unsafe { libc::epoll_wait(poller.as_raw_fd(), events.as_mut_ptr(), events.len() as i32, 1000) };
        let has_failed = ready < 0 && io::Error::last_os_error().kind() != io::ErrorKind::Interrupted;
        let Some(reader) = reader.upgrade().filter(|_| !has_failed) else { return };
        if state::is_recording() {
            catch_panic(|| lock(&reader).read());
        }
        background_cpu::sample_clock(Worker::Helper, libc::CLOCK_THREAD_CPUTIME_ID, &mut cpu_ns);
    }
}

/// From Linux 6.12, a thread with a short time slice gets the CPU as soon as it wakes. Older kernels ignore this.
fn ask_for_short_slices() {
    // SAFETY: zeros are a valid `sched_attr`, and both calls are given its size.
    unsafe {
        let (mut attributes, bytes) = (std::mem::zeroed::<libc::sched_attr>(), size_of::<libc::sched_attr>());
        if libc::syscall(libc::SYS_sched_getattr, 0, &mut attributes, bytes, 0) == 0 {
            attributes.sched_runtime = 100_000;
            libc::syscall(libc::SYS_sched_setattr, 0, &attributes, 0);
        }
    }
}

impl Reader {
    /// Moves the new samples to `pending`.
    fn read(&mut self) {
        let Self { threads, modules, unwinder, python, main_seen_ns, .. } = self;
        let (now_ns, monotonic_ns, mut stacks) =
            ((self.clock)(), clock_ns(libc::CLOCK_MONOTONIC), Vec::new());
        let main = thread::main();
        main.inspect(|main| queue::sample_if_blocked(main, now_ns));
        if let Some(main) = main.filter(|_| now_ns.saturating_sub(*main_seen_ns) >= UNSEEN_NS) {
            *main_seen_ns = now_ns;
            queue::sample_in_kernel(main, now_ns, UNSEEN_NS);
        }
        let lost_ns = with_locked_list(|locked| {
            let mut modules = modules.current(locked);
            let mut take = |sample: Sample, stack: &[u8]| {
                if let Some(main) = main.filter(|main| main.id() == sample.thread_id) {
                    *main_seen_ns = now_ns;
                    if sample.activity == Activity::Compute {
                        main.blocking.covers_sample(sample.at_ns, sample.registers.stack, main.mpi_ns());
                    }
                }
                let script = python.as_mut().map(|python| python.frames(&sample)).unwrap_or_default();
                let is_main = main.is_some_and(|main| main.id() == sample.thread_id);
                stacks.extend(
                    unwinder.frames(&mut modules, &sample, stack, script, is_main).map(|it| (sample, it)),
                );
            };
            threads.drain(monotonic_ns.saturating_sub(now_ns), &mut take) + queue::drain(&mut take)
        });
        let known = if stacks.is_empty() { Vec::new() } else { thread::all() };
        for (sample, (frames, activity)) in stacks {
            let thread = known.iter().find(|thread| thread.id() == sample.thread_id);
            let key = SampleKey {
                stack: self.budget.symbol(frames),
                activity,
                thread: thread
                    .and_then(|it| it.known_number())
                    .unwrap_or_else(|| self.threads.number(sample.thread_id)),
                task: thread.map_or(SymbolId::NONE, |thread| thread.task_log.task_at(sample.at_ns)),
            };
            if let Some(thread) = thread.filter(|_| activity != Activity::Mpi) {
                let Sample { at_ns, weight_ns, .. } = sample;
                thread::trace::add_sample(
                    thread,
                    at_ns,
                    Event::Sample { at_ns, weight_ns, stack: key.stack, activity },
                );
            }
            // A long call that blocks gets one sample at each reading, which is as good as one in each period.
            let count = (sample.weight_ns / self.period_ns).max(1);
            self.pending.push((
                sample.at_ns,
                self.budget.row(key),
                Sampled { count, time_ns: sample.weight_ns },
            ));
        }
        if let Some(time_ns @ 1..) = lost_ns {
            let stack = self.budget.symbol(vec![(StackFrame::Placeholder(Placeholder::Lost), None)]);
            let key = SampleKey { stack, activity: Activity::Compute, thread: 0, task: SymbolId::NONE };
            self.pending.push((now_ns, key, Sampled { count: time_ns / self.period_ns, time_ns }));
        }
    }
}

struct Stacks {
    reader: Arc<Mutex<Reader>>,
    /// The samples that wait for a frame which is open for long.
    older: FrameData,
}

pub(super) fn start() -> Option<Box<dyn Collector>> {
    Some(Box::new(Stacks { reader: lock(&OPENED).take()?, older: FrameData::default() }))
}

impl Stacks {
    fn move_until(reader: &mut Reader, until_ns: u64, into: &mut FrameData) {
        let due = reader.pending.extract_if(.., |sample| sample.0 <= until_ns);
        into.stacks.merge(&due.map(|(_, key, sampled)| (key, sampled)).collect());
    }
}

impl Collector for Stacks {
    fn poll(&mut self, now_ns: u64) {
        let mut reader = lock(&self.reader);
        Self::move_until(&mut reader, now_ns.saturating_sub(DATED_NS), &mut self.older);
        reader.read();
        reader.threads.follow(now_ns);
    }

    fn collect(&mut self, until_ns: u64, into: &mut FrameData) {
        into.stacks.merge(&std::mem::take(&mut self.older.stacks));
        Self::move_until(&mut lock(&self.reader), until_ns, into);
    }

    fn schedule(&self) -> Schedule {
        Schedule::Dated
    }
}
