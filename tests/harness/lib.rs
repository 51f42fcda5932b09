//! The harness that all test targets share.
//!
//! A test makes a [`Sandbox`], which is a temporary folder in which it runs shell commands as a user would
//! type them. Tests of the `offline` target run only the `rankscope` command that cargo has built, on
//! recordings that are stored or that [`Synthetic`] and [`Lockstep`] generate. Tests of the `mpi` and
//! `system` targets run real jobs with the installation that `make test` stages.
//!
//! [`Screen`] and [`SshServer`] give a test an X server and an ssh server of its own, and [`Picture`] reads a
//! dashboard from its pixels.

pub mod generated_laws;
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
mod synthetic_trace;
mod traces;

pub use lockstep::{Lockstep, StepWork};
pub use picture::{Area, Picture};
pub use process::{Finished, Running, resident_kib, wait_for};
pub use report::{assert_inferred_steps, line_of, per_rank, sampled_function, task_calls};
pub use sandbox::{LINK, Matrix, Mpi, Sandbox, WARNINGS, built, source, stage};
pub use screen::{Screen, last_step_in_title};
pub use ssh::{SshServer, WITH_SSH};
pub use synthetic::{STEP_NS, Synthetic, write_recording};
pub use synthetic_trace::SyntheticTrace;
