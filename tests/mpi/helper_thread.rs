//! Each rank's helper thread, which builds and sends its frames.

use std::time::{Duration, Instant};

use rankscope_tests::{LINK, Mpi, Sandbox, per_rank, wait_for};

const JOB: &str = "rankscope run --display none -o out -- ./failures goes_on";

/// Returns a field of the status of each helper thread in the sandbox.
fn helper_fields(sandbox: &Sandbox, field: &str) -> Vec<String> {
    let threads =
        sandbox.processes().into_iter().flat_map(|id| std::fs::read_dir(format!("/proc/{id}/task")));
    let statuses =
        threads.flatten().flatten().flat_map(|it| std::fs::read_to_string(it.path().join("status")));
    let value =
        |status: String| Some(status.lines().find_map(|line| line.strip_prefix(field))?.trim().into());
    statuses.filter(|status| status.starts_with("Name:\trankscope-help")).filter_map(value).collect()
}

#[test]
fn it_blocks_signals_and_wakes_ten_times_a_second() {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox.compile("failures.c", LINK);
    let job = sandbox.start(&format!("mpirun -n 2 {JOB}"));
    let wakes = || {
        Vec::from_iter(
            helper_fields(&sandbox, "voluntary_ctxt_switches:").iter().flat_map(|it| it.parse::<u32>()),
        )
    };
    let await_wakes =
        |least: u32| wait_for("turns", || Some(wakes()).filter(|all| all.len() == 2 && all[0] >= least))[0];
    await_wakes(3);
    let (started, first) = (Instant::now(), await_wakes(0));
    let count = await_wakes(first + 20) - first;
    // The thread also sleeps if it meets a lock.
    assert!(started.elapsed() >= Duration::from_millis(100) * (count * 3 / 4), "{count}");
    for mask in helper_fields(&sandbox, "SigBlk:") {
        let mask = u64::from_str_radix(&mask, 16).unwrap();
        assert!(
            [libc::SIGTERM, libc::SIGALRM, libc::SIGPROF].iter().all(|signal| mask >> (signal - 1) & 1 == 1)
        );
    }
    sandbox.touch("end");
    job.finish().clean();
}

#[test]
fn if_it_cannot_start_the_job_is_recorded_with_one_warning() {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox.compile("failures.c", LINK);
    sandbox.compile("refuses.c", "-shared -fPIC");
    let job =
        sandbox.start(&format!("mpirun -n 1 {JOB} : -n 2 env REFUSED=threads LD_PRELOAD=$PWD/refuses {JOB}"));
    let has_live_steps = || sandbox.load("out").ranks.get(&2).is_some_and(|rank| rank.total.steps.count > 10);
    wait_for("steps", || (!job.stdout().is_empty() && has_live_steps()).then_some(()));
    sandbox.touch("end");
    let steps = job.finish().ok().printed_once("helper thread could not be started").stdout.lines().count();
    assert_eq!(per_rank(&sandbox.report("out"), "/steps"), [steps; 3]);
}
