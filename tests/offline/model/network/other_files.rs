//! Tests of the readers of Slurm's `topology.yaml` and of the output of `ibnetdiscover`.

use crate::model::network::conf::LEAVES;
use crate::model::network::{assert_reads, assert_refused};

pub(crate) const YAML: &str = "\
# Two views of one cluster
---
- topology: none
  flat: true
- topology: racks
  block:
    block_sizes: [2]
    blocks:
      - {block: r1, nodes: &first 'a[1-2]'}
- topology: fabric
  cluster_default: true
  tree:
    switches:
      - switch: top
        children: s[0-1]
      - switch: s0
        nodes: *first
      - switch: s1
        nodes:
          - b1
          - b2
";

#[test]
fn yaml_gives_its_default_topology_or_else_the_first_that_groups_hosts() {
    assert_reads(YAML, &LEAVES);
    assert_reads(&format!("\u{feff}{}", YAML.replace('\n', "\r\n")), &LEAVES);
    assert_reads(&YAML.replace("default: true", "default: false"), &["r1: a1 a2"]);
    assert_reads("- torus3d: {toruses: [{name: pod, regions: [{nodes: a}, {nodes: b}]}]}", &["pod: a b"]);
}

#[test]
fn faults_in_yaml_are_named_with_their_line() {
    assert_refused(&YAML.replace("s[0-1]", "s[1-0]"), "t: line 15: ", "in reverse");
    assert_refused(&YAML.replace("s[0-1]", "s[0-2]"), "t: line 14: ", "'s2' is not defined");
    assert_refused(&YAML.replace("switch: s1", "name: s1"), "t: line 18: ", "lacks 'switch: NAME'");
    assert_refused(&YAML.replace("*first", "*absent"), "t: line 17: ", "anchor");
    assert_refused("- topology: none\n  flat: true", "t: ", "none of its topologies");
    assert_refused(&"- ".repeat(100_000), "t: line 1: ", "too deeply");
    let doubling: String = (1..30).map(|at| format!("- &a{at} [*a{0}, *a{0}]\n", at - 1)).collect();
    assert_refused(&format!("- &a0 x\n{doubling}"), "t: line ", "limit");
}

/// This network has two spines, one with a host of its own, over two leaves with hosts and one without.
pub(crate) const CABLES: &str = r#"#
# Topology file: made up
#
vendid=0x2c9
switchguid=0x1(1)
Switch	40 "S-01"		# "MF0;leaf1:MQM8700/U1" enhanced port 0 lid 1 lmc 0
[1]	"H-a1"[1](a1) 		# "a1 mlx5_0" lid 11 4xHDR
[2]	"H-a2"[1](a2) 		# "a2 HCA-1" lid 12 4xHDR
[3]	"H-a3"[1](a3) 		# "a2 HCA-2" lid 13 4xHDR
[21]	"S-04"[1]		# "MF0;spine1:MQM8700/U1" lid 4 4xHDR
[22]	"S-05"[1]		# "MF0;spine2:MQM8700/U1" lid 5 4xHDR
[41]	"H-f1"[1](f1) 		# "Mellanox Technologies Aggregation Node" lid 21 4xHDR

Switch	40 "S-02"		# "Quantum Mellanox Technologies" base port 0 lid 2 lmc 0
[1]	"H-b1"[1](b1) 		# "b1 mlx5_0" lid 14 4xHDR
[2]	"H-b2"[1](b2) 		# "b2 mlx5_0" lid 15 4xHDR
[3]	"H-b3"[1](b3) 		# "MT4123 ConnectX6   Mellanox Technologies" lid 16 4xHDR
[21]	"S-04"[2]		# "MF0;spine1:MQM8700/U1" lid 4 4xHDR
[22]	"S-05"[2]		# "MF0;spine2:MQM8700/U1" lid 5 4xHDR

Switch	40 "S-03"		# "Quantum Mellanox Technologies" base port 0 lid 3 lmc 0
[21]	"S-04"[3]		# "MF0;spine1:MQM8700/U1" lid 4 4xHDR
[22]	"S-05"[3]		# "MF0;spine2:MQM8700/U1" lid 5 4xHDR

Switch	40 "S-04"		# "MF0;spine1:MQM8700/U1" enhanced port 0 lid 4 lmc 0
[1]	"S-01"[21]		# "MF0;leaf1:MQM8700/U1" lid 1 4xHDR
[9]	"H-c1"[1](c1) 		# "storage mlx5_0" lid 17 4xHDR

Switch	40 "S-05"		# "MF0;spine2:MQM8700/U1" enhanced port 0 lid 5 lmc 0
[1]	"S-01"[22]		# "MF0;leaf1:MQM8700/U1" lid 1 4xHDR

caguid=0xa1
Ca	1 "H-a1"		# "a1 mlx5_0"
[1](a1) 	"S-01"[1]		# lid 11 lmc 0 "MF0;leaf1:MQM8700/U1" lid 1 4xHDR
"#;

#[test]
fn cables_give_levels_and_only_named_adapters_are_hosts() {
    let expected = ["spine[1-2]: storage", "spine[1-2]/S-02: b1 b2", "spine[1-2]/leaf1: a1 a2"];
    assert_reads(CABLES, &expected);
    assert_reads(
        &format!("ibwarn: [1] a port did not answer\r\n{}", CABLES.replace('\n', "\r\n")),
        &expected,
    );
    assert_refused(CABLES.split_once("\n\n").unwrap().0, "t: line 10: ", "'S-04' has no record");
}

#[test]
fn yaml_that_was_copied_from_a_web_page_is_read_despite_its_no_break_spaces() {
    let yaml = "- topology: a\n  tree:\n    switches:\n      - switch: s0\n        nodes: n[1-2]\n";
    assert_reads(&yaml.replace(' ', "\u{a0}"), &["s0: n1 n2"]);
}
