use hwlocality::cpu::cpuset::CpuSet;
use rankscope_model::machine::Cpus;

pub(crate) fn cpus(set: &CpuSet) -> Cpus {
    Cpus(set.iter_set().map(|cpu| usize::from(cpu) as u32).collect())
}
