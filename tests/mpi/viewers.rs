//! Viewers (`rankscope view`) that attach to a running job and detach again, on this host and through ssh.

use rankscope_format::control::ControlMessage;
use rankscope_format::file_header;
use rankscope_model::record::Record;
use rankscope_model::steering::Command;
use rankscope_store::run::Run;
use rankscope_tests::{
    Mpi, Running, Sandbox, Screen, SshServer, WITH_SSH, last_step_in_title, per_rank, wait_for,
};

use crate::scale::{TINY_JOB, await_compactions};

const JOB: &str = "mpirun -n 2 $BUILT/front --steps 9999999";

/// Returns the last step in the title of the viewer's window, if there is a window and it shows steps.
fn step_shown(sandbox: &Sandbox, screen: &Screen) -> Option<i64> {
    last_step_in_title(&screen.title(sandbox, &screen.window(sandbox)?))
}

/// Ends a viewer with `signal`, and waits until its window has gone.
fn close(sandbox: &Sandbox, screen: &Screen, viewer: Running, signal: i32) {
    viewer.signal(signal);
    assert_eq!(viewer.finish().code, 128 + signal);
    wait_for("the window to close", || screen.window(sandbox).is_none().then_some(()));
}

#[test]
fn viewers_attach_and_detach_and_the_totals_stay_exact() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    let screen = Screen::start(&mut sandbox);
    let job = sandbox.start_steerable(JOB);
    for signal in [libc::SIGKILL, libc::SIGTERM, libc::SIGKILL, libc::SIGHUP] {
        // Under `nohup`, the viewer would inherit that SIGHUP is ignored.
        let view = "exec env --default-signal=HUP rankscope view out";
        let (step, viewer) = (sandbox.control("status"), sandbox.start(view));
        wait_for("a later step in the window", || {
            step_shown(&sandbox, &screen).filter(|&shown| shown > step)
        });
        close(&sandbox, &screen, viewer, signal);
    }
    let steps = sandbox.control("do stop");
    job.finish().clean();
    assert_eq!(per_rank(&sandbox.report("out"), "/steps"), [steps; 2]);
    let volume = (steps as u64, steps as u64 * 16 * 24 * 8);
    assert_eq!(sandbox.matrix("out", "p2p"), [((0, 1), volume), ((1, 0), volume)].into());
}

/// Returns, for each successful `ssh` connection, the bytes of the whole records that came through it. The
/// two lines before them, and the ten zero bytes that mark "caught up", are left out.
fn records_by_link(sandbox: &Sandbox) -> Vec<Vec<u8>> {
    let records = |id: &str| {
        let output = std::fs::read(sandbox.path(&format!("ssh/output-{id}"))).ok()?;
        let mut rest = output.splitn(3, |&byte| byte == b'\n').nth(2)?;
        let mut whole = Vec::new();
        loop {
            let (before, caught_up) = (rest, rest.strip_prefix(&[0; 10]));
            match caught_up {
                Some(after) => rest = after,
                None if rankscope_format::decode(&mut rest).is_err() => return Some(whole),
                None => whole.extend(&before[..before.len() - rest.len()]),
            }
        }
    };
    std::fs::read_to_string(sandbox.path("ssh/calls")).unwrap().lines().filter_map(records).collect()
}

#[test]
fn a_remote_view_steers_and_goes_on_where_its_link_dropped() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    let (screen, server) = (Screen::start(&mut sandbox), SshServer::start(&sandbox));
    let job = sandbox.start_steerable(JOB);
    sandbox.run(r#"ln -s out "it's \$a run" && ln -s $STAGE/bin/rankscope ssh/remote"#).ok();
    let viewer =
        sandbox.start(&format!(r#"{WITH_SSH} exec rankscope view "$(id -un)@cluster:$PWD/it's \$a run""#));
    wait_for("steps in the window", || step_shown(&sandbox, &screen));
    sandbox.run(&format!("xdotool windowfocus --sync {} key p", screen.window(&sandbox).unwrap())).ok();
    sandbox.await_steering("the window's pause", |state| state.paused);

    drop(server);
    sandbox.run("kill -KILL $(cat ssh/calls)").ok();
    sandbox.await_steering("the pause to end with the link", |state| !state.paused);
    wait_for("a reconnection that fails", || viewer.stderr().contains("Connection refused").then_some(()));
    let step = sandbox.control("status");
    let _server = SshServer::restart(&sandbox);
    wait_for("a later step in the window", || step_shown(&sandbox, &screen).filter(|&shown| shown > step));
    sandbox.control("do stop");
    job.finish().clean();

    let recording = std::fs::read(sandbox.path("out/segment-001.rankscope")).unwrap();
    wait_for("each record to have come once", || {
        let links = records_by_link(&sandbox);
        (links.len() == 2 && links.concat() == recording[file_header().len()..]).then_some(())
    });
    viewer.signal(libc::SIGTERM);
    let expected = ["the link to @cluster has dropped; reconnecting", "reconnected to @cluster"];
    let user = sandbox.run("printf %s@ $(id -un)").ok().stdout;
    assert_eq!(viewer.finish().messages(), expected.map(|line| line.replace('@', &user)));
}

#[test]
fn a_remote_view_keeps_exact_totals_across_compactions_with_its_link_up_or_down() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    let (screen, server) = (Screen::start(&mut sandbox), SshServer::start(&sandbox));
    let job = sandbox.start_steerable(TINY_JOB);
    let _viewer = sandbox.start(&format!(
        "{WITH_SSH} exec rankscope view cluster:$PWD/out --remote-command $STAGE/bin/rankscope"
    ));
    let catches_up = || {
        let step = sandbox.control("status");
        wait_for("a later step in the window", || {
            step_shown(&sandbox, &screen).filter(|&shown| shown > step)
        });
    };
    catches_up();
    await_compactions(&sandbox, 1);
    catches_up();
    drop(server);
    sandbox.run("kill -KILL $(cat ssh/calls)").ok();
    await_compactions(&sandbox, 2);
    let _server = SshServer::restart(&sandbox);
    catches_up();
    let steps = sandbox.control("do stop") as u64;
    job.finish().clean();

    let (run, launches) = wait_for("the last record", || {
        let (records, mut run, mut launches) = (records_by_link(&sandbox).concat(), Run::default(), 0);
        let mut rest = &records[..];
        while let Ok(record) = rankscope_format::decode(&mut rest) {
            launches += u32::from(matches!(record, Some(Record::Launch(_))));
            record.into_iter().for_each(|record| run.apply(record));
        }
        run.complete.then_some((run, launches))
    });
    assert!(launches > 1, "the viewer starts again if a compaction has merged its position away");
    assert_eq!(Vec::from_iter(run.ranks.values().map(|rank| rank.total.steps.count)), [steps; 2]);
}

#[test]
fn a_viewers_pause_or_break_ends_when_it_is_killed_or_its_link_drops_or_goes_idle() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let _server = SshServer::start(&sandbox);
    let job = sandbox.start_steerable(JOB);
    let viewer = |command: Command, then: &str, through: &str| {
        let line = ControlMessage::Request { request_id: 0, lease: None, command: Some(command) }.to_line();
        let serve = "$STAGE/bin/rankscope serve --from 0 $PWD/out >/dev/null";
        sandbox.start(&format!("{WITH_SSH} {{ echo '{line}'; {then}; }} | {through} {serve}"))
    };
    let heartbeat = "while sleep 0.2; do echo; done";

    let remote = viewer(Command::Pause, heartbeat, "ssh cluster");
    sandbox.await_steering("the pause", |state| state.paused);
    remote.signal(libc::SIGKILL);
    sandbox.await_steering("the run to go on", |state| !state.paused);

    let local = viewer(Command::Pause, heartbeat, "");
    sandbox.await_steering("the pause", |state| state.paused);
    let _silent = viewer(Command::BreakAt(Some(9_999_999)), "sleep 100", "ssh cluster");
    sandbox.await_steering("the break", |state| state.break_at.is_some());
    local.signal(libc::SIGKILL);
    sandbox.await_steering("both leases to end", |state| !state.paused && state.break_at.is_none());
    sandbox.control("do stop");
    job.finish().clean();
}
