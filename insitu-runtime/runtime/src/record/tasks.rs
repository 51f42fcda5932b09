//! The tree of the tasks that one thread has seen, with their times.

use std::sync::OnceLock;

use rankscope_config::overhead::TaskFilter;
use rankscope_model::application::TaskTime;
use rankscope_model::frame::FrameData;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::Merge;
use rustc_hash::FxHashMap;

use super::handles::{self, Handle, Origin};
use super::names;

/// The job's, from the start of the recording.
pub static THRIFT: OnceLock<TaskFilter> = OnceLock::new();

/// An index of [`Tasks::nodes`].
pub type Place = u32;
/// Gets the time that is in no task.
pub const ROOT: Place = 0;
/// Stands for every task that is filtered out.
const EXCLUDED: Place = 1;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Timed,
    /// The overhead budget has stopped its timing.
    Counted,
    /// The application times it, or another thread decides whether it is timed.
    Reported,
    Excluded,
}

pub struct Node {
    pub task: SymbolId,
    /// Always an earlier place, but for the root's.
    pub parent: Place,
    pub mode: Mode,
    /// Since the start, as of the last sweep, and as of the budget's last review.
    pub time: TaskTime,
    swept: TaskTime,
    pub reviewed: TaskTime,
    /// Since the last sweep.
    pub untimed_calls: u64,
    untimed_counter: Option<SymbolId>,
    /// Where the rank's own table has its time, if anywhere. It has its calls only under the task itself.
    pub ranks_task: SymbolId,
    /// For a framework's task, the parent of the hooks' tasks inside it: those are named as if it were not there.
    hooks_parent: Option<Place>,
    /// A hook's task inside it has the same path, and counts the calls for both.
    has_twin: bool,
}

impl Node {
    fn new(task: SymbolId, parent: Place, mode: Mode) -> Self {
        let [time, swept, reviewed] = [TaskTime::default(); 3];
        Self {
            task,
            parent,
            mode,
            time,
            swept,
            reviewed,
            untimed_calls: 0,
            untimed_counter: None,
            ranks_task: task,
            hooks_parent: None,
            has_twin: false,
        }
    }

    fn unswept(&self) -> TaskTime {
        let time = growth(self.time, &mut { self.swept });
        if self.has_twin { TaskTime { calls: 0, ..time } } else { time }
    }
}

/// What `time` has grown by since `mark`, which then catches up.
pub fn growth(time: TaskTime, mark: &mut TaskTime) -> TaskTime {
    let before = std::mem::replace(mark, time);
    TaskTime {
        calls: time.calls - before.calls,
        compute_ns: time.compute_ns.wrapping_sub(before.compute_ns),
        mpi_ns: time.mpi_ns - before.mpi_ns,
    }
}

pub struct Tasks {
    pub nodes: Vec<Node>,
    /// By handle, its last parent and its place under that.
    recent: Vec<(Place, Place)>,
    /// By parent, handle, and whether it is reported.
    children: FxHashMap<(Place, Handle, bool), Place>,
    /// By task and [`Node::hooks_parent`].
    places: FxHashMap<(SymbolId, Option<Place>), Place>,
}

impl Default for Tasks {
    fn default() -> Self {
        Self {
            nodes: vec![
                Node::new(SymbolId::NONE, ROOT, Mode::Reported),
                Node::new(SymbolId::NONE, ROOT, Mode::Excluded),
            ],
            recent: Vec::new(),
            children: FxHashMap::default(),
            places: FxHashMap::default(),
        }
    }
}

impl Tasks {
    #[inline(always)]
    pub fn child(&mut self, parent: Place, handle: Handle) -> Place {
        match self.recent.get(handle as usize) {
            Some(&(last_parent, place)) if last_parent == parent => place,
            _ => self.child_of_another_parent(parent, handle),
        }
    }

    #[cold]
    fn child_of_another_parent(&mut self, parent: Place, handle: Handle) -> Place {
        let place = self.find(parent, handle, false);
        if handle < handles::OTHER {
            self.recent.resize(self.recent.len().max(handle as usize + 1), (Place::MAX, ROOT));
            self.recent[handle as usize] = (parent, place);
        }
        place
    }

    pub fn find(&mut self, parent: Place, handle: Handle, reported: bool) -> Place {
        if let Some(&place) = self.children.get(&(parent, handle, reported)) {
            return place;
        }
        let name = handles::name(handle);
        let place = if name.zip(THRIFT.get()).is_some_and(|(name, thrift)| !thrift.records(name)) {
            EXCLUDED
        } else {
            let hooks_parent = self.nodes[parent as usize].hooks_parent.unwrap_or(parent);
            let is_hooks = handles::origin(handle) == Origin::Hook;
            let named_after = if is_hooks { hooks_parent } else { parent };
            match name.and_then(|name| names::task(self.nodes[named_after as usize].task, name, reported)) {
                Some(task) => {
                    let around = &mut self.nodes[parent as usize];
                    around.has_twin |= around.task == task;
                    self.place_of(task, named_after, reported, (!is_hooks).then_some(hooks_parent))
                }
                // Not remembered, as there is no end to these.
                None => return self.place_of(names::other_task(reported), ROOT, reported, None),
            }
        };
        self.children.insert((parent, handle, reported), place);
        place
    }

    fn place_of(
        &mut self,
        task: SymbolId,
        parent: Place,
        reported: bool,
        hooks_parent: Option<Place>,
    ) -> Place {
        *self.places.entry((task, hooks_parent)).or_insert_with(|| {
            let mode = if reported { Mode::Reported } else { Mode::Timed };
            self.nodes.push(Node { hooks_parent, ..Node::new(task, parent, mode) });
            self.nodes.len() as Place - 1
        })
    }

    /// The place for working inside another thread's task, which is no part of the rank's time in that.
    pub fn borrow(&mut self, task: SymbolId) -> Place {
        let known = self.nodes.len();
        let place = self.place_of(task, ROOT, true, Some(ROOT));
        self.nodes[known..].iter_mut().for_each(|new| new.ranks_task = SymbolId::NONE);
        place
    }

    /// What this thread has done since the last sweep.
    pub fn unswept(&self) -> Vec<(SymbolId, TaskTime)> {
        let is_timed_here = |node: &&Node| node.mode != Mode::Reported || node.ranks_task != node.task;
        let changed = self.nodes.iter().filter(|node| node.task != SymbolId::NONE && node.time != node.swept);
        changed.filter(is_timed_here).map(|node| (node.task, node.unswept())).collect()
    }

    pub fn sweep(&mut self, into: &mut FrameData) {
        let changed =
            self.nodes.iter_mut().filter(|node| node.task != SymbolId::NONE && node.time != node.swept);
        let row = |node: &mut Node| {
            let time = node.unswept();
            node.swept = node.time;
            if node.ranks_task != node.task {
                return (node.ranks_task != SymbolId::NONE)
                    .then_some((node.ranks_task, TaskTime { calls: 0, ..time }));
            }
            if node.untimed_calls > 0 {
                let counter = *node.untimed_counter.get_or_insert_with(|| names::untimed_calls(node.task));
                *into.counters.row(counter) += std::mem::take(&mut node.untimed_calls);
            }
            Some((node.task, time))
        };
        into.tasks.merge(&changed.filter_map(row).collect());
    }
}
