//! Sources of data other than the program's hooks and MPI calls. Each adds its counters or gauges to the open
//! frame, which is what the rank did over the current range of steps or of time.
//!
//! `background_cpu` is the CPU time of rankscope's own writer and renderer. `cpu_wait` is the time that the rank
//! waits for a CPU while it computes.

pub mod background_cpu;
pub(crate) mod cpu_wait;
pub mod perf_counters;
pub mod process_counters;
pub(crate) mod resources;
