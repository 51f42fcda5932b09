//! A collector that is one file (`tests/fixtures/in-process/src/bin/with-collector/particles.rs`) reaches every
//! output, although no reader has code for it.

use std::collections::BTreeMap;

use rankscope_tests::{Mpi, Picture, Sandbox};
use serde_json::json;

#[test]
fn a_new_collectors_table_is_recorded_reported_exported_offered_and_painted_in_all_three_panes() {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox.run("RANKSCOPE_OUTPUT=out RANKSCOPE_DISPLAY=none mpirun -n 2 $BUILT/with-collector").clean();

    let report = sandbox.run("rankscope report out").clean().stdout;
    let lines = report.lines().skip_while(|line| !line.contains("species")).take(3);
    assert_eq!(
        Vec::from_iter(lines.map(|line| Vec::from_iter(line.split_whitespace()).join(" "))),
        ["particles patch species pushed energy", "rank 1 3 electron 80 3 J", "rank 1 2 electron 60 2 J"]
    );

    let row = json!({"patch": "3", "species": "electron", "pushed": 80, "energy": 3.0});
    assert_eq!(sandbox.report("out")["per_rank"][1]["tables"]["particles"][1], row);

    for format in ["metrics-csv", "tables-csv"] {
        let mut pushed: BTreeMap<u64, u64> = BTreeMap::new();
        for row in sandbox.run(&format!("rankscope export out --format {format}")).clean().stdout.lines() {
            if let [.., "table", patch, "particles; species=electron", "pushed", count, ""] =
                row.split(',').collect::<Vec<_>>()[..]
            {
                *pushed.entry(patch.parse().unwrap()).or_default() += count.parse::<u64>().unwrap();
            }
        }
        assert_eq!(pushed, [(0, 20), (1, 40), (2, 60), (3, 80)].into(), "{format}");
    }

    sandbox
        .run("rankscope snapshot out -o x.png --colour-by x")
        .printed_once("particles energy, particles pushed");
    sandbox.run("rankscope snapshot out -o pushed.png --colour-by 'particles pushed'").clean();
    let picture = Picture::open(sandbox.path("pushed.png"));
    // Each patch has its own value. It is sampled low, clear of the owners' labels. A colour gives a value to
    // about 1%, so values are compared in tens of particles.
    let field = picture.cell_area(Picture::APPLICATION).unwrap();
    let shades = [0.1, 0.35, 0.6, 0.85].map(|across| picture.shade(field.at(across, 0.9)).unwrap());
    assert_eq!(shades.map(|shade| (8.0 * shade / shades[3]).round()), [2.0, 4.0, 6.0, 8.0]);
    // The cores, and the margins of the matrix, have the ranks' sums.
    for pane in [Picture::MACHINE, Picture::COMMUNICATION] {
        let [low, high] = picture.commonest_shades(pane);
        assert_eq!((14.0 * low / high).round(), 6.0, "pane {pane}");
    }
}
