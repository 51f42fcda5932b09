//! Short descriptions of what this process runs on: its host, its MPI library, its batch job and its node's hardware.

use std::ffi::CStr;

use rankscope_log::OrLog;
use rankscope_model::machine::HardwareKind;
use rankscope_model::record::SlurmJob;
use rankscope_model::text::{bytes, count};

use crate::machine::topology;

pub(crate) fn host_name() -> String {
    // SAFETY: `utsname` is arrays of characters, which `uname` fills with C strings.
    unsafe {
        let mut names: libc::utsname = std::mem::zeroed();
        libc::uname(&mut names);
        CStr::from_ptr(names.nodename.as_ptr()).to_string_lossy().into_owned()
    }
}

/// Returns the MPI library's name and version, such as `Open MPI v4.1.4`. MPI need not be running.
pub(crate) fn mpi_library() -> String {
    let library =
        mpi::environment::library_version().or_log("read the MPI library's version").unwrap_or_default();
    let first_clause = library.split(['\n', '\0', ',']).next().unwrap_or_default();
    first_clause.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Describes the job that Slurm has started this process in, if there is one.
pub(crate) fn slurm_job() -> Option<SlurmJob> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let array_task = variable("SLURM_ARRAY_JOB_ID").zip(variable("SLURM_ARRAY_TASK_ID"));
    Some(SlurmJob {
        id: variable("SLURM_JOB_ID")?,
        array_task: array_task.map(|(array, task)| format!("{array}_{task}")),
        restarts: variable("SLURM_RESTART_COUNT").and_then(|count| count.parse().ok()).unwrap_or(0),
    })
}

/// Describes this node in one line, as hwloc sees it. On failure the line is `error: ` and the reason.
pub fn describe_node() -> String {
    let node = topology::discover(0, host_name()).map(|(node, _)| {
        let parts = |kind, noun| count(node.objects_of_kind(kind).count(), noun);
        let (packages, domains) =
            (parts(HardwareKind::Package, "package"), parts(HardwareKind::Numa, "NUMA domain"));
        let (cores, memory) = (count(node.cores().len(), "core"), bytes(node.memory_bytes() as f64));
        format!("{packages}, {domains}, {cores}, {memory}; CPUs {} may be used", node.allowed)
    });
    node.unwrap_or_else(|error| format!("error: {error}"))
}
