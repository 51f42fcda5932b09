//! All the wording of the analysis: findings, the summary line, patterns, advice and comparisons.
//!
//! The crate's other modules return figures, and none of them uses this one. The report and the dashboard
//! both take their sentences from here, so they cannot disagree. The wording of a single type is added to it
//! as methods, such as [`Pattern::describe`](crate::patterns::Pattern::describe). A finding is a performance
//! problem that the analysis has detected. [`relative`] formats a change as a percentage.

mod advice;
mod blocked_time;
mod code;
mod comparison;
mod findings;
mod gpus;
mod hand_written;
mod imbalance;
mod patterns;
mod phrases;
pub mod scaling;
mod stall;
mod steps;
mod summary;
pub mod trace;

pub use code::{call_site, place};
pub use comparison::relative;
pub use findings::{DescribedFinding, describe_findings, findings, stall_finding};
pub use gpus::gpu_remarks;
pub use steps::{step_source, step_warning};
pub use summary::{roles, summary};
