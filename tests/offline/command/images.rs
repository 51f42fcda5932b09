//! `rankscope snapshot` and `rankscope animate`: the two painters agree, and every option of the view has an
//! effect.

use std::fs::File;

use rankscope_tests::{Picture, Sandbox, Synthetic};

const CUBE: Synthetic =
    Synthetic { grid: [4, 4, 4], ranks_per_node: 16, patches: [2, 2], frames: 12, steps_per_frame: 1 };

#[test]
fn the_cpu_draws_what_wgpu_draws() {
    let sandbox = Sandbox::offline();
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
fn a_view_is_the_same_from_flags_variables_and_a_file_and_each_option_changes_it() {
    let sandbox = Sandbox::offline();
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
}

#[test]
fn an_animation_has_a_frame_for_each_stretch_and_shows_its_progress() {
    let sandbox = Sandbox::offline();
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
