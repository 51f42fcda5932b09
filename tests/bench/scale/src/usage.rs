//! Reads this process's use of CPU time, memory and I/O from the kernel.

fn cpu_seconds(clock: libc::clockid_t) -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a live local.
    assert_eq!(unsafe { libc::clock_gettime(clock, &mut time) }, 0);
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// Returns the CPU time of the calling thread.
pub(crate) fn thread_seconds() -> f64 {
    cpu_seconds(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// Returns the CPU time of all threads.
pub(crate) fn process_seconds() -> f64 {
    cpu_seconds(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// Returns the most resident memory that the process has had.
pub(crate) fn peak_megabytes() -> f64 {
    field("status", "VmHWM:") * 1024.0 / 1e6
}

/// Returns how much the process has passed to `write` and its relatives.
pub(crate) fn written_megabytes() -> f64 {
    field("io", "wchar:") / 1e6
}

/// Returns the number after `name` in a file of `/proc/self`.
fn field(file: &str, name: &str) -> f64 {
    let text = std::fs::read_to_string(format!("/proc/self/{file}")).unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    value.unwrap().parse().unwrap()
}
