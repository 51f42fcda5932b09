//! Turns the rankscope dashboard into pixels: in a window, as a PNG, or as an animation.
//!
//! The crate `rankscope-dashboard` produces an egui draw list. This crate paints it with wgpu if the process
//! has a GPU of its own, and otherwise with its own CPU rasteriser. It never uses MPI: its one input is a
//! channel of *records*, the entries of a run's recording.
//!
//! [`show_run`] draws a running job from inside that job, within a CPU budget that a [`CpuClock`] measures,
//! and saves the job's scheduled snapshots. [`view_run`] and [`view_comparison`] open the command's windows.
//! [`ImageRenderer`] and [`Animation`] write image files.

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
