//! Steps that are inferred from the order of the MPI calls, and steps that are chosen after the run.

use rankscope_tests::{Mpi, Picture, Sandbox, assert_inferred_steps, per_rank};
use serde_json::Value;

fn with_loops() -> Sandbox {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("main_loops.c", "-O2 -g");
    sandbox
}

fn compare(sandbox: &Sandbox, arguments: &str) -> (i32, Value) {
    let job = sandbox.run(&format!("rankscope compare --json {arguments}"));
    (job.code, serde_json::from_str(&job.stdout).unwrap_or_default())
}

#[test]
fn each_shape_of_loop_gives_its_true_steps() {
    let sandbox = with_loops();
    for shape in [
        "one-site",
        "output",
        "serial-output",
        "growing",
        "stages",
        "item-by-item",
        "as-needed",
        "solver",
        "fixed-solver",
        "phases",
        "server",
    ] {
        let job =
            sandbox.record(if shape == "server" { 4 } else { 2 }, &format!("./main_loops {shape}")).clean();
        println!("{shape}");
        assert_inferred_steps(&sandbox.report("out"), job.stdout.trim().parse().unwrap());
    }
    sandbox.record(2, "./main_loops none").clean();
    let report = sandbox.report("out");
    assert!(report["steps_source"].is_null() && per_rank(&report, "/steps") == [0, 0]);
}

#[test]
fn a_range_of_time_inside_the_set_up_is_not_widened_to_a_step() {
    let sandbox = with_loops();
    sandbox.record(2, "./main_loops late").clean();
    assert_inferred_steps(&sandbox.report("out"), 400);
    assert!(sandbox.report("out --time 0.1..0.2")["elapsed_s"].as_f64().unwrap() < 0.2);
}

#[test]
fn a_python_loop_gives_its_true_steps() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.record(2, "$PYTHON $SOURCE/tests/fixtures/programs/main_loop.py").clean();
    assert_inferred_steps(&sandbox.report("out"), 300);
}

#[test]
fn a_choice_that_fires_in_a_solver_gets_a_warning_and_can_be_mended_afterwards() {
    let sandbox = with_loops();
    let job = sandbox.run(
        "mpirun -n 2 rankscope run --display headless --step-on MPI_Allreduce -o out -- ./main_loops solver",
    );
    job.ok().printed_once("but the main loop has 100 turns");
    let text =
        sandbox.run("rankscope report out").ok().printed_once("--step-on auto or --step-on check_time");
    let recorded = sandbox.report("out");
    assert!(
        recorded["steps_source"] == "step-on" && recorded["per_rank"][0]["steps"].as_u64().unwrap() > 8000
    );
    assert!(!text.stdout.contains("as long as the usual one"), "{}", text.stdout);

    for (choice, source, steps) in
        [("auto", "inferred".into(), 100), ("Check_Time", "step-on".into(), 100), ("none", Value::Null, 0)]
    {
        let report = sandbox.report(&format!("out --step-on {choice}"));
        assert_eq!(
            (&report["steps_source"], per_rank(&report, "/steps")),
            (&source, vec![steps.into(); 2]),
            "{choice}"
        );
        for total in ["/mpi", "/compute_s"] {
            assert_eq!(per_rank(&report, total), per_rank(&recorded, total));
        }
        sandbox
            .run(&format!("rankscope snapshot out --step-on {choice} --time 0.1..0.2 -o shown.png"))
            .clean();
    }
    sandbox.run("rankscope report out --step-on swop").ok().printed_once("no repeated calls to “swop”");
}

#[test]
fn ranges_of_inferred_steps_and_of_time_hold_their_share_of_the_calls() {
    let sandbox = with_loops();
    sandbox
        .run(
            "mpirun -n 2 rankscope run --display headless --snapshot-steps 200 -o out -- ./main_loops output",
        )
        .clean();
    let calls =
        |report: &Value| report["per_rank"][0]["mpi"]["MPI_Sendrecv_replace"]["calls"].as_u64().unwrap();
    for range in ["--steps 100..300", "--time 0.1..0.3", "--time 0.1s-0.3s --step-on auto"] {
        let report = sandbox.report(&format!("out {range}"));
        let steps = report["per_rank"][0]["steps"].as_u64().unwrap();
        // A frame's edge may cut one step at each end.
        assert!(
            (2..400).contains(&steps) && calls(&report).abs_diff(4 * steps) <= 12,
            "{range}: {steps}, {}",
            calls(&report)
        );
    }
    assert_eq!(sandbox.report("out --time 0.1..0.3 --step-on none")["elapsed_s"], 0.2);
    assert_eq!(calls(&sandbox.report("out --time 0..")), 1600);
    assert_eq!(
        sandbox
            .run("rankscope report out --time 500..")
            .printed_once("nothing was recorded in that time")
            .code,
        2
    );
    assert_eq!(sandbox.run("rankscope report out --time 3..2").code, 2);
    assert!(sandbox.list("out/snapshots").iter().any(|name| name.starts_with("001-step-000")));
    assert!(Picture::open(sandbox.path("out/snapshots/latest.png")).has_three_filled_panes());
}

#[test]
fn inferred_steps_change_no_gate_and_drop_no_launch() {
    let sandbox = with_loops();
    // The second shape has fewer bytes in total, and more for each step.
    for (shape, folder) in
        [("output", "more"), ("one-site", "fewer"), ("output", "all"), ("none", "all"), ("output", "all")]
    {
        sandbox
            .run(&format!("mpirun -n 2 rankscope run --display none -o {folder} -- ./main_loops {shape}"))
            .clean();
    }
    for (runs, code) in [("more fewer", 0), ("fewer more", 1)] {
        for choice in ["", "--step-on auto", "--step-on none"] {
            let (found, json) = compare(&sandbox, &format!("{runs} --fail-above 0 --fail-on bytes {choice}"));
            assert_eq!((found, &json["per_step"]), (code, &false.into()), "{runs} {choice}");
        }
    }
    assert_eq!(compare(&sandbox, "more all").1["per_step"], true);

    let joined = sandbox.report("all --segments all");
    assert_inferred_steps(&joined, 800);
    assert_eq!(per_rank(&joined, "/mpi/MPI_Bcast/calls"), [120, 120]);
    assert!(!joined["marks"].to_string().contains("left out"), "{}", joined["marks"]);
}

#[test]
fn runs_of_which_one_has_no_steps_are_compared_by_their_totals() {
    let sandbox = with_loops();
    for (ranks, shape) in [(1, "none"), (2, "solver"), (4, "solver")] {
        let run = format!("rankscope run --display none --step-on check_time -o on-{ranks}");
        sandbox.run(&format!("mpirun -n {ranks} {run} -- ./main_loops {shape}")).ok();
    }
    let (code, json) = compare(&sandbox, "on-1 on-2 on-4");
    assert_eq!((code, &json["per_step"]), (0, &false.into()));
    assert!(
        json["runs"][2]["speed_up"].is_number() && json["warnings"].to_string().contains("by their totals")
    );
}
