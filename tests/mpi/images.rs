//! Images without a display: who draws them, what they can show, triggers and animations.

use std::fs::File;
use std::io::ErrorKind;
use std::net::TcpListener;

use rankscope_tests::{LINK, Mpi, Picture, Sandbox, Synthetic};

const CUBE: Synthetic =
    Synthetic { grid: [4, 4, 4], ranks_a_node: 16, patches: [2, 2], frames: 12, steps_a_frame: 1 };

#[test]
fn the_cpu_draws_what_wgpu_draws() {
    let sandbox = Sandbox::new(Mpi::Open);
    CUBE.write(&sandbox.path("cube"));
    for view in [
        "cube --select 3,20-22 --charts mpi",
        "cube --theme light --slice none --zoom-machine 3,0.2,0.2 --size 1280x720",
        "$SOURCE/tests/fixtures/recordings/v3-hooks --colour-by energy",
    ] {
        let [cpu, gpu] = ["cpu", "vulkan"].map(|graphics| {
            sandbox.run(&format!("rankscope snapshot {view} --graphics {graphics} -o picture.png")).clean();
            Picture::open(sandbox.path("picture.png"))
        });
        let share = cpu.difference(&gpu, 8);
        println!("{view}: {:.4}% of the pixels differ visibly", 100.0 * share);
        assert!(share < 0.001, "{view}: {share}");
    }
}

#[test]
fn images_appear_with_no_graphics_driver_and_a_stale_display_is_left_alone() {
    const X11_FIRST_PORT: u16 = 6000;
    let mut sandbox = Sandbox::new(Mpi::Open);
    let display = TcpListener::bind("127.0.0.1:0").unwrap();
    display.set_nonblocking(true).unwrap();
    sandbox.set("DISPLAY", &format!("127.0.0.1:{}", display.local_addr().unwrap().port() - X11_FIRST_PORT));
    // Open MPI's own hwloc would look for displays.
    sandbox.set("HWLOC_PLUGINS_BLACKLIST", "hwloc_gl");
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
fn a_view_is_the_same_from_flags_variables_and_a_file_and_each_option_changes_it() {
    let sandbox = Sandbox::new(Mpi::Open);
    CUBE.write(&sandbox.path("cube"));
    let picture = |line: &str| {
        sandbox
            .run(&line.replace("SNAP", "rankscope snapshot cube --graphics cpu --size 640x360 -o it.png"))
            .clean();
        Picture::open(sandbox.path("it.png"))
    };
    let plain = picture("SNAP");
    for flags in [
        "--colour-by REACT",
        "--color-by MPI_Waitall",
        "--roll-up node --reduce sum",
        "--select node002",
        "--application tasks",
        "--application ranks",
        "--orbit -40,10",
        "--slice x=0.2",
        "--traffic time",
        "--traffic-kind collective",
        "--traffic-task flux",
        "--order rank",
        "--charts 'resident memory,bytes'",
        "--theme light",
        "--zoom-machine 2",
        "--zoom-application 2",
        "--zoom-communication 4,0,0",
        "--zoom-steps 2,1",
    ] {
        assert!(picture(&format!("SNAP {flags}")).difference(&plain, 0) > 0.0, "{flags}");
    }
    std::fs::write(
        sandbox.path("view.toml"),
        "Colour_By = 'react'\r\nroll-up = 'Node'\r\ntheme = 'light'\r\n",
    )
    .unwrap();
    let from_flags = picture("SNAP --colour-by react --roll-up node");
    for line in
        ["RANKSCOPE_COLOUR_BY=react RANKSCOPE_ROLL_UP=node SNAP", "SNAP --config view.toml --theme dark"]
    {
        assert_eq!(picture(line).difference(&from_flags, 0), 0.0, "{line}");
    }

    let view = "--config view.toml --application tasks --snapshot-size 640x360";
    sandbox
        .run(&format!(
            "mpirun -n 2 rankscope run --display headless {view} -o out -- $BUILT/front --steps 20"
        ))
        .clean();
    let again = format!("rankscope snapshot out {} -o again.png", view.replace("snapshot-", ""));
    sandbox.run(&format!("{again} && cmp again.png out/snapshots/latest.png")).clean();
}

#[test]
fn a_slow_step_and_an_uneven_one_are_saved_with_the_steps_before() {
    let sandbox = Sandbox::new(Mpi::Open);
    sandbox.compile("spikes.c", LINK);
    let launch = "mpirun -n 3 rankscope run --display headless --snapshot-size 640x360";
    sandbox.run(&format!("{launch} --trigger-step-seconds 1.2 --trigger-imbalance 2.2 --trigger-before 2 -o out -- ./spikes")).clean();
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
        [&["001-final.png".into()], &saved[..], &["latest.png".into()]].concat()
    );
}

#[test]
fn an_animation_has_a_frame_for_each_stretch_and_shows_its_progress() {
    let sandbox = Sandbox::new(Mpi::Open);
    CUBE.write(&sandbox.path("cube"));
    let animate = "rankscope animate cube --size 640x360 --graphics cpu";
    // `script` gives it a terminal.
    let shown = sandbox
        .run(&format!("TERM=xterm script -qec '{animate} --frames 4 --fps 5 -o run.gif' /dev/null"))
        .ok()
        .stdout;
    assert!(shown.contains("drawing") && shown.contains('%'), "{shown}");
    let mut gif = gif::DecodeOptions::new().read_info(File::open(sandbox.path("run.gif")).unwrap()).unwrap();
    let delays: Vec<u16> =
        std::iter::from_fn(|| gif.read_next_frame().unwrap().map(|frame| frame.delay)).collect();
    assert_eq!(delays, [20; 4]);

    assert_eq!(sandbox.run(&format!("{animate} --steps 3..8 -o run.png")).clean().stderr, "");
    let file = std::io::BufReader::new(File::open(sandbox.path("run.png")).unwrap());
    let mut png = png::Decoder::new(file).read_info().unwrap();
    assert_eq!(png.info().animation_control().unwrap().num_frames, 6);
    let [first, second] = [(); 2].map(|()| {
        let mut pixels = vec![0; png.output_buffer_size().unwrap()];
        png.next_frame(&mut pixels).unwrap();
        pixels
    });
    assert!(first != second);
}
