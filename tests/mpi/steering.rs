//! Steering a running job, in every language: pausing it, stepping it, and setting its variables.
//!
//! Commands come from `rankscope control`, or from a window. A window's commands last only while it renews
//! its lease.

use std::time::{Duration, Instant};

use rankscope_format::Segment;
use rankscope_model::steering::{Command, LEASE_TIME};
use rankscope_tests::{LINK, Mpi, Sandbox, WARNINGS, per_rank};
use serde_json::{Value, json};

on_both_mpis!(
    steering_works_in_c,
    steering_works_in_fortran,
    steering_works_in_python,
    steering_works_in_rust,
    ranks_that_differ_never_hang
);

/// Steers a program that behaves as `steered.c`, and asserts that both ranks apply each command after the
/// same step.
fn assert_changes_reach_all_ranks_at_one_step(sandbox: &Sandbox, program: &str) {
    let job = sandbox.start_steerable(&format!("mpirun -n 2 {program}"));
    let first = sandbox.control("pause");
    sandbox.await_steps(first);
    assert_eq!(sandbox.control("step"), first + 1);
    let step = first + 20;
    sandbox.run_to(step);
    for command in ["set count -4", "set ' Heating Rate' 125e-2", "set loud ON"] {
        assert_eq!(sandbox.control(command), step);
    }
    assert_eq!(
        sandbox.run("rankscope control out").clean().stdout,
        format!(
            "paused after step {step}\ncount = -4 (an integer from -5 to 100)\n\
             heating rate = 1.25 (a number from 0.0 to 2.0)\nloud = on (on or off)\ncommands: show, stop\n"
        )
    );
    sandbox.control("do show");
    sandbox.control("do stop");
    assert_eq!(job.finish().clean().stdout, format!("step {step}: -4 1.25 1\n").repeat(2));

    let report = sandbox.report("out");
    assert_eq!(per_rank(&report, "/steps"), [step + 1; 2]);
    let marks = [
        (first, "paused"),
        (first + 1, "resumed"),
        (step, "paused at a break"),
        (step, "count = -4"),
        (step, "heating rate = 1.25"),
        (step, "loud = on"),
        (step, "show"),
        (step + 1, "stop"),
    ];
    assert_eq!(report["marks"], json!(marks.map(|(step, text)| json!({"step": step, "text": text}))));
    assert!(sandbox.run("rankscope report out").stdout.contains(&format!("After step {step}: count = -4\n")));
    assert_eq!(sandbox.list("out"), ["segment-001.rankscope"]);
}

fn steering_works_in_c(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    sandbox.compile("steered.c", LINK);
    assert_changes_reach_all_ranks_at_one_step(sandbox, "./steered");
}

fn steering_works_in_fortran(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    sandbox.compile_fortran("steered.f90", LINK);
    assert_changes_reach_all_ranks_at_one_step(sandbox, "./steered");
}

fn steering_works_in_python(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    assert_changes_reach_all_ranks_at_one_step(sandbox, "$PYTHON $SOURCE/tests/fixtures/programs/steered.py");
}

fn steering_works_in_rust(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    assert_changes_reach_all_ranks_at_one_step(sandbox, "$BUILT/steered-$MPI");
}

fn ranks_that_differ_never_hang(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    sandbox.compile("steered.c", LINK);
    // Rank 1 has stopped recording, and has a variable and a range of its own.
    let job = sandbox.start_steerable("mpirun -n 2 ./steered unlike");
    assert_eq!(sandbox.run("rankscope control out set own 1").printed_once("no variable “own”").code, 2);
    sandbox.control("set count 50");
    let step = sandbox.control("do show");
    sandbox.control("do stop");
    assert_eq!(job.finish().clean().stdout, format!("step {step}: 50 0.50 0\n").repeat(2));

    // Rank 0 reaches MPI_Finalize first of three ranks, and in the second job last of two.
    sandbox.record(3, "./steered uneven").clean();
    assert_eq!(per_rank(&sandbox.report("out"), "/steps"), [5, 10, 15]);
    sandbox.record(2, "./steered early").clean();
    assert_eq!(per_rank(&sandbox.report("out"), "/steps"), [300, 5]);

    let unchanged = "step 5: 3 0.50 0\n";
    assert_eq!(
        sandbox.record(2, "./steered part").ok().printed_once("a part of the world").stdout,
        unchanged
    );
    assert_eq!(
        sandbox.run("RANKSCOPE_DISABLE=1 mpirun -n 2 ./steered brief").clean().stdout,
        unchanged.repeat(2)
    );
    let off = "-DRANKSCOPE_OFF -I$STAGE/include $SOURCE/tests/fixtures/programs/steered.c -o off";
    sandbox.run(&format!("mpicxx {WARNINGS} -DOMPI_SKIP_MPICXX -x c++ {off}")).ok();
    assert_eq!(sandbox.run("mpirun -n 2 ./off brief").clean().stdout, unchanged.repeat(2));
}

/// Asserts that the example `front` is better balanced in the `steps` steps after `middle` than in those
/// before. It goes by the number of reacting cells, which are the costly ones, since times would depend on
/// the scheduler.
pub(crate) fn assert_rebalanced(sandbox: &Sandbox, middle: i64, steps: i64) {
    let [before, after] = [middle - steps + 10, middle + 10].map(|first| {
        let report = sandbox.report(&format!("out --steps {first}..{}", first + steps - 10));
        let sum = |it: &Value| it["mean"].as_f64().unwrap() * it["count"].as_f64().unwrap();
        let cells: Vec<f64> = per_rank(&report, "/metrics/reacting cells").iter().map(sum).collect();
        cells.iter().copied().fold(0.0, f64::max) / cells.iter().sum::<f64>()
    });
    assert!(after < before - 0.15, "the busiest rank's share went from {before} to {after}");
}

#[test]
fn rebalancing_the_example_spreads_its_work_and_keeps_its_result() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let program = "$BUILT/front --print-every 9999999 --steps";
    let job = sandbox.start_steerable(&format!("mpirun -n 4 rankscope run -- {program} 9999999"));
    let middle = sandbox.control("pause") + 300;
    sandbox.run_to(middle);
    sandbox.control("do rebalance");
    sandbox.run_to(middle + 300);
    sandbox.control("set 'rebalance every' 10");
    let last = middle + 330;
    sandbox.run_to(last);
    sandbox.control("do stop");
    let steered = job.finish().clean().stdout;

    assert_rebalanced(&sandbox, middle, 300);
    let report = sandbox.report("out");
    assert_eq!(per_rank(&report, "/tasks/rebalance/calls"), [1 + last / 10 - (middle + 299) / 10; 4]);
    let patches: Vec<_> = per_rank(&report, "/patches").iter().map(|count| count.as_u64().unwrap()).collect();
    assert!(patches.iter().sum::<u64>() == 256 && patches != [64; 4], "{patches:?}");
    assert_eq!(
        sandbox.run(&format!("RANKSCOPE_DISABLE=1 mpirun -n 1 {program} {last}")).clean().stdout,
        steered
    );
}

#[test]
fn a_paused_run_relays_its_last_step_from_every_node() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    let launch = sandbox.simulated_nodes(3, 2);
    let job = sandbox.start_steerable(&format!("mpirun {launch} $BUILT/front --steps 9999999"));
    sandbox.await_steps(sandbox.control("pause"));
    sandbox.control("do stop");
    job.finish().clean();
}

#[test]
fn a_pause_costs_no_time_and_lasts_as_long_as_its_window() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let job = sandbox.start_steerable("mpirun -n 2 $BUILT/front --steps 9999999");
    let mut window = rankscope_format::control::connect(&Segment::find(&sandbox.path("out"), None).unwrap());
    window.send(Command::Pause).unwrap();
    let step = sandbox.await_steering("the pause", |state| state.paused).step;
    sandbox.await_steps(step);

    let (since, before) = (Instant::now(), sandbox.load("out").revision);
    std::thread::sleep(LEASE_TIME + Duration::from_secs(1));
    let run = sandbox.load("out");
    assert!(run.annotations.steering.is_some_and(|state| state.paused && state.step == step));
    assert!(
        run.revision <= before + 1 + since.elapsed().as_secs() / 5,
        "only a keep-alive record every 5 s is written"
    );
    drop(window);
    sandbox.await_steering("the run to go on", |state| !state.paused);
    sandbox.control("do stop");
    job.finish().clean();

    let run = sandbox.load("out");
    assert_eq!(
        (run.annotations.markers[1].step, &*run.annotations.markers[1].text),
        (step, "resumed, as its window has gone")
    );
    let pause_ns = LEASE_TIME.as_nanos() as u64;
    for total in run.ranks.values().map(|rank| &rank.total) {
        assert!(total.elapsed_ns + pause_ns < total.end_ns());
        assert!(total.steps.worst.0.unwrap().time_ns <= total.elapsed_ns);
        assert!(total.functions.values().map(|calls| calls.time_ns).sum::<u64>() <= total.elapsed_ns);
    }
}

#[test]
fn bad_commands_are_refused_with_their_cause_and_harm_nothing() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let refused = |line: &str, cause: &str| {
        assert_eq!(sandbox.run(&format!("rankscope control {line}")).printed_once(cause).code, 2, "{line}");
    };
    sandbox.compile("steered.c", LINK);
    let job = sandbox.start_steerable("mpirun -n 2 ./steered");
    sandbox.control("pause");
    for (command, cause) in [
        ("set count 101", "“count” takes an integer from -5 to 100, not “101”"),
        ("set count 1.5", "an integer from -5 to 100"),
        ("set 'heating rate' nan", "a number from 0.0 to 2.0"),
        ("set loud 2", "on or off"),
        ("set cuont 1", "it has “count”, “heating rate”, “loud”"),
        ("do count", "it has “show”, “stop”"),
        ("break 0", "too late"),
        ("break soon", "a step number, or none"),
        ("jump", "'jump'"),
    ] {
        refused(&format!("out {command}"), cause);
    }
    assert_eq!(sandbox.run("stat -c %a out/segment-001.orders").ok().stdout, "600\n");
    sandbox.run("for count in {1..20}; do rankscope control out set count $count & done; wait").clean();
    assert_eq!(sandbox.load("out").annotations.markers.len(), 21, "no controller's command is lost");
    sandbox.run("echo resume >>out/segment-001.orders").ok();
    assert!(sandbox.run("rankscope control out").clean().stdout.starts_with("paused"));

    // The copy looks like the folder of a killed job.
    sandbox.run("cp -a out killed").ok();
    refused("killed resume --timeout 0.2", "it has been killed");
    sandbox.run("head -c 100 out/segment-001.rankscope >killed/segment-002.rankscope").ok();
    refused("killed pause", "not steerable");

    sandbox.run("rm out/segment-001.orders; until [ -e out/segment-001.orders ]; do sleep 0.05; done").ok();
    sandbox.control("do stop");
    job.finish().ok().printed_once("text that is not a steering command");
    refused("out pause", "the run has ended");
}
