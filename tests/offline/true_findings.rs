//! Checks findings, headlines and comparisons on generated recordings, each of which once had a wrong answer.

use rankscope_analysis::findings::{AnalysisContext, Finding, Kind, detect};
use rankscope_analysis::matrix::main_kind;
use rankscope_analysis::projection::by_place;
use rankscope_config::view::Query;
use rankscope_dashboard::{RunStatus, Scene};
use rankscope_model::communication::TrafficKind;
use rankscope_model::machine::metrics;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::{Domain, MergeRule, MetricDescriptor, Symbol};
use rankscope_store::slice::Slice;
use rankscope_tests::{Lockstep, Picture, Sandbox, StepWork};
use serde_json::{Value, json};

const LONG: Lockstep = Lockstep { steps: 200, ..Lockstep::PAIR };
const FOUR: Lockstep = Lockstep { ranks: 4, ..LONG };

fn counter(name: &str) -> Symbol {
    let (domain, merge_rule) = (Domain::Machine, MergeRule::Counter);
    Symbol::Metric(MetricDescriptor { name: name.into(), unit: "ns".into(), domain, merge_rule })
}

fn generated(job: Lockstep, describe: impl Fn(u32, u64, &mut StepWork)) -> Sandbox {
    let sandbox = Sandbox::offline();
    job.write_varying(&sandbox.path("out"), describe);
    sandbox
}

fn findings(sandbox: &Sandbox, flags: &str) -> Vec<Value> {
    sandbox.report(&format!("out {flags}"))["findings"].as_array().unwrap().clone()
}

fn kinds_and_ranks(findings: &[Value]) -> Value {
    findings.iter().map(|finding| json!([finding["kind"], finding["ranks"]])).collect()
}

fn text<'a>(finding: &'a Value, field: &str) -> &'a str {
    finding[field].as_str().unwrap()
}

#[test]
fn a_load_that_moves_once_is_found_with_its_moment_with_and_without_steps() {
    let sandbox = generated(LONG, |rank, step, work| {
        work.compute(if (step > 100) == (rank == 0) { 20.0 } else { 5.0 })
    });
    for (flags, when) in
        [("", "rank 1 at first, and rank 0 from step 101"), ("--step-on none", "rank 0 from about 1.9")]
    {
        let first = &findings(&sandbox, flags)[0];
        assert!(first["kind"] == "moving-imbalance" && text(first, "message").contains(when), "{first:#}");
    }
}

#[test]
fn a_slow_core_is_named_only_with_evidence_and_otherwise_as_one_of_two_causes() {
    let with_cycles = |slow_cycles: f64| {
        let sandbox = generated(LONG, |rank, _, work| {
            let (ms, cycles) = [(10.0, 10.0), (15.0, slow_cycles)][rank as usize];
            work.compute(ms);
            work.time_counter(counter(metrics::CPU_TIME), ms);
            work.time_counter(counter("cycles"), if slow_cycles > 0.0 { cycles } else { 0.0 });
        });
        findings(&sandbox, "").remove(0)
    };
    let (slow, unknown) = (with_cycles(10.0), with_cycles(0.0));
    assert!(
        slow["kind"] == "slow-core" && text(&slow, "message").contains("83% of the mean clock rate"),
        "{slow:#}"
    );
    assert!(
        unknown["kind"] == "load-imbalance"
            && text(&unknown, "detail").contains("more work or a slower core")
    );

    // A slow core would slow both tasks.
    let sandbox = generated(LONG, |rank, _, work| {
        work.patch_task((rank.into(), [rank.into(), 0.0], 1.0), "flux", 5.0);
        work.patch_task((rank.into(), [rank.into(), 0.0], 1.0), "chemistry", 5.0 + 5.0 * f64::from(rank));
    });
    assert!(!text(&findings(&sandbox, "")[0], "detail").contains("core"));
}

#[test]
fn spikes_and_a_steady_imbalance_are_both_found_and_neither_makes_the_other() {
    let with_steady = |factor: f64| {
        let sandbox = generated(FOUR, |rank, step, work| {
            work.compute(if rank == 2 { 10.0 * factor } else { 10.0 });
            work.compute(if rank == 1 && step % 25 == 0 { 200.0 } else { 0.0 });
        });
        kinds_and_ranks(&findings(&sandbox, ""))
    };
    assert_eq!(with_steady(1.15), json!([["spikes", [1]], ["load-imbalance", [2]]]));
    assert_eq!(with_steady(1.0), json!([["spikes", [1]]]));
}

#[test]
fn routine_work_of_all_ranks_in_every_twentieth_step_is_a_finding_only_if_it_is_costly() {
    for (ms, expected) in [(60.0, json!([])), (200.0, json!([["spikes", []]]))] {
        let sandbox = generated(FOUR, |_, step, work| work.compute(if step % 20 == 0 { ms } else { 10.0 }));
        assert_eq!(kinds_and_ranks(&findings(&sandbox, "")), expected);
    }
}

#[test]
fn a_rank_that_only_gets_more_cpu_time_is_not_overloaded() {
    let sandbox = generated(FOUR, |rank, _, work| {
        work.compute(20.0);
        work.time_counter(counter(metrics::CPU_WAIT_COMPUTING), if rank == 0 { 4.0 } else { 10.0 });
    });
    assert!(findings(&sandbox, "").iter().all(|finding| finding["kind"] != "load-imbalance"));
}

#[test]
fn steps_that_are_slow_for_lack_of_a_cpu_are_put_down_to_that() {
    let sandbox = generated(LONG, |rank, step, work| {
        let stolen_ms = if rank == 0 && step * step % 23 == 2 { 80.0 } else { 0.0 };
        work.compute(5.0 + stolen_ms);
        [metrics::CPU_WAIT, metrics::CPU_WAIT_COMPUTING]
            .iter()
            .for_each(|name| work.time_counter(counter(name), stolen_ms));
    });
    assert_eq!(kinds_and_ranks(&findings(&sandbox, "")), json!([["slow-core", [0]]]));
}

#[test]
fn a_figure_that_differs_from_the_pictures_says_so_and_gives_theirs() {
    let sandbox = generated(FOUR, |rank, _, work| {
        work.compute(if rank == 0 { 30.0 } else { 10.0 });
        work.time_counter(counter(metrics::CPU_WAIT_COMPUTING), if rank == 0 { 2.0 } else { 6.0 });
    });
    let first = &findings(&sandbox, "")[0];
    assert!(text(first, "message").contains("2.8× the mean (without waits for a CPU)"), "{first:#}");
    assert!(
        first["evidence"].to_string().contains("which the pictures show, is 6.00 s, or 2.0× the mean"),
        "{first:#}"
    );
}

#[test]
fn an_inefficient_run_without_a_finding_says_where_its_time_went() {
    // The steady and the moving imbalance are each too small for a finding.
    let sandbox = generated(FOUR, |rank, step, work| {
        work.compute(
            7.5 + if rank == 0 { 1.2 } else { 0.0 } + if u64::from(rank) == step % 4 { 2.9 } else { 0.0 },
        );
    });
    let report = sandbox.run("rankscope report out").clean().stdout;
    assert!(
        report.contains("80% of the time is useful; the other 20% is led by MPI_Barrier 20%."),
        "{report}"
    );
}

#[test]
fn a_live_headline_holds_while_two_causes_hover_around_each_other_and_their_threshold() {
    // Rank 0's excess and the slow steps of rank 1 take turns as the greater cost, and then both end.
    let sandbox = generated(Lockstep { steps: 700, ..FOUR }, |rank, step, work| {
        let (steady, spike) = [(4.0, 90.0), (2.8, 95.0), (4.0, 75.0)][step as usize / 100 % 3];
        work.compute(10.0);
        work.compute(if step < 600 && rank == 0 { steady } else { 0.0 });
        work.compute(if step < 600 && rank == 1 && step % 33 == 20 { spike } else { 0.0 });
    });
    let run = sandbox.load("out");
    let headlines = |holds: bool| {
        let mut held = None;
        Vec::from_iter((0..7).map(|window| {
            let slice = Slice::at(&run, 100 * window..100 * window + 99);
            let mut context = AnalysisContext::new(&run, &slice);
            context.held = held.filter(|_| holds);
            held = detect(&context).first().map(Finding::kind);
            held
        }))
    };
    let (free, held) = (headlines(false), headlines(true));
    assert!(
        free[..6].contains(&Some(Kind::Spikes)) && free[..6].contains(&Some(Kind::LoadImbalance)),
        "{free:?}"
    );
    assert_eq!(held, [vec![free[0]; 6], vec![None]].concat());

    // The window holds the headline of its last scene, but only while the run is live.
    let scene = |slice: Slice, status, earlier| Scene::new(&run, &slice, &Query::default(), status, earlier);
    let earlier = [Kind::Spikes, Kind::LoadImbalance].map(|kind| {
        let window = free.iter().position(|&it| it == Some(kind)).unwrap() as u64;
        scene(Slice::at(&run, 100 * window..100 * window + 99), RunStatus::Live, None)
    });
    let kinds =
        |status| earlier.each_ref().map(|it| scene(Slice::whole(&run), status, Some(it)).findings()[0].kind);
    assert_eq!(kinds(RunStatus::Live), ["spikes", "load-imbalance"]);
    assert_eq!(kinds(RunStatus::Finished)[0], kinds(RunStatus::Finished)[1]);
}

#[test]
fn the_matrix_shows_the_kind_of_traffic_that_matters_most() {
    for (bytes, kind) in [(4, TrafficKind::PointToPoint), (20_000, TrafficKind::Collective)] {
        let run = generated(FOUR, |_, _, work| work.all_to_all(4, bytes)).load("out");
        assert_eq!(main_kind(&run.symbols, &Slice::whole(&run)), kind);
    }
}

#[test]
fn the_time_of_a_mesh_that_changes_lies_where_it_was_spent() {
    // Each rank's costly patch keeps its id. It stays in the first column for 150 steps, and then moves to the last.
    let sandbox = generated(LONG, |rank, step, work| {
        let (y, id) = (f64::from(rank), 10 * u64::from(rank));
        (0..4_u32).for_each(|x| work.patch_task((id + u64::from(x), [x.into(), y], 1.0), "flux", 1.0));
        for at in 0..3_u32 {
            let corner = [if step <= 150 { 0.0 } else { 3.0 } + 0.25 * f64::from(at), y];
            work.patch_task((id + 4 + u64::from(at), corner, 0.25), "flux", 2.0);
        }
    });
    let places = by_place(&sandbox.load("out"), Metric::Compute).unwrap();
    let column_s = |x: f64| {
        let inside = places.iter().filter(|place| (place.patch.bounds[0][0].0 + 1e-9).floor() == x);
        inside.map(|place| place.amount / 1e9).sum::<f64>()
    };
    for (x, expected_s) in [(0.0, 0.4 + 1.8), (1.0, 0.4), (2.0, 0.4), (3.0, 0.4 + 0.6)] {
        assert!((column_s(x) - expected_s).abs() < 0.03, "{x}: {}", column_s(x));
    }
    sandbox.run("rankscope snapshot out -o whole.png").clean();
    assert!(Picture::open(sandbox.path("whole.png")).has_three_filled_panes());
}

/// Returns the second run of a comparison of generated runs. `runs` gives each one's name, compute time and CPU wait.
fn compared(runs: &[(&str, f64, f64)], arguments: &str) -> (Value, String) {
    let sandbox = Sandbox::offline();
    for &(name, ms, cpu_wait_ms) in runs {
        LONG.write(&sandbox.path(name), |rank, work| {
            work.compute(ms + f64::from(rank) * cpu_wait_ms);
            work.time_counter(counter(metrics::CPU_WAIT), f64::from(rank) * cpu_wait_ms);
        });
    }
    let [json, text] = ["--json", "-o change.png"]
        .map(|flag| sandbox.run(&format!("rankscope compare {flag} {arguments}")).clean().stdout);
    (serde_json::from_str::<Value>(&json).unwrap()["runs"][1].clone(), text)
}

#[test]
fn a_run_is_no_repeat_of_itself() {
    let job = generated(LONG, |_, _, work| work.compute(10.0)).run("rankscope compare out --vs ./out/");
    assert!(job.code == 2 && job.stderr.contains("is given twice"), "{}", job.stderr);
}

#[test]
fn a_small_difference_is_claimed_only_with_repeats() {
    let runs = [
        ("a1", 10.0, 0.0),
        ("a2", 10.05, 0.0),
        ("a3", 9.95, 0.0),
        ("b1", 9.5, 0.0),
        ("b2", 9.45, 0.0),
        ("b3", 9.55, 0.0),
        ("c", 12.0, 0.0),
    ];
    for steps in ["", "--step-on none"] {
        let (single, text) = compared(&runs, &format!("a1 b1 {steps}"));
        assert!(single["parts"][0]["verdict"] == "same" && single["cause"].is_null(), "{single:#}");
        assert!(text.contains("the usual noise from run to run"), "{text}");
        let (repeated, text) = compared(&runs, &format!("a? {steps} --vs b?"));
        assert_eq!((&repeated["parts"][0]["verdict"], &repeated["repeats"]), (&"faster".into(), &3.into()));
        assert!(
            text.starts_with("b1 and 2 more is faster than a1 and 2 more") && !text.contains("usual"),
            "{text}"
        );
    }
    // Repeats that vary more than the sides differ show nothing.
    assert_eq!(compared(&runs, "a1 c --vs b1 a3").0["parts"][0]["verdict"], "same");
}

#[test]
fn a_stolen_cpu_is_the_cause_and_not_the_mpi_call_that_waits_for_it() {
    let (run, text) = compared(&[("free", 10.0, 0.0), ("taken", 10.0, 8.0)], "free taken");
    assert_eq!((&run["cause"]["kind"], &run["cause"]["rank"]), (&"cpu-wait".into(), &1.into()));
    assert!(text.contains("rank 1 lost to other threads or processes on its CPU"), "{text}");
}
