//! `rankscope model` on real jobs. The predictions of times are checked in the `system` target.

use rankscope_tests::{LINK, Mpi, Sandbox, WARNINGS, task_calls};
use serde_json::Value;

fn build(sandbox: &Sandbox, flags: &str) {
    sandbox.build(&format!("mpicc -O2 -g {WARNINGS} {flags} $SOURCE/examples/laws-c/laws.c -o laws"));
}

fn record(sandbox: &Sandbox, ranks: u32, folder: &str, rest: &str) {
    sandbox.run(&format!("mpirun -n {ranks} rankscope run --display none -o {folder} {rest}")).ok();
}

#[test]
fn the_counts_of_a_job_with_more_ranks_are_predicted_and_shared_cores_are_named() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    build(&sandbox, "");
    for ranks in [2, 3, 4, 5, 6, 12] {
        // All ranks get one CPU, however many the machine has.
        let line = format!(
            "mpirun --bind-to none -n {ranks} rankscope run --display none -o p{ranks} -- ./laws 2 5"
        );
        sandbox
            .run(&format!("taskset -c $(grep -oP 'Cpus_allowed_list:\\s*\\K\\d+' /proc/self/status) {line}"))
            .ok();
    }
    let job = sandbox.run("rankscope model p[2-6] --predict ranks=12 --json").ok();
    assert!(job.messages()[0].contains("the ranks shared cores in p2, p3, p4"), "{}", job.stderr);
    let prediction = &serde_json::from_str::<Value>(&job.stdout).unwrap()["prediction"];
    let sent =
        ["p2p", "collective"].map(|kind| sandbox.matrix("p12", kind).into_values()).into_iter().flatten();
    let (messages, bytes) = sent.fold((0, 0), |sum, pair| (sum.0 + pair.0, sum.1 + pair.1));
    assert_eq!(
        [messages, bytes],
        ["messages", "bytes"].map(|name| prediction[name].as_f64().unwrap().round() as u64)
    );
    assert_eq!(messages, 5 * 12 * 12);
}

#[test]
fn a_filter_keeps_the_instrumented_function_that_is_small_now_and_will_matter() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    build(&sandbox, "-finstrument-functions");
    for n in [4, 6, 8, 10, 12] {
        record(&sandbox, 1, &format!("n{n:02}"), &format!("-- ./laws {n} 20"));
    }
    sandbox.run("rankscope model n* --parameter n=4,6,8,10,12 --predict n=150 --filter > filter.toml").ok();
    record(&sandbox, 1, "out", "--config filter.toml -- ./laws 4 3");
    let names = task_calls(&sandbox.report("out"), 0).to_string();
    assert!(
        names.contains("couple") && names.contains("check_pairs") && !names.contains("read_input"),
        "{names}"
    );
}

#[test]
fn ranks_that_take_turns_add_up_and_numbered_files_are_one_part() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("taking_turns.c", LINK);
    for n in [4, 6, 8, 10, 12] {
        record(&sandbox, 2, &format!("n{n:02}"), &format!("-- ./taking_turns {n}"));
    }
    let run = |flag: &str| {
        sandbox
            .run(&format!("rankscope model n* --parameter n=4,6,8,10,12 --predict n=48 {flag}"))
            .ok()
            .stdout
    };
    let model: Value = serde_json::from_str(&run("--json")).unwrap();
    let part = |end: &str| {
        model["parts"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"].as_str().unwrap().ends_with(end))
            .expect(end)
    };
    assert!(model["dominant"]["name"] == "ice" && part("ocean")["share"].is_number(), "{model}");
    assert_eq!(part("state-*.dat")["laws"]["bytes"]["text"], "100 B·n");
    assert!(!run("--filter").contains("hand over"));
}
