//! Reads the kernel's clocks, above all those of the CPU time that a thread or a process has used.

/// Returns the time on `clock`, or 0 if its thread or process has ended. It is async-signal-safe.
pub fn clock_ns(clock: libc::clockid_t) -> u64 {
    // SAFETY: `timespec` is plain integers, and stays zero if the call fails.
    let time = unsafe {
        let mut time = std::mem::zeroed();
        libc::clock_gettime(clock, &mut time);
        time
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Returns the CPU clock of the thread with this ID. It is Linux's encoding, which `pthread_getcpuclockid` uses too.
pub(crate) fn thread_clock(id: libc::pid_t) -> libc::clockid_t {
    (!id << 3) | 6
}

/// Returns the CPU time that the thread with this ID has used, or zero if it has ended.
pub fn thread_cpu_time(id: libc::pid_t) -> std::time::Duration {
    std::time::Duration::from_nanos(clock_ns(thread_clock(id)))
}
