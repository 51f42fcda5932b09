//! Short descriptions of what this process runs on: its host, its MPI library and its node's hardware.

use std::ffi::CStr;

use rankscope_log::OrLog;
use rankscope_model::machine::HardwareKind;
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
