//! What keeps recording cheap must not change the counts: task handles, the overhead budget, task filters,
//! and the one table of MPI calls. The jobs are the cases of `programs/overhead.c`.

use rankscope_tests::{LINK, Mpi, Sandbox, per_rank, task_calls as calls};
use serde_json::json;

on_both_mpis!(many_quick_calls_are_counted_exactly);

/// Returns an exclusive sandbox in which `overhead.c` has been built.
fn compiled() -> Sandbox {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("overhead.c", &format!("-pthread {LINK}"));
    sandbox
}

#[test]
fn handles_mix_with_names_and_work_on_short_lived_threads() {
    let sandbox = compiled();
    sandbox.record(1, "./overhead handles").clean();
    assert_eq!(calls(&sandbox.report("out"), 0), json!({"early": 201, "early/inner": 1, "left open": 200}));
    sandbox.record(1, "./overhead false_handles").ok().printed_once("0 is not the handle of a task");
    assert_eq!(calls(&sandbox.report("out"), 0), json!({"other": 3}));
}

#[test]
fn the_budget_stops_timing_a_tiny_task_counts_it_names_it_and_filters_it() {
    let sandbox = compiled();
    let run = |flags: &str| {
        let line =
            format!("mpirun -n 1 rankscope run --display none -o out {flags} ./overhead tiny_and_large");
        (sandbox.run(&line).clean().stdout.parse::<u64>().unwrap(), sandbox.report("out"))
    };
    let (tiny, report) = run("");
    let steps = tiny / 5000;
    assert_eq!(
        calls(&report, 0),
        json!({"outer": steps, "outer/tiny, hot": tiny, "outer/on a patch": tiny, "outer/large": steps})
    );
    let rank = &report["per_rank"][0];
    let task = &rank["tasks"]["outer/tiny, hot"];
    assert!((1..tiny).contains(&task["untimed_calls"].as_u64().unwrap()), "{task}");
    assert_eq!(task["sent"]["messages"], steps);
    assert!(rank["tasks"]["outer/large"]["time_s"].as_f64() >= Some(steps as f64 / 1000.0));
    assert_eq!(report["overhead"]["untimed_tasks"], json!(["outer/tiny, hot"]));

    let seconds = |field: &str| rank[field].as_f64().unwrap();
    let writer_s = report["overhead"]["writer_cpu_s"].as_f64().unwrap();
    let share = (seconds("overhead_s") + writer_s) / (seconds("compute_s") + seconds("mpi_s"));
    assert!(share > 0.0 && (report["overhead"]["share"].as_f64().unwrap() - share).abs() < 1e-6);
    let text = sandbox.run("rankscope report out").clean().stdout;
    assert!(text.contains("rankscope's own cost: ") && text.contains("  outer/tiny, hot: "), "{text}");

    // The second round derives its filter from a filtered run, which must still exclude the tiny task.
    for _ in 0..2 {
        sandbox.run("rankscope report out --filter > filter.toml").clean();
        let (tiny, report) = run("--config filter.toml");
        let steps = tiny / 5000;
        assert_eq!(
            calls(&report, 0),
            json!({"outer": steps, "outer/on a patch": tiny, "outer/large": steps})
        );
        assert_eq!(report["per_rank"][0]["tasks"]["outer"]["sent"]["messages"], steps);
    }
    assert_eq!(run("--overhead-budget 100").1["overhead"]["untimed_tasks"], json!([]));
}

#[test]
fn rank_0s_patterns_choose_the_tasks_of_every_rank() {
    let sandbox = compiled();
    let rank = |flags: &str| format!("-n 1 rankscope run --display none -o out {flags} ./overhead nested");
    sandbox
        .run(&format!("mpirun {} : {}", rank("--include 'solve*' --exclude '* k?rnel'"), rank("")))
        .clean();
    let report = sandbox.report("out");
    for rank in 0..2 {
        assert_eq!(calls(&report, rank), json!({"solve": 1, "solve/solve x": 1}));
    }
}

fn many_quick_calls_are_counted_exactly(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    sandbox.compile("overhead.c", &format!("-pthread {LINK}"));
    sandbox.record(2, "./overhead many_quick_calls").clean();
    let (messages, bytes) = (15_000, 150 * 4950);
    let expected = [((0, 1), (messages, bytes)), ((1, 0), (messages, bytes))].into();
    assert_eq!(sandbox.matrix("out", "p2p"), expected);
    assert_eq!(sandbox.received("out"), expected);
    let report = sandbox.report("out");
    let sizes =
        json!({"0": 150, "1": 150, "2": 300, "4": 600, "8": 1200, "16": 2400, "32": 4800, "64": 5400});
    for function in ["MPI_Isend", "MPI_Irecv"] {
        for (field, value) in [("calls", json!(messages)), ("bytes", json!(bytes)), ("sizes", sizes.clone())]
        {
            assert_eq!(per_rank(&report, &format!("/mpi/{function}/{field}")), [value.clone(), value]);
        }
    }
    // The time of the calls stays in the task that made them, and every peer gets a share of it.
    for history in sandbox.load("out").ranks.values() {
        let in_mpi: Vec<_> = history.total.tasks.values().map(|time| time.mpi_ns > 0).collect();
        assert_eq!(in_mpi, [true, false]);
        assert!(history.total.compute_ns() >= 200_000_000);
        assert!(history.total.traffic.values().all(|volume| volume.time_ns >= volume.messages));
    }
}
