//! The images that a job saves when it has no window: with no graphics driver, with a chosen view, and on
//! triggers.

use std::io::ErrorKind;
use std::net::TcpListener;

use rankscope_tests::{LINK, Mpi, Picture, Sandbox};

#[test]
fn images_appear_with_no_graphics_driver_and_a_stale_display_is_left_alone() {
    const X11_FIRST_PORT: u16 = 6000;
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    let display = TcpListener::bind("127.0.0.1:0").unwrap();
    display.set_nonblocking(true).unwrap();
    sandbox.set("DISPLAY", &format!("127.0.0.1:{}", display.local_addr().unwrap().port() - X11_FIRST_PORT));
    for drivers in ["", "VK_ICD_FILENAMES=/dev/null __EGL_VENDOR_LIBRARY_FILENAMES=/dev/null"] {
        let job = "rankscope run --display headless -o out -- $BUILT/front --steps 200";
        sandbox
            .run(&format!(
                "rm -rf out; {drivers} mpirun -n 4 {job}; {drivers} rankscope snapshot out -o again.png"
            ))
            .clean();
        for name in ["out/snapshots/latest.png", "again.png"] {
            assert!(Picture::open(sandbox.path(name)).has_three_filled_panes());
        }
    }
    assert_eq!(display.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_slow_step_and_an_uneven_one_are_saved_with_the_steps_before() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("slow_steps.c", LINK);
    let launch = "mpirun -n 3 rankscope run --display headless --snapshot-size 640x360";
    sandbox.run(&format!("{launch} --trigger-step-seconds 2 --trigger-imbalance 2.2 --trigger-before 2 -o out -- ./slow_steps")).clean();
    let saved = [
        "000003-before-slow",
        "000004-before-slow",
        "000005-slow",
        "000008-before-uneven",
        "000009-before-uneven",
        "000010-uneven",
    ];
    let saved = saved.map(|name| format!("001-step-{name}.png"));
    assert_eq!(
        sandbox.list("out/snapshots"),
        [&["001-final.html".into(), "001-final.png".into()], &saved[..], &["latest.png".into()]].concat()
    );
}

#[test]
fn a_job_draws_the_view_that_its_options_choose() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    std::fs::write(
        sandbox.path("view.toml"),
        "Colour_By = 'react'\r\nroll-up = 'Node'\r\ntheme = 'light'\r\n",
    )
    .unwrap();
    let view = "--config view.toml --application tasks --snapshot-size 640x360";
    sandbox
        .run(&format!(
            "mpirun -n 2 rankscope run --display headless {view} -o out -- $BUILT/front --steps 20"
        ))
        .clean();
    let again = format!("rankscope snapshot out {} -o again.png", view.replace("snapshot-", ""));
    sandbox.run(&format!("{again} && cmp again.png out/snapshots/latest.png")).clean();
}
