//! `rankscope.read`, with and without pandas. `fixtures/consumers/read_run.py` has the checks.

use rankscope_tests::scenarios::record_paced;
use rankscope_tests::{Mpi, Sandbox};

#[test]
fn a_run_gives_its_report_its_picture_and_its_frames() {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    record_paced(&sandbox, &[("out", 2, "6 20 10 100"), ("out", 3, "4 60 5 100")]);
    let script = "$SOURCE/tests/fixtures/consumers/read_run.py";
    sandbox.run(&format!("/usr/bin/python3 -S {script} without-pandas")).clean();
    let python = "PYTHONPATH=$PYTHONPATH:$BUILT/../consumers /usr/bin/python3";
    let example =
        sandbox.run(&format!("{python} $SOURCE/examples/read-python/slowest.py out")).clean().stdout;
    assert!(example.starts_with("Rank 0 ") && example.contains("compute_s"), "{example}");
    sandbox.run(&format!("{python} {script}")).clean();
}
