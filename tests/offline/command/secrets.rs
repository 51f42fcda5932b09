//! x

use std::io::Write;

use rankscope_format::Segment;
use rankscope_model::record::{Metadata, Record};
use rankscope_tests::scenarios::assert_no_command_shows_a_secret;
use rankscope_tests::{Sandbox, Synthetic};
use serde_json::json;

#[test]
fn the_secrets_in_an_older_recording_are_masked_as_it_is_read() {
    let sandbox = Sandbox::offline();
    let run =
        Synthetic { grid: [2, 1, 1], ranks_per_node: 2, patches: [1, 1], frames: 8, steps_per_frame: 1 };
    let mut messages: Vec<_> = run.records().collect();
    let Record::Launch(launch) = &mut messages[0] else { panic!("a recording starts with its launch") };
    launch.command = ["solver", "--token", "hush1"].map(String::from).into();
    messages.insert(1, Record::Metadata(Metadata { rank: 0, key: "argv[2]".into(), value: "hush1".into() }));
    let mut bytes = Vec::new();
    messages.iter().for_each(|message| rankscope_format::encode(message, &mut bytes).unwrap());
    Segment::claim(&sandbox.path("out")).unwrap().1.write_all(&bytes).unwrap();

    assert_no_command_shows_a_secret(&sandbox);
    let report = sandbox.report("out");
    assert_eq!(report["command"], json!(["solver", "--token", "***"]));
    assert_eq!(report["metadata"], json!({"argv[2]": "***"}));
}
