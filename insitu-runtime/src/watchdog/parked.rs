//! Whether a thread that is outside MPI may yet make the call that the others wait for. It need never have
//! called us, so the kernel is asked what it does.

use std::ffi::c_long;
use std::fs;
use std::path::Path;

use libc::pid_t;

/// Where the helper threads of MPI and of device drivers spend their lives.
const EVENT_LOOPS: &[c_long] = cfg_select! {
    target_arch = "x86_64" => &[libc::SYS_epoll_pwait, libc::SYS_ppoll, libc::SYS_epoll_wait, libc::SYS_poll],
    _ => &[libc::SYS_epoll_pwait, libc::SYS_ppoll],
};

/// Whether all threads but those `inside` MPI are parked. The `known` ones have called a hook or MPI.
pub fn are_all_but(inside: &[pid_t], known: &[pid_t]) -> bool {
    let is_parked = |folder: &Path| {
        let id: pid_t = folder.file_name()?.to_str()?.parse().ok()?;
        if inside.contains(&id) || fs::read(folder.join("comm")).ok()?.starts_with(b"rankscope-") {
            return Some(true);
        }
        // A number and its arguments, or `running`.
        let call = fs::read_to_string(folder.join("syscall")).ok()?;
        let mut words = call.split(' ');
        let number: c_long = words.next()?.parse().ok()?;
        // With no time-out, as in a join or an idle pool, only another thread can wake it.
        let awaits_a_thread = number == libc::SYS_futex && words.nth(3) == Some("0x0");
        Some(awaits_a_thread || (EVENT_LOOPS.contains(&number) && !known.contains(&id)))
    };
    fs::read_dir("/proc/self/task")
        .is_ok_and(|mut all| all.all(|thread| thread.is_ok_and(|it| is_parked(&it.path()) == Some(true))))
}
