//! Bad arguments and bad files give one line that names the cause, exit status 2, and no output.

use rankscope_tests::Sandbox;

#[test]
fn bad_input_gets_one_clear_line_and_status_2() {
    let sandbox = Sandbox::offline();
    sandbox.run("mkdir empty junk && echo hello there, this is text >junk/segment-001.rankscope && echo 'colour = 1' >bad.toml").ok();
    sandbox.run(r"mkdir new && printf '\x89rankscope\r\n\x63\0\0\0' >new/segment-001.rankscope").ok();
    for (line, cause) in [
        ("rankscope run --dispaly none -- true", "'--dispaly'"),
        ("rankscope run --display tv -- true", "expected auto, window, headless or none"),
        ("RANKSCOPE_SNAPSHOT_STEPS=-1 rankscope run -- true", "RANKSCOPE_SNAPSHOT_STEPS: '-1'"),
        ("rankscope run --config bad.toml -- true", "there is no option 'colour'"),
        ("rankscope run --config absent.toml -- true", "absent.toml: No such file"),
        ("rankscope run --config /dev/zero -- true", "larger than the limit of 1 MiB"),
        ("rankscope run -- no-such-program", "no-such-program: no such program"),
        ("rankscope run", "<PROGRAM>"),
        ("rankscope repot empty", "'report'"),
        ("rankscope report absent", "absent: No such file"),
        ("rankscope report empty", "empty holds no rankscope recording"),
        ("rankscope view bad.toml", "bad.toml holds no rankscope recording"),
        ("rankscope snapshot junk -o x.png", "is not a rankscope recording"),
        ("rankscope report new", "has format version 99"),
        ("rankscope export $RUN --format xml", "matrix-csv"),
        ("rankscope export $RUN --format matrix-csv -o absent/x.csv", "absent/x.csv: No such file"),
        ("rankscope snapshot $RUN -o absent/x.png", "absent/x.png: No such file"),
        ("rankscope snapshot $RUN -o x.png --size 99999x99999", "to 8192x8192"),
        ("rankscope snapshot $RUN -o x.png --step 5", "the run has steps 1001..1012"),
        ("rankscope snapshot $RUN -o x.png --colour-by heat", "no metric 'heat'; it has compute, mpi, "),
        ("rankscope snapshot $RUN -o x.png --traffic-task heat", "no task 'heat'"),
        ("rankscope snapshot $RUN -o x.png --select 1,99", "no rank, host or switch '99'"),
        ("rankscope snapshot $RUN -o x.png --slice w=1", "such as z=0.5"),
        ("rankscope snapshot $RUN -o x.png --graphics abacus", "no graphics adapter is called 'abacus'"),
        ("RANKSCOPE_THEME=pink rankscope snapshot $RUN -o x.png", "expected one of dark, light"),
        ("rankscope snapshot $RUN -o x.pdf", "x.pdf: expected a name that ends in .png"),
        ("rankscope compare $RUN $RUN -o x.svg", "x.svg: expected a name that ends in .png"),
        ("rankscope animate $RUN -o x.mp4", "ends in .gif or .png"),
        ("rankscope report $RUN --steps 9..2", "such as 10..20"),
        ("rankscope report $RUN --segments 7", "has no segment 7"),
        ("rankscope view $RUN", "no window can be opened"),
    ] {
        let refusal = sandbox
            .run(&line.replace("$RUN", "$SOURCE/tests/fixtures/recordings/v3-hooks"))
            .printed_once(cause);
        assert_eq!((refusal.code, refusal.stderr.lines().count(), &*refusal.stdout), (2, 1, ""), "{line}");
    }
    assert_eq!(sandbox.list("."), ["bad.toml", "empty", "junk", "new"]);
}
