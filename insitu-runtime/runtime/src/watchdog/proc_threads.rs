//! Reads the state of this process's threads from `/proc`, for the watchdog, which is the thread that reports a
//! stalled rank.
//!
//! A thread can end at any moment, so a thread's file that cannot be read gives `None` and is not an error.

use std::collections::BTreeMap;
use std::ffi::c_long;
use std::path::Path;
use std::sync::Once;
use std::{fs, io};

use libc::pid_t;
use rankscope_os::memory_map;
use rankscope_recorder::procfs;

/// The state of a thread that runs or waits for a CPU.
pub(crate) const RUNNING: char = 'R';
/// The state of a thread whose wait a signal can interrupt.
pub(crate) const ASLEEP: char = 'S';

/// What the kernel reports about one thread.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct ThreadStatus {
    /// The start time in clock ticks since boot, which distinguishes a thread from a later one with the same ID.
    pub(crate) started: u64,
    pub(crate) state: char,
    /// How often it has left a CPU. A thread that has woken and gone to sleep again has a higher count.
    switches: u64,
}

pub(crate) type Threads = BTreeMap<pid_t, ThreadStatus>;

/// Logs only the first error of an action, because the watchdog repeats the action at every poll.
fn ok_or_log_once<T>(result: io::Result<T>, logged: &Once, action: &str) -> Option<T> {
    result
        .map_err(|error| logged.call_once(|| rankscope_log::debug(format_args!("cannot {action}: {error}"))))
        .ok()
}

/// Reads one of a thread's files. Thread names are set by the application, and need not be UTF-8.
fn read(id: pid_t, file: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(format!("/proc/self/task/{id}/{file}")).ok()?).into())
}

/// Returns the thread's state code and its start time, which are fields 3 and 22 of `stat`.
fn state_and_start(id: pid_t) -> Option<(char, u64)> {
    let stat = read(id, "stat")?;
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    Some((fields.next()?.parse().ok()?, fields.nth(18)?.parse().ok()?))
}

/// Whether the thread is not stopped by a signal or a debugger, nor held in the kernel, as by a page fault.
pub(crate) fn can_run(id: pid_t) -> bool {
    matches!(state_and_start(id), Some((RUNNING | ASLEEP, _)))
}

/// Lists all threads but rankscope's own and those that have just ended. It is `None` if `/proc` cannot be read.
pub(crate) fn all() -> Option<Threads> {
    static LOGGED: Once = Once::new();
    let mut threads = Threads::new();
    for id in ok_or_log_once(procfs::thread_ids(), &LOGGED, "list /proc/self/task")? {
        let Some(((state, started), status)) = state_and_start(id).zip(read(id, "status")) else {
            if Path::new(&format!("/proc/self/task/{id}")).exists() { return None } else { continue }
        };
        let counts = status.lines().filter_map(|line| line.split_once("voluntary_ctxt_switches:"));
        let switches = counts.filter_map(|(_, count)| count.trim().parse::<u64>().ok()).sum();
        if !status.starts_with("Name:\trankscope-") {
            threads.insert(id, ThreadStatus { started, state, switches });
        }
    }
    Some(threads)
}

/// Returns the address of the futex that the thread is waiting on with no time-out, if there is one.
pub(crate) fn untimed_futex(id: pid_t) -> Option<u64> {
    // The file holds a system call's number and its arguments, or `running`.
    let call = read(id, "syscall")?;
    let words: Vec<_> = call.split(' ').collect();
    let [number, address, _, _, "0x0", ..] = words[..] else { return None };
    let address = u64::from_str_radix(address.strip_prefix("0x")?, 16).ok()?;
    (number.parse::<c_long>() == Ok(libc::SYS_futex)).then_some(address)
}

/// Whether none of these addresses is in memory that another process may share. It is false if that is unknown.
pub(crate) fn are_private(addresses: &[u64]) -> bool {
    static LOGGED: Once = Once::new();
    let shares_one = |mapping: &memory_map::Mapping| {
        mapping.is_shared && addresses.iter().any(|&address| mapping.addresses.contains(&(address as usize)))
    };
    addresses.is_empty()
        || ok_or_log_once(memory_map::mappings(), &LOGGED, "read /proc/self/maps")
            .is_some_and(|mappings| !mappings.iter().any(shares_one))
}
