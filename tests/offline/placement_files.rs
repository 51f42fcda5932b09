//! Exports the advised placement of a generated run as files for launchers, after editing the run's records.

use rankscope_format::Segment;
use rankscope_model::machine::{Cpus, SlurmName};
use rankscope_model::record::Record;
use rankscope_tests::{Sandbox, Synthetic};

#[test]
fn the_files_use_the_launchers_own_numbers_and_names_or_are_refused() {
    const RING: Synthetic =
        Synthetic { grid: [8, 1, 1], ranks_per_node: 4, patches: [1, 1], frames: 2, steps_per_frame: 1 };
    let sandbox = Sandbox::offline();
    let export = |format: &str, change: fn(&mut Record)| {
        let mut bytes = Vec::new();
        for mut record in RING.records() {
            change(&mut record);
            rankscope_format::encode(&record, &mut bytes).unwrap();
        }
        std::io::Write::write_all(&mut Segment::claim(&sandbox.path("out")).unwrap().1, &bytes).unwrap();
        sandbox.run(&format!(
            "echo kept > file; rankscope export out --format {format} -o file || true; cat file"
        ))
    };
    let confined = export("rankfile", |record| match record {
        Record::Node(node) => node.allowed = Cpus(vec![2, 3]),
        Record::Placement(place) => place.cpus = Cpus((2 + place.rank % 2..4).collect()),
        _ => {}
    });
    assert!(confined.clean().stdout.ends_with("rank 6=node001 slot=0-1\nrank 7=node001 slot=1\n"));
    let renamed = export("slurm-hosts", |record| {
        if matches!(record, Record::NodeDevices(node) if node.leader == 4) {
            *record = Record::SlurmName(SlurmName { leader: 4, name: "nid2".into() });
        }
    });
    assert_eq!(renamed.clean().stdout, "node000\n".repeat(4) + &"nid2\n".repeat(4));

    let refused =
        |format, change, words| assert_eq!(export(format, change).printed_once(words).stdout, "kept\n");
    fn rename(record: &mut Record, name: &str) {
        if let Record::Placement(place) = record {
            place.host = name.into();
        }
    }
    refused("rankfile", |record| rename(record, "a slot=0\nrank 9=b"), "not a host name");
    refused("slurm-hosts", |record| rename(record, "twin"), "several nodes are called 'twin'");
    let grown = |record: &mut Record| {
        if let Record::Launch(launch) = record {
            launch.ranks = 9;
        }
    };
    refused("cray-order", grown, "has 8 ranks of 9");
}
