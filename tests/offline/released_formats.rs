//! Opens the stored samples of each released format version. Every later release must read them whole, with the figures
//! that were reported when they were made.

use rankscope_tests::{Picture, Sandbox, source};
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
    for name in
        ["v3-deadlock", "v3-heat", "v3-hooks", "v3-lammps", "v3-restarts", "v3-steering", "v3-threads"]
    {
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
        // These two programs send no message, so their Communication panes are empty.
        if ["v3-steering", "v3-threads"].contains(&name) {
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
