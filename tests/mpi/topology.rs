//! How a job records its nodes, cores, GPUs and switches. The nodes are simulated on this machine, and their
//! topologies are made up.

use std::io::ErrorKind;
use std::net::TcpListener;

use rankscope_analysis::fabric::Fabric;
use rankscope_tests::{Mpi, Sandbox, per_rank};
use serde_json::{Value, json};

const RECORD: &str = "rankscope run --display none -o out";
const X11_FIRST_PORT: u16 = 6000;

/// Returns one field of every node in a report.
fn per_node(report: &Value, field: &str) -> Value {
    report["nodes"].as_array().unwrap().iter().map(|node| node[field].clone()).collect()
}

#[test]
fn a_node_is_discovered_once_and_no_display_or_gpu_runtime_is_touched() {
    let mut sandbox = Sandbox::new(Mpi::Open);
    let launch = sandbox.simulated_nodes(2, 3);
    sandbox.compile("watch_hwloc.c", "-shared -fPIC -ldl");
    sandbox.compile("ring.c", "");
    let display = TcpListener::bind("127.0.0.1:0").unwrap();
    display.set_nonblocking(true).unwrap();
    sandbox.set("DISPLAY", &format!("127.0.0.1:{}", display.local_addr().unwrap().port() - X11_FIRST_PORT));
    // The launcher's hwloc is kept from probing displays. The ranks are not, so rankscope must avoid that itself.
    let watched = "env -u HWLOC_PLUGINS_BLACKLIST LD_PRELOAD=$PWD/watch_hwloc:$FAKE_HOST_LIBRARY \
                   LD_DEBUG=libs LD_DEBUG_OUTPUT=loader";
    sandbox.run(&format!("mpirun {launch} -x DISPLAY {watched} {RECORD} -- ./ring")).clean();
    sandbox.run("env -u HWLOC_PLUGINS_BLACKLIST LD_PRELOAD=$PWD/watch_hwloc lstopo-no-graphics").ok();

    let log = std::fs::read_to_string(sandbox.path("hwloc.log")).unwrap();
    let events = |client: &str| -> Vec<&str> {
        log.lines().filter(|line| line.contains(client)).filter_map(|line| line.split(' ').next()).collect()
    };
    // `watch_hwloc` cannot intercept the discovery of rankscope's private hwloc. If that probed a display or a GPU
    // runtime, the log would attribute it to "nobody".
    assert_eq!(events("nobody"), [""; 0]);
    let loads = sandbox.run("cat loader.* | grep -c 'calling init: .*/rankscope/libhwloc.so'").ok().stdout;
    assert_eq!(loads, "2\n");
    assert!(events("lstopo").contains(&"display"), "the stand-in must be able to see a probe:\n{log}");
    assert_eq!(display.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn bound_and_unbound_ranks_keep_their_cpus_and_are_recorded_with_them() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let program = "
import os, sys
if sys.argv[1] == 'bound':
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
before = os.sched_getaffinity(0)
from mpi4py import MPI
cpus = MPI.COMM_WORLD.gather([sorted(before), sorted(os.sched_getaffinity(0))])
if cpus:
    print(cpus)";
    std::fs::write(sandbox.path("cpus.py"), program).unwrap();
    let rank = format!("-n 1 {RECORD} -- $PYTHON cpus.py");
    let job = sandbox.run(&format!("mpirun --bind-to none {rank} bound : {rank} free")).clean();
    let [bound, free]: [[Value; 2]; 2] = serde_json::from_str(&job.stdout).unwrap();
    assert!(bound[0] == bound[1] && free[0] == free[1]);
    assert_eq!(per_rank(&sandbox.report("out"), "/cpus"), [bound[0].clone(), free[0].clone()]);
}

#[test]
fn different_nodes_keep_their_own_cores_limits_gpus_and_switches() {
    let mut sandbox = Sandbox::new(Mpi::Open);
    let launch = sandbox.simulated_nodes(3, 1);
    let node = r#"
        case $SIMULATED_HOST in
        node01) export HWLOC_XMLFILE=$SOURCE/tests/fixtures/programs/confined.xml SLURM_TOPOLOGY_ADDR=sw.2.1.sw.1.1.node01 ;;
        node02) export HWLOC_SYNTHETIC="numa:2 pu:3" SLURM_TOPOLOGY_ADDR=sw.2.1.sw.1.2.gpu.7 SLURMD_NODENAME=gpu.7 ;;
        node03) export HWLOC_SYNTHETIC="package:2 l3:1 core:4 pu:2" ;;
        esac
        SLURM_TOPOLOGY_ADDR_PATTERN=switch.switch.node exec "$@""#;
    std::fs::write(sandbox.path("node"), node).unwrap();
    sandbox.run(&format!("mpirun {launch} bash node {RECORD} -- $BUILT/front --steps 3")).clean();

    let report = sandbox.report("out");
    let gpus = json!([
        {"name": "cuda0", "model": "Model One", "cpus": [0, 1]},
        {"name": "gpu1", "model": "AMD 1002:0002", "cpus": [2, 4]},
    ]);
    assert_eq!(per_node(&report, "host"), json!(["node01", "node02", "node03"]));
    assert_eq!(per_node(&report, "cores"), json!([3, 6, 8]));
    assert_eq!(per_node(&report, "hardware_threads"), json!([4, 6, 16]));
    assert_eq!(per_node(&report, "gpus"), json!([gpus, [], []]));
    assert_eq!(per_node(&report, "switches"), json!([["sw.2.1", "sw.1.1"], ["sw.2.1", "sw.1.2"], []]));
    assert_eq!(report["nodes"][0]["allowed_cpus"], json!([2, 4]));
    let cores: Vec<String> = sandbox.load("out").nodes[&0].cores().iter().map(ToString::to_string).collect();
    assert_eq!(cores, ["0-1", "2", "4"]);

    sandbox.run("echo 'BlockName=rack Nodes=gpu.7,NODE03.example.org' >blocks").ok();
    let overridden = sandbox.report("out --topology blocks");
    assert_eq!(per_node(&overridden, "switches"), json!([["sw.2.1", "sw.1.1"], ["rack"], ["rack"]]));
    sandbox
        .run("rankscope snapshot out --topology blocks -o out.png --size 960x540")
        .ok()
        .printed_once("(node01)");
}

#[test]
fn a_topology_file_is_recorded_with_its_idle_hosts_and_a_bad_one_stops_only_a_reader() {
    let mut sandbox = Sandbox::new(Mpi::Open);
    let launch = format!(
        "mpirun {} {RECORD} --topology t.conf -- $BUILT/front --steps 3",
        sandbox.simulated_nodes(2, 1)
    );
    let write = |text: &str| std::fs::write(sandbox.path("t.conf"), text).unwrap();
    write("SwitchName=top Switches=s[1-2]\nSwitchName=s1 Nodes=node01\nSwitchName=s2 Nodes=node[02-04]\n");
    sandbox.run(&launch).clean();
    assert_eq!(per_node(&sandbox.report("out"), "switches"), json!([["top", "s1"], ["top", "s2"]]));
    assert_eq!(
        Fabric::new(&sandbox.load("out")).idle.into_values().collect::<Vec<_>>(),
        [["node03", "node04"]]
    );

    write("SwitchName=s1 Nodes=node01");
    sandbox.run(&launch).ok();
    sandbox
        .run("rankscope report out")
        .ok()
        .printed_once("the job was given lacks 1 of the run's 2 hosts (node02)");

    write("SwitchName=s1 Nodes=elsewhere");
    sandbox
        .run("rankscope report out --topology t.conf")
        .ok()
        .printed_once("none of the run's hosts, such as node01");
    write("# a cycle\nSwitchName=a Switches=b\nSwitchName=b Switches=a\n");
    let cause = "t.conf: line 2: the switches form a cycle";
    assert!(sandbox.run(&launch).ok().printed_once(cause).stdout.contains("checksum"));
    let report = sandbox.report("out");
    assert_eq!((&report["complete"], per_node(&report, "switches")), (&json!(true), json!([[], []])));
    assert_eq!(sandbox.run("rankscope report out --topology t.conf").printed_once(cause).code, 2);
}
