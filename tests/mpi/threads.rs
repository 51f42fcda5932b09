//! Threads inside a rank: the cases of `programs/openmp.c`, with LLVM's OpenMP runtime and with GCC's.
//!
//! The threads sleep, so their times have lower bounds. That even threads give no finding is tested on
//! generated recordings, in `offline/command/findings.rs`.

use rankscope_tests::{LINK, Mpi, Sandbox, WARNINGS, per_rank, task_calls};
use serde_json::{Value, json};

use crate::frameworks::{assert_other_tool_saw, build_other_tool, record};

/// Selects LLVM's runtime, which also has the entry points of GCC's, and keeps its threads from spinning.
const LLVM: &str = "LD_PRELOAD=libomp.so.5 KMP_BLOCKTIME=0";

/// Returns an exclusive sandbox in which `openmp.c` has been built.
fn compiled() -> Sandbox {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("openmp.c", &format!("-g -fopenmp {LINK}"));
    sandbox
}

fn thread_finding(report: &Value) -> Option<&Value> {
    report["findings"].as_array().unwrap().iter().find(|finding| finding["kind"] == "thread-imbalance")
}

/// Returns the number at the JSON `pointer` of a report.
fn seconds(report: &Value, pointer: &str) -> f64 {
    report.pointer(pointer).and_then(Value::as_f64).unwrap_or_else(|| panic!("no {pointer} in {report}"))
}

#[test]
fn ompt_gives_regions_with_each_threads_work_and_wait_and_the_slow_thread_is_named() {
    let sandbox = compiled();
    let (job, report) = record(&sandbox, LLVM, 2, "./openmp uneven");
    job.clean();
    let finding = thread_finding(&report).unwrap();
    let region = finding["task"].as_str().unwrap();
    assert_eq!(region, "solve/omp uneven #1");
    assert_eq!(finding["ranks"][0], 1);
    assert!(finding["message"].as_str().unwrap().starts_with("Thread 1 of rank 1 works"), "{finding}");
    assert_eq!(task_calls(&report, 1), json!({"solve": 4, region: 4}));

    let thread_s = |thread, field| seconds(&report, &format!("/per_rank/1/threads/{thread}/{field}_s"));
    assert!(
        thread_s(0, "work") >= 0.16 && thread_s(1, "work") >= 1.28 && thread_s(0, "wait") > 0.6,
        "{report}"
    );
    // The rank's task has wall time, not the sum over its threads, and a worker's wait ends with the region.
    let solve_s = seconds(&report, "/per_rank/1/tasks/solve/time_s");
    assert!(solve_s <= seconds(&report, "/per_rank/1/compute_s") - 0.16);
    assert!(thread_s(1, "work") + thread_s(1, "wait") <= solve_s, "{report}");
    assert!(sandbox.run("rankscope report out").clean().stdout.contains("OpenMP wait"));
}

#[test]
fn tasks_that_run_at_a_barrier_are_work_and_tiny_nested_regions_are_counted() {
    let sandbox = compiled();
    let (job, report) = record(&sandbox, LLVM, 1, "./openmp tasks");
    job.clean();
    let work_s = [0, 1].map(|thread| seconds(&report, &format!("/per_rank/0/threads/{thread}/work_s")));
    assert!(work_s[0] + work_s[1] >= 0.8, "{report}");

    let (job, report) = record(&sandbox, LLVM, 1, "./openmp tiny_regions");
    job.clean();
    let calls = task_calls(&report, 0);
    assert_eq!(Vec::from_iter(calls.as_object().unwrap().values().cloned()), [3000, 6000], "{calls}");
}

#[test]
fn regions_are_numbered_in_their_function_and_may_have_several_primary_threads_at_once() {
    let (job, report) =
        record(&compiled(), &format!("{LLVM} KMP_HOT_TEAMS_MAX_LEVEL=1"), 1, "./openmp nested");
    job.clean();
    assert_eq!(
        task_calls(&report, 0),
        json!({"omp nested #1": 1, "omp nested #2": 1, "omp nested #2/omp nested #1": 300})
    );
}

#[test]
fn the_mpi_time_of_a_primary_thread_is_waiting_for_its_worker() {
    let (job, report) = record(&compiled(), LLVM, 2, "./openmp leader_in_mpi");
    job.clean();
    assert!(seconds(&report, "/per_rank/0/threads/1/wait_s") > 0.2, "{report}");
    assert!(seconds(&report, "/per_rank/0/threads/0/mpi_s") > 0.2, "{report}");
}

#[test]
fn the_first_region_may_run_while_a_library_is_being_loaded() {
    let sandbox = compiled();
    let flags = "-shared -fPIC -fopenmp -finstrument-functions";
    sandbox
        .run(&format!(
            "mpicc {WARNINGS} {flags} $SOURCE/tests/fixtures/programs/openmp_plugin.c {LINK} -o plugin.so"
        ))
        .ok();
    let (job, report) = record(&sandbox, LLVM, 1, "./openmp plugin");
    job.clean();
    assert_eq!(task_calls(&report, 0)["prepare"], 2, "{report}");
}

#[test]
fn the_users_own_openmp_tool_comes_first() {
    let sandbox = compiled();
    build_other_tool(&sandbox);
    for variable in ["OMP_TOOL_LIBRARIES=./other.so", "LD_PRELOAD=libomp.so.5:./other.so"] {
        let (job, report) = record(&sandbox, &format!("{LLVM} {variable}"), 1, "./openmp uneven");
        assert_other_tool_saw(&job, "OpenMP");
        assert_eq!(
            (task_calls(&report, 0), per_rank(&report, "/threads")),
            (json!({"solve": 4}), vec![json!([])])
        );
    }
}

#[test]
fn with_either_runtime_the_hooks_give_tasks_by_thread_and_the_cpus_that_they_ran_on() {
    let sandbox = compiled();
    let (job, report) = record(&sandbox, "OMP_WAIT_POLICY=passive", 1, "./openmp hooks");
    let threads = report["per_rank"][0]["threads"].as_array().unwrap();
    let field = |pointer| Value::from_iter(threads.iter().map(|thread| thread.pointer(pointer).cloned()));
    assert_eq!(field("/cpus"), serde_json::from_str::<Value>(&job.clean().stdout).unwrap());
    assert_eq!((field("/tasks/flux/calls"), task_calls(&report, 0)), (json!([4, 4]), json!({"flux": 8})));
    assert_eq!(thread_finding(&report).unwrap()["task"], "flux");

    let (_, report) = record(&sandbox, LLVM, 1, "./openmp hooks");
    assert_eq!(task_calls(&report, 0)["flux"], 8, "{report}");
    assert_eq!(thread_finding(&report).unwrap()["task"], "flux");
}
