//! Annotations that programs already have become tasks and metrics: those of Kokkos, PerfStubs,
//! `-finstrument-functions` and Rust's `tracing`. The kernel's performance counters are tested here too.

use rankscope_tests::{Finished, LINK, Mpi, Sandbox, WARNINGS, per_rank, task_calls};
use serde_json::{Value, json};

/// Records a job into `out` with these environment variables, and returns the job and its JSON report.
#[track_caller]
pub(crate) fn record(
    sandbox: &Sandbox,
    variables: &str,
    ranks: u32,
    flags_and_program: &str,
) -> (Finished, Value) {
    let run = "rankscope run --display none -o out";
    let job =
        sandbox.run(&format!("mpirun -n {ranks} --bind-to none env {variables} {run} {flags_and_program}"));
    (job.ok(), sandbox.report("out"))
}

/// Builds `other.so`, which stands for a profiler of the user's that uses the same interfaces as rankscope.
pub(crate) fn build_other_tool(sandbox: &Sandbox) {
    sandbox
        .run(&format!("cc {WARNINGS} -shared -fPIC $SOURCE/tests/fixtures/programs/other_tool.c -o other.so"))
        .ok();
}

/// Asserts that the events of the framework `what` still reached `other.so`.
#[track_caller]
pub(crate) fn assert_other_tool_saw(job: &Finished, what: &str) {
    assert!(job.stderr.contains(&format!("the other tool saw {what}")), "{}", job.stderr);
}

#[test]
fn kokkos_gives_tasks_and_metrics_and_is_fenced_only_on_request() {
    let sandbox = Sandbox::new(Mpi::Open);
    let flags = "-DOMPI_SKIP_MPICXX -isystem /usr/include/trilinos -ltrilinos_kokkoscore";
    sandbox.compile_cpp("kokkos.cpp", flags);
    let tasks = |launch: &str| {
        json!({"advance": 3, "advance/fill": 3, "advance/prefix": 3, "advance/norm": 3,
               "advance/Kokkos::deep_copy": 3, launch: 1, "wind-down": 1})
    };
    let (job, report) = record(&sandbox, "", 2, "./kokkos");
    assert_eq!(job.clean().stdout, "sum 499500, unfenced\n".repeat(2));
    assert_eq!(task_calls(&report, 1), tasks("launch<Functor<>> (host time)"));
    assert!(report["metadata"]["Kokkos times"].as_str().unwrap().starts_with("host time"));
    assert_eq!(report["metadata"]["mesh"], "cube");
    assert_eq!(per_rank(&report, "/counters/Kokkos copies from Host to Host"), [24_000; 2]);
    let memory = &report["per_rank"][0]["metrics"]["Kokkos memory in Host"];
    let [least, most] = ["min", "max"].map(|field| memory[field].as_f64().unwrap());
    assert!(least >= 8000.0 && most - least >= 8000.0 && most < 100_000.0, "{memory}");
    assert!(report["per_rank"][0]["counters"]["Kokkos allocations in Host"].as_u64() >= Some(24_000));
    assert!(sandbox.run("rankscope report out").clean().stdout.contains("Kokkos copies from Host to Host"));

    let (job, report) = record(&sandbox, "", 1, "--kokkos-fences 1 ./kokkos");
    assert_eq!(
        (&*job.clean().stdout, task_calls(&report, 0)),
        ("sum 499500, fenced\n", tasks("launch<Functor<>>"))
    );

    let (_, report) = record(&sandbox, "", 1, "--frameworks openmp ./kokkos");
    assert_eq!((task_calls(&report, 0), &report["metadata"]), (json!({}), &json!({})));
    build_other_tool(&sandbox);
    for (variables, program) in [
        ("KOKKOS_PROFILE_LIBRARY=./other.so", "./kokkos"),
        ("", "-- env KOKKOS_PROFILE_LIBRARY=./other.so ./kokkos"),
        ("", "-- ./kokkos --kokkos-tools-library=./other.so"),
    ] {
        assert_other_tool_saw(&record(&sandbox, variables, 1, program).0, "Kokkos");
    }
}

#[test]
fn adios2s_perfstubs_gives_tasks_metrics_metadata_and_steps() {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox.run("ln -s $BUILT/../venv/lib/python3*/site-packages/adios2{,.libs} .").ok();
    let flags = "-isystem adios2/include -Ladios2 -Wl,-rpath,$PWD/adios2,-rpath-link,adios2.libs -ladios2_c -ladios2_perfstubs";
    sandbox.compile("adios.c", flags);
    let (job, report) = record(&sandbox, "", 2, "./adios alone");
    assert_eq!(job.clean().stdout, "");
    let calls = task_calls(&report, 1);
    for task in ["iteration", "iteration/solve", "iteration/solve/overlapping", "output/BP5Writer::EndStep"] {
        assert_eq!(calls[task], 5, "{task} in {calls}");
    }
    assert_eq!([&calls["IO::Open"], &calls["handed over"]], [1, 200], "{calls}");
    assert_eq!((per_rank(&report, "/steps"), &report["step_range"]), (vec![json!(5); 2], &json!([10, 14])));
    assert_eq!(per_rank(&report, "/metrics/residual/mean"), [12.0; 2]);
    assert_eq!(report["metadata"], json!({"scheme": "upwind"}));

    assert_eq!(record(&sandbox, "RANKSCOPE_DISABLE=1", 1, "./adios").0.stdout, "");
    let (job, report) = record(&sandbox, "", 1, "--frameworks none ./adios");
    assert_eq!(job.clean().stdout, "");
    assert_eq!((task_calls(&report, 0), per_rank(&report, "/steps")), (json!({}), vec![json!(0)]));
    build_other_tool(&sandbox);
    let (job, report) = record(&sandbox, "LD_PRELOAD=./other.so", 1, "./adios");
    assert_other_tool_saw(&job, "PerfStubs");
    assert_eq!(job.stdout, sandbox.run("mpirun -n 1 env LD_PRELOAD=./other.so ./adios").ok().stdout);
    assert_eq!(task_calls(&report, 0), calls);
}

#[test]
fn instrumented_functions_are_tasks_within_the_budget_and_the_filter() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let flags = "-DOMPI_SKIP_MPICXX -finstrument-functions -finstrument-functions-exclude-file-list=/c++/";
    sandbox.compile_cpp("instrumented.cpp", &format!("{flags} {LINK}"));
    let (job, report) = record(&sandbox, "", 1, "./instrumented");
    let tiny: u64 = job.clean().stdout.parse().unwrap();
    assert_eq!(
        task_calls(&report, 0),
        json!({"mesh::sweep": 1, "by hand": 1, "mesh::twin": 1, "mesh::open_a_task": 1,
               "outlives its function": 1, "mesh::attempt": 1,
               "mesh::attempt/mesh::give_up": 1, "mesh::last": 1, "mesh::tiny": tiny})
    );
    assert_eq!(report["overhead"]["untimed_tasks"], json!(["mesh::tiny"]));

    build_other_tool(&sandbox);
    let (job, report) =
        record(&sandbox, "LD_PRELOAD=./other.so", 1, "--include '*::s*,*t' --exclude '*pt' ./instrumented");
    assert_other_tool_saw(&job, "functions");
    assert_eq!(task_calls(&report, 0), json!({"mesh::sweep": 1, "mesh::last": 1}));
    let (_, report) = record(&sandbox, "", 1, "--frameworks none ./instrumented");
    assert_eq!(task_calls(&report, 0), json!({"by hand": 1, "outlives its function": 1, "mesh::twin": 1}));
    record(&sandbox, "", 1, "./instrumented alarms").0.clean();
}

#[test]
fn the_spans_of_tracing_are_tasks_on_their_threads() {
    let sandbox = Sandbox::new(Mpi::Open);
    let (job, report) = record(&sandbox, "", 2, "$BUILT/traced");
    job.clean();
    assert_eq!(
        task_calls(&report, 1),
        json!({"advance": 5, "advance/flux": 5, "flux": 5, "read": 1, "read/write": 1, "write": 1})
    );
    assert_eq!(per_rank(&report, "/threads/0/tasks/advance~1flux/calls"), [5, 5]);
    assert!(report["per_rank"][0]["tasks"]["flux"]["time_s"].as_f64() >= Some(0.01));
}

#[test]
fn the_kernels_counters_cover_all_threads_and_missing_ones_are_named_once() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("page_faults.c", "-pthread");
    let (job, report) = record(&sandbox, "", 2, "--counters 'page-faults, Task clock' ./page_faults");
    job.clean();
    for counters in per_rank(&report, "/counters") {
        assert!((30_000..35_000).contains(&counters["page faults"].as_u64().unwrap()), "{counters}");
        assert!(counters["task clock"].as_u64() > Some(1_000_000), "{counters}");
    }
    sandbox.run("rankscope snapshot out -o faults.png --size 640x360 --colour-by 'page faults'").clean();

    let (job, report) = record(&sandbox, "", 2, "--counters all ./page_faults");
    let counters = &report["per_rank"][1]["counters"];
    match counters["instructions"].as_u64() {
        Some(instructions) => assert!(instructions > 30_000 && job.messages().len() <= 1, "{job:?}"),
        None => drop(job.printed_once("the kernel offers no counter of instructions, cycles, cache misses")),
    }
    assert!(counters["page faults"].as_u64() >= Some(30_000));
    assert_eq!(per_rank(&record(&sandbox, "", 1, "./page_faults").1, "/counters"), [json!({})]);
}
