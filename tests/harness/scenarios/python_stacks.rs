//! Checks the Python functions and lines that are sampled in `programs/chemistry.py`.

use serde_json::json;

use crate::report::{line_of, sampled_function};
use crate::sandbox::Sandbox;

/// Runs the script on two ranks with the interpreter `python`, which must find mpi4py.
pub fn assert_python_is_sampled(sandbox: &Sandbox, python: &str) {
    sandbox.record(2, &format!("{python} $SOURCE/tests/fixtures/programs/chemistry.py")).clean();
    let report = sandbox.report("out");
    // Python 3.10 does not keep a function's class.
    let finding =
        report["findings"].as_array().unwrap().iter().find(|it| it["kind"] == "load-imbalance").unwrap();
    let name = finding["function"].as_str().unwrap();
    assert!(["Réaction.chem", "chem"].contains(&name) && finding["ranks"] == json!([1]), "{finding:#}");
    let chem = sampled_function(&report, name);
    assert_eq!(chem["line"], line_of("chemistry.py", "the costly line"), "{chem:#}");
    assert!((0.6..1.0).contains(&chem["total_s"].as_f64().unwrap()), "{chem:#}");
    let wait = format!(" in norm (chemistry.py:{}), through mpi4py", line_of("chemistry.py", "allreduce"));
    assert!(finding["call_site"].as_str().unwrap().ends_with(&wait), "{finding:#}");
}
