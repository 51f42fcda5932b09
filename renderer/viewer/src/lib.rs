//! Turns the rankscope dashboard into pixels: in a window, as a PNG, or as an animation.
//!
//! The crate `rankscope-dashboard` produces an egui draw list. This crate paints it with wgpu if the process
//! has a GPU of its own, and otherwise with its own CPU rasteriser. It never uses MPI: its one input is a
//! run's records, from a channel.
//!
//! [`show_run`] is the renderer of a running job, and also saves its scheduled snapshots. [`view_run`] and
//! [`view_comparison`] open the command's windows. [`ImageRenderer`] and [`Animation`] write image files.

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
