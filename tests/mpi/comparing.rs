//! `rankscope compare` on real jobs, by the figures that are exact. Comparisons of times are tested on
//! generated recordings, in `offline/command/comparing.rs`.

use rankscope_tests::scenarios::record_paced;
use rankscope_tests::{Mpi, Sandbox};
use serde_json::{Value, json};

/// Returns the exit status and the output of `rankscope compare --json`.
fn compare(sandbox: &Sandbox, arguments: &str) -> (i32, Value) {
    let done = sandbox.run(&format!("rankscope compare --json {arguments}"));
    (done.code, serde_json::from_str(&done.stdout).unwrap_or_else(|_| panic!("{}", done.stderr)))
}

#[test]
fn gates_on_bytes_messages_and_calls_are_exact() {
    let sandbox = Sandbox::new(Mpi::Open);
    let runs = [
        ("base", "25 1 1 1000"),
        ("rerun", "25 1 1 1000"),
        ("slow", "25 5 5 1000"),
        ("lopsided", "25 5 1 1500"),
    ];
    record_paced(&sandbox, &runs.map(|(folder, arguments)| (folder, 2, arguments)));
    // Only the last run sends more bytes, and none sends more messages or makes more calls.
    for (figure, failed) in [("bytes", json!([3])), ("messages", json!([])), ("CALLS", json!([]))] {
        let (_, all) =
            compare(&sandbox, &format!("base slow rerun lopsided --fail-above 0 --fail-on {figure}"));
        assert_eq!(all["gate"]["failed"], failed, "{figure}");
    }
    assert_eq!(compare(&sandbox, "base lopsided --steps 5..20").1["runs"][1]["bytes"], 3000.0);
}
