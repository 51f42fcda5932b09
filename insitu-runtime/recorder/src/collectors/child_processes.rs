//! Counts the CPU time of the processes that the rank has started, and of their descendants. That tells a rank that
//! idles from one that waits for a child's work.
//!
//! The kernel gives a process the time of a child only once it has reaped that child. The others are found in `/proc`.

use std::os::unix::fs::DirEntryExt;
use std::sync::OnceLock;
use std::time::Instant;

use libc::pid_t;
use rankscope_model::frame::FrameData;
use rankscope_model::symbols::{Domain, MergeRule, SymbolId};
use rustc_hash::FxHashMap;

use super::collector::{Collector, metric};
use super::cpu_time;
use crate::thread;

/// Less than 1/25 of the time is not recorded. rankscope's own child, which starts the renderer, stays below that.
const NOISE_DIVISOR: u64 = 25;
/// After a search, there is none for this many times as long. That matters on a node whose ranks keep starting processes.
const SEARCH_REST_FACTOR: u64 = 200;
/// The unit of the times in `proc_pid_stat(5)`, on both supported architectures.
const CLOCK_TICK_NS: u64 = 10_000_000;

/// The metric, once the children have worked.
pub(super) static COUNTER: OnceLock<SymbolId> = OnceLock::new();

/// A process's CPU time, and that of the children which it has reaped.
#[derive(Clone, Copy, Default)]
struct CpuTime {
    own_ns: u64,
    reaped_ns: u64,
}

#[derive(Default)]
struct ChildProcesses {
    /// The parent of each process on the node, by its ID and the inode of its folder. The inode tells a process from an
    /// earlier one with the same ID.
    parents: FxHashMap<(pid_t, u64), pid_t>,
    /// The node's newest process ID at the last search, and when the next search may be made.
    newest_id: String,
    search_due_ns: u64,
    /// The last reading of each descendant, and of the children that the rank has reaped.
    descendants: FxHashMap<pid_t, CpuTime>,
    reaped_ns: u64,
    /// What had been counted of the descendants that ended just before the last reading, and was not reaped by then.
    unreaped_ns: u64,
    /// The time of the last reading, and the main thread's sleep by then.
    last_ns: u64,
    asleep_ns: u64,
}

pub(super) fn start() -> Option<Box<dyn Collector>> {
    let mut children = ChildProcesses::default();
    children.read(Some(0));
    Some(Box::new(children))
}

/// Whether the process has a child that it has not reaped.
fn has_child() -> bool {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: `siginfo_t` is plain integers. With these options the call neither waits nor reaps.
    unsafe { libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), options) == 0 }
}

/// Returns a process's parent and its CPU time, or `None` if it has ended.
fn parent_and_time(id: pid_t) -> Option<(pid_t, CpuTime)> {
    let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The parent is field 4. Fields 14 to 17 are the user and system time of the process, and then of its children.
    let fields = Vec::from_iter(stat.rsplit_once(") ")?.1.split(' '));
    let ns = |field: usize| Some(fields.get(field - 3)?.parse::<u64>().ok()? * CLOCK_TICK_NS);
    Some((fields.get(1)?.parse().ok()?, CpuTime { own_ns: ns(14)? + ns(15)?, reaped_ns: ns(16)? + ns(17)? }))
}

impl ChildProcesses {
    /// Returns the CPU time since the last call. If it is given the time `now_ns`, it may first look for new descendants.
    fn read(&mut self, now_ns: Option<u64>) -> u64 {
        let [all_reaped_ns, _] = cpu_time::usage(libc::RUSAGE_CHILDREN);
        let mut reaped_ns =
            all_reaped_ns.saturating_sub(std::mem::replace(&mut self.reaped_ns, all_reaped_ns));
        if let Some(now_ns) = now_ns.filter(|&now_ns| now_ns >= self.search_due_ns && has_child()) {
            let started = Instant::now();
            self.find_descendants();
            self.search_due_ns = now_ns + SEARCH_REST_FACTOR * started.elapsed().as_nanos() as u64;
        }
        let (mut running_ns, mut ended_ns) = (0, 0);
        self.descendants.retain(|&id, last| {
            let Some((_, time)) = parent_and_time(id) else {
                ended_ns += last.own_ns + last.reaped_ns;
                return false;
            };
            running_ns += time.own_ns.saturating_sub(last.own_ns);
            reaped_ns += time.reaped_ns.saturating_sub(last.reaped_ns);
            *last = time;
            true
        });
        // A reaped process brings all its time, of which some has been counted. One that nobody waits for brings none.
        reaped_ns = reaped_ns.saturating_sub(self.unreaped_ns);
        self.unreaped_ns = ended_ns.saturating_sub(reaped_ns);
        running_ns + reaped_ns.saturating_sub(ended_ns)
    }

    fn find_descendants(&mut self) {
        // This runs up to ten times a second, so a failure is not logged.
        let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
        let newest_id = load.rsplit(' ').next().unwrap_or_default();
        if std::mem::replace(&mut self.newest_id, newest_id.into()) == newest_id {
            return;
        }
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let processes = entries.filter_map(|entry| {
            let key = (entry.file_name().to_str()?.parse().ok()?, entry.ino());
            Some((key, self.parents.get(&key).copied().or_else(|| Some(parent_and_time(key.0)?.0))?))
        });
        self.parents = processes.collect();
        let mut found =
            Vec::from_iter(self.descendants.keys().copied().chain([std::process::id().cast_signed()]));
        while let Some(parent) = found.pop() {
            for (&(id, _), _) in self.parents.iter().filter(|row| *row.1 == parent) {
                self.descendants.entry(id).or_insert_with(|| {
                    found.push(id);
                    CpuTime::default()
                });
            }
        }
    }
}

impl Collector for ChildProcesses {
    fn collect(&mut self, now_ns: u64, into: &mut FrameData) {
        let noise_ns = now_ns.saturating_sub(std::mem::replace(&mut self.last_ns, now_ns)) / NOISE_DIVISOR;
        let [_, asleep_ns] =
            thread::main().map_or([0; 2], |main| main.blocking.read(now_ns, main.mpi_ns()).0);
        // The search takes about a millisecond on a large node, so only a rank that sleeps makes it.
        let has_slept = asleep_ns > std::mem::replace(&mut self.asleep_ns, asleep_ns) + noise_ns;
        let new_ns = self.read(has_slept.then_some(now_ns));
        if new_ns > noise_ns {
            let counter = || metric("CPU time of child processes", "ns", Domain::Machine, MergeRule::Counter);
            *into.counters.row(*COUNTER.get_or_init(counter)) = new_ns;
        }
    }
}
