//! Traces of real jobs. `waits.c` measures its own waits, so those comparisons hold on a busy machine too.

use std::ops::ControlFlow;

use rankscope_format::Segment;
use rankscope_model::record::Record;
use rankscope_store::Reader;
use rankscope_tests::{LINK, Mpi, Picture, Sandbox, wait_for, write_recording};
use serde_json::{Value, json};

use crate::scale::await_compactions;

on_both_mpis!(
    planted_waits_and_their_critical_path_are_right,
    a_trace_has_the_messages_of_its_steps,
    communicators_with_the_same_members_are_told_apart
);

fn trace(sandbox: &Sandbox, launch: &str, range: &str, program: &str) -> rankscope_tests::Finished {
    sandbox.run(&format!("mpirun {launch} rankscope run --display none -o out {range} -- {program}"))
}

/// Traces 8 steps of `waits.c`, and returns the true times.
fn trace_waits(sandbox: &Sandbox, launch: &str, more: &str) -> Value {
    sandbox.make_exclusive();
    sandbox.compile("waits.c", &format!("-O1 -g {LINK}"));
    serde_json::from_str(
        &trace(sandbox, launch, "--trace-steps 2..9", &format!("./waits 8 {more}")).clean().stdout,
    )
    .unwrap()
}

/// Returns the sum of `time_s` over the entries of a list whose `key` has this value.
fn time_of(list: &Value, key: &str, value: impl Into<Value>) -> f64 {
    let value = value.into();
    list.as_array()
        .unwrap()
        .iter()
        .filter(|it| it[key] == value)
        .map(|it| it["time_s"].as_f64().unwrap())
        .sum()
}

#[track_caller]
fn assert_waits_are_right(report: &Value, truth: &Value) {
    let (trace, number) = (&report["trace"], |value: &Value| value.as_f64().unwrap());
    for (rank, own) in truth["per_rank"].as_array().unwrap().iter().enumerate() {
        let all_s: f64 = own.as_object().unwrap().values().map(number).sum();
        for (kind, true_s) in own.as_object().unwrap() {
            let error_s = number(&trace["per_rank"][rank][kind]) - number(true_s);
            // A kind of wait that was not planted on this rank is compared with all its waiting.
            assert!(
                error_s.abs() <= 0.05 * number(true_s).max(all_s / 5.0),
                "{rank} {kind}: {truth} {trace}"
            );
        }
    }
    assert_eq!([&trace["unmatched_sends"], &trace["unmatched_receives"]], [0, 0]);
}

#[track_caller]
fn assert_path_is_right(report: &Value, truth: &Value) {
    let (path, last) = (&report["critical_path"], report["ranks"].as_u64().unwrap() - 1);
    for (function, rank) in [("prepare", 0), ("unpack", 1), ("summarise", last)] {
        let true_s = truth[function].as_f64().unwrap();
        assert!(
            (time_of(&path["functions"], "name", function) / true_s - 1.0).abs() <= 0.05,
            "{truth} {path}"
        );
        assert!(time_of(&path["ranks"], "rank", rank) >= 0.95 * true_s, "{truth} {path}");
        let causes = report["trace"]["causes"].as_array().unwrap();
        let cause = causes.iter().find(|cause| cause["function"] == function).expect(function);
        assert!(
            cause["rank"] == rank && cause["time_s"].as_f64().unwrap() >= 0.8 * true_s * last as f64,
            "{truth} {causes:?}"
        );
    }
}

fn planted_waits_and_their_critical_path_are_right(sandbox: &Sandbox) {
    let truth = trace_waits(sandbox, "-n 2", "");
    let report = sandbox.report("out");
    assert_waits_are_right(&report, &truth);
    assert_path_is_right(&report, &truth);
    let text = sandbox.run("rankscope report out").clean().stdout;
    assert!(
        ["Critical path by function", "late sender", "late receiver"].iter().all(|it| text.contains(it)),
        "{text}"
    );
}

#[test]
fn a_rank_that_polls_waits_too() {
    let sandbox = Sandbox::new(Mpi::Open);
    let truth = trace_waits(&sandbox, "-n 2", "polling");
    assert_waits_are_right(&sandbox.report("out"), &truth);
}

#[test]
fn planted_waits_are_right_on_three_nodes_even_if_their_clocks_are_off_and_drift() {
    let mut sandbox = Sandbox::new(Mpi::Open);
    let launch = sandbox.simulated_nodes(3, 1);
    let truth = trace_waits(&sandbox, &launch, "");
    let mut records = Vec::new();
    let take = |mut record| {
        if let Record::Trace(part) = &mut record {
            let (ahead_ns, drift) = [(0, 0.0), (9_000_000, 0.01), (-6_000_000, -0.02)][part.rank as usize];
            let since_ns = (part.clock.node_ns - part.origin_node_ns) as f64;
            part.clock.node_ns = part.clock.node_ns.strict_add_signed(ahead_ns + (drift * since_ns) as i64);
        }
        records.push(record);
        ControlFlow::Continue(())
    };
    Reader::new(Segment::find(&sandbox.path("out"), None).unwrap().path()).poll(take).unwrap();
    write_recording(&sandbox.path("skewed"), records);
    for report in ["out", "skewed"].map(|folder| sandbox.report(folder)) {
        assert_waits_are_right(&report, &truth);
        assert_path_is_right(&report, &truth);
    }
}

fn a_trace_has_the_messages_of_its_steps(sandbox: &Sandbox) {
    sandbox.compile("stepping_ring.c", LINK);
    for (steps, messages) in [("4..6", 6), ("..1", 2), ("9..", 4), ("10..99", 2)] {
        trace(sandbox, "-n 2", &format!("--trace-steps {steps}"), "./stepping_ring").clean();
        let trace = &sandbox.report("out")["trace"];
        let counts = ["matched_messages", "unmatched_sends", "unmatched_receives"].map(|name| &trace[name]);
        assert_eq!(counts, [messages, 0, 0], "{steps}");
    }
    trace(sandbox, "-n 2", "--trace-steps 12..13", "./stepping_ring").ok().printed_once("its last was 10");
    assert_eq!(sandbox.report("out")["critical_path"], Value::Null);
}

#[test]
fn steps_that_are_inferred_can_be_traced() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("main_loops.c", "-O2");
    trace(&sandbox, "-n 2", "--trace-steps 101..150", "./main_loops output").clean();
    let report = sandbox.report("out");
    assert_eq!(report["steps_source"], "inferred");
    // A step has 8 messages. The ends of inferred steps are interpolated.
    assert!(
        (320..=480).contains(&report["trace"]["matched_messages"].as_u64().unwrap()),
        "{}",
        report["trace"]
    );
}

#[test]
fn a_trace_of_all_of_lammps_adds_up_to_its_matrix_and_is_drawn() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let program = "lmp -in /usr/share/lammps/examples/melt/in.melt";
    let (_, truth) = sandbox.monitored("-n 4", program);
    sandbox
        .run(&format!("mpirun -n 4 rankscope run --display headless -o out --trace-time 0.. -- {program}"))
        .clean();
    assert_eq!(sandbox.matrix("out", "p2p"), truth);
    sandbox.assert_trace_adds_up("out");
    assert!(Picture::open(sandbox.path("out/snapshots/latest.png")).has_three_filled_panes());
    let page = std::fs::read_to_string(sandbox.path("out/snapshots/001-final.html")).unwrap();
    assert!(page.contains(">Timeline<") && page.contains("Critical path by rank"));
}

#[test]
fn a_trace_that_outgrows_its_share_ends_early_and_says_so() {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox.compile("stepping_ring.c", &format!("-DSTEPS=300000 {LINK}"));
    let job = trace(&sandbox, "-n 2", "--trace-time 0.. --recording-megabytes 0.2", "./stepping_ring").ok();
    assert!(job.messages().iter().any(|line| line.contains("the trace ended early")), "{}", job.stderr);
    let report = sandbox.report("out");
    assert_eq!(report["trace"]["ended_early"], true);
    assert!(report["trace"]["matched_messages"].as_u64().unwrap() > 1000, "{}", report["trace"]);
    assert_eq!(sandbox.matrix("out", "p2p")[&(0, 1)], (300_000, 300_000));
    assert!(sandbox.path("out/segment-001.rankscope").metadata().unwrap().len() <= 200_000);
}

#[test]
fn compaction_keeps_the_trace() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let options = "RANKSCOPE_RECORDING_MEGABYTES=0.3 RANKSCOPE_TRACE_STEPS=3..5";
    let job = sandbox.start_steerable(&format!("{options} mpirun -n 2 $BUILT/front --steps 9999999"));
    let counts =
        || ["events", "matched_messages", "end_s"].map(|name| sandbox.report("out")["trace"][name].clone());
    await_compactions(&sandbox, 1);
    let before = counts();
    await_compactions(&sandbox, 1);
    sandbox.control("do stop");
    job.finish().clean();
    assert!(before[1].as_u64() > Some(0) && counts() == before, "{before:?}");
}

#[test]
fn a_job_without_hooks_on_several_nodes_is_traced_on_request() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    let launch = sandbox.simulated_nodes(2, 2);
    sandbox.compile("pending.c", "");
    let job = sandbox.start(&format!("mpirun {launch} rankscope run --display none -o out -- ./pending"));
    wait_for("the job", || sandbox.path("started").exists().then_some(()));
    wait_for("the recording", || Segment::find(&sandbox.path("out"), None).ok());
    for _ in 0..2 {
        assert!(sandbox.run("rankscope control out trace 0.5").clean().stdout.starts_with("traced "));
    }
    sandbox.touch("stop");
    job.finish().clean();

    let run = sandbox.load("out");
    let view = rankscope_store::slice::Slice::whole(&run).trace(&run).unwrap();
    assert_eq!((view.count, view.summary.ranks.len(), view.is_complete), (2, 4, true));
    // Each message has a size of its own, and no pair of unequal sizes is matched. A wrong count would leave all unmatched.
    let (matched, unmatched) = (view.summary.matched, view.summary.unmatched);
    assert!(matched > 100 && matched > 4 * (unmatched[0] + unmatched[1]), "{matched} {unmatched:?}");
    assert!(sandbox.run("rankscope control out trace").stderr.contains("the run has ended"));
}

#[test]
fn the_graph_of_a_tiled_cholesky_has_its_known_tasks_and_longest_chain() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.run("mpicc -O2 -g -fopenmp -Wall -Wextra -Werror $SOURCE/examples/cholesky-openmp/cholesky.c -o cholesky -lm").ok();
    sandbox.set("OMP_NUM_THREADS", "2");
    let launch = "-n 1 --bind-to none -x LD_PRELOAD=libomp.so.5";
    for tiles in [2, 3, 9] {
        let job = trace(&sandbox, launch, "--trace-time 0..", &format!("./cholesky {tiles} 900")).clean();
        assert!(job.stdout.ends_with("with an error of 0\n"), "{}", job.stdout);
        let report = sandbox.report("out");
        let (graph, tasks) = (&report["trace"]["task_graphs"][0], &report["critical_path"]["tasks"]);
        let counts = json!([graph["graphs"], graph["threads"], graph["tasks"], graph["longest_chain"]]);
        assert_eq!(counts, json!([1, 2, tiles * (tiles + 1) * (tiles + 2) / 6, 3 * tiles - 2]));
        let [path_s, work_s, elapsed_s] =
            ["critical_path_s", "work_s", "elapsed_s"].map(|name| graph[name].as_f64().unwrap());
        assert!(path_s <= elapsed_s * 1.01 && work_s <= 2.0 * elapsed_s, "{graph}");
        // Whichever thread runs the tasks, the rank's critical path is on one that works.
        assert!(time_of(tasks, "name", "omp main #1") >= 0.95 * path_s, "{tasks}");
        // The four tasks of two tiles are one chain.
        assert_eq!(work_s > 1.01 * path_s, tiles > 2, "{graph}");
    }
}

/// Traces a case of `trace_cases.c` on 2 ranks, and returns the report.
fn trace_case(sandbox: &Sandbox, case: &str, seconds: &str) -> Value {
    sandbox.compile("trace_cases.c", &format!("-fopenmp {LINK}"));
    trace(sandbox, "-n 2", &format!("--trace-time {seconds}"), &format!("./trace_cases {case}")).clean();
    sandbox.report("out")
}

#[test]
fn a_rank_that_computes_between_its_tests_stays_on_the_critical_path() {
    let path = &trace_case(&Sandbox::exclusive(Mpi::Open), "overlapping", "0..")["critical_path"];
    assert!(time_of(&path["ranks"], "rank", 0) >= 0.6, "{path}");
}

#[test]
fn a_wait_at_the_start_of_a_trace_is_found_and_one_at_its_end_is_marked() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    for (case, kind) in [("long_receive", "late_sender_s"), ("long_barriers", "collective_s")] {
        let report = trace_case(&sandbox, case, "0.5..2.5");
        let [waited_s, cut_s] =
            [kind, "cut_calls_s"].map(|name| report["trace"]["per_rank"][1][name].as_f64().unwrap());
        assert!(waited_s > 0.4 && (cut_s > 1.0) == (case == "long_barriers"), "{}", report["trace"]);
        assert!(time_of(&report["critical_path"]["ranks"], "rank", 0) > 0.4, "{}", report["critical_path"]);
    }
    assert!(sandbox.run("rankscope report out").stdout.contains("in calls that an end of the trace has cut"));
}

fn communicators_with_the_same_members_are_told_apart(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    let trace = &trace_case(sandbox, "copies", "0..")["trace"];
    assert!(
        trace["per_rank"][0]["collective_s"].as_f64() > Some(0.72) && trace["warnings"] == json!([]),
        "{trace}"
    );
}

#[test]
fn steps_are_traced_by_their_own_numbers_and_a_missed_one_is_named() {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox.compile("trace_cases.c", &format!("-fopenmp {LINK}"));
    for (steps, traced) in
        [("20..20", &[20][..]), ("15..40", &[20, 30, 40]), ("30..30", &[30]), ("70..200", &[80])]
    {
        let job = trace(&sandbox, "-n 1", &format!("--trace-steps {steps}"), "./trace_cases numbered").ok();
        assert_eq!(job.stderr.contains("step 70 was not traced"), steps == "70..200", "{}", job.stderr);
        let run = sandbox.load("out");
        let view = rankscope_store::slice::Slice::whole(&run).trace(&run).unwrap();
        assert_eq!(Vec::from_iter(view.trace.sends.iter().map(|send| send.bytes)), traced, "{steps}");
    }
}

#[test]
fn a_full_buffer_ends_the_trace_and_the_job_goes_on() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("trace_cases.c", &format!("-fopenmp {LINK}"));
    let job =
        trace(&sandbox, "-n 1", "--trace-time 0.. --recording-megabytes 0.5", "./trace_cases tight_loop")
            .ok();
    job.printed_once("a thread's buffer of events was full");
    let trace = &sandbox.report("out")["trace"];
    assert!(trace["ended_early"] == true && trace["matched_messages"].as_u64() > Some(1000), "{trace}");
    assert_eq!(sandbox.matrix("out", "p2p")[&(0, 0)].0, 2_000_000);
}

#[test]
fn tasks_that_exclude_each_other_or_end_a_taskgroup_form_one_chain() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("trace_cases.c", &format!("-fopenmp {LINK}"));
    sandbox.set("OMP_NUM_THREADS", "2");
    for case in ["excluding", "groups"] {
        let launch = "-n 1 --bind-to none -x LD_PRELOAD=libomp.so.5";
        trace(&sandbox, launch, "--trace-time 0..", &format!("./trace_cases {case}")).clean();
        let graph = &sandbox.report("out")["trace"]["task_graphs"][0];
        assert!(
            graph["critical_path_s"].as_f64() >= Some(0.2) && graph["parallelism"].as_f64() < Some(1.2),
            "{case}: {graph}"
        );
    }
}
