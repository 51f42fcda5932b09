//! The counters that rankscope records by itself, and that the analysis looks up by name.
//!
//! A task is a named, timed region of the application. A counter is an integer that adds up over time.

use crate::symbols::{Domain, MergeRule, MetricDescriptor, Symbol};

fn counter(name: String, unit: &str, domain: Domain) -> Symbol {
    Symbol::Metric(MetricDescriptor { name, unit: unit.into(), domain, merge_rule: MergeRule::Counter })
}

/// Time that rankscope took from the application's threads.
pub fn own_time_counter() -> Symbol {
    counter("rankscope's own time".into(), "ns", Domain::Machine)
}

/// The renderer's CPU time. Only the rank that writes the recording has this counter.
pub fn renderer_cpu_counter() -> Symbol {
    counter("rankscope's renderer CPU time".into(), "ns", Domain::Machine)
}

/// The CPU time of the threads that write, coarsen and symbolise the recording. Only the rank that writes the
/// recording has this counter.
pub fn writer_cpu_counter() -> Symbol {
    counter("rankscope's writer CPU time".into(), "ns", Domain::Machine)
}

/// The calls of the task with this `outer/inner` name that were counted, but not timed.
pub fn untimed_counter(task: &str) -> Symbol {
    counter(format!("untimed calls of {task}"), "", Domain::Application)
}
