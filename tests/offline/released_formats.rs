//! Opens the stored samples of each released format version. Every later release must read them whole, with the figures
//! that were reported when they were made.

use rankscope_tests::{Picture, Sandbox, per_rank, source};
use serde_json::Value;

/// Asserts that every field of `old` is in `new` with the same value. `new` may have more fields.
fn assert_kept(old: &Value, new: &Value, at: &str) {
    match old {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, old)| assert_kept(old, &new[key], &format!("{at}/{key}")))
        }
        Value::Array(items) => {
            assert_eq!(Some(items.len()), new.as_array().map(Vec::len), "{at}");
            items
                .iter()
                .enumerate()
                .for_each(|(index, old)| assert_kept(old, &new[index], &format!("{at}/{index}")));
        }
        _ => assert_eq!(old, new, "{at}"),
    }
}

#[test]
fn every_kept_recording_gives_its_report_its_matrix_and_a_picture() {
    let sandbox = Sandbox::offline();
    let version_3 = ["deadlock", "heat", "hooks", "lammps", "long", "restarts", "steering", "threads"];
    let names = version_3.map(|name| format!("v3-{name}")).into_iter();
    for name in names.chain(["v4-collector", "v4-long", "v4-sampled", "v4-traced"].map(String::from)) {
        let name = name.as_str();
        let folder = source("tests/fixtures/recordings").join(name);
        let expected: Value =
            serde_json::from_slice(&std::fs::read(folder.join("report.json")).unwrap()).unwrap();
        let folder = folder.display();
        assert_kept(&expected, &sandbox.report(&folder.to_string()), name);
        let export = sandbox
            .run(&format!("rankscope export {folder} --format matrix-csv | diff - {folder}/matrix.csv"));
        if expected["complete"] == true {
            export.clean()
        } else {
            export.ok().printed_once("is incomplete")
        };
        sandbox.run(&format!("rankscope snapshot {folder} -o kept.png")).clean();
        let picture = Picture::open(sandbox.path("kept.png"));
        // These programs send no message, so their Communication panes are empty.
        if ["v3-steering", "v3-threads", "v4-traced"].contains(&name) {
            assert!(
                [Picture::MACHINE, Picture::APPLICATION]
                    .iter()
                    .all(|&pane| picture.cell_area(pane).is_some())
            );
        } else {
            assert!(picture.has_three_filled_panes(), "{name}");
        }
    }
}

/// The first launch of each of these jobs was compacted and steered, and ended in a deadlock.
#[test]
fn compacted_and_restarted_jobs_give_their_figures_and_their_files_are_left_as_they_are() {
    let sandbox = Sandbox::offline();
    for name in ["v3-long", "v4-long"] {
        let folder = source("tests/fixtures/recordings").join(name);
        sandbox.run(&format!("cp -r {} .", folder.display())).ok();
        for (file, flags) in [
            ("first", "--segments 1"),
            ("steps", "--segments 1 --steps 600..2900"),
            ("joined", "--segments all"),
        ] {
            let expected = std::fs::read(folder.join(format!("report-{file}.json"))).unwrap();
            let expected: Value = serde_json::from_slice(&expected).unwrap();
            assert_kept(&expected, &sandbox.report(&format!("{name} {flags}")), &format!("{name} {flags}"));
        }
        let vtk = format!("rankscope export {name} --segments all --format vtk");
        sandbox.run(&format!("{vtk} | diff - {name}/patches.vtu; diff -r {name} {}", folder.display())).ok();
    }
}

#[test]
fn a_folder_may_hold_a_launch_of_each_version() {
    let sandbox = Sandbox::offline();
    let stored = "$SOURCE/tests/fixtures/recordings";
    sandbox
        .run(&format!("mkdir out; cp {stored}/v3-long/segment-001.* {stored}/v4-long/segment-002.* out"))
        .ok();
    assert_eq!(sandbox.report("out --segments 1"), sandbox.report(&format!("{stored}/v3-long --segments 1")));
    assert_eq!(sandbox.report("out"), sandbox.report(&format!("{stored}/v4-long")));
    // The second launch runs steps 2951 to 3200, so it replaces the end of the first.
    let joined = sandbox.report("out --segments all");
    for pointer in ["/steps", "/sent/messages", "/tasks/help/calls"] {
        assert_eq!(per_rank(&joined, pointer), [3200; 2], "{pointer}");
    }
}
