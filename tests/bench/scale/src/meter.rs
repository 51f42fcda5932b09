//! What the kernel has counted of this process.

fn cpu_seconds(clock: libc::clockid_t) -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a live local.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

pub fn thread_seconds() -> f64 {
    cpu_seconds(libc::CLOCK_THREAD_CPUTIME_ID)
}

pub fn process_seconds() -> f64 {
    cpu_seconds(libc::CLOCK_PROCESS_CPUTIME_ID)
}

pub fn peak_megabytes() -> f64 {
    field("status", "VmHWM:") * 1024.0 / 1e6
}

pub fn written_megabytes() -> f64 {
    field("io", "wchar:") / 1e6
}

fn field(file: &str, name: &str) -> f64 {
    let text = std::fs::read_to_string(format!("/proc/self/{file}")).unwrap();
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    value.unwrap().parse().unwrap()
}
