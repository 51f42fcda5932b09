//! Converts hwloc's sets of CPUs to the recording's type for them.

use hwlocality::cpu::cpuset::CpuSet;
use rankscope_model::machine::Cpus;

/// Lists the operating system's numbers of the CPUs in `set`.
pub(crate) fn cpus(set: &CpuSet) -> Cpus {
    Cpus(set.iter_set().map(|cpu| usize::from(cpu) as u32).collect())
}
