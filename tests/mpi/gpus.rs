//! The time that a rank waits for its GPU, and each GPU's load. The drivers and NVML are stand-ins that are compiled
//! against the vendors' headers, on a simulated node with four GPUs. `offline/gpus.rs` has the findings.

use rankscope_tests::{Mpi, Sandbox, sampled_function};
use serde_json::{Value, json};

fn built(sandbox: Sandbox) -> Sandbox {
    sandbox.run("$SOURCE/tests/fixtures/programs/gpu/build.sh $PYTHON").ok();
    sandbox
}

/// Runs the solver on the simulated node, and returns the report.
#[track_caller]
fn solve(sandbox: &Sandbox, variables: &str, flags: &str, arguments: &str) -> Value {
    let run = format!("rankscope run --display none -o out {flags} -- ./solver {arguments}");
    sandbox
        .run(&format!(
            "rm -f gpus nvml-starts; mpirun -n 4 --bind-to none env {variables} ./on-node.sh {run}"
        ))
        .clean();
    sandbox.report("out")
}

fn per_gpu(report: &Value, field: &str) -> Value {
    report["gpus"].as_array().unwrap().iter().map(|gpu| gpu[field].clone()).collect()
}

/// Returns the rank's time waiting for its GPU and its idle time, when it calls `function` for 1 s of 1.25.
fn wait_and_idle_s(sandbox: &Sandbox, how: &str, library: &str, function: &str) -> [f64; 2] {
    sandbox.record(1, &format!("env DRIVER_WAITS={how} ./waits ./{library} {function}")).clean();
    let report = sandbox.report("out");
    ["gpu_wait_s", "idle_s"].map(|field| report["per_rank"][0][field].as_f64().unwrap())
}

#[test]
fn a_wait_for_the_gpu_is_found_however_the_driver_waits_and_is_never_idle() {
    let sandbox = built(Sandbox::exclusive(Mpi::Open));
    let cuda =
        ["spin", "yield", "sleep", "futex", "ioctl"].map(|how| (how, "libcuda.so.1", "cuStreamSynchronize"));
    let others = [
        ("ioctl", "libamdhip64.so.5", "hipDeviceSynchronize"),
        ("yield", "libze_intel_gpu.so.1", "zeEventHostSynchronize"),
    ];
    for (how, library, function) in cuda.into_iter().chain(others) {
        let [wait_s, idle_s] = wait_and_idle_s(&sandbox, how, library, function);
        assert!(wait_s > 0.5 && idle_s == 0.0, "{how} in {function}: {wait_s} s waiting, {idle_s} s idle");
    }
    assert!(sampled_function(&sandbox.report("out"), "[waiting for GPU]")["self_s"].as_f64() > Some(0.5));
    let text = sandbox.run("rankscope report out").clean().stdout;
    assert!(
        text.contains("Of it GPU wait") && text.contains("The load of the GPUs of rank 0 is not known"),
        "{text}"
    );
    for how in ["spin", "sleep"] {
        assert_eq!(wait_and_idle_s(&sandbox, how, "libcuda.so.1", "cuModuleUnload"), [0.0; 2]);
    }
}

#[test]
fn time_in_nccl_is_named_and_its_traffic_is_said_to_be_missing() {
    let sandbox = built(Sandbox::new(Mpi::Open));
    let source = "int usleep(unsigned); int ncclAllReduce(void) { return usleep(2000); } int ncclGetVersion(void) { return 0; }";
    for (library, name) in [("libnccl.so.2", "NCCL"), ("librccl.so.1", "RCCL")] {
        sandbox
            .run(&format!("echo '{source}' | cc -shared -fPIC -x c - -Wl,-soname,{library} -o {library}"))
            .ok();
        let text = |function| {
            sandbox.record(1, &format!("./waits ./{library} {function}")).clean();
            sandbox.run("rankscope report out").clean().stdout
        };
        let sentence = format!("The traffic of {name} is not in the communication matrix");
        assert!(text("ncclGetVersion").contains(&sentence));
        assert!(text("ncclAllReduce").contains(&format!("{sentence}; the mean rank spends about")));
        assert!(sampled_function(&sandbox.report("out"), "ncclAllReduce")["total_s"].as_f64() > Some(0.05));
    }
}

#[test]
fn one_process_reads_each_gpu_and_matches_it_to_hwlocs_by_its_address() {
    let sandbox = built(Sandbox::new(Mpi::Open));
    let report = solve(&sandbox, "NVML_REVERSED=1 SLOW_GPU=1", "", "distant 3");
    assert_eq!(sandbox.run("wc -l <nvml-starts").stdout, "1\n");
    assert_eq!(per_gpu(&report, "name"), json!(["gpu0", "gpu1", "gpu2", "gpu3"]));
    assert_eq!(per_gpu(&report, "ranks"), json!([[0], [2], [1], [3]]));
    assert_eq!(
        report["nodes"][0]["gpus"][2],
        json!({"name": "gpu2", "model": "Simulated GPU", "cpus": [4, 5, 6, 7]})
    );
    let [slow, usual] = [1, 2].map(|at| &report["gpus"][at]);
    assert!(slow["throttling"].as_f64() > Some(0.2) && usual["throttling"] == 0.0, "{slow}");
    for field in ["utilisation", "memory_bytes", "power_w", "clock_mhz"] {
        assert!(usual[field].as_f64() > Some(0.0), "{usual}");
    }
    assert_eq!(solve(&sandbox, "", "--frameworks none", "clean 1")["gpus"], json!([]));
    assert!(!sandbox.path("nvml-starts").exists());
}

#[test]
fn gpus_that_the_job_may_not_use_are_left_out_and_mig_instances_are_gpus() {
    let sandbox = built(Sandbox::new(Mpi::Open));
    let report = solve(&sandbox, "CUDA_VISIBLE_DEVICES=0,GPU-20", "", "shared 2");
    assert_eq!(
        (per_gpu(&report, "name"), per_gpu(&report, "ranks")),
        (json!(["gpu0", "gpu2"]), json!([[0, 1, 2, 3], []]))
    );

    let report = solve(&sandbox, "NVML_MIG=1 CUDA_VISIBLE_DEVICES=0", "", "shared 2");
    assert_eq!(per_gpu(&report, "name"), json!(["gpu0", "gpu0 MIG 0", "gpu0 MIG 1"]));
    assert_eq!(per_gpu(&report, "ranks"), json!([[], [], [0, 1, 2, 3]]));
    assert_eq!(per_gpu(&report, "utilisation"), json!([null, null, null]));
    assert_eq!(per_gpu(&report, "power_w"), json!([70.0, null, null]));
}

#[test]
fn a_hung_driver_holds_nothing_up_and_no_cuda_library_is_loaded() {
    let sandbox = built(Sandbox::new(Mpi::Open));
    for call in ["start", "read"] {
        let report = solve(&sandbox, &format!("NVML_HANGS={call}"), "", "clean 1.5");
        assert_eq!((&report["complete"], &report["gpus"]), (&json!(true), &json!([])));
    }
    sandbox.compile("ring.c", "");
    sandbox.run("mpirun -n 2 ./on-node.sh rankscope run --display none -- env LD_DEBUG=libs LD_DEBUG_OUTPUT=loader ./ring").clean();
    let loads = |library| sandbox.run(&format!("cat loader.* | grep -c 'calling init: .*{library}'")).stdout;
    assert_eq!([loads("libnvidia-ml"), loads("libcuda")], ["1\n", "0\n"]);
}
