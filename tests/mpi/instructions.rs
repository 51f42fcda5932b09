//! Counts the instructions of the hot path with callgrind. Unlike a time, that count does not depend on the load.

use rankscope_tests::{Mpi, Sandbox, WARNINGS};

/// For each path of `bench/overhead/programs/call_cost.c`, the instructions that rankscope adds to one round on
/// x86-64. A change that lowers one should lower it here too.
const PATHS: [(&str, u64); 5] =
    [("exchange", 835), ("derived", 891), ("sendrecv", 354), ("allreduce", 197), ("test", 176)];
/// The same on the three ranks that also count the order of their calls.
const WITH_CALL_ORDER: [(&str, u64); 5] =
    [("exchange", 890), ("derived", 955), ("sendrecv", 404), ("allreduce", 247), ("test", 176)];
const ROUNDS: u64 = 5000;

#[test]
fn no_mpi_path_has_a_tenth_more_instructions_than_it_had() {
    assert_instructions("none", PATHS);
    assert_instructions("auto", WITH_CALL_ORDER);
}

fn assert_instructions(step_on: &str, paths: [(&str, u64); 5]) {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox
        .run(&format!("mpicc -O2 {WARNINGS} $SOURCE/tests/bench/overhead/programs/call_cost.c -o calls"))
        .ok();
    // Counting is switched off again for the work that falls due by the clock, and for a system call to read that.
    let toggles = ["counted", "*::work_on_entry*", "*::work_on_exit*", "*::clock::system_ns*"];
    let toggles = toggles.map(|function| format!("'--toggle-collect={function}'")).join(" ");
    // Outside a counted batch, those functions switch counting on. Such counts are dropped before each batch.
    let dumps = "--zero-before=counted --dump-after=counted --callgrind-out-file=counts";
    let callgrind = format!("valgrind --tool=callgrind {toggles} {dumps}");
    sandbox
        .run(&format!(
            "mpirun -n 1 rankscope run --mpi openmpi --display none --step-on {step_on} -- {callgrind} ./calls {ROUNDS}"
        ))
        .ok();

    let total = |dump: usize| -> u64 {
        let counts = std::fs::read_to_string(sandbox.path(&format!("counts.{dump}"))).unwrap();
        counts.lines().find_map(|line| line.strip_prefix("totals: ")).unwrap().parse().unwrap()
    };
    // Each path has a dump without rankscope, and then one with it.
    let added: Vec<_> = (0..paths.len()).map(|at| (total(2 * at + 2) - total(2 * at + 1)) / ROUNDS).collect();
    for ((path, known), &count) in paths.into_iter().zip(&added) {
        assert!((known / 2..known + known / 10).contains(&count), "{path}: {added:?}");
    }
}
