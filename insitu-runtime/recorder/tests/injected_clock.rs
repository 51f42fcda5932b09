//! Drives the recorder's real hot path with a clock that the test sets, and checks exact times.
//!
//! The recorder's state belongs to the process, so each test runs itself again in a process of its own.
//!
//! A *task* is a named, timed region of the program. A *frame* is what the rank did over a range of steps or of
//! time.

use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_config::overhead::{OverheadBudget, TaskFilter};
use rankscope_model::communication::{Peer, TrafficKind};
use rankscope_model::frame::{Axis, Frame, FrameData, TICK_NS};
use rankscope_model::table::total;
use rankscope_recorder::frames::{self, Cuts, FrameCutter};
use rankscope_recorder::host::Host;
use rankscope_recorder::mpi_function::{Caller, MpiFunction};
use rankscope_recorder::patch::NO_PATCH;
use rankscope_recorder::{mpi_call, state, symbols, task, thread};

/// What a reading of the clock is said to cost. The clock itself moves only in [`work`].
const READ_COST_NS: u64 = 10;

static NOW_NS: AtomicU64 = AtomicU64::new(0);
static CUTTER: Mutex<Option<FrameCutter>> = Mutex::new(None);
static RECV: MpiFunction = MpiFunction::new(1, "MPI_Recv");

struct TestHost;

impl Host for TestHost {
    fn now_ns() -> u64 {
        NOW_NS.load(Relaxed)
    }

    fn read_cost_ns() -> u64 {
        READ_COST_NS
    }

    fn close_due_ticks(_: u64) {
        with_cutter(|_, _| {});
    }

    fn cut_for_trace(_: u64) {}

    fn progress_if_due(_: u64) {}

    fn begin_mpi_call(_: &MpiFunction, _: Caller, _: u64) {}
}

fn with_cutter(action: impl FnOnce(&mut FrameCutter, u64)) {
    let mut cutter = CUTTER.lock().unwrap();
    let (cutter, now_ns) = (cutter.as_mut().unwrap(), TestHost::now_ns());
    cutter.advance(now_ns);
    action(cutter, now_ns);
    state::set_tick_deadline(cutter.due_ns());
}

/// Records `program`, and passes its frames to `check`, in a new process that runs only the calling test.
fn record(program: impl FnOnce(), check: impl FnOnce(&[Frame])) {
    const IS_ALONE: &str = "RECORDER_TEST_IS_ALONE";
    if std::env::var_os(IS_ALONE).is_none() {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = command
            .args(["--exact", std::thread::current().name().unwrap()])
            .env(IS_ALONE, "1")
            .output()
            .unwrap();
        let text = String::from_utf8_lossy(&output.stdout);
        return assert!(text.contains("ok. 1 passed"), "{text}");
    }
    let (cutter, mut builder) = frames::start(1, READ_COST_NS);
    *CUTTER.lock().unwrap() = Some(cutter);
    thread::make_main::<TestHost>();
    state::start_recording(false);
    program();
    let (mut cuts, mut frames) = (Cuts::default(), Vec::new());
    with_cutter(|cutter, now_ns| {
        cutter.finish(now_ns);
        cutter.swap_cuts(&mut cuts);
    });
    builder.build(&mut cuts, |frame| frames.push(frame));
    check(&frames);
}

fn work(ns: u64) {
    NOW_NS.fetch_add(ns, Relaxed);
}

fn in_task(name: &str, body: impl FnOnce()) {
    let handle = task::begin::<TestHost>(task::register(&name.into()), NO_PATCH);
    body();
    task::end::<TestHost>(handle);
}

fn receive(body: impl FnOnce()) {
    mpi_call::record::<TestHost, _>(|| &RECV, 0, |_| body(), |_, _| {}).unwrap();
}

fn step() {
    with_cutter(|cutter, now_ns| cutter.step(now_ns, None, None));
}

fn sum(frames: &[Frame]) -> FrameData {
    total(frames.iter().map(|frame| &frame.data))
}

/// Returns a task's calls, compute time and MPI time.
fn task_time(data: &FrameData, name: &str) -> [u64; 3] {
    let row = data.tasks.iter().find(|(id, _)| symbols::name(**id) == name);
    row.map_or([0; 3], |(_, time)| [time.calls, time.compute_ns, time.mpi_ns])
}

#[test]
fn nested_tasks_each_get_their_exclusive_time() {
    let program = || {
        work(5);
        in_task("outer", || {
            work(100);
            in_task("inner", || work(20));
            work(300);
            in_task("inner", || work(40));
        });
        in_task("inner", || work(7));
    };
    record(program, |frames| {
        let all = sum(frames);
        assert_eq!(task_time(&all, "outer"), [1, 400, 0]);
        assert_eq!(task_time(&all, "outer/inner"), [2, 60, 0]);
        assert_eq!(task_time(&all, "inner"), [1, 7, 0]);
        assert_eq!(all.elapsed_ns, 472);
    });
}

#[test]
fn mpi_time_counts_for_the_innermost_task_the_function_and_the_rank() {
    let program = || {
        in_task("solve", || {
            work(100);
            receive(|| work(30));
            in_task("halo", || {
                receive(|| work(500));
                work(8);
            });
        });
        receive(|| work(2000));
    };
    record(program, |frames| {
        let all = sum(frames);
        assert_eq!(task_time(&all, "solve"), [1, 100, 30]);
        assert_eq!(task_time(&all, "solve/halo"), [1, 8, 500]);
        let functions: Vec<_> = all.functions.values().map(|calls| (calls.calls, calls.time_ns)).collect();
        assert_eq!(functions, [(3, 2530)]);
        assert_eq!((all.mpi_ns, all.elapsed_ns), (2530, 2638));
    });
}

#[test]
fn ticks_cut_a_task_and_an_mpi_call_at_their_exact_ends() {
    const HALF: u64 = TICK_NS / 2;
    let program = || {
        in_task("setup", || {
            work(3 * HALF);
            receive(|| work(2 * HALF));
        })
    };
    record(program, |frames| {
        let ranges: Vec<_> =
            frames.iter().map(|frame| (frame.range.axis, frame.range.start, frame.range.end)).collect();
        assert_eq!(ranges, [(Axis::Tick, 0, 1), (Axis::Tick, 1, 2), (Axis::Tick, 2, 3)]);
        let times: Vec<_> = frames.iter().map(|frame| task_time(&frame.data, "setup")).collect();
        assert_eq!(times, [[1, TICK_NS, 0], [0, HALF, HALF], [0, 0, HALF]]);
    });
}

#[test]
fn another_thread_cuts_frames_inside_a_call_that_has_not_returned() {
    let cut_from_another_thread = || std::thread::spawn(|| with_cutter(|_, _| {})).join().unwrap();
    let program = || {
        let handle = task::begin::<TestHost>(task::register(&"wait".into()), NO_PATCH);
        receive(|| {
            for _ in 0..3 {
                work(TICK_NS);
                cut_from_another_thread();
            }
            work(7);
        });
        task::end::<TestHost>(handle);
    };
    record(program, |frames| {
        let row = |Frame { data, .. }: &Frame| {
            let function = total(data.functions.values());
            (data.mpi_ns, task_time(data, "wait")[2], function.time_ns, function.calls)
        };
        let open = (TICK_NS, TICK_NS, TICK_NS, 0);
        assert_eq!(Vec::from_iter(frames.iter().map(row)), [open, open, open, (7, 7, 7, 1)]);
        assert_eq!(total(sum(frames).call_sites.values()).time_ns, 3 * TICK_NS + 7);
    });
}

#[test]
fn a_calls_time_is_shared_among_its_messages_and_none_is_lost() {
    let program = || {
        for (peers, ns) in [(1, 100), (2, 101), (5, 1003)] {
            let describe = |(), traffic: &mut mpi_call::Traffic<'_>| {
                traffic.payload(RECV.index(), 1000);
                (0..peers).for_each(|peer| traffic.message(TrafficKind::Collective, Peer::To(peer), 8));
            };
            mpi_call::record::<TestHost, _>(|| &RECV, 0, |_| work(ns), describe).unwrap();
        }
    };
    record(program, |frames| {
        let all = sum(frames);
        let peers = all.traffic.values().map(|peer| (peer.messages, peer.time_ns));
        assert_eq!(Vec::from_iter(peers), [(3, 350), (2, 251), (1, 200), (1, 200), (1, 203)]);
        let function = total(all.functions.values());
        assert_eq!((function.calls, function.bytes, function.time_ns), (3, 3000, 1204));
    });
}

#[test]
fn counts_are_exact_while_another_thread_cuts_all_the_time() {
    const CALLS: u64 = 50_000;
    let count = |thread: u64| {
        for call in 0..CALLS {
            let peer = Peer::To((thread * CALLS + call) as u32 % 3000);
            in_task("send", || {
                let describe = |(), traffic: &mut mpi_call::Traffic<'_>| {
                    traffic.message(TrafficKind::PointToPoint, peer, call);
                };
                mpi_call::record::<TestHost, _>(|| &RECV, 0, |_| work(1), describe).unwrap();
            });
        }
    };
    let program = || {
        let threads = [0, 1].map(|thread| std::thread::spawn(move || count(thread)));
        while !threads.iter().all(|thread| thread.is_finished()) {
            with_cutter(|cutter, now_ns| cutter.cut(now_ns));
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
    };
    record(program, |frames| {
        let (all, bytes) = (sum(frames), CALLS * (CALLS - 1));
        let traffic = total(all.traffic.values());
        assert_eq!((all.traffic.len(), traffic.messages, traffic.bytes), (3000, 2 * CALLS, bytes));
        assert_eq!((task_time(&all, "send")[0], total(all.functions.values()).calls), (2 * CALLS, 2 * CALLS));
    });
}

#[test]
fn steps_cut_a_task_that_stays_open() {
    let program = || {
        in_task("run", || {
            for step_ns in [100, 2000, 3 * TICK_NS] {
                work(step_ns);
                step();
            }
            work(4);
        })
    };
    record(program, |frames| {
        let row = |frame: &Frame| {
            (frame.range.axis, frame.range.start, frame.data.steps.count, task_time(&frame.data, "run")[1])
        };
        let expected = [
            (Axis::Tick, 0, 1, 100),
            (Axis::Step, 1, 1, 2000),
            (Axis::Step, 2, 1, 3 * TICK_NS),
            (Axis::Step, 3, 0, 4),
        ];
        assert_eq!(frames.iter().map(row).collect::<Vec<_>>(), expected);
    });
}

#[test]
fn the_overhead_budget_stops_timing_a_short_task_but_counts_every_call() {
    const CALLS: u64 = 150_000;
    const EACH_NS: u64 = 1000;
    let program = || {
        // Timing a call costs 30 ns, which is 3% of the task.
        task::set_filter(TaskFilter { budget: OverheadBudget(Some(0.01)), ..TaskFilter::default() });
        in_task("loop", || (0..CALLS).for_each(|_| in_task("short", || work(EACH_NS))));
    };
    record(program, |frames| {
        let all = sum(frames);
        let [calls, short_ns, _] = task_time(&all, "loop/short");
        let untimed = all.counters.iter().find(|(id, _)| symbols::name(**id).contains("loop/short"));
        let untimed = *untimed.unwrap().1;
        assert_eq!(calls, CALLS);
        // The first review is at the first sampled hook after 100 ms. That is hook 251 × 797, which ends call 100,023.
        assert_eq!(CALLS - untimed, 100_023);
        assert_eq!(short_ns, (CALLS - untimed) * EACH_NS);
        assert_eq!(task_time(&all, "loop"), [1, untimed * EACH_NS, 0]);
    });
}
