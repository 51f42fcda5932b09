//! Checks the findings on stored recordings of programs with planted causes of lost time. The planted cause must be
//! the first finding, and the program's clean twin must have none.
//!
//! `tests/fixtures/record-planted.sh` gives each recording's command.

use rankscope_tests::{Picture, Sandbox, per_rank};
use serde_json::{Value, json};

const PLANTED: &str = "$SOURCE/tests/fixtures/recordings/planted";

fn json_report(recording: &str) -> Value {
    Sandbox::offline().report(&format!("{PLANTED}/{recording}"))
}

fn text_report(recording: &str) -> String {
    Sandbox::offline().run(&format!("rankscope report {PLANTED}/{recording}")).clean().stdout
}

fn is_clean(report: &Value) -> bool {
    report["findings"] == json!([])
}

/// Says whether the first finding is of this kind, and names these ranks and this task.
fn leads(report: &Value, kind: &str, ranks: &[u32], task: Option<&str>) -> bool {
    let first = &report["findings"][0];
    let mut named: Vec<u32> = serde_json::from_value(first["ranks"].clone()).unwrap_or_default();
    named.sort_unstable();
    first["kind"] == kind && named == ranks && first["task"].as_str() == task
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn load_balance_follows_from_the_arithmetic_of_each_loop() {
    for (ranks, rows) in [(4, 32), (2, 4096)] {
        for distribution in ["block", "cyclic", "block-cyclic"] {
            for space in ["full", "triangular", "indirect"] {
                let mut loads = vec![0.0; ranks];
                for row in 0..rows {
                    let block = [("block", rows / ranks), ("cyclic", 1), ("block-cyclic", rows / 8)];
                    let block = block.into_iter().find(|it| it.0 == distribution).unwrap().1;
                    let indirect = if row % 4 == 2 { 9 } else { 1 };
                    let cost = [("full", rows), ("triangular", row + 1), ("indirect", indirect)];
                    loads[row / block % ranks] += cost.into_iter().find(|it| it.0 == space).unwrap().1 as f64;
                }
                let (mean, most) =
                    (loads.iter().sum::<f64>() / ranks as f64, loads.iter().copied().fold(0.0, f64::max));
                let named_from = mean.midpoint(most).min(1.1 * mean);
                // A rank within 3% of that may be named or not.
                let busiest = [0.97, 1.03].map(|factor| -> Vec<u32> {
                    (0..).zip(&loads).filter(|it| *it.1 > factor * named_from).map(|it| it.0).collect()
                });
                let balance = mean / most;
                let name = format!("loops-{ranks}-{distribution}-{space}");
                let report = json_report(&name);
                assert!((number(&report["efficiency"]["load_balance"]) - balance).abs() <= 0.05, "{name}");
                let is_named =
                    busiest.iter().any(|ranks| leads(&report, "load-imbalance", ranks, Some("rows")));
                // Near the threshold of 0.9, either answer is right.
                assert!((balance > 0.87 && is_clean(&report)) || (balance < 0.93 && is_named), "{name}");
            }
        }
    }
}

/// Checks the first finding of the planted run `name`, and that its twin has none. Returns the planted run's report.
#[track_caller]
fn planted(name: &str, kind: &str, culprits: &[u32], task: Option<&str>) -> Value {
    assert_eq!(json_report(&format!("{name}-clean"))["findings"], json!([]));
    let report = json_report(name);
    assert!(leads(&report, kind, culprits, task), "{:#}", report["findings"]);
    report
}

/// Returns, for each rank that waits for over a tenth of its compute time, the rank that it waits for longest.
fn awaited(report: &Value) -> Vec<Option<u64>> {
    let waits = report["waits"].as_array().unwrap();
    let longest = |(rank, compute_s): (usize, &Value)| {
        let wait = waits
            .iter()
            .find(|wait| wait["rank"] == rank && number(&wait["time_s"]) > number(compute_s) / 10.0);
        wait?["waits_for"].as_u64()
    };
    per_rank(report, "/compute_s").iter().enumerate().map(longest).collect()
}

#[test]
fn waiting_is_followed_along_a_line_of_neighbours_to_its_root() {
    let report = planted("chain", "load-imbalance", &[3], Some("chemistry"));
    assert_eq!(awaited(&report), [Some(1), Some(2), Some(3), None]);
    let [waiting, caused] = ["/waiting_s", "/caused_waiting_s"].map(|field| per_rank(&report, field));
    // Each of the three waits 18 ms in each of 24 steps, less the lead of a step that each hop allows.
    assert!(waiting[..3].iter().all(|seconds| (0.33..0.5).contains(&number(seconds))), "{waiting:?}");
    assert!(number(&caused[3]) > 0.9 * waiting.iter().map(number).sum::<f64>(), "{caused:?}");
    let text = text_report("chain");
    assert!(text.contains("for rank 1, at MPI_Waitall in exchange (causes.c:"), "{text}");
    Sandbox::offline()
        .run(&format!("rankscope snapshot {PLANTED}/chain --traffic waiting -o waits.png"))
        .clean();
}

#[test]
fn imbalance_that_moves_is_found_although_the_totals_are_even() {
    let report = planted("moving", "moving-imbalance", &[0, 1], Some("front"));
    assert!(number(&report["efficiency"]["load_balance"]) > 0.95);
    let stretches = report["efficiency_over_time"].as_array().unwrap();
    let uneven = stretches.iter().filter(|it| (number(&it["load_balance"]) - 0.65).abs() < 0.05);
    assert!(stretches.len() >= 24 && uneven.count() > 16, "{stretches:?}");
    assert!(is_clean(&json_report("apart")));
}

#[test]
fn no_rank_is_blamed_where_the_late_one_changes_within_a_step() {
    let report = planted("jitter", "synchronisation", &[], None);
    assert!(report["findings"][0]["call_site"].as_str().unwrap().starts_with("MPI_Allreduce in agree"));
}

#[test]
fn a_pipeline_is_traced_to_its_head() {
    let report = planted("pipeline", "serialisation", &[0], Some("sweep"));
    assert_eq!(awaited(&report)[2..], [Some(1), Some(2)]);
    assert_eq!(awaited(&report)[0], Some(3));
}

#[test]
fn spikes_are_named_with_their_steps() {
    let report = planted("spikes", "spikes", &[1], Some("checkpoint"));
    assert_eq!(report["findings"][0]["steps"], json!([6, 22]));
    assert!((0.3..0.5).contains(&number(&report["findings"][0]["at_stake_s"])));
}

#[test]
fn a_leak_is_found_and_a_buffer_that_is_freed_is_not() {
    planted("leak", "memory-growth", &[1], None);
}

#[test]
fn a_flood_of_tiny_messages_is_named_with_its_call_site() {
    let report = planted("tiny", "tiny-messages", &[0, 1], None);
    assert!(
        report["findings"][0]["call_site"]
            .as_str()
            .unwrap()
            .starts_with("MPI_Sendrecv in send_values (causes.c:")
    );
}

#[test]
fn cost_per_cell_tells_a_slower_core_from_more_cells() {
    planted("slow", "slow-core", &[1], Some("flux"));
    planted("larger", "load-imbalance", &[1], Some("flux"));
}

#[test]
fn the_same_work_on_shared_cores_is_no_load_imbalance() {
    let is_only = |recording, kind, ranks: &[u32]| {
        let report = json_report(recording);
        leads(&report, kind, ranks, None) && report["findings"][1].is_null()
    };
    assert!(is_clean(&json_report("spin-clean")));
    assert!(is_only("spin-on-one-core", "shared-core", &[0, 1]));
    assert!(leads(&json_report("spin-oversubscribed"), "oversubscribed", &[0, 1, 2, 3], None));
    assert!(is_only("spin-beside-another-process", "slow-core", &[1]));
}

#[test]
fn load_balance_is_split_between_and_within_nodes() {
    // The ranks' loads are in the ratio 1 : 3 : 5 : 7, so the two nodes' mean loads are 2 and 6.
    let efficiency = &json_report("loops-on-two-nodes")["efficiency"];
    assert!((number(&efficiency["between_nodes"]) - 4.0 / 6.0).abs() <= 0.05, "{efficiency}");
    assert!((number(&efficiency["within_nodes"]) - 6.0 / 7.0).abs() <= 0.05, "{efficiency}");
}

#[test]
fn lammps_without_balancing_has_ranks_1_and_2_named() {
    assert!(leads(&json_report("lammps-uneven"), "load-imbalance", &[1, 2], None));
}

#[test]
fn a_rerun_with_the_advised_moves_has_the_predicted_balance() {
    let plan = &json_report("patches")["rebalance"];
    let moves = plan["moves"].as_array().unwrap();
    assert_eq!(moves.iter().filter(|it| it["from"] == 0).count(), 3, "{plan}");
    assert!(text_report("patches").contains(&format!("Moving {} patches", moves.len())));

    let sandbox = Sandbox::offline();
    let [present, planned] = [0, 1].map(|shown| {
        let view = format!("--size 960x540 --rebalance {shown}");
        sandbox.run(&format!("rankscope snapshot {PLANTED}/patches {view} -o patches.png")).clean();
        Picture::open(sandbox.path("patches.png"))
    });
    assert!(present.difference(&planned, 8) > 0.005);

    // The rerun was made with the moves that were advised when both were recorded.
    let rerun = json_report("patches-moved");
    let owned_after_moves = |rank: i32| {
        let count = |end: &str| moves.iter().filter(|it| it[end] == rank).count();
        4 + count("to") - count("from")
    };
    assert_eq!(per_rank(&rerun, "/patches"), [0, 1, 2, 3].map(owned_after_moves));
    let [present, predicted, measured] =
        [&plan["load_balance"], &plan["predicted_load_balance"], &rerun["efficiency"]["load_balance"]]
            .map(number);
    assert!(
        present < 0.5 && predicted > 0.85 && (measured - predicted).abs() < 0.1,
        "{measured} after {plan}"
    );
}

#[test]
fn collectives_written_by_hand_are_found_beside_a_halo_exchange() {
    let report = json_report("by-hand");
    for (kind, ranks, site, remedy) in [
        ("broadcast", json!([0]), "MPI_Send in spread_by_hand (advice.c:", "MPI_Bcast"),
        ("gather", json!([3]), "MPI_Send in collect_by_hand (advice.c:", "MPI_Gather"),
        ("all-to-all", json!([0, 1, 2, 3]), "MPI_Isend in transpose_by_hand (advice.c:", "MPI_Alltoall"),
    ] {
        let all = report["findings"].as_array().unwrap().iter();
        let matching: Vec<_> =
            all.filter(|finding| finding["kind"] == format!("hand-written-{kind}")).collect();
        let [found] = matching[..] else { panic!("{}", report["findings"]) };
        assert_eq!(found["ranks"], ranks);
        assert!(found["call_site"].as_str().unwrap().starts_with(site), "{found}");
        assert!(found["detail"].as_str().unwrap().starts_with(&format!("Use {remedy},")), "{found}");
    }
    assert_eq!(report["patterns"][0]["description"], "1-D halo exchange among 4 ranks, periodic");
}

#[test]
fn the_patterns_of_the_stored_samples_are_recognised() {
    for (name, description) in [
        ("v3-hooks", "ring of 3 ranks"),
        ("v3-lammps", "3-D halo exchange on a grid of 2 × 2 × 2, faces only"),
        ("v3-heat", "1-D halo exchange among 4 ranks, not periodic"),
    ] {
        assert_eq!(json_report(&format!("../{name}"))["patterns"][0]["description"], description);
    }
}
