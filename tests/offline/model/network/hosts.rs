//! Tests of parsing `SLURM_TOPOLOGY_ADDR`, and of matching a job's nodes to the hosts in a topology file.

use rankscope_analysis::fabric::Fabric;
use rankscope_model::machine::{NodeDevices, Placement, SlurmName};
use rankscope_model::record::Record;
use rankscope_store::run::Run;
use rankscope_topology::SlurmAddress;

use crate::model::network::read;

#[test]
fn an_address_splits_into_its_switches_and_its_node() {
    let two = "switch.switch.node";
    for (address, pattern, host, expected) in [
        ("top.s0.n1", two, "n1.example.org", "top/s0 n1"),
        ("top.s0.n1", "", "other", "top/s0 n1"),
        ("n1.example.org", "node", "other", " n1.example.org"),
        ("top.s0.n1.example.org", two, "N1", "top/s0 n1.example.org"),
        ("sw.2.1.sw.1.10.n1", two, "n1", "sw.2.1/sw.1.10 n1"),
        ("core.leaf.1.[1-2].n1", two, "n1", "core/leaf.1.[1-2] n1"),
        ("top.dc.leaf.dc.n1", two, "n1", "top.dc/leaf.dc n1"),
        ("top.leaf.row.east.n1", two, "n1", "top.leaf.row.east n1"),
        ("spine[1-4]..s0.n1", "switch.switch.switch.node", "n1", "spine[1-4]/s0 n1"),
        ("rack.a.n1", "block.node", "n1", "rack.a n1"),
        ("pod:0:1:2.n1", "torus:x:y:z.node", "n1", "pod n1"),
    ] {
        let variables = [("SLURM_TOPOLOGY_ADDR", address), ("SLURM_TOPOLOGY_ADDR_PATTERN", pattern)];
        let variable =
            |name: &str| variables.iter().find(|entry| entry.0 == name).map(|entry| entry.1.into());
        let SlurmAddress { switches, node } = SlurmAddress::from_variables(host, variable).unwrap();
        assert_eq!(format!("{} {node}", switches.join("/")), expected);
    }
    assert_eq!(SlurmAddress::from_variables("n1", |_| None), None);
}

/// Returns each node's path of switches (`-` if it has none), and the hosts in `file` that the job does not use. A
/// node is given as its host name and its Slurm name. If it has a Slurm name, its variables also put it under the
/// switch `from-slurm`.
fn fabric(nodes: &[(&str, &str)], file: &str) -> (Vec<String>, Vec<String>) {
    let mut run = Run::default();
    for (leader, &(host, name)) in (0..).zip(nodes) {
        run.apply(Record::Placement(Placement {
            rank: leader,
            node: leader,
            host: host.into(),
            ..Placement::default()
        }));
        if !name.is_empty() {
            run.apply(Record::SlurmName(SlurmName { leader, name: name.into() }));
            run.apply(Record::NodeDevices(NodeDevices {
                leader,
                switches: vec!["from-slurm".into()],
                gpus: vec![],
            }));
        }
    }
    run.network_override = read(file).ok();
    let Fabric { paths, idle } = Fabric::new(&run);
    let path = |leader| paths.get(&leader).map_or("-".into(), |path| path.join("/"));
    ((0..nodes.len() as u32).map(path).collect(), idle.into_values().flatten().collect())
}

#[test]
fn hosts_match_by_slurms_name_in_any_case_and_with_or_without_their_domain() {
    let file = "SwitchName=s Nodes=n[1-2],n3.example.org,gpu-1,twin.a,twin.b,10,idle";
    let nodes = [
        ("N1", ""),
        ("n2.example.org", ""),
        ("n3", ""),
        ("ip-7", "gpu-1"),
        ("twin", ""),
        ("10.0.0.1", ""),
        ("x", "x"),
    ];
    let (paths, idle) = fabric(&nodes, file);
    assert_eq!(paths, ["s", "s", "s", "s", "-", "-", "from-slurm"]);
    assert_eq!(idle, ["twin.a", "twin.b", "10", "idle"]);
}

#[test]
fn variables_that_a_launcher_copied_to_other_nodes_are_ignored() {
    assert_eq!(fabric(&[("n2", "n1"), ("n1.example.org", "n1")], "").0, ["-", "from-slurm"]);
    let file = "SwitchName=s1 Nodes=n1\nSwitchName=s2 Nodes=n2";
    assert_eq!(fabric(&[("n1", "n1"), ("n2", "n1")], file).0, ["s1", "s2"]);
}
