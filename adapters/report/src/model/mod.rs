//! The output of `rankscope model`: what a scaling model predicts, as text, JSON, an HTML page or a filter of tasks.

mod json;
mod page;
mod text;

pub use self::json::json;
pub use self::page::page;
pub use self::text::{task_filter, text};
