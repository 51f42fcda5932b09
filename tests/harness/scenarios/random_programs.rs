//! Records the seeded, random MPI programs of `programs/random_program.c`, which know their own traffic.

use std::ops::Range;

use crate::sandbox::{Matrix, Sandbox};

/// Asserts that the traffic of the programs with these `seeds` is counted exactly, by senders and by receivers, both
/// on one thread and on two threads at once. A second run is traced, and its trace must add up to the same.
pub fn assert_random_programs_are_counted(sandbox: &Sandbox, ranks: u32, seeds: Range<u32>) {
    sandbox.make_exclusive();
    sandbox.compile("random_program.c", "-pthread");
    for threads in [1, 2] {
        let program = format!("./random_program {} {} {threads}", seeds.start, seeds.len() / threads);
        let truth = sandbox.record(ranks, &program).clean().stdout;
        let expected = |kind: &str| -> Matrix {
            let rows = truth.lines().filter_map(|line| line.strip_prefix(kind));
            let rows =
                rows.map(|row| Vec::from_iter(row.split_whitespace().map(|it| it.parse::<u64>().unwrap())));
            rows.map(|row| ((row[0] as u32, row[1] as u32), (row[2], row[3]))).collect()
        };
        assert!(expected("p2p").len() >= ranks as usize, "{program}");
        assert_eq!(sandbox.matrix("out", "p2p"), expected("p2p"), "{program}");
        assert_eq!(sandbox.received("out"), expected("p2p"), "{program}");
        assert_eq!(sandbox.matrix("out", "collective"), expected("collective"), "{program}");

        sandbox
            .run(&format!(
                "mpirun -n {ranks} rankscope run --display none -o traced --trace-time 0.. -- {program}"
            ))
            .clean();
        assert_eq!(sandbox.matrix("traced", "p2p"), expected("p2p"), "{program}");
        sandbox.assert_trace_adds_up("traced");
    }
}
