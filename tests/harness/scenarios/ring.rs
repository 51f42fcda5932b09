//! A ring of many ranks on simulated nodes, whose records pass through other ranks on their way to rank 0.

use crate::report::per_rank;
use crate::sandbox::{LINK, Matrix, Mpi, Sandbox};

/// Records `stepping_ring.c` on `ranks` ranks, and asserts its steps, hosts and traffic matrix.
pub fn assert_ring_on_eight_nodes_is_counted(ranks: u32) {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    let launch = sandbox.simulated_nodes(8, ranks as usize / 8);
    sandbox.compile("stepping_ring.c", LINK);
    sandbox.run(&format!("mpirun {launch} rankscope run --display none -o out -- ./stepping_ring")).clean();

    let report = sandbox.report("out");
    assert_eq!(report["complete"], true);
    assert_eq!(per_rank(&report, "/steps"), vec![10; ranks as usize]);
    let hosts: Vec<_> = (0..ranks).map(|rank| format!("node{:02}", 1 + 8 * rank / ranks)).collect();
    assert_eq!(per_rank(&report, "/host"), hosts);
    assert_eq!(report["nodes"].as_array().unwrap().len(), 8);
    let ring: Matrix =
        (0..ranks).map(|rank| ((rank, (rank + 1) % ranks), (10, 10 * u64::from(rank + 1)))).collect();
    assert_eq!(sandbox.matrix("out", "p2p"), ring);
    assert_eq!(sandbox.received("out"), ring);
}
