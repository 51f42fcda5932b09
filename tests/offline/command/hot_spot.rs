//! The picture and the window of a finished run that has one costly region. The recording is generated, and
//! has the shape of the example `front`.

use rankscope_tests::{Lockstep, Picture, Sandbox, Screen, last_step_in_title, wait_for};

/// Writes the recording into `out`. Four ranks on two cores each own a quarter of the unit square, as 8 × 8 patches.
/// The task `react` is costly near one point of rank 2's quarter, which is the upper left one.
fn generate_front(sandbox: &Sandbox) {
    let shape = Lockstep { program: "front", ranks: 4, ranks_per_core: 2, steps: 30, halo_bytes: 1536 };
    shape.write(&sandbox.path("out"), |rank, work| {
        for index in 0..64 {
            let (column, row) = (rank % 2 * 8 + index % 8, rank / 2 * 8 + index / 8);
            let [x, y] = [column, row].map(|cell| f64::from(cell) / 16.0);
            let patch = (u64::from(row * 16 + column), [x, y], 1.0 / 16.0);
            let distance = (x - 0.25).hypot(y - 0.6875);
            work.patch_task(patch, "diffuse", 0.1);
            work.patch_task(patch, "react", 2.0 * (-(distance / 0.15).powi(2)).exp());
        }
    });
}

/// Returns the centre, the owner and the compute time of each patch in the recording `out`.
fn patch_costs(sandbox: &Sandbox) -> Vec<([f64; 2], u32, f64)> {
    let run = sandbox.load("out");
    let mut costs = Vec::new();
    for (&owner, history) in &run.ranks {
        for (patch, _) in history.total.patches.iter() {
            let centre = [0, 1].map(|axis| (patch.bounds[axis][0].0 + patch.bounds[axis][1].0) / 2.0);
            let tasks = history.total.patch_tasks.iter().filter(|((id, _), _)| *id == patch.id);
            costs.push((centre, owner, tasks.map(|(_, time)| time.compute_ns as f64).sum()));
        }
    }
    costs
}

#[test]
fn the_picture_shows_the_costly_patches_their_core_and_their_matrix_row() {
    let sandbox = Sandbox::offline();
    generate_front(&sandbox);
    sandbox.run("rankscope snapshot out -o out.png").clean();
    let (report, costs) = (sandbox.report("out"), patch_costs(&sandbox));
    let picture = Picture::open(sandbox.path("out.png"));

    assert_eq!(report["findings"][0]["ranks"][0], 2);
    assert_eq!(report["findings"][0]["task"], "react");
    let &(_, owner, most) = costs.iter().max_by(|a, b| a.2.total_cmp(&b.2)).unwrap();
    assert_eq!((costs.len(), owner), (256, 2));

    let field = picture.cell_area(Picture::APPLICATION).unwrap();
    // Each patch is sampled low and to the right, clear of the owners' labels.
    let shade = |[x, y]: [f64; 2]| picture.shade(field.at(x + 0.015, 1.0 - y + 0.015)).unwrap();
    let brightest = costs.iter().map(|cost| shade(cost.0)).fold(0.0, f64::max);
    for &(centre, _, time) in &costs {
        assert!((shade(centre) / brightest - time / most).abs() < 0.15, "the patch at {centre:?}");
    }
    let quarter = picture.marked(Picture::APPLICATION).unwrap().at(0.5, 0.5);
    let expected = field.at(0.25, 0.25);
    assert!(quarter.0.abs_diff(expected.0) < 5 && quarter.1.abs_diff(expected.1) < 5);

    let (cores, hottest) =
        (picture.cell_area(Picture::MACHINE).unwrap(), picture.hottest(Picture::MACHINE).at(0.5, 0.5));
    assert!(hottest.0 > cores.at(0.5, 0.5).0, "rank 2 is on the second core");
    let marked = picture.marked(Picture::MACHINE).unwrap();
    assert!(marked.x.contains(&hottest.0) && marked.y.contains(&hottest.1));
    assert_eq!(picture.marked_row(4), Some(2));
}

#[test]
fn view_shows_a_finished_run_and_its_menu_repaints_machine_and_application() {
    let mut sandbox = Sandbox::offline();
    generate_front(&sandbox);
    let screen = Screen::start(&mut sandbox);
    let viewer = sandbox.start("rankscope view out");
    let window = wait_for("the window", || screen.window(&sandbox));
    let before =
        wait_for("three panes", || Some(screen.picture(&sandbox)).filter(Picture::has_three_filled_panes));
    assert_eq!(screen.title(&sandbox, &window), "rankscope - front - whole run");

    // The second entry of "Colour by" is MPI time, of which the busiest rank has least.
    let busiest =
        [Picture::MACHINE, Picture::APPLICATION].map(|pane| (pane, before.hottest(pane).at(0.2, 0.8)));
    screen.click(&sandbox, (896, 22));
    screen.click(&sandbox, (896, 75));
    wait_for("MPI time in both panes", || {
        let after = screen.picture(&sandbox);
        let has_cooled = |&(pane, point)| {
            after
                .shade(point)
                .is_some_and(|shade| Some(shade) < after.shade(after.hottest(pane).at(0.02, 0.98)))
        };
        (after.has_three_filled_panes() && busiest.iter().all(has_cooled)).then_some(())
    });

    screen.click(&sandbox, (400, 660));
    wait_for("a click in the strip to choose steps", || {
        screen.title(&sandbox, &window).contains(" - step").then_some(())
    });
    let clicked = last_step_in_title(&screen.title(&sandbox, &window));
    sandbox.run(&format!("xdotool windowfocus --sync {window} key Right")).ok();
    wait_for("later steps", || {
        (last_step_in_title(&screen.title(&sandbox, &window)) > clicked).then_some(())
    });
    sandbox.run("xdotool key slash sleep 0.8 type 2-3; xdotool key Return").ok();
    wait_for("the ranks that were searched for", || {
        screen.title(&sandbox, &window).ends_with("ranks 2-3").then_some(())
    });

    // The flags that it prints give the picture that it saves.
    sandbox.run("xdotool sleep 0.8 key r key t sleep 1 key c key s").ok();
    let flags = wait_for("the flags", || {
        Some(viewer.stderr().split_once("this view: ")?.1.strip_suffix('\n')?.to_owned())
    });
    assert!(flags.contains("--colour-by='MPI time' --roll-up=NUMA --select=2-3 --theme=light"), "{flags}");
    sandbox.run(&format!("rankscope snapshot out -o same.png --graphics cpu {flags}")).clean();
    wait_for("the snapshot", || sandbox.path("out/snapshots/view-001.png").exists().then_some(()));
    sandbox.run(&format!("xdotool windowfocus --sync {window} key q")).ok();
    viewer.finish().ok().printed_once("this view");
    let [saved, same] =
        ["out/snapshots/view-001.png", "same.png"].map(|name| Picture::open(sandbox.path(name)));
    // Only the scales may differ, which a window keeps from one scene to the next.
    assert!(saved.difference(&same, 200) < 0.01);
}
