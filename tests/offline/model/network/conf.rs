//! Tests of the reader of Slurm's `topology.conf`.

use std::path::Path;

use crate::model::network::{assert_reads, assert_refused, leaves, read, read_files};

pub(crate) const TREE: &str =
    "SwitchName=top Switches=s[0-1]\nSwitchName=s0 Nodes=a[1-2]\nSwitchName=s1 Nodes=b1,b2\n";
pub(crate) const LEAVES: [&str; 2] = ["top/s0: a1 a2", "top/s1: b1 b2"];

#[test]
fn every_spelling_gives_the_same_tree() {
    for text in [
        TREE.into(),
        TREE.replace("SwitchName", "SWITCHNAME").replace("Nodes", "nodes"),
        TREE.replace('=', " =\t"),
        TREE.replace("b1,b2", "\"b1, b2\"").replace("=top", "=\"top\""),
        TREE.replace('\n', " LinkSpeed=900 # Nodes=no \\\n\n  "),
        TREE.replace(' ', " \\  # goes on\n ").replace(',', ",\\\n"),
        TREE.replace(' ', " \\\n").replace('\n', "\r\n"),
        TREE.replace("Nodes=a", "Nodes=overruled Nodes+=a"),
        format!("\u{feff}{}", TREE.trim_end()),
        TREE.lines().rev().collect::<Vec<_>>().join("\r"),
    ] {
        assert_reads(&text, &LEAVES);
    }
    let latin1 = [b"# Z\xfcrich\n", TREE.as_bytes()].concat();
    assert_eq!(leaves(read_files(&[("t", &latin1)]).unwrap()), LEAVES);
}

#[test]
fn ranges_expand_as_in_slurm() {
    assert_reads(
        "SwitchName=s Nodes=b04-[09-10],n[9-10,003],x[1-2]-ib",
        &["s: b04-09 b04-10 n9 n10 n003 x1-ib x2-ib"],
    );
    let hosts = |list: &str| read(&format!("SwitchName=s Nodes={list}")).unwrap().switches.remove(0).hosts;
    let blades = hosts("rack[0-3]_blade[0-7]");
    assert_eq!((blades.len(), &*blades[1], &*blades[31]), (32, "rack0_blade1", "rack3_blade7"));
    assert_eq!(hosts("n[1-65536]").len(), 65536);
}

#[test]
fn several_roots_dotted_names_escapes_and_blocks_are_read() {
    let text = "SwitchName=sw.2.1 Switches=sw.1.[1]\nSwitchName=sw.1.1 Nodes=a\nSwitchName=no\\#2 Nodes=b\nSwitchName=bare";
    assert_reads(text, &["no#2: b", "sw.2.1/sw.1.1: a"]);
    assert_reads(
        "BlockName=r1 Nodes=n[1-2]\nblockname=r2 Nodes=n3\nBlockSizes=2,4",
        &["r1: n1 n2", "r2: n3"],
    );
}

#[test]
fn switches_that_share_a_child_become_one_and_a_host_stays_with_its_first() {
    let fat_tree = "SwitchName=core1 Switches=spine[1,3]\nSwitchName=core2 Switches=spine[2,4]
        SwitchName=spine1 Switches=l[1-2]\nSwitchName=spine2 Switches=l1
        SwitchName=spine3 Switches=l3\nSwitchName=spine4 Switches=l3
        SwitchName=l1 Nodes=a\nSwitchName=l2 Nodes=b,A\nSwitchName=l3 Nodes=c";
    assert_reads(
        fat_tree,
        &["core[1-2]/spine[1-2]/l1: a", "core[1-2]/spine[1-2]/l2: b", "core[1-2]/spine[3-4]/l3: c"],
    );
    let shortcut = "SwitchName=top Switches=east,l\nSwitchName=east Switches=l\nSwitchName=west Switches=l\nSwitchName=l Nodes=a";
    assert_reads(shortcut, &["top/east +1/l: a"]);
}

#[test]
fn includes_are_read_in_place_and_named_in_errors() {
    let with = |more: &[u8]| {
        read_files(&[("t", b"SwitchName=top Switches=s[0-1]\nINCLUDE more # leaves\r\n"), ("more", more)])
    };
    assert_eq!(leaves(with(TREE.split_once('\n').unwrap().1.as_bytes()).unwrap()), LEAVES);
    assert!(with(b"\n\nSwitchName=s0 Nodes=a[").unwrap_err().starts_with("more: line 3: "));
    assert!(with(b"Include t").unwrap_err().contains("includes itself"));
    let many = "Include empty\n".repeat(257);
    assert!(read_files(&[("t", many.as_bytes()), ("empty", b"")]).unwrap_err().contains("line 257"));
    assert_refused("\nInclude absent", "t: line 2: cannot include 'absent'", "No such file");
}

#[test]
fn faults_are_named_with_their_line() {
    for (line, cause) in [
        ("SwitchName=x Switches=x", "cycle: 'x'"),
        ("SwitchName=x Switches=s0,y\nSwitchName=y Switches=x", "cycle: 'x'"),
        ("SwitchName=x Switches=S0", "'S0' is not defined"),
        ("SwitchName=x Nodes=n[5-2]", "5-2 in reverse"),
        ("SwitchName=x Nodes=n[1-4", "not closed"),
        ("SwitchName=x Nodes=n1-4]", "without a ["),
        ("SwitchName=x Nodes=n[a-c]", "'a-c' where a number"),
        ("SwitchName=x Nodes=n[0-65536]", "limit of 65536"),
        ("SwitchName=x Nodes=n[0-18446744073709551615]", "limit of 65536"),
        ("SwitchName=x Nodes=a[0-999]b[0-999]", "limit of 65536"),
        (&format!("SwitchName=x Nodes={}", "n[1-65536],".repeat(17)), "limit of 1048576"),
        (&format!("SwitchName=x Nodes={}[1-65536]", "n".repeat(999)), "limit of 128 bytes"),
        ("SwitchName=x Nodes=c1, c2", "needs quotes"),
        ("SwitchName=x Nodes=\"c1", "quote"),
        ("SwitchName=x Nodes=", "'Nodes' has no value"),
        ("SwitchName=x Node=c1", "'Node' is not a key"),
        ("SwitchName=x Nodes=c1 Switches=s0", "both"),
        ("SwitchName=s0 Nodes=c1", "twice, first in line 2 of t"),
        ("BlockName=x Nodes=c1", "cannot be in one"),
    ] {
        assert_refused(&format!("{TREE}{line}"), "t: line 4: ", cause);
    }
    let chain: String = (1..=40).map(|at| format!("SwitchName=c{at} Switches=c{}\n", at - 1)).collect();
    assert_refused(&format!("{chain}SwitchName=c0 Nodes=a"), "t: line 32: ", "limit of 32 levels");
    assert_refused("# nothing\n", "t: ", "no host");
    assert_refused("S\0w\0", "t: ", "UTF-8");
    assert!(
        rankscope_topology::read(Path::new("/dev/zero")).unwrap_err().to_string().contains("limit of 64 MiB")
    );
}
