//! Picks values out of the JSON that `rankscope report --json` prints.

use serde_json::Value;

/// Each task of a rank, with its calls.
pub fn task_calls(report: &Value, rank: usize) -> Value {
    let tasks = report["per_rank"][rank]["tasks"].as_object().unwrap();
    tasks.iter().map(|(name, task)| (name.clone(), task["calls"].clone())).collect()
}

/// One field of every rank in a report, by its JSON pointer.
pub fn per_rank(report: &Value, pointer: &str) -> Vec<Value> {
    report["per_rank"]
        .as_array()
        .unwrap()
        .iter()
        .map(|rank| rank.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}
