//! Secrets in the command line stay in the rank. Every made-up secret here starts with "hush".

use std::io::Write;
use std::ops::ControlFlow;

use rankscope_format::Segment;
use rankscope_model::record::{Metadata, Record};
use rankscope_store::Reader;
use rankscope_tests::{LINK, Mpi, Sandbox, Synthetic};
use serde_json::json;

/// Writes every report and export of `out` to a file in `shown`, and searches those.
fn assert_no_command_shows_a_secret(sandbox: &Sandbox) {
    sandbox
        .run(
            "mkdir shown; rankscope report out >shown/text; rankscope report out --json >shown/json
             rankscope report out --watch --json >shown/watch; rankscope compare out out --json >shown/compare
             for it in metrics-csv perfetto; do rankscope export out --format $it -o shown/$it; done
             rankscope export out --format extrap --parameters ranks -o shown/extrap",
        )
        .clean();
    let search = sandbox.run("grep -rl hush shown");
    assert_eq!((search.code, &*search.stdout), (1, ""));
}

#[test]
fn no_recording_report_or_export_holds_the_secrets_of_any_rank() {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox.compile("repeats_arguments.c", &format!("{LINK} -ldl"));
    let rank = |number: u32| {
        format!(
            "-n 1 rankscope run --display none -o out -- ./repeats_arguments --password=hush{number}a \
             -var token hush{number}b https://me:hush{number}c@data.example/in --max-tokens 512"
        )
    };
    sandbox.run(&format!("mpirun {} : {}", rank(0), rank(1))).clean();

    let path = Segment::find(&sandbox.path("out"), None).unwrap().path();
    let mut decoded = String::new();
    let collect = |message| {
        decoded.push_str(&format!("{message:?}\n"));
        ControlFlow::Continue(())
    };
    Reader::new(path.clone()).poll(collect).unwrap();
    for content in [&*decoded, &String::from_utf8_lossy(&std::fs::read(path).unwrap())] {
        assert!(content.contains("--max-tokens") && !content.contains("hush"), "{content}");
    }
    assert_no_command_shows_a_secret(&sandbox);

    let report = sandbox.report("out");
    let line =
        "./repeats_arguments --password=*** -var token *** https://me:***@data.example/in --max-tokens 512";
    assert_eq!(report["command"], json!(Vec::from_iter(line.split(' '))));
    for key in ["before MPI", "command line"] {
        assert_eq!(report["metadata"][key], format!("{line} "));
    }
    assert_eq!([&report["metadata"]["argv[4]"], &report["metadata"]["argv[7]"]], ["***", "512"]);
    assert_eq!(crate::task_calls(&report, 1)["read ***"], 1);
}

#[test]
fn the_secrets_in_an_older_recording_are_masked_as_it_is_read() {
    let sandbox = Sandbox::new(Mpi::Open);
    let run = Synthetic { grid: [2, 1, 1], ranks_a_node: 2, patches: [1, 1], frames: 8, steps_a_frame: 1 };
    let mut messages: Vec<_> = run.messages().collect();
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
