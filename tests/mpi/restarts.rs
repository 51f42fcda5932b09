//! Restarts of the 3-D example `blast`, which are joined into one timeline, and `rankscope report --watch`.

use std::collections::BTreeSet;

use rankscope_tests::{Mpi, Sandbox, per_rank, wait_for};
use serde_json::{Value, json};

/// Returns an exclusive sandbox whose jobs record into `out` and draw nothing.
fn sandbox() -> Sandbox {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.set("RANKSCOPE_DISPLAY", "none");
    sandbox.set("RANKSCOPE_OUTPUT", "out");
    sandbox
}

/// Returns how many steps of all ranks are in the recording so far.
fn recorded_steps(sandbox: &Sandbox) -> u64 {
    if sandbox.list("out").is_empty() { 0 } else { sandbox.load("out").common_progress() }
}

#[test]
fn killed_and_restarted_on_fewer_ranks_gives_one_timeline_and_the_same_result() {
    let sandbox = sandbox();
    let job =
        sandbox.start("mpirun -n 4 $BUILT/blast --steps 9999999 --checkpoint state --checkpoint-every 100");
    wait_for("a checkpoint", || std::fs::copy(sandbox.path("state"), sandbox.path("kept")).ok());
    let saved = u64::from_le_bytes(*std::fs::read(sandbox.path("kept")).unwrap().first_chunk().unwrap());
    wait_for("steps to repeat", || (recorded_steps(&sandbox) > saved + 5).then_some(()));
    job.signal(libc::SIGTERM);
    assert_ne!(job.finish().code, 0);

    let last = saved + 60;
    let restarted =
        sandbox.run(&format!("mpirun -n 3 $BUILT/blast --steps {last} --checkpoint kept --restart")).clean();
    let unbroken =
        sandbox.run(&format!("RANKSCOPE_DISABLE=1 mpirun -n 1 $BUILT/blast --steps {last}")).clean();
    assert!(restarted.stdout.contains("checksum") && unbroken.stdout.ends_with(&restarted.stdout));

    let (all, newest) = (sandbox.report("out --segments all"), sandbox.report("out"));
    assert_eq!(
        (&all["ranks"], &all["complete"], &all["step_range"]),
        (&json!(4), &json!(true), &json!([1, last]))
    );
    assert_eq!(all["marks"], json!([{"step": saved, "text": "restart: launch 2 on 3 ranks"}]));
    assert_eq!(per_rank(&all, "/steps"), [last, last, last, saved]);
    assert_eq!(per_rank(&all, "/tasks/halo/calls"), [last, last, last, saved]);
    assert_eq!(per_rank(&all, "/patches"), [per_rank(&newest, "/patches"), vec![json!(0)]].concat());
    let after = format!("--steps {}..", saved + 1);
    let [joined, alone] = ["all", "2"].map(|segments| format!("out --segments {segments} {after}"));
    assert_eq!(sandbox.report(&joined)["per_rank"], sandbox.report(&alone)["per_rank"]);
    assert_eq!(sandbox.matrix(&joined, "p2p"), sandbox.matrix(&alone, "p2p"));
    sandbox.run("rankscope snapshot out --segments all -o joined.png --size 960x540").clean();

    let run = sandbox.load("out");
    let patches = || run.ranks.values().flat_map(|rank| rank.total.patches.iter()).map(|(patch, _)| patch);
    let kinds: BTreeSet<_> =
        patches().filter(|patch| patch.cells > 0).map(|patch| (patch.level, patch.bounds.len())).collect();
    assert_eq!(kinds, [(0, 3), (1, 3), (2, 3)].into());
    let held: u64 = per_rank(&newest, "/patches").iter().filter_map(Value::as_u64).sum();
    assert!(patches().count() as u64 > held, "the mesh must change");
}

#[test]
fn launches_that_lose_no_step_add_up() {
    let sandbox = sandbox();
    sandbox.compile("ring.c", "");
    sandbox.record(3, "./ring").clean();
    sandbox.record(2, "./ring").clean();
    let launch = "RANKSCOPE_OUTPUT=stepped mpirun -n 2 $BUILT/blast --checkpoint state --checkpoint-every 20";
    sandbox.run(&format!("{launch} --steps 20 && {launch} --steps 30 --restart")).clean();
    for folder in ["out", "stepped"] {
        let mut sum = sandbox.matrix(&format!("{folder} --segments 1"), "p2p");
        for (pair, (messages, bytes)) in sandbox.matrix(folder, "p2p") {
            let cell = sum.entry(pair).or_default();
            *cell = (cell.0 + messages, cell.1 + bytes);
        }
        assert_eq!(sandbox.matrix(&format!("{folder} --segments all"), "p2p"), sum);
    }
}

#[test]
fn a_watch_follows_the_run_and_ends_with_it() {
    let sandbox = sandbox();
    let job = sandbox.start("mpirun -n 2 $BUILT/front --steps 9999999 --stop-file stop");
    wait_for("steps", || (recorded_steps(&sandbox) > 10).then_some(()));
    let terminal = "import pty; pty.spawn(['rankscope', 'report', 'out', '--watch'])";
    let [lines, plain, drawn] = [
        "rankscope report out --watch --json --segments all",
        "rankscope report out --watch",
        &format!("TERM=xterm $PYTHON -c \"{terminal}\""),
    ]
    .map(|line| sandbox.start(line));
    wait_for("two reports", || (lines.stdout().lines().count() > 2).then_some(()));
    wait_for("two of text", || {
        [&plain, &drawn].iter().all(|watch| watch.stdout().matches("running").count() > 1).then_some(())
    });
    sandbox.run("touch stop").ok();
    job.finish().clean();

    let reports: Vec<Value> =
        lines.finish().clean().stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(reports[0]["step_range"][1].as_i64() < reports[1]["step_range"][1].as_i64());
    assert_eq!(
        (&reports[0]["complete"], reports.last().unwrap()),
        (&json!(false), &sandbox.report("out --segments all"))
    );
    let (plain, drawn) = (plain.finish().clean().stdout, drawn.finish().clean().stdout);
    assert!(plain.contains("whole run, complete") && !plain.contains('\x1b'));
    assert!(drawn.split("\x1b[H").all(|screen| screen.lines().count() <= 24));
    assert!(drawn.rsplit_once("\x1b[H").unwrap().1.contains("whole run, complete"));

    // Cut and old, the recording looks like that of a killed job.
    let stale = "truncate -s -10 out/*.rankscope && touch -d yesterday out/*.rankscope";
    let watch = sandbox.run(&format!("{stale} && rankscope report out --watch")).ok();
    assert!(watch.printed_once("without reaching MPI_Finalize").stdout.contains("whole run, incomplete"));
}
