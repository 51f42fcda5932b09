//! Commands as users really type them, and the warnings that they must get.

use rankscope_config::options::all_specs;
use rankscope_tests::{Mpi, Sandbox, Synthetic, wait_for};
use serde_json::json;

const SMALL: Synthetic =
    Synthetic { grid: [8, 1, 1], ranks_a_node: 2, patches: [1, 1], frames: 8, steps_a_frame: 1 };

/// With a recording of 8 steps on node000 to node003 in `out`.
fn prepared() -> Sandbox {
    let sandbox = Sandbox::new(Mpi::Open);
    SMALL.write(&sandbox.path("out"));
    sandbox
}

#[test]
fn every_bool_flag_takes_its_value_in_any_usual_way_or_none() {
    let sandbox = prepared();
    for spec in all_specs().filter(|spec| spec.placeholder == "BOOL") {
        let (flag, variable) = (format!("--{}", spec.name), spec.variable());
        for (typed, value) in
            [(" 1", "1"), (" 0 --", "0"), (" Off", "Off"), ("=0", "0"), ("", "1"), (" --", "1")]
        {
            let line = format!("rankscope run --mpi openmpi -o 1 {flag}{typed} printenv {variable}");
            assert_eq!(sandbox.run(&line).clean().stdout, format!("{value}\n"), "{line}");
        }
    }
    let run = "rankscope run --mpi openmpi --disable";
    assert_eq!(sandbox.run(&format!("{run} /bin/echo --disable 1")).clean().stdout, "--disable 1\n");
    assert_eq!(sandbox.run(&format!("{run} -- echo --disable 1")).clean().stdout, "--disable 1\n");
    assert_eq!(sandbox.run(&format!("{run} false")).code, 1);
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
        assert_eq!(sandbox.run(&format!("rankscope report out --steps {typed}")).said_once(cause).code, 2);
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
        "run --mpi OpenMPI --display None --frameworks Kokkos --counters Page-Faults echo ran",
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
    sandbox.run("rankscope control out/segment-001.rankscope").said_once("the run has ended");
    sandbox.run("rankscope view out/segment-001.rankscope").said_once("no window can be opened");
    sandbox.run("rankscope report out/segment-007.rankscope").said_once("has no segment 7; its newest is 2");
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
        job.ok().said_once("warning: t.conf lacks 1 of the run's 4 hosts (node002)");
    }
}

#[test]
fn every_export_of_a_killed_job_gets_one_warning() {
    let sandbox = Sandbox::new(Mpi::Open);
    let job =
        sandbox.start("mpirun -n 2 rankscope run --display none -o out -- $BUILT/front --steps 9999999");
    let has_steps = || !sandbox.list("out").is_empty() && sandbox.load("out").common_progress() > 20;
    wait_for("steps", || {
        (has_steps() && sandbox.load("out").ranks.values().all(|it| it.first_step.is_some())).then_some(())
    });
    job.signal(libc::SIGTERM);
    assert_ne!(job.finish().code, 0);
    for arguments in [
        "matrix-csv",
        "metrics-csv out",
        "perfetto",
        "extrap --parameters ranks",
        "vtk",
        "rankfile",
        "slurm-hosts",
        "cray-order",
    ] {
        let export = sandbox.run(&format!("rankscope export out --format {arguments}")).ok();
        assert_ne!(export.said_once("warning: out is incomplete: the job was killed").stdout, "");
    }
}

/// The lowest `ulimit -v`, in KiB and to the next MiB, under which the system can start the command.
fn least_address_space(sandbox: &Sandbox) -> u64 {
    let starts =
        |kib: &u64| sandbox.run(&format!("ulimit -c 0 -v {kib}; exec rankscope --version")).code == 0;
    let limits: Vec<u64> = (1..1024).map(|mib| mib << 10).collect();
    limits[limits.partition_point(|kib| !starts(kib))]
}

#[test]
fn a_low_memory_limit_gives_the_result_or_one_line_and_never_an_abort() {
    let sandbox = Sandbox::new(Mpi::Open);
    Synthetic { grid: [8, 8, 8], ranks_a_node: 64, frames: 4, ..SMALL }.write(&sandbox.path("out"));
    let least = least_address_space(&sandbox);
    for command in ["report out", "snapshot out --graphics cpu -o a.png"] {
        let codes = [0, 1, 2, 4, 8, 16, 1024].map(|spare_mib| {
            let limit = least + (spare_mib << 10);
            let job = sandbox.run(&format!("ulimit -c 0 -v {limit}; exec rankscope {command}"));
            if job.code == 0 {
                return job.clean().code;
            }
            assert_eq!((job.code, job.stderr.lines().count()), (2, 1), "{}", job.stderr);
            job.said_once(&format!("`ulimit -v` allows {limit} KiB")).code
        });
        assert_eq!([codes[0], codes[6]], [2, 0], "{command}");
    }
}

#[test]
fn run_starts_the_program_under_tight_limits() {
    let sandbox = Sandbox::new(Mpi::Open);
    let limit = least_address_space(&sandbox) + 1024;
    // The limit on processes does not bind root, so the stacks of threads are made too large to map as well.
    let limits = format!("export RUST_MIN_STACK={}; ulimit -u 1 -v {limit}", limit << 10);
    let job = sandbox.run(&format!("{limits}; exec rankscope run --mpi openmpi -- echo ran"));
    assert_eq!(job.clean().stdout, "ran\n");
}
