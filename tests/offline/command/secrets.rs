//! A recording whose command line holds a secret is masked as it is read. The made-up secret starts with
//! "hush".

use rankscope_model::record::{Metadata, Record};
use rankscope_tests::scenarios::assert_no_command_shows_a_secret;
use rankscope_tests::{Sandbox, Synthetic, write_recording};
use serde_json::json;

#[test]
fn secrets_in_a_recording_are_masked_as_it_is_read() {
    let sandbox = Sandbox::offline();
    let run =
        Synthetic { grid: [2, 1, 1], ranks_per_node: 2, patches: [1, 1], frames: 8, steps_per_frame: 1 };
    let mut records: Vec<_> = run.records().collect();
    let Record::Launch(launch) = &mut records[0] else { panic!("a recording starts with its launch") };
    launch.command = ["solver", "--token", "hush1"].map(String::from).into();
    records.insert(1, Record::Metadata(Metadata { rank: 0, key: "argv[2]".into(), value: "hush1".into() }));
    write_recording(&sandbox.path("out"), records);

    assert_no_command_shows_a_secret(&sandbox);
    let report = sandbox.report("out");
    assert_eq!(report["command"], json!(["solver", "--token", "***"]));
    assert_eq!(report["metadata"], json!({"argv[2]": "***"}));
}
