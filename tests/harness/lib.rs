//! The harness of the end-to-end tests. They run what `make test` has installed, under a real launcher.

mod picture;
mod process;
mod sandbox;
mod screen;
mod ssh;
mod steering;
mod synthetic;

pub use picture::{Area, Picture};
pub use process::{Finished, Running, wait_for};
pub use sandbox::{LINK, Matrix, Mpi, Sandbox, WARNINGS, built, source, stage};
pub use screen::Screen;
pub use ssh::SshServer;
pub use synthetic::Synthetic;
