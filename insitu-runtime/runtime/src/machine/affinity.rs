//! Reads and sets CPU bindings through the kernel. hwloc is not used, because its answers are made up when it has
//! been given a stored topology.

use std::io::Error;

use rankscope_log::debug;
use rankscope_model::machine::Cpus;

/// A bit for each of 8,192 CPUs, which is the most that Linux can be built for.
pub(crate) type Mask = [u64; 128];

/// Returns the binding of the calling thread, which is empty if it cannot be read.
pub(crate) fn current() -> Mask {
    let mut mask = [0; _];
    // SAFETY: the size passed is that of `mask`.
    if unsafe { libc::sched_getaffinity(0, size_of::<Mask>(), mask.as_mut_ptr().cast()) } != 0 {
        debug(format_args!("cannot read the CPU binding: {}", Error::last_os_error()));
    }
    mask
}

pub(crate) fn cpus(mask: &Mask) -> Cpus {
    Cpus((0..mask.len() as u32 * 64).filter(|cpu| mask[*cpu as usize / 64] >> (cpu % 64) & 1 == 1).collect())
}

/// Moves the calling thread, which must be one of rankscope's, to the job's CPUs that are not in `ranks`. If there
/// are none, it may use all CPUs, which spreads its cost over the ranks.
pub(crate) fn move_away_from(ranks: &Mask) {
    for mask in [ranks.map(|word| !word), [u64::MAX; _]] {
        // SAFETY: the size is that of `mask`. The kernel keeps the thread inside the job's cpuset.
        if unsafe { libc::sched_setaffinity(0, size_of::<Mask>(), mask.as_ptr().cast()) } == 0 {
            return;
        }
    }
    debug(format_args!("cannot change the CPU binding: {}", Error::last_os_error()));
}
