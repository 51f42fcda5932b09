//! The ranges of NVTX and ROCTx become tasks. NVTX is NVIDIA's own headers and Python package, and ROCTx is a stand-in.

use rankscope_tests::{Mpi, Sandbox, WARNINGS, task_calls};
use serde_json::json;

use crate::frameworks::record;

const PROGRAMS: &str = "$SOURCE/tests/fixtures/programs/gpu";

fn with_nvtx_program() -> Sandbox {
    let sandbox = Sandbox::new(Mpi::Open);
    let headers = "$($PYTHON -c 'import nvidia; print(nvidia.__path__[0])')/cu13/include";
    sandbox.compile_cpp("gpu/ranges.cpp", &format!("-O1 -DOMPI_SKIP_MPICXX -pthread -isystem {headers}"));
    sandbox
}

#[test]
fn every_form_of_nvtx_range_is_a_task() {
    let sandbox = with_nvtx_program();
    let (job, report) = record(&sandbox, "", 1, "./ranges");
    assert_eq!(job.clean().stdout, sandbox.run("mpirun -n 1 ./ranges").ok().stdout);
    let tasks = json!({"step": 3, "step/solver:kernel": 6, "step/hälo": 3, "iö:dump": 2, "iö:dump/flush": 1,
                       "copy": 1, "(unnamed)": 1});
    assert_eq!(task_calls(&report, 0), tasks);
    for task in ["iö:dump/flush", "copy", "iö:dump"] {
        assert!(report["per_rank"][0]["tasks"][task]["time_s"].as_f64() >= Some(0.05), "{task}");
    }
    assert!(report["metadata"]["NVTX times"].as_str().unwrap().starts_with("host time"));

    let (_, report) = record(&sandbox, "", 1, "--frameworks roctx ./ranges");
    assert_eq!((task_calls(&report, 0), &report["metadata"]), (json!({}), &json!({})));
}

#[test]
fn tiny_nvtx_ranges_fall_under_the_overhead_budget_and_are_still_counted() {
    let (_, report) = record(&with_nvtx_program(), "", 1, "./ranges tiny");
    assert_eq!(task_calls(&report, 0), json!({"pushed": 5_000_000, "started": 5_000_000}));
    assert_eq!(report["overhead"]["untimed_tasks"], json!(["pushed", "started"]));
}

#[test]
fn another_nvtx_tool_keeps_the_ranges_and_the_report_says_so() {
    let sandbox = with_nvtx_program();
    let tool = "int puts(const char *); int InitializeInjectionNvtx2(void) { return puts(\"attached\"); }";
    sandbox.run(&format!("echo '{tool}' | cc -shared -fPIC -x c - -o nsight.so")).ok();
    let (job, report) = record(&sandbox, "NVTX_INJECTION64_PATH=./nsight.so", 1, "./ranges");
    assert!(job.clean().stdout.starts_with("attached"));
    assert_eq!(task_calls(&report, 0), json!({}));
    assert!(report["metadata"]["NVTX times"].as_str().unwrap().starts_with("not recorded"));
    let (_, report) = record(&sandbox, "", 1, "env CUDA_INJECTION64_PATH=./nsight.so ./ranges");
    assert_eq!(task_calls(&report, 0), json!({}));
}

#[test]
fn the_nested_ranges_of_an_unmodified_mpi4py_script_are_nested_tasks() {
    for mpi in [Mpi::Open, Mpi::Mpich] {
        let sandbox = Sandbox::new(mpi);
        sandbox.record(2, &format!("$PYTHON {PROGRAMS}/ranges.py")).clean();
        let tasks =
            json!({"step": 5, "step/solve": 5, "step/solve/sweep": 20, "step/comm:reduce": 5, "output": 1});
        let report = sandbox.report("out");
        assert_eq!([0, 1].map(|rank| task_calls(&report, rank)), [tasks.clone(), tasks]);
    }
}

#[test]
fn roctx_ranges_are_tasks_and_still_reach_roctx() {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox
        .run(&format!("cc {WARNINGS} -shared -fPIC -DROCTX_LIBRARY {PROGRAMS}/roctx.c -o libroctx64.so.4"))
        .ok();
    sandbox.compile("gpu/roctx.c", "");
    let (job, report) = record(&sandbox, "", 1, "./roctx");
    job.clean();
    assert_eq!(task_calls(&report, 0), json!({"step": 3, "step/flux": 3, "copy": 1}));
    assert!(report["metadata"]["ROCTx times"].as_str().unwrap().starts_with("host time"));
    assert_eq!(task_calls(&record(&sandbox, "", 1, "--frameworks nvtx ./roctx").1, 0), json!({}));
}
