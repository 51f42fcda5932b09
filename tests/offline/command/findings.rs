//! Findings that depend on measured times, as `rankscope report` prints them for generated recordings.
//!
//! Each recording has the times that a job of the `mpi` tests would have on a machine with no noise. Those tests
//! assert the counts and lower bounds of the real job.

use rankscope_model::builtin::{renderer_cpu_counter, writer_cpu_counter};
use rankscope_model::machine::metrics;
use rankscope_model::symbols::OPENMP_WAIT_TASK;
use rankscope_model::symbols::{Domain, MergeRule, MetricDescriptor, Symbol};
use rankscope_tests::{Lockstep, Sandbox, StepWork};
use serde_json::{Value, json};

#[test]
fn a_renderer_that_takes_the_cpus_of_the_ranks_is_the_first_finding() {
    let sandbox = Sandbox::offline();
    // Each rank waits for its CPU for 30 ms of every step, while the renderer runs.
    Lockstep::PAIR.write(&sandbox.path("out"), |rank, work| {
        work.compute(100.0);
        for name in [metrics::CPU_WAIT, metrics::CPU_WAIT_COMPUTING] {
            let (name, unit) = (name.into(), "ns".into());
            let descriptor =
                MetricDescriptor { name, unit, domain: Domain::Machine, merge_rule: MergeRule::Counter };
            work.time_counter(Symbol::Metric(descriptor), 30.0);
        }
        if rank == 0 {
            work.time_counter(renderer_cpu_counter(), 60.0);
            work.time_counter(writer_cpu_counter(), 1.0);
        }
    });
    let text = sandbox.run("rankscope report out").clean().stdout;
    assert!(text.contains("1. rankscope itself costs") && text.contains("its renderer takes CPUs"), "{text}");
}

/// Returns the ranks of the finding of uneven threads, if there is one. `times_ms` gives, for a rank, the work and
/// the MPI time of the two threads of its OpenMP region. The quicker thread waits at the region's barrier.
fn ranks_with_uneven_threads(times_ms: impl Fn(u32) -> [(f64, f64); 2]) -> Option<Value> {
    let sandbox = Sandbox::offline();
    Lockstep::PAIR.write(&sandbox.path("out"), |rank, work: &mut StepWork| {
        let threads = times_ms(rank);
        let region_ms = threads.iter().map(|(work_ms, mpi_ms)| work_ms + mpi_ms).fold(0.0, f64::max);
        work.compute(region_ms);
        for (thread, (work_ms, mpi_ms)) in (0..).zip(threads) {
            work.thread_task(thread, "region", work_ms, mpi_ms);
            work.thread_task(
                thread,
                &format!("region/{OPENMP_WAIT_TASK}"),
                region_ms - work_ms - mpi_ms + 0.01,
                0.0,
            );
        }
    });
    let report = sandbox.report("out");
    let finding = report["findings"].as_array().unwrap().iter().find(|it| it["kind"] == "thread-imbalance");
    finding.map(|finding| finding["ranks"].clone())
}

#[test]
fn only_the_rank_whose_threads_are_uneven_is_named() {
    let times_ms = |rank| [(40.0, 0.0), (if rank == 1 { 160.0 } else { 40.0 }, 0.0)];
    assert_eq!(ranks_with_uneven_threads(times_ms), Some(json!([1])));
}

#[test]
fn threads_that_share_openmp_tasks_evenly_are_no_imbalance() {
    assert_eq!(ranks_with_uneven_threads(|_| [(400.0, 0.0), (401.0, 0.0)]), None);
}

#[test]
fn a_primary_thread_that_waits_in_mpi_is_no_imbalance() {
    assert_eq!(ranks_with_uneven_threads(|_| [(0.02, 120.0), (0.01, 0.0)]), None);
}
