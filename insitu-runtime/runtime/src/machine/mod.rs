pub(crate) mod affinity;
mod cpu_set;
pub(crate) mod environment;
mod gpus;
pub(crate) mod topology;
