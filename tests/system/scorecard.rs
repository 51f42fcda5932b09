//! Measures how often the first finding is the true cause, on programs without hooks that each have one planted cause.
//!
//! `docs/findings.md` has the method and the figures. `SCORECARD_SEEDS=1..3` runs fewer seeds, and `SCORECARD_CAUSES`
//! fewer causes. The test then prints its figures and fails. Run it with `--nocapture` to see its table.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use rankscope_tests::{Mpi, Sandbox};
use serde_json::Value;

const CAUSES: [&str; 9] = ["steady", "moving", "serial", "core", "io", "farm", "tiny", "threads", "spikes"];
const SEEDS: RangeInclusive<u32> = 1..=20;
/// The detectors' thresholds were tuned on these seeds of the first family, and on nothing else here.
const TUNING_SEEDS: RangeInclusive<u32> = 1..=10;

/// Returns the kind, the ranks and the function of the right finding.
fn truth(cause: &str, seed: u32, culprit: u64) -> (&'static str, Vec<u64>, Option<&'static str>) {
    match cause {
        "steady" => ("load-imbalance", vec![culprit], Some("heavy_part")),
        "moving" => ("moving-imbalance", vec![0, 1], Some("heavy_part")),
        "serial" => ("serialisation", vec![culprit], Some("heavy_part")),
        "core" if seed.is_multiple_of(2) => ("shared-core", vec![0, 1], None),
        "core" => ("slow-core", vec![culprit], None),
        "io" => ("io", vec![culprit], Some("write_state")),
        "farm" => ("idle", vec![1], Some("await_task")),
        "tiny" => ("tiny-messages", vec![0, 1], Some("send_halo")),
        "threads" => ("thread-imbalance", vec![0], Some("threaded_part")),
        _ => ("spikes", vec![culprit], Some("heavy_part")),
    }
}

fn is_right(finding: &Value, (kind, ranks, function): (&str, Vec<u64>, Option<&str>)) -> bool {
    let found = finding["ranks"].as_array().into_iter().flatten().map(|rank| rank.as_u64().unwrap());
    // A name may have a namespace before it, and the compiler's suffix for an OpenMP region after it.
    let name = finding["function"].as_str().and_then(|name| name.rsplit("::").next()?.split('.').next());
    finding["kind"] == kind && BTreeSet::from_iter(found).into_iter().eq(ranks) && name == function
}

/// The outcome of one seed of one cause.
struct Outcome {
    cause: &'static str,
    seed: u32,
    is_right: bool,
    is_twin_clean: bool,
    /// Whether a second run of the twin was called as fast as the first, if there was one.
    is_rerun_same: Option<bool>,
    /// Whether a run of the twin with 30% more arithmetic was called slower, if there was one.
    is_slower_found: Option<bool>,
    /// Whether both programs have their true numbers of steps, to within 3%.
    has_true_steps: bool,
}

fn run_case(sandbox: &Sandbox, program: &str, cause: &'static str, seed: u32) -> Outcome {
    let record = |twin: &str, folder: &str| {
        let launch =
            format!("rm -rf {folder}; mpirun -n {} --bind-to none", if cause == "threads" { 1 } else { 2 });
        let job = sandbox.run(&format!(
            "{launch} rankscope run --display none -o {folder} -- ./{program} {cause} {twin} {seed}"
        ));
        let numbers =
            Vec::from_iter(job.ok().stdout.split_whitespace().map(|word| word.parse::<u64>().unwrap()));
        (sandbox.report(folder), numbers[0], numbers[1])
    };
    let ((planted, planted_steps, culprit), (clean, steps, _)) =
        (record("planted", "planted"), record("clean", "clean"));
    let [rerun, slower] = ["clean", "slower"].map(|twin| {
        (seed % 5 == 1).then(|| {
            record(twin, "again");
            let comparison: Value =
                serde_json::from_str(&sandbox.run("rankscope compare clean again --json").ok().stdout)
                    .unwrap();
            comparison["runs"][1].clone()
        })
    });
    let steps = [(&planted, planted_steps), (&clean, steps)]
        .map(|(report, steps)| (report["per_rank"][0]["steps"].as_u64().unwrap(), steps));
    let outcome = Outcome {
        cause,
        seed,
        is_right: is_right(&planted["findings"][0], truth(cause, seed, culprit)),
        is_twin_clean: clean["findings"][0].is_null(),
        is_rerun_same: rerun.as_ref().map(|rerun| rerun["parts"][0]["verdict"] == "same"),
        is_slower_found: slower.as_ref().map(|slower| slower["parts"][0]["verdict"] == "slower"),
        has_true_steps: steps
            .iter()
            .all(|&(inferred, steps)| inferred.abs_diff(steps) as f64 <= 0.03 * steps as f64),
    };
    let [planted, clean] = [&planted, &clean].map(|report| &report["findings"][0]);
    for (is_good, what) in [
        (
            outcome.is_right,
            format!(
                "culprit {culprit}: {} in {}: {}",
                planted["ranks"], planted["function"], planted["message"]
            ),
        ),
        (outcome.is_twin_clean, format!("clean: {}", clean["message"])),
        (outcome.is_rerun_same != Some(false), format!("rerun: {}", rerun.unwrap_or_default()["message"])),
        (
            outcome.is_slower_found != Some(false),
            format!("slower: {}", slower.unwrap_or_default()["message"]),
        ),
        (outcome.has_true_steps, format!("inferred and true steps: {steps:?}")),
    ] {
        (!is_good).then(|| println!("{program} {cause} {seed}, {what}"));
    }
    outcome
}

/// Returns how many of the outcomes that have a result are good, and how many have one.
fn tally(outcomes: &[&Outcome], is_good: fn(&Outcome) -> Option<bool>) -> (usize, usize) {
    let results = Vec::from_iter(outcomes.iter().filter_map(|outcome| is_good(outcome)));
    (results.iter().filter(|&&it| it).count(), results.len())
}

fn score(sandbox: &Sandbox, program: &str) {
    let chosen = |name| std::env::var(name).ok();
    let seeds = chosen("SCORECARD_SEEDS").map_or(SEEDS, |range| {
        let (first, last) = range.split_once("..").unwrap();
        first.parse().unwrap()..=last.parse().unwrap()
    });
    let causes =
        CAUSES.into_iter().filter(|cause| chosen("SCORECARD_CAUSES").is_none_or(|list| list.contains(cause)));
    let cases = causes.flat_map(|cause| seeds.clone().map(move |seed| (cause, seed)));
    let outcomes = Vec::from_iter(cases.map(|(cause, seed)| run_case(sandbox, program, cause, seed)));

    let row = |name: &str, is_in_row: &dyn Fn(&Outcome) -> bool| {
        let own = Vec::from_iter(outcomes.iter().filter(|outcome| is_in_row(outcome)));
        let columns: [fn(&Outcome) -> Option<bool>; 5] = [
            |it| Some(it.is_right),
            |it| Some(it.is_twin_clean),
            |it| it.is_rerun_same,
            |it| it.is_slower_found,
            |it| Some(it.has_true_steps),
        ];
        let tallies = columns.map(|is_good| tally(&own, is_good));
        println!(
            "{name:12}{}",
            tallies.map(|(good, all)| format!("{:>12}", format!("{good}/{all}"))).concat()
        );
        tallies
    };
    println!(
        "{program:12}{}",
        ["right", "clean", "same", "slower", "steps"].map(|name| format!("{name:>12}")).concat()
    );
    let by_cause = CAUSES.map(|cause| row(cause, &|it| it.cause == cause)[0].0);
    row("seeds 1-10", &|it| TUNING_SEEDS.contains(&it.seed));
    row("seeds 11-20", &|it| !TUNING_SEEDS.contains(&it.seed));
    let all = row("all", &|_| true);
    assert_eq!(outcomes.len(), CAUSES.len() * SEEDS.count(), "only a part of the scorecard has run");
    assert!(by_cause.iter().all(|&right| right >= 17));
    assert!(all.iter().all(|&(good, all)| good as f64 >= 0.95 * all as f64));
}

/// Sets Open MPI up as it is by default on one node, where ranks spin while they wait.
fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.set("OMPI_MCA_mpi_yield_when_idle", "0");
    sandbox.set("OMPI_MCA_pml", "ob1");
    sandbox.set("OMPI_MCA_btl", "self,vader");
    sandbox
}

#[test]
fn the_stencil_family() {
    let sandbox = sandbox();
    sandbox.compile("scorecard/stencil.c", "-O2 -g -fopenmp");
    score(&sandbox, "stencil");
}

#[test]
fn the_particle_family() {
    let sandbox = sandbox();
    sandbox.compile_cpp("scorecard/particles.cpp", "-O2 -g -pthread -DOMPI_SKIP_MPICXX");
    score(&sandbox, "particles");
}
