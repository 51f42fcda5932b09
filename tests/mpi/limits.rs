//! The documented limits on what a program records. Reaching a limit loses nothing, and exceeding it by one
//! gives one warning. The jobs are the cases of `programs/limits.c`.

use rankscope_tests::{LINK, Matrix, Mpi, Sandbox};
use serde_json::Value;

/// Returns the number of entries of an object, the bytes of a string, or the value of a number.
fn size(value: &Value) -> Option<u64> {
    let length = value.as_object().map(|object| object.len()).or(value.as_str().map(str::len));
    length.map(|length| length as u64).or(value.as_u64())
}

#[test]
fn the_limits_of_the_hooks_are_exact() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("limits.c", LINK);
    let unit = format!("/per_rank/1/metrics/{}/unit", "0".repeat(1024));
    for (case, pointer, [at_the_limit, past_it], warning) in [
        ("names", &*unit, [1024; 2], "the limit of 1024 bytes"),
        ("nesting", "/per_rank/1/tasks", [128; 2], "more than 128 deep"),
        ("tasks", "/per_rank/1/tasks", [10_000, 10_001], "more than 10000 tasks"),
        ("metrics", "/per_rank/1/metrics", [10_000; 2], "more than 10000 metrics"),
        ("patches", "/per_rank/1/patches", [100_000; 2], "only the first 100000"),
        ("metadata_keys", "/metadata", [1024; 2], "more than 1024 metadata keys"),
        ("metadata_values", "/metadata/key", [16_384; 2], "the limit of 16384 bytes"),
    ] {
        sandbox.record(2, &format!("./limits {case} 0")).clean();
        assert_eq!(sandbox.report("out").pointer(pointer).and_then(size), Some(at_the_limit), "{case}");
        sandbox
            .run("rankscope report out && rankscope snapshot out -o out.png --graphics cpu --size 640x360")
            .clean();
        sandbox.record(2, &format!("./limits {case} 1")).ok().printed_once(warning);
        assert_eq!(sandbox.report("out").pointer(pointer).and_then(size), Some(past_it), "{case}");
    }
}

#[test]
fn the_limit_on_communicators_is_exact() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("limits.c", LINK);
    sandbox.record(8, "./limits communicators 1").ok().printed_once("more than 10000 communicators");
    assert_eq!(sandbox.report("out")["per_rank"][0]["mpi"]["MPI_Bcast"]["bytes"], 4 * 10_001);
    let pairs: Matrix = (1..8).map(|rank| ((0, rank), (10_000, 4 * 10_000))).collect();
    assert_eq!(sandbox.matrix("out", "collective"), pairs);
}
