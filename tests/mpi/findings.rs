//! Planted causes of lost time must be the first finding, and their clean twins must have none.

use rankscope_tests::{LINK, Mpi, Sandbox};
use serde_json::{Value, json};

use crate::per_rank;

/// A host that freezes this machine for a moment makes a true finding, so a job has three tries.
#[track_caller]
pub fn report_where(sandbox: &Sandbox, launch: &str, program: &str, holds: impl Fn(&Value) -> bool) -> Value {
    let mut report = Value::Null;
    for _ in 0..3 {
        sandbox.run(&format!("mpirun {launch} rankscope run --display none -o out -- {program}")).clean();
        report = sandbox.report("out");
        if holds(&report) {
            return report;
        }
    }
    panic!("{program}: {:#}\n{}", report["findings"], report["efficiency"]);
}

fn is_clean(report: &Value) -> bool {
    report["findings"] == json!([])
}

pub fn leads(report: &Value, kind: &str, ranks: &[u32], task: Option<&str>) -> bool {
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
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("loops.c", LINK);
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
                report_where(
                    &sandbox,
                    &format!("-n {ranks}"),
                    &format!("./loops {distribution} {space} {rows}"),
                    |report| {
                        // Near the threshold of 0.9, either answer is right.
                        (number(&report["efficiency"]["load_balance"]) - balance).abs() <= 0.05
                            && ((balance > 0.87 && is_clean(report))
                                || (balance < 0.93
                                    && busiest
                                        .iter()
                                        .any(|ranks| leads(report, "load-imbalance", ranks, Some("rows")))))
                    },
                );
            }
        }
    }
}

/// Returns the report on the planted run.
#[track_caller]
fn planted(name: &str, ranks: u32, kind: &str, culprits: &[u32], task: Option<&str>) -> (Sandbox, Value) {
    let (sandbox, launch) = (Sandbox::exclusive(Mpi::Open), format!("-n {ranks}"));
    sandbox.compile("causes.c", &format!("-g {LINK}"));
    report_where(&sandbox, &launch, &format!("./causes {name} clean"), is_clean);
    let report = report_where(&sandbox, &launch, &format!("./causes {name} planted"), |it| {
        leads(it, kind, culprits, task)
    });
    (sandbox, report)
}

/// For each rank that waits for over a tenth of its time, the one that it waits for most.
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
    let (sandbox, report) = planted("chain", 4, "load-imbalance", &[3], Some("chemistry"));
    assert_eq!(awaited(&report), [Some(1), Some(2), Some(3), None]);
    let [waiting, caused] = ["/waiting_s", "/caused_waiting_s"].map(|field| per_rank(&report, field));
    // Each of the three waits 18 ms in each of 24 steps, less the lead of a step that each hop allows.
    assert!(waiting[..3].iter().all(|seconds| (0.33..0.5).contains(&number(seconds))), "{waiting:?}");
    assert!(number(&caused[3]) > 0.9 * waiting.iter().map(number).sum::<f64>(), "{caused:?}");
    let text = sandbox.run("rankscope report out").clean().stdout;
    assert!(text.contains("for rank 1, at MPI_Waitall in exchange (causes.c:"), "{text}");
    sandbox.run("rankscope snapshot out --traffic waiting -o waits.png").clean();
}

#[test]
fn imbalance_that_moves_is_found_although_the_totals_are_even() {
    let (sandbox, report) = planted("moving", 2, "moving-imbalance", &[0, 1], Some("front"));
    assert!(number(&report["efficiency"]["load_balance"]) > 0.95);
    let stretches = report["efficiency_over_time"].as_array().unwrap();
    let uneven = stretches.iter().filter(|it| (number(&it["load_balance"]) - 0.65).abs() < 0.05);
    assert!(stretches.len() >= 24 && uneven.count() > 16, "{stretches:?}");
    report_where(&sandbox, "-n 2", "./causes apart planted", is_clean);
}

#[test]
fn no_rank_is_blamed_where_the_late_one_changes_within_a_step() {
    let (_, report) = planted("jitter", 2, "synchronisation", &[], None);
    assert!(report["findings"][0]["call_site"].as_str().unwrap().starts_with("MPI_Allreduce in agree"));
}

#[test]
fn a_pipeline_is_traced_to_its_head() {
    let (_, report) = planted("pipeline", 4, "serialisation", &[0], Some("sweep"));
    assert_eq!(awaited(&report)[2..], [Some(1), Some(2)]);
    assert_eq!(awaited(&report)[0], Some(3));
}

#[test]
fn spikes_are_named_with_their_steps() {
    let (_, report) = planted("spikes", 2, "spikes", &[1], Some("checkpoint"));
    assert_eq!(report["findings"][0]["steps"], json!([6, 22]));
    assert!((0.3..0.5).contains(&number(&report["findings"][0]["at_stake_s"])));
}

#[test]
fn a_leak_is_found_and_a_buffer_that_is_freed_is_not() {
    planted("leak", 2, "memory-growth", &[1], None);
}

#[test]
fn a_flood_of_tiny_messages_is_named_with_its_call_site() {
    let (_, report) = planted("tiny", 2, "tiny-messages", &[0, 1], None);
    assert!(
        report["findings"][0]["call_site"]
            .as_str()
            .unwrap()
            .starts_with("MPI_Sendrecv in send_values (causes.c:")
    );
}

#[test]
fn cost_per_cell_tells_a_slower_core_from_more_cells() {
    planted("slow", 2, "slow-core", &[1], Some("flux"));
    planted("larger", 2, "load-imbalance", &[1], Some("flux"));
}

#[test]
fn the_same_work_on_shared_cores_is_no_load_imbalance() {
    let (sandbox, bound, spin) =
        (Sandbox::exclusive(Mpi::Open), "-n 2 --bind-to core", "./causes spin clean");
    sandbox.compile("causes.c", LINK);
    let cpu = &per_rank(&report_where(&sandbox, bound, spin, is_clean), "/cpus/0")[1];
    let is_only = |report: &Value, kind, ranks: &[u32]| {
        leads(report, kind, ranks, None) && report["findings"][1].is_null()
    };

    report_where(&sandbox, &format!("-n 2 taskset -c {cpu}"), spin, |it| is_only(it, "shared-core", &[0, 1]));
    let crowd = Vec::from_iter(0..2 * std::thread::available_parallelism().unwrap().get() as u32);
    report_where(&sandbox, &format!("-n {} --bind-to none", crowd.len()), spin, |it| {
        leads(it, "oversubscribed", &crowd, None)
    });
    let _stray = sandbox.start(&format!("taskset -c {cpu} timeout 100 sha256sum /dev/zero"));
    report_where(&sandbox, bound, spin, |it| is_only(it, "slow-core", &[1]));
}

#[test]
fn load_balance_is_split_between_and_within_nodes() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("loops.c", LINK);
    let launch = sandbox.simulated_nodes(2, 2);
    // The ranks' loads are as 1, 3, 5 and 7, and so the nodes' as 2 and 6.
    report_where(&sandbox, &launch, "./loops block triangular 4096", |report| {
        let is_near = |field: &str, value: f64| (number(&report["efficiency"][field]) - value).abs() <= 0.05;
        is_near("between_nodes", 4.0 / 6.0) && is_near("within_nodes", 6.0 / 7.0)
    });
}
