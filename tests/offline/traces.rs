//! What rankscope concludes from generated traces, whose true times are known.

use rankscope_format::events::with_events;
use rankscope_model::record::Record;
use rankscope_model::symbols::SymbolId;
use rankscope_model::trace::{Access, ClockReading, EndReason, Event, TracePart};
use rankscope_store::slice::Slice;
use rankscope_tests::{Lockstep, Sandbox, Synthetic, SyntheticTrace, write_recording};
use serde_json::Value;

/// Sixteen ranks on four nodes, over 20 steps.
pub(crate) const RUN: Synthetic =
    Synthetic { grid: [4, 4, 1], ranks_per_node: 4, patches: [1, 1], frames: 20, steps_per_frame: 1 };
const SLOW_RANK: u32 = 9;

#[track_caller]
fn assert_near(ns: f64, true_ns: u64) {
    assert!((ns / true_ns as f64 - 1.0).abs() < 0.02, "{ns} is not {true_ns}");
}

#[test]
fn waits_and_the_critical_path_go_back_to_the_slow_rank_whatever_the_clocks_say() {
    let clock_errors: [fn(u32) -> (u64, f64); 3] = [
        |_| (0, 0.0),
        |node| ([0, 30_000_000, 700_000, 5_000_000][node as usize], 0.0),
        |node| [(4_000_000, 0.0), (0, 0.02), (90_000_000, -0.01), (0, 50e-6)][node as usize],
    ];
    let lead_ns = 20 * (SyntheticTrace::SLOW_NS - SyntheticTrace::USUAL_NS);
    for (clock_error, rounds) in clock_errors.into_iter().flat_map(|it| [(it, 1), (it, 40)]) {
        let run = SyntheticTrace { rounds, clock_error, ..SyntheticTrace::new(RUN, SLOW_RANK) }.run();
        let view = Slice::whole(&run).trace(&run).unwrap();
        let summary = &view.summary;
        assert_eq!((summary.matched as u64, summary.unmatched), (16 * 20 * rounds, [0, 0]));
        for (_, waits) in summary.ranks.iter().filter(|it| *it.0 != SLOW_RANK) {
            assert_near(waits.waiting_ns() as f64, lead_ns);
        }
        assert_near(summary.ranks[&SLOW_RANK].caused_ns, 15 * lead_ns);
        let react = summary.path.tasks.iter().find(|it| run.symbols.name(*it.0) == "react").unwrap();
        assert_near(*react.1 as f64, 20 * SyntheticTrace::SLOW_NS);
        assert!(view.trace.clock_error_ns.unwrap() < 50_000, "{:?}", view.trace.clock_error_ns);
    }
}

#[test]
fn a_range_of_steps_or_of_time_narrows_the_trace() {
    let sandbox = Sandbox::offline();
    write_recording(&sandbox.path("out"), SyntheticTrace::new(RUN, SLOW_RANK).records());
    for range in ["--steps 6..10", "--time 0.2..0.4"] {
        let report = sandbox.report(&format!("out {range}"));
        assert_eq!(report["trace"]["matched_messages"], 5 * 16, "{range}");
        assert_eq!(report["critical_path"]["ranks"][0]["rank"], SLOW_RANK);
        assert_near(1e9 * report["critical_path"]["time_s"].as_f64().unwrap(), 200_000_000);
    }
}

#[test]
fn the_otf2_export_says_in_one_line_what_it_lacks() {
    let sandbox = Sandbox::offline();
    write_recording(&sandbox.path("traced"), SyntheticTrace::new(RUN, SLOW_RANK).records());
    RUN.write(&sandbox.path("untraced"));
    // The loader gives up on a library whose first match is no library.
    sandbox.run("touch lib{otf2,open-trace-format2}.so{,.10}").ok();
    for (folder, words) in [("traced", "needs libotf2"), ("untraced", "no trace")] {
        let export = sandbox
            .run(&format!("! LD_LIBRARY_PATH=$PWD rankscope export {folder} --format otf2 -o archive"))
            .ok();
        assert!(export.stderr.lines().count() == 1 && export.stderr.contains(words), "{}", export.stderr);
        assert!(!sandbox.path("archive").exists());
    }
}

/// Returns the findings on one rank with 4 threads and 100 OpenMP tasks of 10 ms. `place` gives the time in ms at which a
/// task is created, the time at which it starts, and its thread. If `is_chain`, each task depends on the one before.
fn findings_of_tasks(is_chain: bool, place: impl Fn(u64) -> [u64; 3]) -> Vec<Value> {
    let (sandbox, ms) = (Sandbox::offline(), |ms: u64| ms * 1_000_000);
    let mut threads = vec![Vec::new(); 4];
    for (id, [created, start, thread]) in (0..100).map(|at| (at + 2, place(at))) {
        threads[0].push(Event::OmpCreated {
            at_ns: ms(created),
            id,
            parent: 1,
            site: SymbolId::NONE,
            threads: 4,
        });
        threads[0].extend(is_chain.then_some(Event::OmpDepends { address: 8, access: Access::Write }));
        threads[thread as usize].push(Event::OmpRuns { at_ns: ms(start), id, finished: 0 });
        threads[thread as usize].push(Event::OmpRuns { at_ns: ms(start + 10), id: 0, finished: id });
    }
    threads[0].push(Event::OmpRuns { at_ns: ms(place(99)[0]), id: 0, finished: 0 });
    let end_ms = place(99)[1] + 10;
    let run = Lockstep { ranks: 1, steps: 1, ..Lockstep::PAIR };
    run.write(&sandbox.path("out"), |_, work| work.compute(end_ms as f64));
    let mut bytes = std::fs::read(sandbox.path("out/segment-001.rankscope")).unwrap();
    let clock = ClockReading { own_ns: ms(end_ms), node_ns: ms(end_ms) };
    for (thread, events) in (0..).zip(threads) {
        let part =
            TracePart { thread, clock, end: Some((ms(end_ms), EndReason::Complete)), ..TracePart::default() };
        rankscope_format::encode(&Record::Trace(with_events(part, &events).unwrap()), &mut bytes).unwrap();
    }
    std::fs::write(sandbox.path("out/segment-001.rankscope"), bytes).unwrap();
    sandbox.report("out")["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["kind"].clone())
        .collect()
}

#[test]
fn a_finding_tells_a_narrow_graph_from_idle_threads_and_from_slow_creation() {
    let in_turn = |at| [0, 10 * at, 1];
    assert_eq!(findings_of_tasks(true, in_turn), ["narrow-task-graph"]);
    assert_eq!(findings_of_tasks(false, in_turn), ["idle-threads"]);
    assert_eq!(findings_of_tasks(false, |at| [10 * at, 10 * at, 1]), ["slow-task-creation"]);
    assert_eq!(findings_of_tasks(false, |at| [0, 10 * (at / 4), 3 - at % 4]), [""; 0]);
}
