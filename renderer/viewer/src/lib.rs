//! The viewer.

#![forbid(unsafe_code)]

mod budget;
mod error;
mod gpu;
mod image;
mod live;
mod shared_run;
mod snapshots;
mod window;

pub use budget::CpuClock;
pub use error::Error;
pub use gpu::describe_graphics;
pub use image::{Animation, ImageRenderer};
pub use live::{show_run, view_run};
pub use window::{WindowConfig, display_name, view_comparison};
