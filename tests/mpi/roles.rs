//! Ranks that have different roles are judged within each role, and between the roles.

use rankscope_tests::{Mpi, Sandbox};
use serde_json::{Value, json};

/// Returns the ranks of each role, and the findings about uneven work. Checks that a lack of cores is found too.
fn roles_and_imbalances(case: &str) -> (Value, Vec<Value>) {
    let sandbox = Sandbox::exclusive(Mpi::Open);
    sandbox.compile("roles.c", "-O2 -g");
    sandbox.record(4, &format!("./roles {case}")).clean();
    let report = sandbox.report("out");
    assert!(
        report["findings"].to_string().contains("oversubscribed")
            || report["nodes"][0]["cores"].as_u64() > Some(3)
    );
    let is_wanted =
        |finding: &&Value| finding["kind"] == "load-imbalance" || finding["kind"] == "role-imbalance";
    let findings = report["findings"].as_array().unwrap().iter().filter(is_wanted);
    let roles =
        report["roles"].as_array().unwrap().iter().map(|role| json!([role["ranks"], role["serving"]]));
    (roles.collect(), findings.map(|it| json!([it["kind"], it["ranks"], it["function"]])).collect())
}

#[test]
fn a_master_is_not_taken_for_an_imbalance() {
    for case in ["farm", "self_scheduled"] {
        assert_eq!(roles_and_imbalances(case), (json!([[[0], true], [[1, 2, 3], false]]), vec![]), "{case}");
    }
}

#[test]
fn coupled_codes_are_balanced_against_each_other() {
    let expected =
        (json!([[[0, 1], false], [[2, 3], false]]), vec![json!(["role-imbalance", [0, 1], "ocean"])]);
    assert_eq!(roles_and_imbalances("coupled"), expected);
}

#[test]
fn extra_work_in_a_function_of_its_own_is_no_role() {
    let expected = (json!([[[0, 1, 2, 3], false]]), vec![json!(["load-imbalance", [3], "atmosphere"])]);
    assert_eq!(roles_and_imbalances("uneven"), expected);
}
