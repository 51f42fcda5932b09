//! The documented limits on the size of an image and of a record, and the command under a limit on its
//! memory.

use rankscope_format::RecordError;
use rankscope_model::limits::RECORD_BYTES;
use rankscope_model::record::{Metadata, Record};
use rankscope_tests::scenarios::least_address_space;
use rankscope_tests::{Sandbox, Synthetic, source};

#[test]
fn the_limits_on_an_image_are_exact() {
    let sandbox = Sandbox::offline();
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
        assert_eq!(snapshot(size).printed_once("640x360 to 8192x8192").code, 2);
    }
}

#[test]
fn the_limit_on_a_record_is_exact() {
    // The rank, the key and the two lengths take seven bytes.
    let with_size =
        |bytes: usize| Record::Metadata(Metadata { rank: 0, key: "".into(), value: "x".repeat(bytes - 7) });
    let mut record = Vec::new();
    assert_eq!(
        rankscope_format::encode(&with_size(RECORD_BYTES + 1), &mut record),
        Err(RecordError::TooLarge)
    );
    let largest = with_size(RECORD_BYTES);
    rankscope_format::encode(&largest, &mut record).unwrap();
    assert!(rankscope_format::decode(&mut &record[..]) == Ok(Some(largest)));
    record[6] += 1;
    assert_eq!(rankscope_format::decode(&mut &record[..]).err(), Some(RecordError::TooLarge));
}

#[test]
fn a_low_memory_limit_gives_the_result_or_one_line_and_never_an_abort() {
    let sandbox = Sandbox::offline();
    Synthetic { grid: [8, 8, 8], ranks_per_node: 64, frames: 4, patches: [1, 1], steps_per_frame: 1 }
        .write(&sandbox.path("out"));
    let least = least_address_space(&sandbox);
    for command in ["report out", "snapshot out --graphics cpu -o a.png"] {
        let codes = [0, 1, 2, 4, 8, 16, 1024].map(|spare_mib| {
            let limit = least + (spare_mib << 10);
            let job = sandbox.run(&format!("ulimit -c 0 -v {limit}; exec rankscope {command}"));
            if job.code == 0 {
                return job.clean().code;
            }
            assert_eq!((job.code, job.stderr.lines().count()), (2, 1), "{}", job.stderr);
            job.printed_once(&format!("`ulimit -v` allows {limit} KiB")).code
        });
        assert_eq!([codes[0], codes[6]], [2, 0], "{command}");
    }
}

#[test]
fn a_record_that_claims_a_huge_size_is_refused_in_little_memory() {
    let sandbox = Sandbox::offline();
    let limit = least_address_space(&sandbox) + (48 << 10);
    let checked = |kind: u16, payload: &[u8]| {
        let rest = [&kind.to_le_bytes()[..], &(payload.len() as u32).to_le_bytes(), payload].concat();
        [&crc32fast::hash(&rest).to_le_bytes()[..], &rest].concat()
    };
    let huge = 250_000_000_u32.to_le_bytes();
    for (record, cause) in [
        ([&[0, 0, 0, 0, 31, 0][..], &[255; 4]].concat(), "is larger than the limit of 256 MiB"),
        ([&[0, 0, 0, 0, 31, 0][..], &huge].concat(), "is cut short"),
        // These claim a huge size for a batch's tables, for its list of frames, and for a metadata key.
        (checked(31, &[&[0; 4][..], &huge, &[0]].concat()), "is malformed"),
        (checked(31, &[0, 0, 0, 255, 255, 255, 127]), "is larger than the limit of 256 MiB"),
        (checked(6, &[&[0, 252][..], &huge].concat()), "is malformed"),
    ] {
        let stored =
            std::fs::read(source("tests/fixtures/recordings/v4-collector/segment-001.rankscope")).unwrap();
        std::fs::write(sandbox.path("segment-001.rankscope"), [stored, record].concat()).unwrap();
        let report =
            sandbox.run(&format!("ulimit -c 0 -v {limit}; exec rankscope report .")).ok().printed_once(cause);
        assert!(report.stdout.starts_with("with-collector: 2 ranks"));
    }
}
