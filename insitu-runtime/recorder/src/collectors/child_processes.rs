//! Counts the CPU time of the processes that the rank has started, and of their descendants. That tells a rank that
//! idles from one that waits for a child's work.
//!
//! The kernel gives a process the time of a child only once it has reaped that child. The others are found in `/proc`.

use std::os::unix::fs::DirEntryExt;
use std::sync::OnceLock;

use libc::pid_t;
use rankscope_model::frame::FrameData;
use rankscope_model::symbols::{Domain, MergeRule, SymbolId};
use rustc_hash::FxHashMap;

use super::collector::{Collector, metric};
use super::cpu_time;
use crate::thread;

/// Less than 1/25 of the time is not recorded. rankscope's own child, which starts the renderer, stays below that.
const NOISE_DIVISOR: u64 = 25;
/// The unit of the times in `proc_pid_stat(5)`, on both supported architectures.
const CLOCK_TICK_NS: u64 = 10_000_000;

/// The metric, once the children have worked.
pub(super) static COUNTER: OnceLock<SymbolId> = OnceLock::new();

#[derive(Default)]
struct ChildProcesses {
    /// The parent of each process on the node, by its ID and the inode of its folder. The inode tells a process from an
    /// earlier one with the same ID.
    parents: FxHashMap<(pid_t, u64), pid_t>,
    /// A parent comes before its children.
    descendants: Vec<pid_t>,
    /// The time of the last reading, the main thread's sleep by then, and the highest reading so far.
    last_ns: u64,
    asleep_ns: u64,
    cpu_ns: u64,
}

pub(super) fn start() -> Option<Box<dyn Collector>> {
    let mut children = ChildProcesses::default();
    children.cpu_ns = children.read(true);
    Some(Box::new(children))
}

/// Whether the process has a child that it has not reaped.
fn has_child() -> bool {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: `siginfo_t` is plain integers. With these options the call neither waits nor reaps.
    unsafe { libc::waitid(libc::P_ALL, 0, &mut std::mem::zeroed(), options) == 0 }
}

/// Returns a process's parent, and its CPU time with that of the children it has reaped. Returns `None` if it has ended.
fn parent_and_cpu_ns(id: pid_t) -> Option<(pid_t, u64)> {
    let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The parent is field 4, and the times are fields 14 to 17.
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    let parent = fields.nth(1)?.parse().ok()?;
    let ticks: Option<u64> = fields.skip(9).take(4).map(|field| field.parse::<u64>().ok()).sum();
    Some((parent, ticks? * CLOCK_TICK_NS))
}

impl ChildProcesses {
    /// Returns the CPU time so far. If it `may_search`, it first looks for new descendants.
    fn read(&mut self, may_search: bool) -> u64 {
        // A child that is reaped during the reading is missed once, and never counted twice.
        let [reaped_ns, _] = cpu_time::usage(libc::RUSAGE_CHILDREN);
        if !has_child() {
            self.descendants.clear();
        } else if may_search {
            self.find_descendants();
        }
        let mut living_ns = 0;
        self.descendants.retain(|&id| parent_and_cpu_ns(id).inspect(|(_, ns)| living_ns += ns).is_some());
        reaped_ns + living_ns
    }

    fn find_descendants(&mut self) {
        // This runs ten times a second, so a failure is not logged. An entry that is no number is no process.
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let processes = entries.filter_map(|entry| {
            let key = (entry.file_name().to_str()?.parse().ok()?, entry.ino());
            Some((key, self.parents.get(&key).copied().or_else(|| Some(parent_and_cpu_ns(key.0)?.0))?))
        });
        self.parents = processes.collect();
        let mut generation = vec![std::process::id().cast_signed()];
        self.descendants.clear();
        while !generation.is_empty() {
            let children = self.parents.iter().filter(|(_, parent)| generation.contains(parent));
            generation = children.map(|(key, _)| key.0).filter(|id| !self.descendants.contains(id)).collect();
            self.descendants.extend(&generation);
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
        let reading_ns = self.read(has_slept).max(self.cpu_ns);
        let new_ns = reading_ns - std::mem::replace(&mut self.cpu_ns, reading_ns);
        if new_ns > noise_ns {
            let counter = || metric("CPU time of child processes", "ns", Domain::Machine, MergeRule::Counter);
            *into.counters.row(*COUNTER.get_or_init(counter)) = new_ns;
        }
    }
}
