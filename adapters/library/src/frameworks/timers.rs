//! Each thread's open PerfStubs timers. One may be stopped on another thread, which leaves word here.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_runtime::framework::{self, PthreadLocal};
use rankscope_runtime::mpi_events::lock;
use rankscope_runtime::task::Handle;

/// How many stops have found no timer on their own thread. It serves as a clock.
static STRAYS: AtomicU64 = AtomicU64::new(0);
/// By task, how many of those no thread has claimed, and when the last was.
static UNCLAIMED: Mutex<BTreeMap<Handle, (u64, u64)>> = Mutex::new(BTreeMap::new());
static OWN: PthreadLocal<Timers> = PthreadLocal::new();

#[derive(Default)]
struct Timers {
    /// With when each started.
    open: Vec<(Handle, u64)>,
    looked: u64,
}

impl Timers {
    #[cold]
    fn end_those_stopped_elsewhere(&mut self) {
        let mut unclaimed = lock(&UNCLAIMED);
        self.looked = STRAYS.load(Relaxed);
        let is_stopped = |&mut (task, started): &mut (Handle, u64)| {
            let stops = unclaimed.get_mut(&task).filter(|(count, last)| *count > 0 && *last > started);
            stops.map(|(count, _)| *count -= 1).is_some()
        };
        let stopped = Vec::from_iter(self.open.extract_if(.., is_stopped));
        drop(unclaimed);
        stopped.into_iter().rev().for_each(|(task, _)| framework::end(task));
    }
}

pub fn start(task: Handle) {
    OWN.with(|own| {
        if own.looked != STRAYS.load(Relaxed) {
            own.end_those_stopped_elsewhere();
        }
        own.open.push((task, own.looked));
    });
    framework::begin(task);
}

pub fn stop(task: Handle) {
    let found = OWN.with(|Timers { open, .. }| Some(open.remove(open.iter().rposition(|it| it.0 == task)?)));
    if found == Some(None) {
        let mut unclaimed = lock(&UNCLAIMED);
        let stops = unclaimed.entry(task).or_default();
        *stops = (stops.0 + 1, STRAYS.fetch_add(1, Relaxed) + 1);
    }
    framework::end(task);
}

pub fn stop_innermost() {
    framework::end(OWN.with(|own| own.open.pop()).flatten().map_or(0, |(task, _)| task));
}
