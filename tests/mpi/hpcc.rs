//! The HPC Challenge benchmarks, which use wildcards, cancelled receives, derived types and many
//! communicators.

use rankscope_tests::{Mpi, Sandbox};

#[test]
fn hpcc_passes_its_own_verification_and_every_byte_sent_is_received() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.run("cp $SOURCE/tests/fixtures/programs/hpccinf.txt .").ok();
    sandbox.record(4, "hpcc").clean();
    let results = std::fs::read_to_string(sandbox.path("hpccoutf.txt")).unwrap();
    assert!(
        results.contains("\nSuccess=1\n") && results.contains("PASSED") && !results.contains("FAILED"),
        "{results}"
    );
    let sent = sandbox.matrix("out", "p2p");
    assert!(sent.len() >= 12);
    assert_eq!(sandbox.received("out"), sent);
    // It is a suite of kernels, and has no main loop.
    assert!(sandbox.report("out")["steps_source"].is_null());
}
