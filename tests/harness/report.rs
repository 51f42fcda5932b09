//! Picks values out of the JSON that `rankscope report --json` prints.

use serde_json::Value;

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
