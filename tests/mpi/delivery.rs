//! Records reach the recording whatever the other ranks do and however slow the disk is, and a kill loses at most the
//! last three seconds. Most jobs are `programs/idle_rank.c`, in which one rank idles in `MPI_Recv`.

use rankscope_model::application::Patch;
use rankscope_model::frame::Axis;
use rankscope_model::table::total;
use rankscope_store::run::Run;
use rankscope_tests::{LINK, Matrix, Mpi, Running, Sandbox, per_rank, task_calls, wait_for};
use serde_json::json;

const RECORD: &str = "rankscope run --display none";
const MOST_LOST_S: f64 = 3.0;

/// Returns the time of each message or step that a program has printed.
fn times(stdout: &str) -> Vec<f64> {
    let numbered = stdout.lines().filter(|line| line.starts_with("sent ") || line.starts_with("step "));
    numbered.filter_map(|line| line.split(' ').nth(2)?.parse().ok()).collect()
}

/// Returns how many of `times` lie more than three seconds before the last.
fn count_before_last_seconds(times: &[f64]) -> u64 {
    times.iter().filter(|&&time| time < times[times.len() - 1] - MOST_LOST_S).count() as u64
}

fn await_seconds(job: &Running, seconds: f64) {
    wait_for("messages", || {
        let times = times(&job.stdout());
        (times.last()? - times[0] > seconds).then_some(())
    });
}

/// Returns the calls of an MPI function that the recording has for `rank`, and their time in seconds.
fn calls(run: &Run, rank: u32, function: &str) -> (u64, f64) {
    let rows = run.ranks.get(&rank).into_iter().flat_map(|history| history.total.functions.iter());
    let stats = total(rows.filter(|(id, _)| run.symbols.name(**id) == function).map(|(_, stats)| stats));
    (stats.calls, stats.time_ns as f64 / 1e9)
}

/// Runs one job for each way to die, all at once, and checks what their recordings have live and afterwards.
fn assert_little_is_lost(sandbox: &Sandbox, launch: &str, ranks: u32, idle: u32, ends: &[&str]) {
    sandbox.compile("idle_rank.c", "");
    // Launchers that start at once would race to create the same temporary folder.
    let start = |end| {
        let job = format!("mpirun {launch} {RECORD} -o {end} -- ./idle_rank {idle} {end}");
        sandbox.start(&format!("ulimit -c 0; mkdir {end}.tmp; TMPDIR=$PWD/{end}.tmp {job}"))
    };
    let jobs: Vec<_> = ends.iter().map(start).collect();
    let workers = || (0..ranks).filter(|&rank| rank != idle);
    for (job, end) in jobs.iter().zip(ends) {
        await_seconds(job, MOST_LOST_S + 1.5);
        wait_for("live data of every rank", || {
            let run = sandbox.load(end);
            let (returned, waited_s) = calls(&run, idle, "MPI_Recv");
            let have_sent = workers().all(|rank| calls(&run, rank, "MPI_Sendrecv_replace").0 > 20);
            (returned == 0 && waited_s > 1.0 && have_sent).then_some(())
        });
    }
    sandbox.touch("end");
    for (job, end) in jobs.into_iter().zip(ends) {
        let (job, run) = (job.finish(), sandbox.load(end));
        assert!(job.code != 0 && job.messages().is_empty() && !run.complete, "{end}: {}", job.stderr);
        let times = times(&job.stdout);
        let expected = count_before_last_seconds(&times)..=times.len() as u64;
        for rank in workers() {
            let (sent, _) = calls(&run, rank, "MPI_Sendrecv_replace");
            assert!(expected.contains(&sent), "{end}: rank {rank} has {sent} of {expected:?}");
        }
        let files = sandbox.list(end);
        assert!(
            files.len() <= 4,
            "the recording, the control file, the stall file and the relay file: {files:?}"
        );
    }
}

const WAYS_TO_DIE: &[&str] = &["kill", "term", "abort", "crash"];

#[test]
fn on_one_node_behind_an_idle_rank_0() {
    assert_little_is_lost(&Sandbox::exclusive(Mpi::Open), "-n 3", 3, 0, WAYS_TO_DIE);
}

#[test]
fn on_mpichs_nodes_behind_an_idle_rank_0() {
    let launch = "-launcher fork -hosts a:1,b:1 -n 2";
    assert_little_is_lost(&Sandbox::exclusive(Mpi::Mpich), launch, 2, 0, &["kill"]);
}

#[test]
fn on_two_nodes_behind_an_idle_rank_0_or_an_idle_leader() {
    for idle in [0, 2] {
        let mut sandbox = Sandbox::exclusive(Mpi::Open);
        let launch = sandbox.simulated_nodes(2, 2);
        assert_little_is_lost(&sandbox, &launch, 4, idle, WAYS_TO_DIE);
    }
}

/// A launcher gives the other ranks a second after one has died. A batch system or a power cut gives none.
#[test]
fn when_all_processes_are_killed_at_once() {
    for idle in [-1, 0] {
        let mut sandbox = Sandbox::exclusive(Mpi::Open);
        let launch = sandbox.simulated_nodes(2, 2);
        sandbox.compile("idle_rank.c", "");
        let job = sandbox.start(&format!("mpirun {launch} {RECORD} -o out -- ./idle_rank {idle} finish"));
        await_seconds(&job, MOST_LOST_S + 0.5);
        for id in sandbox.processes() {
            // SAFETY: `kill` takes no pointers, and the process is one of this test's job.
            unsafe { libc::kill(id, libc::SIGKILL) };
        }
        let expected = count_before_last_seconds(&times(&job.finish().stdout));
        let (sent, _) = calls(&sandbox.load("out"), 3, "MPI_Sendrecv_replace");
        assert!(sent >= expected && expected > 0, "{sent} of {expected}");
    }
}

/// The eighteenth node sends to the second.
#[test]
fn on_eighteen_nodes_behind_an_idle_relay() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    let launch = sandbox.simulated_nodes(18, 1);
    assert_little_is_lost(&sandbox, &launch, 18, 1, &["kill"]);
}

/// Returns the matrix of a job of `idle_rank.c` that has finished, in which each worker sent `count` messages.
fn finished_matrix(ranks: u32, idle: Option<u32>, count: u64) -> Matrix {
    let (workers, mut matrix) =
        (Vec::from_iter((0..ranks).filter(|&rank| Some(rank) != idle)), Matrix::new());
    for (ring, count) in [(workers.clone(), count), (Vec::from_iter(0..ranks), 50)] {
        for (at, &rank) in ring.iter().enumerate() {
            let (messages, bytes) = matrix.entry((rank, ring[(at + 1) % ring.len()])).or_default();
            (*messages, *bytes) = (*messages + count, *bytes + 4 * count);
        }
    }
    idle.inspect(|&idle| matrix.entry((workers[workers.len() - 1], idle)).or_default().0 += 1);
    matrix
}

#[track_caller]
fn assert_finishes_with_exact_totals(sandbox: &Sandbox, job: Running, ranks: u32, idle: Option<u32>) {
    sandbox.touch("end");
    let expected = finished_matrix(ranks, idle, times(&job.finish().clean().stdout).len() as u64);
    assert_eq!((sandbox.matrix("out", "p2p"), sandbox.received("out")), (expected.clone(), expected));
    assert_eq!(sandbox.report("out")["complete"], true);
    assert_eq!(sandbox.list("out"), ["segment-001.rankscope"]);
}

fn has_relay_file(sandbox: &Sandbox) -> bool {
    sandbox.list("out").iter().any(|name| name.contains(".relay-"))
}

#[test]
fn an_idle_rank_0_is_no_stall_and_what_arrives_both_ways_counts_once() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    let launch = sandbox.simulated_nodes(3, 2);
    sandbox.compile("idle_rank.c", "");
    let job =
        sandbox.start(&format!("mpirun {launch} {RECORD} --stall-seconds 1 -o out -- ./idle_rank 0 finish"));
    await_seconds(&job, 3.0);
    wait_for("the relay file", || (calls(&sandbox.load("out"), 5, "MPI_Bcast").0 > 0).then_some(()));
    assert!(has_relay_file(&sandbox) && sandbox.load("out").annotations.stall.is_none());
    sandbox.run("rm out/*.relay-*").ok();
    let recorded = || calls(&sandbox.load("out"), 5, "MPI_Bcast").0;
    let before = recorded();
    wait_for("data from a new relay file", || (recorded() > before + 100).then_some(()));
    assert_finishes_with_exact_totals(&sandbox, job, 6, Some(0));
}

#[test]
fn while_the_tree_moves_there_is_no_relay_file() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    let launch = sandbox.simulated_nodes(2, 1);
    sandbox.compile("idle_rank.c", "");
    let job = sandbox.start(&format!("mpirun {launch} {RECORD} -o out -- ./idle_rank -1 finish"));
    await_seconds(&job, 2.5);
    assert!(!has_relay_file(&sandbox) && calls(&sandbox.load("out"), 1, "MPI_Bcast").0 > 0);
    assert_finishes_with_exact_totals(&sandbox, job, 2, None);
}

#[test]
fn a_rank_that_cannot_attach_the_shared_memory_sends_through_the_tree() {
    for refusing in [0, 1] {
        let sandbox = Sandbox::new(Mpi::Open);
        sandbox.compile("idle_rank.c", "");
        sandbox.compile("refuses.c", "-shared -fPIC");
        let ranks = [0, 1, 2].map(|rank| {
            let preload =
                if rank == refusing { "env REFUSED=shared-memory LD_PRELOAD=$PWD/refuses" } else { "" };
            format!("-n 1 {preload} {RECORD} -o out -- ./idle_rank -1 finish")
        });
        let job = sandbox.start(&format!("mpirun {}", ranks.join(" : ")));
        assert_finishes_with_exact_totals(&sandbox, job, 3, None);
        assert!(sandbox.path("refused").exists());
    }
}

#[test]
fn slow_writes_or_slow_syncs_lose_nothing() {
    for (delay, nodes) in [("WRITE_S=0.5", 1), ("SYNC_S=30", 1), ("WRITE_S=0.5", 2)] {
        let mut sandbox = Sandbox::new(Mpi::Open);
        let launch = if nodes == 1 { "-n 4".into() } else { sandbox.simulated_nodes(2, 2) };
        sandbox.compile("idle_rank.c", "");
        sandbox.compile("slow_disk.c", "-shared -fPIC");
        let rank = format!(
            "env {delay} LD_PRELOAD=$PWD/slow_disk:$FAKE_HOST_LIBRARY {RECORD} -o out -- ./idle_rank 0 finish"
        );
        let job = sandbox.start(&format!("mpirun {launch} {rank}"));
        await_seconds(&job, 2.0);
        assert_finishes_with_exact_totals(&sandbox, job, 4, Some(0));
    }
}

#[test]
fn a_disk_that_is_too_slow_for_the_backlog_gets_the_totals_and_not_the_steps() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("regridding.c", &format!("-pthread {LINK}"));
    sandbox.compile("slow_disk.c", "-shared -fPIC");
    // At 50 kB/s, the 1.3 MB of this job would take longer than the job waits for its disk.
    let rank = format!("env WRITE_S=0.3 BYTE_S=0.00002 LD_PRELOAD=$PWD/slow_disk {RECORD} -o out");
    sandbox.run(&format!("mpirun -n 2 {rank} -- ./regridding 1 400 1000")).clean();
    let report = sandbox.report("out");
    assert_eq!(report["complete"], true);
    assert_eq!([per_rank(&report, "/steps"), per_rank(&report, "/tasks/flux/calls")], [[400; 2], [1200; 2]]);
    let frames = sandbox.load("out").ranks[&1].timeline(Axis::Step).frames().len();
    assert!(frames < 200, "{frames}");
}

#[test]
fn with_ten_thousand_patches_on_each_of_sixteen_ranks_an_abort_loses_little() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("many_patches.c", LINK);
    let job = sandbox.record(16, "./many_patches aborts");
    let (expected, report) = (count_before_last_seconds(&times(&job.stdout)), sandbox.report("out"));
    let steps = per_rank(&report, "/steps");
    assert!(
        job.code == 7 && steps.iter().all(|steps| steps.as_u64() >= Some(expected)),
        "{steps:?} of {expected}"
    );
    assert_eq!(per_rank(&report, "/patches"), [10_000; 16]);
}

#[test]
fn with_new_patches_in_every_step_the_newest_and_the_totals_are_exact() {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox.compile("many_patches.c", LINK);
    sandbox.record(2, "./many_patches regrids").clean();
    let (run, report) = (sandbox.load("out"), sandbox.report("out"));
    for (&rank, history) in &run.ranks {
        let (data, first) = (&history.total, (30 * 2 + u64::from(rank)) * 10_000);
        let owned = data.patches.iter().filter(|(patch, stats)| data.owns_patch_at_end(patch, stats));
        assert!(owned.map(|(patch, _): (&Patch, _)| patch.id).eq(first..first + 10_000));
        assert_eq!(
            (total(data.patch_tasks.values()).calls, total(data.patches.values()).steps),
            (30, 300_000)
        );
        assert_eq!(task_calls(&report, rank as usize), json!({"flux": 30}));
    }
    sandbox
        .run("rankscope snapshot out -o out.png --size 640x360; rankscope export out --format metrics-csv")
        .clean();
}
