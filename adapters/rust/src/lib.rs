//! rankscope for Rust simulations. Three lines give a picture of the machine, the time and the traffic:
//!
//! ```no_run
//! let universe = mpi::initialize().unwrap();
//! let recording = rankscope::init(&universe.world());
//! for _ in 0..100 {
//!     // One step of the simulation.
//!     rankscope::step();
//! }
//! recording.finalize();
//! ```
//!
//! Tasks (named pieces of work), patches (boxes of the domain) and metrics fill in the window's Application pane,
//! which shows where in the program and the domain the time goes:
//!
//! ```
//! rankscope::set_patches(&[rankscope::Patch::new(7, [0.0, 0.0], [0.5, 1.0], 64 * 128)]);
//! {
//!     let _flux = rankscope::patch_task(7, "flux");
//!     rankscope::patch_metric(7, "temperature", 293.0, "K");
//! }
//! ```
//!
//! A run that calls [`steer`] can be paused and changed from the window or the shell:
//!
//! ```
//! let mut viscosity = 0.1;
//! rankscope::steer();
//! rankscope::steer_real("viscosity", &mut viscosity, 0.0..=1.0);
//! if rankscope::steer_command("checkpoint") {
//!     // All ranks get here at the same step.
//! }
//! ```
//!
//! No hook fails or panics, only `init` and `steer` are collective, and all do nothing outside a recording.
//! MPI calls are measured without any hook.

#![forbid(unsafe_code)]

#[cfg(feature = "tracing")]
mod tracing_layer;

// Linking this crate is enough: its constructor puts the MPI wrappers between the program and MPI.
use rankscope_pmpi as _;
pub use rankscope_runtime::hooks::{
    Display, Patch, Recording, Settings, Task, TaskHandle, duration, init, metadata, metric, patch_duration,
    patch_metric, patch_task, set_patches, snapshot, steer, steer_command, steer_flag, steer_integer,
    steer_real, step, step_at, task,
};

#[cfg(feature = "tracing")]
pub use self::tracing_layer::tracing_layer;

/// Makes a thread of rank 0 draw the run, so that no `rankscope` command has to be installed. Call it before
/// [`init`].
///
/// The window is then part of the rank, so losing the X server, or a fault in the graphics driver, can end the job.
/// Under `rankscope run` this has no effect.
#[cfg(feature = "renderer")]
pub fn render_in_process() {
    rankscope_runtime::hooks::use_renderer(rankscope_viewer::show_run);
}
