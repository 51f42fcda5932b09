//! Describes the node that this rank runs on, and controls which CPUs rankscope's threads use.

pub(crate) mod affinity;
mod cpu_set;
pub(crate) mod environment;
pub(crate) mod gpus;
pub(crate) mod topology;
