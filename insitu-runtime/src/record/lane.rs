//! One thread's counters. Each moment is charged to the innermost open task, as compute or as MPI time.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock, Mutex};

use rankscope_model::application::TaskTime;
use rankscope_model::communication::{Calls, Kind, Link, Peer, SizeClass, Volume};
use rankscope_model::frame::Activity;
use rankscope_model::gauge::Gauge;
use rankscope_model::limits::TASK_DEPTH;
use rankscope_model::symbols::Id;
use rankscope_model::table::Merge;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::names;
use crate::fault::{lock, warn};

/// A lane's lock is contended only while the recorder sweeps it.
type Shared = Arc<Mutex<Lane>>;

static LANES: Mutex<Vec<Shared>> = Mutex::new(Vec::new());
/// For calls made after a thread's locals are gone, as from exit handlers.
static SPARE: LazyLock<Shared> = LazyLock::new(register);

thread_local!(static OWN: Shared = register());

fn register() -> Shared {
    let lane = Shared::default();
    lock(&LANES).push(lane.clone());
    lane
}

/// Runs `work` on the calling thread's lane.
#[inline]
pub fn with<T>(mut work: impl FnMut(&mut Lane) -> T) -> T {
    OWN.try_with(|lane| work(&mut lock(lane))).unwrap_or_else(|_| work(&mut lock(&SPARE)))
}

/// What the lanes counted on patches, by patch id.
#[derive(Default)]
pub struct OnPatches {
    pub tasks: Vec<((u64, Id), TaskTime)>,
    pub gauges: Vec<((u64, Id), Gauge)>,
}

/// Empties every lane, charged up to `now_ns`.
pub fn sweep(now_ns: u64) -> (Activity, OnPatches) {
    let (mut all, mut on_patches) = (Activity::default(), OnPatches::default());
    lock(&LANES).retain(|shared| {
        // Read first: a thread that ends after the sweep may leave counts for the next.
        let thread_lives = Arc::strong_count(shared) > 1;
        let mut lane = lock(shared);
        lane.charge(now_ns);
        let mpi_ns = std::mem::take(&mut lane.mpi_ns);
        if lane.is_main {
            all.mpi_ns = mpi_ns;
        }
        all.tasks.merge(&lane.tasks.drain().collect());
        all.functions.merge(&lane.functions.drain().collect());
        all.links.merge(&lane.links.drain().collect());
        all.sizes.merge(&lane.sizes.drain().collect());
        all.gauges.merge(&lane.gauges.drain().collect());
        on_patches.tasks.extend(lane.patch_tasks.drain());
        on_patches.gauges.extend(lane.patch_gauges.drain());
        thread_lives
    });
    (all, on_patches)
}

/// Stands for a task's name when it is ended. Never 0.
pub fn token(name: &str) -> u64 {
    FxBuildHasher.hash_one(name) | 1
}

#[derive(Clone, Copy, Default)]
struct OpenTask {
    task: Id,
    patch: Option<u64>,
    token: u64,
}

#[derive(Default)]
pub struct Lane {
    /// Its thread started the recording, and its time in MPI is the rank's.
    pub is_main: bool,
    charged_ns: u64,
    open: Vec<OpenTask>,
    /// Tasks begun past the limit of nesting, and not yet ended.
    too_deep: usize,
    in_function: Option<Id>,
    /// When that call began, and the messages that it has sent or completed.
    entered_ns: u64,
    links_of_call: Vec<Link>,
    /// By parent and whether it was reported, then by name.
    task_ids: FxHashMap<(Id, bool), FxHashMap<Box<str>, Id>>,
    /// By name, then by unit.
    metric_ids: FxHashMap<Box<str>, FxHashMap<Box<str>, Id>>,

    mpi_ns: u64,
    tasks: FxHashMap<Id, TaskTime>,
    functions: FxHashMap<Id, Calls>,
    links: FxHashMap<Link, Volume>,
    sizes: FxHashMap<SizeClass, u64>,
    gauges: FxHashMap<Id, Gauge>,
    patch_tasks: FxHashMap<(u64, Id), TaskTime>,
    patch_gauges: FxHashMap<(u64, Id), Gauge>,
}

impl Lane {
    fn innermost(&self) -> OpenTask {
        self.open.last().copied().unwrap_or_default()
    }

    fn charge(&mut self, now_ns: u64) {
        if now_ns <= self.charged_ns {
            return;
        }
        let ns = now_ns - std::mem::replace(&mut self.charged_ns, now_ns);
        let mut time = TaskTime { compute_ns: ns, ..TaskTime::default() };
        if let Some(function) = self.in_function {
            self.functions.entry(function).or_default().time_ns += ns;
            self.mpi_ns += ns;
            time = TaskTime { mpi_ns: ns, ..TaskTime::default() };
        }
        if let Some(&OpenTask { task, patch, .. }) = self.open.last() {
            self.add(task, patch, time);
        }
    }

    fn add(&mut self, task: Id, patch: Option<u64>, time: TaskTime) {
        self.tasks.entry(task).or_default().merge(&time);
        if let Some(patch) = patch {
            self.patch_tasks.entry((patch, task)).or_default().merge(&time);
        }
    }

    fn task_id(&mut self, name: &str, reported: bool) -> Id {
        let parent = self.innermost().task;
        let known = self.task_ids.entry((parent, reported)).or_default();
        if let Some(&id) = known.get(name) {
            return id;
        }
        let Some(id) = names::task(parent, name, reported) else { return names::other_task(reported) };
        known.insert(name.into(), id);
        id
    }

    /// Tasks inside one that is on a patch are on that patch too.
    pub fn begin_task(&mut self, name: &str, patch: Option<u64>, now_ns: u64) -> u64 {
        let token = token(name);
        if self.open.len() == TASK_DEPTH {
            warn("depth", || {
                format!("task “{name}” is nested more than {TASK_DEPTH} deep; its parent gets its time")
            });
            self.too_deep += 1;
            return token;
        }
        self.charge(now_ns);
        let (task, patch) = (self.task_id(name, false), patch.or(self.innermost().patch));
        self.add(task, patch, TaskTime { calls: 1, ..TaskTime::default() });
        self.open.push(OpenTask { task, patch, token });
        token
    }

    /// Ends the task, and any left open inside it.
    pub fn end_task(&mut self, token: u64, name: Option<&str>, now_ns: u64) {
        if self.too_deep > 0 {
            self.too_deep -= 1;
            return;
        }
        self.charge(now_ns);
        let depth = self.open.iter().rposition(|open| open.token == token);
        if depth.is_none_or(|depth| depth + 1 < self.open.len()) {
            let task = name.map_or("a task".into(), |name| format!("task “{name}”"));
            let problem =
                if depth.is_some() { "before a task inside it" } else { "although it was not open" };
            warn("nesting", || format!("{task} was ended {problem}; tasks must nest"));
        }
        self.open.truncate(depth.unwrap_or(usize::MAX));
    }

    pub fn report_duration(&mut self, name: &str, patch: Option<u64>, ns: u64) {
        let task = self.task_id(name, true);
        self.add(task, patch.or(self.innermost().patch), TaskTime { calls: 1, compute_ns: ns, mpi_ns: 0 });
    }

    pub fn sample(&mut self, name: &str, unit: &str, patch: Option<u64>, sample: Gauge) {
        let known = self.metric_ids.get(name).and_then(|units| units.get(unit)).copied();
        let Some(id) = known.or_else(|| names::metric(name, unit)) else { return };
        if known.is_none() {
            self.metric_ids.entry(name.into()).or_default().insert(unit.into(), id);
        }
        match patch {
            Some(patch) => self.patch_gauges.entry((patch, id)).or_default().merge(&sample),
            None => self.gauges.entry(id).or_default().merge(&sample),
        }
    }

    pub fn enter_function(&mut self, function: Id, now_ns: u64) {
        self.charge(now_ns);
        self.in_function = Some(function);
        self.entered_ns = now_ns;
    }

    pub fn leave_function(&mut self, now_ns: u64) {
        self.charge(now_ns);
        if let Some(function) = self.in_function.take() {
            self.functions.entry(function).or_default().calls += 1;
        }
        let share_ns = now_ns.saturating_sub(self.entered_ns) / self.links_of_call.len().max(1) as u64;
        for link in self.links_of_call.drain(..) {
            self.links.entry(link).or_default().time_ns += share_ns;
        }
    }

    /// Counts one payload of a function.
    pub fn count_bytes(&mut self, function: Id, bytes: u64) {
        self.functions.entry(function).or_default().bytes.merge(&bytes);
        *self
            .sizes
            .entry(SizeClass { function, bits: (u64::BITS - bytes.leading_zeros()) as u8 })
            .or_default() += 1;
    }

    pub fn count_message(&mut self, kind: Kind, peer: Peer, bytes: u64) {
        let link = Link { kind, peer, task: self.innermost().task };
        self.links.entry(link).or_default().merge(&Volume { messages: 1, bytes, time_ns: 0 });
        self.links_of_call.push(link);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_moment_goes_to_the_innermost_task_and_its_patch() {
        let mut lane = Lane::default();
        let outer = lane.begin_task("outer", Some(7), 10);
        let inner = lane.begin_task("inner", None, 30);
        lane.enter_function(Id(999), 35);
        lane.leave_function(45);
        lane.end_task(inner, None, 70);
        lane.end_task(outer, None, 100);
        lane.charge(500);

        let outer = lane.task_id("outer", false);
        let inner = names::task(outer, "inner", false).unwrap();
        assert_eq!(lane.tasks[&outer], TaskTime { calls: 1, compute_ns: 50, mpi_ns: 0 });
        assert_eq!(lane.tasks[&inner], TaskTime { calls: 1, compute_ns: 30, mpi_ns: 10 });
        assert_eq!(lane.patch_tasks[&(7, inner)], lane.tasks[&inner]);
        assert_eq!(lane.functions[&Id(999)], Calls { calls: 1, time_ns: 10, bytes: 0 });
    }
}
