//! Secrets in a command line are masked inside the rank, so that no file or output holds them. Every made-up
//! secret here starts with "hush".

use std::ops::ControlFlow;

use rankscope_format::Segment;
use rankscope_store::Reader;
use rankscope_tests::scenarios::assert_no_command_shows_a_secret;
use rankscope_tests::{LINK, Mpi, Sandbox};
use serde_json::json;

fn assert_holds_no_secret(sandbox: &Sandbox) {
    let path = Segment::find(&sandbox.path("out"), None).unwrap().path();
    let mut decoded = String::new();
    let collect = |record| {
        decoded.push_str(&format!("{record:?}\n"));
        ControlFlow::Continue(())
    };
    Reader::new(path.clone()).poll(collect).unwrap();
    for content in [&*decoded, &String::from_utf8_lossy(&std::fs::read(path).unwrap())] {
        assert!(content.contains("--max-tokens") && !content.contains("hush"), "{content}");
    }
    assert_no_command_shows_a_secret(sandbox);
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

    assert_holds_no_secret(&sandbox);

    let report = sandbox.report("out");
    let line =
        "./repeats_arguments --password=*** -var token *** https://me:***@data.example/in --max-tokens 512";
    assert_eq!(report["command"], json!(Vec::from_iter(line.split(' '))));
    for key in ["before MPI", "command line"] {
        assert_eq!(report["metadata"][key], format!("{line} "));
    }
    assert_eq!([&report["metadata"]["argv[4]"], &report["metadata"]["argv[7]"]], ["***", "512"]);
    assert_eq!(rankscope_tests::task_calls(&report, 1)["read ***"], 1);
}

#[test]
fn a_program_in_a_folder_that_is_named_after_a_secret_has_its_path_masked_and_keeps_its_names() {
    let sandbox = Sandbox::new(Mpi::Open);
    let programs = "$SOURCE/tests/fixtures/programs";
    let copy = format!("mkdir hush1a && cp {programs}/file_io.c {programs}/*.h hush1a");
    sandbox.run(&format!("{copy} && mpicc -g -pthread hush1a/file_io.c -o hush1a/file_io")).ok();
    sandbox.record(1, "hush1a/file_io polls --token hush1a --max-tokens 512").clean();
    assert_holds_no_secret(&sandbox);
    let report = sandbox.report("out");
    let site = report["call_sites"].as_array().unwrap().iter().find(|it| it["mpi"] == "MPI_Barrier").unwrap();
    assert_eq!(site["function"], "polls", "{site}");
    assert!(site["module"].as_str().unwrap().ends_with("/***/file_io"), "{site}");
    assert!(report["functions"].as_array().unwrap().iter().any(|it| it["name"] == "await_work"));
}
