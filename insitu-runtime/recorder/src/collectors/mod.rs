pub mod background_cpu;
pub(crate) mod cpu_wait;
pub mod perf_counters;
pub mod process_counters;
pub(crate) mod resources;
