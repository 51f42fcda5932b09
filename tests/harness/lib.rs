//! The harness of the end-to-end tests. They run what `make test` has installed, under a real launcher.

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

pub use picture::{Area, Picture};
pub use process::{Finished, Running, resident_kib, wait_for};
pub use report::{per_rank, task_calls};
pub use sandbox::{LINK, Matrix, Mpi, Sandbox, WARNINGS, built, source, stage};
pub use screen::Screen;
pub use ssh::{SshServer, WITH_SSH};
pub use synthetic::Synthetic;
