//! CPU bindings, straight from the kernel: hwloc's answers are made up when it is given a stored topology.

use rankscope_model::machine::Cpus;

/// Room for 8,192 CPUs, the most that Linux can be built for.
pub(crate) type Mask = [u64; 128];

/// The binding of the calling thread; empty if the kernel will not say.
pub(crate) fn current() -> Mask {
    let mut mask = [0; _];
    // SAFETY: the size is that of `mask`.
    unsafe { libc::sched_getaffinity(0, size_of::<Mask>(), mask.as_mut_ptr().cast()) };
    mask
}

pub(crate) fn cpus(mask: &Mask) -> Cpus {
    Cpus((0..mask.len() as u32 * 64).filter(|cpu| mask[*cpu as usize / 64] >> (cpu % 64) & 1 == 1).collect())
}

/// Moves the calling thread, which must be one of ours, to the job's CPUs that no rank is bound to. If
/// there are none, it may use them all, which spreads its cost over the ranks.
pub(crate) fn move_away_from(ranks: &Mask) {
    for mask in [ranks.map(|word| !word), [u64::MAX; _]] {
        // SAFETY: the size is that of `mask`. The kernel keeps the thread inside the job's cpuset.
        if unsafe { libc::sched_setaffinity(0, size_of::<Mask>(), mask.as_ptr().cast()) } == 0 {
            return;
        }
    }
}
