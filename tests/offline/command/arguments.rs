//! Arguments as users really type them: in any case, with any usual separator, and with a file in place of a
//! folder.

use rankscope_tests::{Sandbox, Synthetic};
use serde_json::json;

const SMALL: Synthetic =
    Synthetic { grid: [8, 1, 1], ranks_per_node: 2, patches: [1, 1], frames: 8, steps_per_frame: 1 };

/// Returns a sandbox with a recording in `out`, of 8 steps on the hosts node000 to node003.
fn prepared() -> Sandbox {
    let sandbox = Sandbox::offline();
    SMALL.write(&sandbox.path("out"));
    sandbox
}

#[test]
fn a_boolean_flag_of_snapshot_takes_a_value_or_none() {
    let sandbox = prepared();
    let snapshot = "rankscope snapshot --size 640x360 --graphics cpu --idle-nodes";
    sandbox
        .run(&format!("{snapshot} 1 out --rebalance -o a.png; {snapshot} out --rebalance 1 -o b.png"))
        .clean();
    sandbox.run("cmp a.png b.png").ok();
}

#[test]
fn a_range_of_steps_may_have_any_usual_separator() {
    let sandbox = prepared();
    let range = |typed: &str| sandbox.report(&format!("out --steps '{typed}'"))["step_range"].clone();
    for typed in ["2..4", "2-4", "2–4", "2 — 4", "2:4", "2...4", "2…4", "2..=4"] {
        assert_eq!(range(typed), json!([2, 4]), "{typed}");
    }
    assert_eq!([range("6-"), range("-5-2"), range("-5..2")], [range("6.."), range("..2"), range("..2")]);
    for (typed, cause) in [("4-2", "such as 10..20"), ("2-4-6", "such as 10..20"), ("-4", "no such step")] {
        assert_eq!(sandbox.run(&format!("rankscope report out --steps {typed}")).printed_once(cause).code, 2);
    }
}

#[test]
fn enumerated_values_may_be_in_any_case() {
    let sandbox = prepared();
    for typed in [
        "export out --format Matrix-CSV",
        "export out --format RANKFILE",
        "completions Bash",
        "report out --segments ALL",
        "compare out out --fail-above 5 --fail-on Bytes",
    ] {
        let [given, lower] =
            [typed, &typed.to_lowercase()].map(|line| sandbox.run(&format!("rankscope {line}")));
        assert_eq!(given.clean().stdout, lower.clean().stdout, "{typed}");
    }
    let view = "--graphics CPU --theme Light --roll-up NODE --reduce Mean --traffic Messages --traffic-kind P2P \
                --order Rank --application Tasks --slice X --finest-level All --colour-by MPI --select 2–4";
    let snapshot = "rankscope snapshot out --size 640x360";
    let plain = view.to_lowercase().replace('–', "-");
    sandbox.run(&format!("{snapshot} {view} -o a.PNG; {snapshot} {plain} -o b.png; cmp a.PNG b.png")).clean();
}

#[test]
fn a_segments_file_stands_for_its_launch_in_every_command() {
    let sandbox = prepared();
    Synthetic { grid: [2, 1, 1], ..SMALL }.write(&sandbox.path("out"));
    for command in [
        "report RUN",
        "report RUN --watch --json",
        "export RUN --format matrix-csv",
        "snapshot RUN --size 640x360 --graphics cpu -o /dev/stdout | cksum",
        "animate RUN --size 640x360 --graphics cpu --frames 1 -o a.gif; cksum a.gif",
    ] {
        let [file, first, newest] = ["out/segment-001.rankscope", "out --segments 1", "out"]
            .map(|run| sandbox.run(&format!("rankscope {}", command.replace("RUN", run))).clean().stdout);
        assert!(file == first && file != newest, "{command}");
    }
    sandbox.run("cd out; rankscope report segment-001.rankscope").clean();
    sandbox.run("rankscope control out/segment-001.rankscope").printed_once("the run has ended");
    sandbox.run("rankscope view out/segment-001.rankscope").printed_once("no window can be opened");
    sandbox
        .run("rankscope report out/segment-007.rankscope")
        .printed_once("has no segment 7; its newest is 2");
}

#[test]
fn a_topology_file_that_lacks_a_host_gets_one_warning_from_every_command() {
    let sandbox = prepared();
    sandbox.run("echo 'SwitchName=leaf Nodes=node[000-001,003]' >t.conf").ok();
    for command in [
        "report out",
        "report out --watch",
        "snapshot out --size 640x360 --graphics cpu -o a.png",
        "animate out --size 640x360 --graphics cpu --frames 1 -o a.gif",
        "compare out out",
        "export out out --format metrics-csv",
    ] {
        let job = sandbox.run(&format!("rankscope {command} --topology t.conf"));
        job.ok().printed_once("warning: t.conf lacks 1 of the run's 4 hosts (node002)");
    }
}
