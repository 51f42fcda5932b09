//! Sources of data other than task hooks and MPI calls. Each adds its counters or gauges to the open frame.

pub mod background_cpu;
pub(crate) mod cpu_wait;
pub mod perf_counters;
pub mod process_counters;
pub(crate) mod resources;
