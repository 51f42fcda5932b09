//! The live window of a running job, on a virtual X server. The job is the example `front`.

use std::time::{Duration, Instant};

use rankscope_tests::{Mpi, Picture, Running, Sandbox, Screen, last_step_in_title, wait_for};

use crate::steering::assert_rebalanced;

/// Returns the last step that the example has printed.
fn step_reached(job: &Running) -> i64 {
    job.stdout()
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix("step ")?.split_once(' ')?.0.parse().ok())
        .unwrap_or(0)
}

/// Starts the example, which runs until a file named `stop` appears, and waits until its window is drawn.
/// Returns the job and the window's X id.
fn start_example(sandbox: &Sandbox, screen: &Screen) -> (Running, String) {
    let job = sandbox.start(
        "mpirun -n 4 rankscope run -o out -- $BUILT/front --steps 9999999 --print-every 5 --stop-file stop",
    );
    let window = wait_for("the window", || screen.window(sandbox));
    wait_for("three panes", || screen.picture(sandbox).has_three_filled_panes().then_some(()));
    (job, window)
}

/// Asserts that the example makes 200 more steps, and then ends with a complete recording and a final image.
fn assert_goes_on_to_a_normal_end(sandbox: &Sandbox, job: Running) -> rankscope_tests::Finished {
    let step = step_reached(&job);
    wait_for("more steps", || (step_reached(&job) > step + 200).then_some(()));
    sandbox.run("touch stop").ok();
    let job = job.finish().ok();
    assert!(job.stdout.contains("checksum"));
    assert_eq!(sandbox.report("out")["complete"], true);
    assert!(Picture::open(sandbox.path("out/snapshots/001-final.png")).has_three_filled_panes());
    job
}

#[test]
fn the_window_follows_the_run_a_click_selects_a_rank_and_closing_it_leaves_the_run_going() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    let screen = Screen::start(&mut sandbox);
    let (job, window) = start_example(&sandbox, &screen);

    // Each step must reach the window. How long that takes is printed for `docs/performance.md`, and not asserted.
    let lag = || {
        let (step, since) = (step_reached(&job), Instant::now());
        wait_for("the step to be shown", || {
            (last_step_in_title(&screen.title(&sandbox, &window)) >= Some(step)).then_some(())
        });
        since.elapsed()
    };
    // An untouched window follows the run too, as often as its CPU budget allows.
    let untouched = [(); 2].map(|()| lag());
    let lag_in_use = |x| {
        sandbox.run(&format!("xdotool mousemove {x} 5")).ok();
        lag()
    };
    let mut lags: Vec<Duration> = (0..11).map(lag_in_use).collect();
    lags.sort();
    println!(
        "from a step's end to the screen: least {:?}, median {:?}, most {:?}; untouched {untouched:?}",
        lags[0], lags[5], lags[10]
    );

    // Rank 1 owns the lower right quarter.
    let picture = screen.picture(&sandbox);
    assert!((0..3).all(|pane| picture.marked(pane).is_none()));
    screen.click(&sandbox, picture.cell_area(Picture::APPLICATION).unwrap().at(0.78, 0.78));
    wait_for("the selection", || screen.title(&sandbox, &window).ends_with("rank 1").then_some(()));
    sandbox.run("xdotool mousemove 5 5").ok();
    wait_for("marks in all three panes", || {
        let picture = screen.picture(&sandbox);
        ((0..3).all(|pane| picture.marked(pane).is_some()) && picture.marked_row(4) == Some(1)).then_some(())
    });

    sandbox.run(&format!("xdotool windowfocus --sync {window} key q")).ok();
    wait_for("the window to close", || screen.window(&sandbox).is_none().then_some(()));
    assert_goes_on_to_a_normal_end(&sandbox, job).clean();
}

#[test]
fn a_destroyed_window_leaves_the_run_going() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    let screen = Screen::start(&mut sandbox);
    let (job, window) = start_example(&sandbox, &screen);
    sandbox.run(&format!("xdotool windowclose {window}")).ok();
    assert_goes_on_to_a_normal_end(&sandbox, job);
}

#[test]
fn losing_the_x_server_leaves_the_run_going() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    let screen = Screen::start(&mut sandbox);
    let (job, _) = start_example(&sandbox, &screen);
    drop(screen);
    assert_goes_on_to_a_normal_end(&sandbox, job);
}

#[test]
fn the_buttons_pause_step_and_rebalance_the_example_and_killing_the_viewer_ends_its_pause() {
    const PAUSE: (usize, usize) = (138, 694);
    const STEP: (usize, usize) = (200, 694);
    const REBALANCE: (usize, usize) = (432, 694);
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    let screen = Screen::start(&mut sandbox);
    let job = sandbox.start_steerable("mpirun -n 4 rankscope run -- $BUILT/front --steps 9999999");
    let first = sandbox.control("pause");
    let viewer = sandbox.start("exec rankscope view out");
    let window = wait_for("the window", || screen.window(&sandbox));
    let await_title = |step: i64| {
        let title = format!("rankscope - front - step {step} - paused");
        wait_for(&title, || (screen.title(&sandbox, &window) == title).then_some(()));
    };
    // Steps under 10 ms share frames. A pause closes the frame, so the step after one is shown alone.
    let middle = first + 300;
    sandbox.run_to(middle - 1);
    sandbox.run_to(middle);
    await_title(middle);

    screen.click(&sandbox, STEP);
    await_title(middle + 1);
    screen.click(&sandbox, REBALANCE);
    wait_for("the mark", || {
        sandbox
            .load("out")
            .annotations
            .markers
            .iter()
            .any(|mark| mark.text.contains("rebalance"))
            .then_some(())
    });
    sandbox.control(&format!("break {}", middle + 299));
    screen.click(&sandbox, PAUSE);
    sandbox.await_steering("the break", |state| state.paused && state.step == middle + 299);
    sandbox.run_to(middle + 300);
    await_title(middle + 300);
    assert_rebalanced(&sandbox, middle, 300);

    screen.click(&sandbox, STEP);
    await_title(middle + 301);
    viewer.signal(libc::SIGKILL);
    sandbox.await_steering("the run to go on", |state| !state.paused);
    sandbox.control("do stop");
    job.finish().clean();
}
