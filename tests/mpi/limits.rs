//! The stated limits hold at their very edge, and one step past it costs one warning.

use rankscope_format::RecordError;
use rankscope_model::limits::RECORD_BYTES;
use rankscope_model::record::{Metadata, Record};
use rankscope_tests::{LINK, Matrix, Mpi, Sandbox};
use serde_json::Value;

/// How many entries an object has, or bytes a text, or else the number itself.
fn size(value: &Value) -> Option<u64> {
    let length = value.as_object().map(|object| object.len()).or(value.as_str().map(str::len));
    length.map(|length| length as u64).or(value.as_u64())
}

#[test]
fn of_the_hooks() {
    let sandbox = Sandbox::new(Mpi::Open);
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
        sandbox.record(2, &format!("./limits {case} 1")).ok().said_once(warning);
        assert_eq!(sandbox.report("out").pointer(pointer).and_then(size), Some(past_it), "{case}");
    }
}

#[test]
fn of_an_image() {
    let sandbox = Sandbox::new(Mpi::Open);
    let snapshot = |size: &str| {
        sandbox.run(&format!(
            "rankscope snapshot $SOURCE/tests/fixtures/recordings/v3-hooks -o x.png --graphics cpu --size {size}"
        ))
    };
    for [width, height] in [[640_u32, 360], [8192, 360], [640, 8192], [8192, 8192]] {
        snapshot(&format!("{width}x{height}")).clean();
        let header = &std::fs::read(sandbox.path("x.png")).unwrap()[16..24];
        assert_eq!(header, [width.to_be_bytes(), height.to_be_bytes()].concat());
    }
    for size in ["639x360", "640x359", "8193x8192", "8192x8193"] {
        assert_eq!(snapshot(size).said_once("640x360 to 8192x8192").code, 2);
    }
}

#[test]
fn of_a_record() {
    // The rank, the key and the two lengths take seven bytes.
    let of =
        |bytes: usize| Record::Metadata(Metadata { rank: 0, key: "".into(), value: "x".repeat(bytes - 7) });
    let mut record = Vec::new();
    assert_eq!(rankscope_format::encode(&of(RECORD_BYTES + 1), &mut record), Err(RecordError::TooLarge));
    let largest = of(RECORD_BYTES);
    rankscope_format::encode(&largest, &mut record).unwrap();
    assert!(rankscope_format::decode(&mut &record[..]) == Ok(Some(largest)));
    record[6] += 1;
    assert_eq!(rankscope_format::decode(&mut &record[..]).err(), Some(RecordError::TooLarge));
}

#[test]
fn of_communicators() {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox.compile("limits.c", LINK);
    sandbox.record(8, "./limits communicators 1").ok().said_once("more than 10000 communicators");
    assert_eq!(sandbox.report("out")["per_rank"][0]["mpi"]["MPI_Bcast"]["bytes"], 4 * 10_001);
    let pairs: Matrix = (1..8).map(|rank| ((0, rank), (10_000, 4 * 10_000))).collect();
    assert_eq!(sandbox.matrix("out", "collective"), pairs);
}
