//! x

use rankscope_tests::Sandbox;
use serde_json::{Value, json};
fn compare(sandbox: &Sandbox, arguments: &str) -> (i32, Value) {
    let done = sandbox.run(&format!("rankscope compare --json {arguments}"));
    (done.code, serde_json::from_str(&done.stdout).unwrap_or_else(|_| panic!("{}", done.stderr)))
}

#[test]
fn unreadable_and_unlike_runs_are_refused_with_the_cause() {
    let sandbox = Sandbox::offline();
    sandbox.run("cp -r $SOURCE/tests/fixtures/recordings/v3-hooks hooks && cp -r $SOURCE/tests/fixtures/recordings/v3-lammps lammps").ok();
    sandbox
        .run(
            "cp -r $SOURCE/tests/fixtures/recordings/v3-heat heat && mkdir empty born cut && echo kept >kept",
        )
        .ok();
    sandbox.run("head -c 16 heat/*.rankscope >born/segment-001.rankscope").ok();
    sandbox.run("head -c -10 lammps/*.rankscope >cut/segment-001.rankscope").ok();
    for (line, cause) in [
        ("compare heat", "<OTHER>"),
        ("compare heat absent", "absent: No such file"),
        ("compare heat empty", "empty holds no rankscope recording"),
        ("compare born heat", "born: no time was recorded"),
        ("compare lammps cut", "cut: it has no steps and did not finish"),
        ("compare lammps heat", "heat has steps and lammps has none"),
        ("compare lammps lammps --steps 2..9", "no steps of its own"),
        ("compare heat hooks", "different programs"),
        ("compare hooks heat --steps 1005..1009", "heat: no such step"),
        ("compare heat heat --fail-above -5", "a percentage of 0 or more"),
        ("compare heat heat --fail-above nan", "a percentage of 0 or more"),
        ("compare heat heat --fail-on bytes", "--fail-above"),
        ("compare heat heat --fail-above 5 --fail-on instructions", "heat has no count of instructions"),
        ("compare heat heat -o kept", "ends in .png"),
        ("compare heat heat -o x.png --colour-by cold", "no metric 'cold'"),
        ("compare $(yes heat | head -501)", "the limit is 500"),
        ("export heat heat --format vtk -o kept", "only extrap and metrics-csv"),
        ("export heat absent --format metrics-csv -o kept", "absent: No such file"),
        ("export lammps --format vtk -o kept", "no patches"),
        ("export heat heat --format extrap -o kept", "runs that differ"),
        ("export heat heat --format extrap --parameters size -o kept", "heat has no metadata 'size'"),
    ] {
        let refusal = sandbox.run(&format!("rankscope {line}"));
        assert!(
            refusal.messages().last().is_some_and(|said| said.contains(cause)),
            "{line}: {}",
            refusal.stderr
        );
        assert_eq!((refusal.code, &*refusal.stdout), (2, ""), "{line}");
    }
    assert_eq!(std::fs::read_to_string(sandbox.path("kept")).unwrap(), "kept\n");

    // Runs without steps are compared whole.
    let (code, both) = compare(&sandbox, "lammps lammps --fail-above 0");
    assert_eq!(
        (code, &both["per_step"], &both["runs"][1]["parts"][0]["noise_s"]),
        (0, &json!(false), &Value::Null)
    );
}
