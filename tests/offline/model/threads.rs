//! Tests of when a rank's threads are reported as uneven, on generated runs.

use rankscope_analysis::text::{DescribedFinding, findings};
use rankscope_model::application::TaskTime;
use rankscope_model::frame::{Axis, Frame, FrameData, StepRange};
use rankscope_model::record::{Batch, Record};
use rankscope_model::symbols::OPENMP_WAIT_TASK;
use rankscope_model::symbols::{Symbol, Symbols};
use rankscope_model::table::Bounds;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

/// Returns the `thread-imbalance` finding of a rank that ran for a second. Each row gives a thread, a task's
/// `outer/inner` path and its milliseconds. The name `wait` stands for an OpenMP barrier.
fn finding(rows: &[(u32, &str, u64)]) -> Option<DescribedFinding> {
    let mut symbols = Symbols::default();
    let row = |&(thread, path, ms): &(u32, &str, u64)| {
        let task = path.split('/').fold(Default::default(), |parent, name| {
            symbols.intern(Symbol::Task {
                parent,
                name: name.replace("wait", OPENMP_WAIT_TASK),
                reported: false,
            })
        });
        ((thread, task), TaskTime { calls: 1, compute_ns: ms * 1_000_000, mpi_ns: 0 })
    };
    let (thread_tasks, elapsed_ns) = (rows.iter().map(row).collect(), 1_000_000_000);
    let data = FrameData {
        span_ns: Bounds(Some((0, elapsed_ns))),
        elapsed_ns,
        thread_tasks,
        ..FrameData::default()
    };
    let frames = vec![Frame { range: StepRange { axis: Axis::Tick, start: 0, end: 100 }, data }];
    let mut run = Run::default();
    run.apply(Record::Batch(Batch { rank: 0, new_symbols: symbols.all()[1..].into(), frames, last: true }));
    findings(&run, &Slice::whole(&run)).into_iter().find(|finding| finding.kind == "thread-imbalance")
}

#[test]
fn the_busy_thread_and_the_saving_are_named_wherever_the_task_is_nested() {
    let found =
        finding(&[(0, "step", 600), (0, "step/flux", 100), (1, "flux", 100), (2, "flux", 700)]).unwrap();
    assert_eq!(found.message, "Thread 2 of rank 0 works 2.3× as long as its mean thread, in task “flux”.");
    // Thread 0 has other work, so the three can even out only to 500 ms.
    assert_eq!(found.at_stake_s, 0.2);
}

#[test]
fn opposite_imbalances_add_up_only_if_a_barrier_separates_them() {
    let work = [(0, "a", 400), (1, "a", 100), (0, "b", 100), (1, "b", 500)];
    assert_eq!(finding(&work), None);
    let found = finding(&[&work[..], &[(1, "a/wait", 300), (0, "b/wait", 400)]].concat()).unwrap();
    assert_eq!((found.task.as_deref(), found.at_stake_s), (Some("b"), 0.35));
}

#[test]
fn serial_parts_threads_with_roles_and_small_differences_are_no_imbalance() {
    assert_eq!(finding(&[(0, "set-up", 700), (0, "flux", 300), (1, "flux", 300)]), None);
    assert_eq!(
        finding(&[(0, "fork", 550), (0, "fork/wait", 400), (1, "fork", 70), (1, "fork/wait", 390)]),
        None
    );
    let outer = [(0, "a", 900), (0, "a/wait", 90), (1, "a", 900), (1, "a/wait", 90)];
    assert_eq!(finding(&[&outer[..], &[(2, "a/inner", 10), (2, "a/inner/wait", 900)]].concat()), None);
    assert_eq!(finding(&[(0, "solve", 1000), (1, "write", 100)]), None);
    assert_eq!(finding(&[(0, "flux", 1000), (1, "flux", 900)]), None);
    assert_eq!(finding(&[(0, "a", 400), (0, "a/x", 600), (1, "a", 1000), (1, "a/wait", 1)]), None);
}
