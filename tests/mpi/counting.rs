//! Traffic that profilers tend to miscount. Each test records the case of the same name in
//! `programs/counting.c`, and asserts its messages and bytes.

use rankscope_tests::{Matrix, Mpi, Sandbox, per_rank};
use serde_json::json;

on_both_mpis!(
    reused_handles,
    shuffled_ranks,
    freed_while_pending,
    intercommunicator,
    ignored_arguments,
    gigabytes,
    any_source,
    proc_null,
    shared_request_handle,
    persistent,
    failed_and_cancelled,
    threads,
    wildcards,
    pcontrol,
);

/// Records a case, and asserts its point-to-point matrix as the senders and as the receivers counted it.
#[track_caller]
fn assert_sends(sandbox: &Sandbox, case: &str, ranks: u32, expected: impl Into<Matrix>) {
    sandbox.compile("counting.c", "-pthread");
    sandbox.record(ranks, &format!("./counting {case}")).clean();
    let expected = expected.into();
    assert_eq!(sandbox.matrix("out", "p2p"), expected);
    assert_eq!(sandbox.received("out"), expected);
}

fn reused_handles(sandbox: &Sandbox) {
    assert_sends(sandbox, "reused_handles", 4, [((3, 2), (2, 12)), ((0, 1), (1, 7))]);
}

fn shuffled_ranks(sandbox: &Sandbox) {
    let ring = [(0, 2), (2, 4), (4, 3), (3, 1), (1, 0)];
    assert_sends(sandbox, "shuffled_ranks", 5, ring.map(|pair| (pair, (1, 1 + u64::from(pair.0)))));
}

fn freed_while_pending(sandbox: &Sandbox) {
    assert_sends(sandbox, "freed_while_pending", 2, [((1, 0), (1, 16))]);
}

fn intercommunicator(sandbox: &Sandbox) {
    assert_sends(sandbox, "intercommunicator", 4, [((0, 2), (1, 11))]);
    let rooted_at_1 = [((1, 2), (1, 6)), ((1, 3), (1, 6)), ((2, 1), (1, 4)), ((3, 1), (1, 4))];
    assert_eq!(sandbox.matrix("out", "collective"), rooted_at_1.into());
}

/// This runs on Open MPI only, since Debian's MPICH is built on UCX, which cannot spawn.
#[test]
fn a_spawned_peer_is_external() {
    let sandbox = Sandbox::new(Mpi::Open);
    assert_sends(&sandbox, "spawn", 2, []);
    assert_eq!(per_rank(&sandbox.report("out"), "/sent/bytes"), [0, 13]);
    assert_eq!(sandbox.list("out").len(), 1);
}

fn ignored_arguments(sandbox: &Sandbox) {
    assert_sends(sandbox, "ignored_arguments", 4, []);
    let matrix = sandbox.matrix("out", "collective");
    assert_eq!([matrix[&(1, 2)], matrix[&(0, 2)], matrix[&(2, 0)]], [(2, 8), (3, 12), (4, 16)]);
}

fn gigabytes(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    // Only MPICH has the large-count calls of MPI 4.
    let messages = if sandbox.mpi == Mpi::Mpich { 2 } else { 1 };
    assert_sends(sandbox, "gigabytes", 2, [((0, 1), (messages, messages * (3 << 30)))]);
}

fn any_source(sandbox: &Sandbox) {
    assert_sends(sandbox, "any_source", 4, [((2, 0), (1, 10))]);
    let receive = &sandbox.report("out")["per_rank"][0]["mpi"]["MPI_Irecv"];
    assert_eq!(
        [&receive["calls"], &receive["bytes"], &receive["sizes"]],
        [&json!(1), &json!(10), &json!({"8": 1})]
    );
}

fn proc_null(sandbox: &Sandbox) {
    assert_sends(sandbox, "proc_null", 2, []);
    assert_eq!(per_rank(&sandbox.report("out"), "/mpi/MPI_Sendrecv/bytes"), [0, 0]);
}

fn shared_request_handle(sandbox: &Sandbox) {
    assert_sends(sandbox, "shared_request_handle", 2, [((0, 1), (2, 3))]);
}

fn persistent(sandbox: &Sandbox) {
    assert_sends(sandbox, "persistent", 2, [((0, 1), (5, 80))]);
}

fn failed_and_cancelled(sandbox: &Sandbox) {
    assert_sends(sandbox, "failed_and_cancelled", 2, []);
}

fn threads(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    assert_sends(sandbox, "threads", 2, [((0, 1), (80_000, 320_000))]);
    assert_eq!(per_rank(&sandbox.report("out"), "/mpi/MPI_Waitall/calls"), [800, 800]);
}

fn wildcards(sandbox: &Sandbox) {
    assert_sends(sandbox, "wildcards", 4, [((1, 0), (1, 3))]);
}

fn pcontrol(sandbox: &Sandbox) {
    assert_sends(sandbox, "pcontrol", 2, [((0, 1), (2, 101))]);
    assert!(sandbox.report("out")["per_rank"][0]["mpi"]["MPI_Barrier"].is_null());
}
