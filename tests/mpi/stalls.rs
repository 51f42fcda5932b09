//! The detection of stalls, in which no rank makes progress for a set time, and of deadlocks among them.
//!
//! Most jobs are cases of `programs/stalls.c`, each on a group of four ranks. Some cases deadlock. Others
//! look alike but only take long, and must be reported as a stall that later clears.

use std::time::Duration;

use rankscope_tests::{LINK, Mpi, Picture, Running, Sandbox, wait_for};
use serde_json::{Value, json};

const RUN: &str = "rankscope run --stall-seconds 0.4 --graphics cpu --snapshot-size 1280x720 -o out";

/// The cases that deadlock, each with the ranks of its cycle within its group.
const DEADLOCKS: [(&str, &[u64]); 13] = [
    ("receives", &[0, 1]),
    ("halo", &[1, 2]),
    ("finalizes", &[0, 1]),
    ("sends", &[1, 2, 3]),
    ("tags", &[0, 1]),
    ("requests", &[0, 1, 2]),
    ("probes", &[1, 2]),
    ("collectives", &[0, 1, 2, 3]),
    ("communicators", &[0, 1]),
    ("gets_away", &[0, 1, 2, 3]),
    ("small_message", &[0, 1]),
    ("posted_in_vain", &[0, 1]),
    ("no_root", &[0, 1]),
];

on_both_mpis!(
    a_deadlock_in_fortran,
    a_deadlock_of_threads_is_found_beside_threads_that_may_yet_send,
    a_message_in_transfer_is_no_deadlock
);

/// Returns an exclusive sandbox in which `stalls.c` has been built.
fn with_stalls(mpi: Mpi) -> Sandbox {
    let sandbox = Sandbox::exclusive(mpi);
    sandbox.compile("stalls.c", &format!("-pthread {LINK}"));
    sandbox
}

/// Waits until the JSON report of the running job satisfies `is_wanted`, and returns it.
fn await_report(sandbox: &Sandbox, what: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
    wait_for("the recording", || sandbox.path("out/segment-001.stalls").exists().then_some(()));
    wait_for(what, || {
        std::thread::sleep(Duration::from_millis(100));
        Some(sandbox.report("out")).filter(&is_wanted)
    })
}

/// Returns the report's table of stalled threads.
fn rows(report: &Value) -> &[Value] {
    report["stalled"].as_array().unwrap()
}

/// Returns the ranks that the first finding names, sorted.
fn blamed_ranks(report: &Value) -> Vec<u64> {
    let mut ranks: Vec<u64> = serde_json::from_value(report["findings"][0]["ranks"].clone()).unwrap();
    ranks.sort();
    ranks
}

/// Waits until this many threads are blocked in their calls, asserts that the first finding is a deadlock,
/// and returns the report.
fn await_deadlock(sandbox: &Sandbox, threads: usize) -> Value {
    let is_blocked = |row: &&Value| row["state"] == "waiting" || row["state"] == "finalizing";
    let report = await_report(sandbox, "every rank's call", |report| {
        rows(report).iter().filter(is_blocked).count() == threads
    });
    assert_eq!(report["findings"][0]["kind"], "deadlock", "{:#}", report["stalled"]);
    report
}

/// Returns the MPI function that a rank is blocked in, with its peers, tag and task.
fn blocked_call(report: &Value, rank: u64) -> Value {
    let row = rows(report).iter().find(|row| row["rank"] == rank).unwrap();
    json!([row["call"], row["peers"], row["tag"], row["task"]])
}

/// Starts a job of `groups` groups, which run the cases of [`DEADLOCKS`] in order, and asserts their cycles.
fn start_deadlocks(sandbox: &Sandbox, launch: &str, groups: usize) -> (Running, Value) {
    let cases = || DEADLOCKS.iter().cycle().take(groups);
    let names = Vec::from_iter(cases().map(|case| case.0)).join(" ");
    let job = sandbox.start(&format!("mpirun {launch} {RUN} --display headless -- ./stalls {names}"));
    let report = await_deadlock(sandbox, 4 * groups);
    let cycles = cases().zip(0..).flat_map(|(case, group)| case.1.iter().map(move |rank| 4 * group + rank));
    assert_eq!(blamed_ranks(&report), Vec::from_iter(cycles), "{:#}", report["stalled"]);
    assert_eq!(blocked_call(&report, 0), json!(["MPI_Recv", [1], 7, "exchange"]));
    assert_eq!(blocked_call(&report, 3), json!(["MPI_Barrier", [0, 1, 2], null, "exchange"]));
    wait_for("an image", || sandbox.path("out/snapshots").exists().then_some(()));
    let files = Vec::from_iter(sandbox.list("out").into_iter().filter(|name| !name.contains(".relay-")));
    assert_eq!(files, ["segment-001.orders", "segment-001.rankscope", "segment-001.stalls", "snapshots"]);
    (job, report)
}

#[test]
fn every_kind_of_deadlock_on_sixty_four_ranks_and_eight_nodes() {
    let mut sandbox = with_stalls(Mpi::Open);
    let launch = sandbox.simulated_nodes(8, 8);
    let (_job, report) = start_deadlocks(&sandbox, &launch, 16);
    assert_eq!(report["per_rank"][63]["host"], "node08");
    for (rank, expected) in [
        (6, json!(["MPI_Waitall", [5], 1, "exchange"])),
        (13, json!(["MPI_Send", [14], 0, "exchange"])),
        (18, json!(["MPI_Sendrecv", [16], 0, "exchange"])),
        (20, json!(["MPI_Wait", [21], 0, "exchange"])),
        (22, json!(["MPI_Waitany", [20, 21], null, "exchange"])),
        (24, json!(["MPI_Recv", [24, 25, 26, 27], 0, "exchange"])),
        (25, json!(["MPI_Probe", [26], null, "exchange"])),
        (30, json!(["MPI_Allreduce", [28, 29, 31], null, "exchange"])),
        (34, json!(["MPI_Wait", [32, 33, 35], null, "exchange"])),
        (35, json!(["MPI_Comm_dup", [34], null, "exchange"])),
    ] {
        assert_eq!(blocked_call(&report, rank), expected, "rank {rank}");
    }
}

#[test]
fn deadlocks_under_mpich() {
    start_deadlocks(&with_stalls(Mpi::Mpich), "-n 12", 3);
}

#[test]
fn a_deadlock_is_drawn_watched_and_printed_and_stays_in_the_recording() {
    const SENTENCE: &str =
        "Deadlock: rank 0 waits in MPI_Recv for rank 1, and rank 1 waits in MPI_Recv for rank 0.";
    let sandbox = with_stalls(Mpi::Open);
    let (job, _) = start_deadlocks(&sandbox, "-n 4", 1);
    let image = wait_for("the image", || {
        sandbox.list("out/snapshots").into_iter().find(|it| it.ends_with("-deadlock.png"))
    });
    assert!(Picture::open(sandbox.path("out/snapshots").join(image)).marked(Picture::MACHINE).is_some());
    let watcher = sandbox.start("exec rankscope report out --watch");
    wait_for("the watcher", || watcher.stdout().contains(SENTENCE).then_some(()));
    job.signal(libc::SIGTERM);
    job.finish().printed_once(SENTENCE);

    let text = sandbox.run("rm -f out/*.stalls; rankscope report out").clean().stdout;
    let words = Vec::from_iter(text.split_whitespace()).join(" ");
    assert!(words.contains(SENTENCE) && words.contains(" 2 MPI_Recv rank 1, tag 0 exchange "), "{text}");
    assert_eq!(blamed_ranks(&sandbox.report("out --segments all")), [0, 1]);
    assert!(rows(&sandbox.report("out --steps 2..3")).is_empty());
}

fn a_deadlock_in_fortran(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    sandbox.compile_fortran("stalls.f90", "");
    let _job = sandbox.start(&format!("mpirun -n 3 {RUN} --display none -- ./stalls"));
    let report = await_deadlock(sandbox, 3);
    assert_eq!(blamed_ranks(&report), [0, 2]);
    assert_eq!(
        [0, 2].map(|rank| blocked_call(&report, rank)),
        [json!(["MPI_Recv", [2], 5, null]), json!(["MPI_Wait", [0], 6, null])]
    );
}

#[test]
fn the_world_and_its_duplicate_are_different_communicators() {
    let sandbox = with_stalls(Mpi::Open);
    let _job = sandbox.start(&format!("mpirun -n 4 {RUN} --display none -- ./stalls duplicates"));
    let report = await_deadlock(&sandbox, 4);
    assert_eq!(report["findings"][0]["ranks"], json!([3, 0, 1, 2]));
    assert_eq!(blocked_call(&report, 0), json!(["MPI_Barrier", [3], null, "exchange"]));
}

fn a_deadlock_of_threads_is_found_beside_threads_that_may_yet_send(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    sandbox.compile("stalls.c", &format!("-pthread {LINK}"));
    let cases = "threads late_thread input_threads";
    let _job = sandbox.start(&format!("THREADS=1 mpirun -n 12 {RUN} --display none -- ./stalls {cases}"));
    let report = await_deadlock(sandbox, 14);
    assert_eq!(blamed_ranks(&report), [0, 1]);
    let outside_mpi =
        rows(&report).iter().filter(|row| row["state"] == "computing" || row["state"] == "sleeping");
    assert_eq!(Vec::from_iter(outside_mpi.map(|row| &row["rank"])), [4, 8, 10]);
}

fn a_message_in_transfer_is_no_deadlock(sandbox: &Sandbox) {
    sandbox.make_exclusive();
    const RANKS: usize = 33;
    sandbox.compile("transfers.c", "");
    let job = sandbox.start(&format!("mpirun -n {RANKS} {RUN} --display none -- ./transfers"));
    let report = await_report(sandbox, "every rank's call", |report| rows(report).len() == RANKS);
    assert_eq!(report["findings"][0]["kind"], "stall", "{:#}", report["findings"][0]);
    sandbox.run("touch end").ok();
    job.finish().clean();
}

/// Halts rank 1 after it has written its blocked call to the stall file, and then lets rank 0 wait for it.
/// That entry may be out of date, so there is no deadlock until rank 1 is released and confirms it.
fn assert_no_deadlock_while_a_rank_is_halted(halt: fn(i32) -> i64, release: fn(i32) -> i64) {
    let sandbox = with_stalls(Mpi::Open);
    let job = sandbox.start(&format!("mpirun -n 4 {RUN} --display none -- ./stalls closes_late"));
    await_report(&sandbox, "the stall", |report| rows(report).len() == 4);
    let pid = std::fs::read_to_string(sandbox.path("pid")).unwrap().parse().unwrap();
    assert_eq!(halt(pid), 0);
    sandbox.run("touch end").ok();
    let report = await_report(&sandbox, "rank 0's call", |report| {
        rows(report).iter().filter(|row| row["state"] == "waiting").count() == 4
    });
    assert_eq!((&report["findings"][0]["kind"], blamed_ranks(&report)), (&json!("stall"), vec![1]));
    assert!(!job.stderr().contains("Deadlock"));
    assert_eq!(release(pid), 0);
    let report = await_report(&sandbox, "the deadlock", |report| report["findings"][0]["kind"] == "deadlock");
    assert_eq!(blamed_ranks(&report), [0, 1]);
}

#[test]
fn a_rank_that_is_stopped_by_a_signal_is_in_no_deadlock() {
    fn signal<const SIGNAL: i32>(pid: i32) -> i64 {
        // SAFETY: `kill` takes no pointers, and the process is a rank of this test's job.
        unsafe { libc::kill(pid, SIGNAL) }.into()
    }
    assert_no_deadlock_while_a_rank_is_halted(signal::<{ libc::SIGSTOP }>, signal::<{ libc::SIGCONT }>);
}

/// Only the thread in MPI is stopped, so the rank's watchdog thread goes on running.
#[test]
fn a_thread_that_is_stopped_by_a_debugger_is_in_no_deadlock() {
    assert_no_deadlock_while_a_rank_is_halted(
        // SAFETY: these requests use neither of the pointers, and the process is a rank of this test's job.
        |pid| unsafe {
            libc::ptrace(libc::PTRACE_SEIZE, pid, 0_usize, 0_usize)
                | libc::ptrace(libc::PTRACE_INTERRUPT, pid, 0_usize, 0_usize)
        },
        // SAFETY: this request uses neither of the pointers.
        |pid| unsafe { libc::ptrace(libc::PTRACE_DETACH, pid, 0_usize, 0_usize) },
    );
}

/// Starts cases that only take long, and waits until `stalled_ranks` ranks are stalled and the `awaited` ranks
/// are blamed. It then lets the cases end, and asserts that the stall clears. Returns the report of the
/// stall.
fn assert_stall_clears(sandbox: &Sandbox, cases: &[&str], awaited: &[u64], stalled_ranks: usize) -> Value {
    let (ranks, cases) = (4 * cases.len(), cases.join(" "));
    let job =
        sandbox.start(&format!("mkfifo pipe; mpirun -n {ranks} {RUN} --display none -- ./stalls {cases}"));
    let report = await_report(sandbox, "the stall", |report| {
        rows(report).len() == stalled_ranks && blamed_ranks(report) == awaited
    });
    assert_eq!(report["findings"][0]["kind"], "stall");
    let last_step = report["step_range"][1].as_i64().unwrap_or(0);
    let _writer = sandbox.start("touch end; exec sleep 100 <>pipe");
    await_report(sandbox, "the stall to clear", |report| {
        rows(report).is_empty() && report["step_range"][1].as_i64() > Some(last_step)
    });
    sandbox.run("touch exit").ok();
    job.finish().clean();
    assert_eq!(sandbox.list("out"), ["segment-001.rankscope"]);
    let findings = sandbox.report("out")["findings"].clone();
    assert!(findings.as_array().unwrap().iter().all(|it| it["kind"] != "stall" && it["kind"] != "deadlock"));
    report
}

#[test]
fn ranks_that_only_take_long_are_named_and_their_stall_clears() {
    let cases =
        ["computes", "half_done", "gathers", "any_source", "slow_file", "polls", "slow_sum", "many_calls"];
    let report =
        assert_stall_clears(&with_stalls(Mpi::Open), &cases, &[2, 6, 10, 14, 18, 22, 26, 29, 30], 30);
    let finding = &report["findings"][0];
    assert_eq!(finding["task"], "exchange/solve");
    let message = finding["message"].as_str().unwrap();
    assert!(
        message.ends_with("ranks 2,6,10,14 compute in task “exchange/solve”, while 23 ranks wait."),
        "{message}"
    );
    assert_eq!(blocked_call(&report, 4), json!(["MPI_Waitall", [6], 1, "exchange"]));
    assert_eq!(blocked_call(&report, 8), json!(["MPI_Gather", [10], null, "exchange"]));
    assert_eq!(blocked_call(&report, 18), json!(["MPI_File_open", [], null, "exchange"]));
    assert_eq!(blocked_call(&report, 22), json!(["MPI_Iprobe", [], null, "exchange"]));
}

#[test]
fn a_rank_that_waits_in_the_kernel_is_said_to_sleep() {
    let report = assert_stall_clears(&with_stalls(Mpi::Open), &["reads_input"], &[2], 4);
    let message = report["findings"][0]["message"].as_str().unwrap();
    assert!(message.contains("rank 2 sleeps outside MPI"), "{message}");
}

#[test]
fn a_long_computation_under_mpich() {
    assert_stall_clears(&with_stalls(Mpi::Mpich), &["half_done"], &[2], 4);
}

#[test]
fn a_rank_with_a_file_size_limit_of_zero_writes_no_stall_entry_and_survives() {
    assert_stall_clears(&with_stalls(Mpi::Open), &["no_room"], &[1, 2], 3);
}

#[test]
fn a_rank_that_is_frozen_before_it_can_write_an_entry_is_named() {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox.compile("idle_rank.c", "");
    let _job =
        sandbox.start(&format!("touch end; mpirun -n 2 {RUN} --display none -- ./idle_rank -1 freeze"));
    let report = await_report(&sandbox, "the stall", |report| rows(report).len() == 1);
    assert_eq!((&report["findings"][0]["kind"], blamed_ranks(&report)), (&json!("stall"), vec![1]));
}

#[test]
fn a_stall_is_found_in_a_recorded_communicator_that_lacks_world_rank_0() {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox.compile("stalled_half.c", LINK);
    let options = "RANKSCOPE_STALL_SECONDS=0.4 RANKSCOPE_DISPLAY=none RANKSCOPE_OUTPUT=out";
    let _job = sandbox.start(&format!("{options} mpirun -n 4 ./stalled_half"));
    let report = await_report(&sandbox, "the stall", |report| rows(report).len() == 2);
    assert_eq!((&report["findings"][0]["kind"], blamed_ranks(&report)), (&json!("stall"), vec![3]));
}

#[test]
fn a_pause_is_no_stall() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let job = sandbox.start_steerable("RANKSCOPE_STALL_SECONDS=0.4 mpirun -n 2 $BUILT/front --steps 9999999");
    sandbox.control("pause");
    // This is several times as long as a stall takes to appear.
    std::thread::sleep(Duration::from_millis(2400));
    assert_eq!(sandbox.load("out").annotations.stall, None);
    sandbox.control("resume");
    sandbox.control("do stop");
    job.finish().clean();
}

#[test]
fn zero_stall_seconds_turn_the_detection_off() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let job = sandbox.start_steerable("RANKSCOPE_STALL_SECONDS=0 mpirun -n 2 $BUILT/front --steps 9999999");
    assert_eq!(sandbox.list("out"), ["segment-001.orders", "segment-001.rankscope"]);
    sandbox.control("do stop");
    job.finish().clean();
}
