//! Jobs under a real Slurm, whose daemons `fixtures/slurm-cluster.sh` starts for each test. That needs root.

use std::time::Duration;

use rankscope_tests::{Finished, LINK, Matrix, Mpi, Picture, Sandbox, per_rank};
use serde_json::{Value, json};

/// Shell functions for the tests' scripts. `submit` prints the job's ID.
const FUNCTIONS: &str = r#"
    submit() { sbatch --parsable "$@"; }
    await_end() { while [ -n "$(squeue --noheader)" ]; do sleep 0.2; done; }
    await_steps() { until rankscope report --json $1 2>/dev/null | grep '"steps": [0-9][0-9]' >/dev/null; do sleep 0.2; done; }
"#;
/// A job that takes steps of 25 ms for longer than any test lasts.
const ENDLESS: &str = "srun --mpi=pmix rankscope run -o out -- ./paced 100000 5 5 8";

fn sandbox_with(mpi: Mpi, program: &str) -> Sandbox {
    let mut sandbox = Sandbox::exclusive(mpi);
    // Over UCX's TCP, Debian's MPICH hangs in `MPI_Finalize`, even without rankscope.
    sandbox.set("UCX_TLS", "self,sysv");
    sandbox.compile(program, LINK);
    sandbox
}

/// Runs a script on the cluster's head node.
#[track_caller]
fn in_cluster(sandbox: &Sandbox, script: &str) -> Finished {
    std::fs::write(sandbox.path("test.sh"), format!("{FUNCTIONS}\n{script}")).unwrap();
    let cluster = sandbox.start("$SOURCE/tests/fixtures/slurm-cluster.sh bash -e test.sh");
    cluster.finish_within(Duration::from_secs(150)).ok()
}

fn read(sandbox: &Sandbox, file: &str) -> String {
    std::fs::read_to_string(sandbox.path(file)).unwrap()
}

fn title(sandbox: &Sandbox, arguments: &str) -> String {
    sandbox.run(&format!("rankscope report {arguments}")).clean().stdout.lines().next().unwrap().into()
}

fn assert_batch_job_is_recorded(mpi: Mpi, plugin: &str) {
    let sandbox = sandbox_with(mpi, "stepping_ring.c");
    let job = format!(
        "srun --mpi={plugin} rankscope run --display headless -o run-$SLURM_JOB_ID -- ./stepping_ring"
    );
    let id = in_cluster(&sandbox, &format!("submit -N 4 -n 4 -o log --wrap '{job}'; await_end")).stdout;
    let (id, log) = (id.trim(), read(&sandbox, "log"));
    assert!(log.lines().count() == 4 && log.contains("rankscope: headline: "), "{log}");

    let folder = format!("run-{id}");
    let report = sandbox.report(&folder);
    assert_eq!([&report["complete"], &report["job_id"]], [&json!(true), &json!(id)]);
    assert_eq!(per_rank(&report, "/host"), ["n1", "n2", "n3", "n4"]);
    let switches =
        Value::from_iter(report["nodes"].as_array().unwrap().iter().map(|node| node["switches"].clone()));
    assert_eq!(switches, json!([["top", "left"], ["top", "left"], ["top", "right"], ["top", "right"]]));
    let ring: Matrix = (0..4).map(|rank| ((rank, (rank + 1) % 4), (10, 10 * u64::from(rank + 1)))).collect();
    assert_eq!(sandbox.matrix(&folder, "p2p"), ring);
    assert!(title(&sandbox, &folder).ends_with(&format!("complete, Slurm job {id}")));
    assert!(
        read(&sandbox, &format!("{folder}/snapshots/001-final.html")).contains(&format!("Slurm job {id}"))
    );
    assert!(Picture::open(sandbox.path(&folder).join("snapshots/latest.png")).has_three_filled_panes());
}

#[test]
fn a_batch_job_of_open_mpi_has_its_id_its_switches_and_its_traffic() {
    assert_batch_job_is_recorded(Mpi::Open, "pmix");
}

#[test]
fn a_batch_job_of_mpich_has_its_id_its_switches_and_its_traffic() {
    assert_batch_job_is_recorded(Mpi::Mpich, "pmi2");
}

#[test]
fn an_array_and_another_job_that_share_the_default_folder_each_get_a_segment() {
    let sandbox = sandbox_with(Mpi::Open, "paced.c");
    let job = "srun --mpi=pmix rankscope run -- ./paced $((40 + ${SLURM_ARRAY_TASK_ID:-0})) 5 5 8";
    let script = format!("submit -n 2 --array 1-3 --wrap '{job}'; submit -n 2 --wrap '{job}'; await_end");
    let ids = in_cluster(&sandbox, &script).stdout;
    let (array, single) = ids.trim().split_once('\n').unwrap();

    let mut names = vec![(format!("slurm-{single}.out"), format!("Slurm job {single}"), 40)];
    names.extend(
        (1..=3).map(|task| (format!("slurm-{array}_{task}.out"), format!("({array}_{task})"), 40 + task)),
    );
    for (log, name, steps) in names {
        // Each job's last line leads to its own recording.
        let log = read(&sandbox, &log);
        let arguments = log.lines().last().unwrap().split_once("rankscope report ").expect(&log).1;
        assert!(title(&sandbox, arguments).ends_with(&name), "{log}");
        assert_eq!(per_rank(&sandbox.report(arguments), "/steps"), [steps; 2]);
    }
    assert_eq!(
        sandbox.list("rankscope-out/snapshots").iter().filter(|it| it.ends_with("-final.html")).count(),
        4
    );
}

/// Asserts that the job was ended early, and that its recording reaches to within 3 s of `lasted_s`.
fn assert_ended_early(sandbox: &Sandbox, arguments: &str, lasted_s: f64) {
    let report = sandbox.report(arguments);
    assert_eq!(report["complete"], false);
    assert!(report["elapsed_s"].as_f64().unwrap() > lasted_s - 3.0, "{} of {lasted_s}", report["elapsed_s"]);
}

#[test]
fn a_job_that_reaches_its_time_limit_keeps_its_recording() {
    let sandbox = sandbox_with(Mpi::Open, "paced.c");
    in_cluster(&sandbox, &format!("submit -N 2 -n 2 --time 1 -o log --wrap '{ENDLESS}'; await_end"));
    assert!(read(&sandbox, "log").contains("DUE TO TIME LIMIT"));
    assert_ended_early(&sandbox, "out", 60.0);
    assert!(Picture::open(sandbox.path("out/snapshots/latest.png")).has_three_filled_panes());
}

#[test]
fn a_cancelled_job_keeps_its_recording_and_leaves_no_process() {
    let sandbox = sandbox_with(Mpi::Open, "paced.c");
    let script = format!(
        "id=$(submit -N 2 -n 2 -o log --wrap '{ENDLESS}'); await_steps out; sleep 5; pgrep -x paced >ranks; scancel $id; await_end
         timeout 20 sh -c 'while pgrep -x rankscope || pgrep -x paced; do sleep 0.2; done'"
    );
    in_cluster(&sandbox, &script);
    assert!(read(&sandbox, "log").contains("CANCELLED") && !read(&sandbox, "ranks").is_empty());
    assert_ended_early(&sandbox, "out", 5.0);
}

#[test]
fn a_requeued_job_adds_a_launch() {
    let sandbox = sandbox_with(Mpi::Open, "paced.c");
    let job = ENDLESS.replace("100000", "$([ $SLURM_RESTART_COUNT ] && echo 20 || echo 100000)");
    // Slurm holds a requeued job for two minutes unless its start time is set. That time is 2 s ahead, because Slurm
    // refuses to restart a job within the second in which it was killed.
    let script = format!(
        "id=$(submit -N 2 -n 2 --wrap '{job}'); echo $id; await_steps out; scontrol requeue $id
         until [ $(squeue --noheader --format %t) = PD ]; do sleep 0.2; done
         scontrol update JobId=$id StartTime=now+2; await_end"
    );
    let id = in_cluster(&sandbox, &script).stdout;
    assert!(title(&sandbox, "out --segments 1").ends_with(&format!("killed), Slurm job {}", id.trim())));
    for arguments in ["out", "out --segments all"] {
        let title = title(&sandbox, arguments);
        assert!(title.ends_with(&format!("complete, Slurm job {}, restart 1", id.trim())), "{title}");
        assert_eq!(per_rank(&sandbox.report(arguments), "/steps"), [20, 20]);
    }
}

#[test]
fn a_rerun_with_the_exported_hosts_sends_the_predicted_bytes_between_nodes() {
    let sandbox = sandbox_with(Mpi::Open, "advice.c");
    let job = "--mpi=pmix -n 16 rankscope run --display none -o out -- ./advice scrambled";
    let script = format!(
        "srun -N 4 {job}; rankscope export out --format slurm-hosts -o hosts
         SLURM_HOSTFILE=hosts srun --distribution=arbitrary {job}"
    );
    in_cluster(&sandbox, &script);
    let [before, after] = [1, 2].map(|launch| sandbox.report(&format!("out --segments {launch}")));
    assert_eq!(per_rank(&after, "/host"), Vec::from_iter(read(&sandbox, "hosts").lines()));
    let [before, after] =
        [before, after].map(|report| report["placement"]["off_node_bytes"].as_u64().unwrap() >> 20);
    assert_eq!([before, after], [60, 20]);
}
