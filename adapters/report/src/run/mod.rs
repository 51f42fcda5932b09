//! The report on one run, which `rankscope report` prints.
//!
//! The modules `text`, `json` and `page` assemble the three forms of the report. Each other module supplies one
//! section. [`task_filter`] returns a config file that excludes the tasks (timed parts of the program) that
//! cost too much to time.

mod advice;
mod call_sites;
mod collected;
mod counters;
mod efficiency;
mod files;
mod functions;
mod gpus;
mod json;
mod markers;
mod nodes;
mod overhead;
mod page;
mod stall;
mod tables;
mod text;
mod threads;
mod trace;
mod waits;

pub use self::json::json;
pub use self::overhead::task_filter;
pub use self::page::page;
pub use self::text::{compact_text, text_findings, text_rest};
pub use crate::json::JsonLayout;
