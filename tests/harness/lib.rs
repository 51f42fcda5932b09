//! The harness of the end-to-end tests. They run what `make test` has installed, under a real launcher.

mod lockstep;
mod machine_share;
mod picture;
mod process;
mod report;
mod sandbox;
pub mod scenarios;
mod screen;
mod ssh;
mod steering;
mod synthetic;

pub use lockstep::{Lockstep, StepWork};
pub use picture::{Area, Picture};
pub use process::{Finished, Running, resident_kib, wait_for};
pub use report::{per_rank, task_calls};
pub use sandbox::{LINK, Matrix, Mpi, Sandbox, WARNINGS, built, source, stage};
pub use screen::{Screen, last_step_in_title};
pub use ssh::{SshServer, WITH_SSH};
pub use synthetic::{Synthetic, write_recording};
