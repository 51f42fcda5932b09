//! Picks values out of the JSON that `rankscope report --json` prints.

use serde_json::Value;

use crate::sandbox::source;

/// Returns an object that maps the name of each task of `rank` to its number of calls.
pub fn task_calls(report: &Value, rank: usize) -> Value {
    let tasks = report["per_rank"][rank]["tasks"].as_object().unwrap();
    tasks.iter().map(|(name, task)| (name.clone(), task["calls"].clone())).collect()
}

/// Returns the value at the JSON `pointer` for every rank in a report, or `null` where a rank has none.
pub fn per_rank(report: &Value, pointer: &str) -> Vec<Value> {
    report["per_rank"]
        .as_array()
        .unwrap()
        .iter()
        .map(|rank| rank.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}

/// Returns the entry of the sampled function with this name.
#[track_caller]
pub fn sampled_function<'a>(report: &'a Value, name: &str) -> &'a Value {
    let found = report["functions"].as_array().unwrap().iter().find(|function| function["name"] == name);
    found.unwrap_or_else(|| panic!("no function {name} in {:#}", report["functions"]))
}

/// Returns the number of the first line of a test program that contains `text`, as a report should give it.
pub fn line_of(file: &str, text: &str) -> usize {
    let program = std::fs::read_to_string(source("tests/fixtures/programs").join(file)).unwrap();
    1 + program.lines().position(|line| line.contains(text)).unwrap()
}

/// Asserts that every rank has the same inferred steps, and that they are within 3% of `truth`.
#[track_caller]
pub fn assert_inferred_steps(report: &Value, truth: u64) {
    let steps = per_rank(report, "/steps");
    let is_close = steps[0].as_u64().unwrap().abs_diff(truth) as f64 <= 0.03 * truth as f64;
    assert!(is_close && steps.iter().all(|own| *own == steps[0]), "{steps:?} for {truth}");
    assert_eq!(report["steps_source"], "inferred");
}
