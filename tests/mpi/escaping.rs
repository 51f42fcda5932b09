//! Names that a program or a user supplies stay plain text wherever they end up: no terminal, shell, file
//! system or spreadsheet may interpret them.

use rankscope_format::control::ControlMessage;
use rankscope_model::steering::Command;
use rankscope_tests::{LINK, Mpi, Sandbox, Screen, wait_for};

/// The name that the case `odd_names` of `programs/limits.c` uses everywhere.
const ODD: &str = "=1+1,\"../../$(x)\x1b[2J\r\n\x7f\u{9b}\u{202e}\u{2066}\u{2028}.";

#[track_caller]
fn assert_no_control_characters(text: &str) {
    assert!(!text.contains(['\x1b', '\r', '\x7f', '\u{9b}', '\u{202e}', '\u{2066}', '\u{2028}']), "{text:?}");
}

#[test]
fn names_are_escaped_in_terminals_json_csv_file_names_and_the_title() {
    let mut sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("limits.c", LINK);
    sandbox.set("PROGRAM", "./a\x1b[2J\u{202e}b");
    let job = sandbox.run(
        "mv limits $PROGRAM; mpirun -n 2 rankscope run --display headless --graphics cpu --snapshot-size 640x360 \
         -o out -- $PROGRAM odd_names 0",
    );
    assert_no_control_characters(&job.ok().printed_once("a duration of -1 s").stderr);

    for flags in ["", "--watch", "--json", "--json --watch"] {
        let report = sandbox.run(&format!("rankscope report out {flags}")).clean().stdout;
        assert!(report.contains("$(x)"));
        assert_no_control_characters(&report);
    }
    let report = sandbox.report("out");
    assert_eq!(report["metadata"][ODD], ODD);
    assert_eq!(report["per_rank"][0]["metrics"][ODD]["unit"], ODD);
    assert_no_control_characters(
        &sandbox.run("rankscope snapshot out -o x.png --colour-by none").printed_once("$(x)").stderr,
    );

    let page = std::fs::read_to_string(sandbox.path("out/snapshots/001-final.html")).unwrap();
    assert!(page.contains("$(x)"));
    assert_no_control_characters(&page);

    let csv = sandbox.run("rankscope export out --format matrix-csv").clean().stdout;
    assert_eq!(csv, "kind,src,dst,messages,bytes\ncollective,0,1,3,0\ncollective,1,0,3,0\n");
    assert_eq!(sandbox.list("out"), ["segment-001.rankscope", "snapshots"]);
    assert_eq!(sandbox.list("out/snapshots")[2], "001-step-000001-=1+1__.._..___x___2J_______..png");

    let screen = Screen::start(&mut sandbox);
    let _viewer = sandbox.start("exec rankscope view out");
    let title = screen.title(&sandbox, &wait_for("the window", || screen.window(&sandbox)));
    assert!(title.starts_with(r"rankscope - a\u{1b}[2J\u{202e}b - "), "{title:?}");
}

#[test]
fn serve_accepts_a_steering_command_after_junk_input() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    let job = sandbox.start_steerable("mpirun -n 2 $BUILT/front --steps 9999999");
    let line = |name: &str| {
        ControlMessage::Request { request_id: 1, lease: None, command: Some(Command::Custom(name.into())) }
            .to_line()
            + "\n"
    };
    let mut rng = fastrand::Rng::with_seed(2026);
    let mut input: Vec<u8> = std::iter::repeat_with(|| rng.u8(..)).take(100_000).collect();
    input.extend(["x".repeat(200_000), "\n".into(), line(ODD), line("stop")].concat().bytes());
    std::fs::write(sandbox.path("input"), input).unwrap();
    assert_no_control_characters(&sandbox.run("rankscope serve out --from 0 <input >records").ok().stderr);
    job.finish().clean();
}
