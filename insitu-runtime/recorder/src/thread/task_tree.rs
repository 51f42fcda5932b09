//! The tree of the tasks that one thread has run, with a node and cumulative times for each path of task names.
//!
//! A frame has two tables of tasks. The rank's table sums all threads, and the per-thread rows keep them apart.
//!
//! A *task* is a named, timed region of the program. A *frame* is what the rank did over a range of steps or of
//! time. The *overhead budget* limits the time spent on timing tasks.

use std::sync::OnceLock;

use rankscope_config::overhead::TaskFilter;
use rankscope_model::application::TaskTime;
use rankscope_model::frame::FrameData;
use rankscope_model::symbols::SymbolId;
use rankscope_model::table::Merge;
use rustc_hash::FxHashMap;

use crate::task_handles::{Handle, Origin};
use crate::{symbols, task_handles};

/// The job's task patterns and overhead budget, which are set when the recording starts.
pub(crate) static TASK_FILTER: OnceLock<TaskFilter> = OnceLock::new();

/// An index of [`TaskTree::nodes`].
pub(crate) type NodeIndex = u32;
/// The node that gets the time outside all tasks.
pub(crate) const ROOT: NodeIndex = 0;
/// The node that stands for every task that the filter excludes.
const EXCLUDED: NodeIndex = 1;

/// How a node's calls are recorded.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    Timed,
    /// Calls are counted, but the overhead budget has stopped their timing.
    Counted,
    /// The application reports the time, or a team's leader decides whether it is timed. The budget ignores it.
    Reported,
    Excluded,
}

pub(crate) struct Node {
    pub(crate) task: SymbolId,
    /// The parent's index, which is lower than this node's except at the root.
    pub(crate) parent: NodeIndex,
    pub(crate) mode: Mode,
    /// The calls and exclusive time since the start.
    pub(crate) time: TaskTime,
    /// The value of `time` at the last frame.
    collected: TaskTime,
    /// The value of `time` at the last review of the overhead budget.
    pub(crate) reviewed: TaskTime,
    /// The calls since the last frame that were counted but not timed.
    pub(crate) untimed_calls: u64,
    untimed_counter: Option<SymbolId>,
    /// The task that gets this node's time in the rank's table, or `NONE`. If it differs from `task`, the calls
    /// are not counted there.
    pub(crate) rank_task: SymbolId,
    /// For a framework's task, the parent of the hook tasks inside it. Those are named as if it were not there.
    hook_parent: Option<NodeIndex>,
    /// Whether a hook task inside this one has the same full name. That task then counts the calls for both.
    has_same_path_child: bool,
}

impl Node {
    fn new(task: SymbolId, parent: NodeIndex, mode: Mode) -> Self {
        let [time, collected, reviewed] = [TaskTime::default(); 3];
        Self {
            task,
            parent,
            mode,
            time,
            collected,
            reviewed,
            untimed_calls: 0,
            untimed_counter: None,
            rank_task: task,
            hook_parent: None,
            has_same_path_child: false,
        }
    }

    /// Returns the growth since the last frame.
    fn uncollected(&self) -> TaskTime {
        let time = growth(self.time, &mut { self.collected });
        if self.has_same_path_child { TaskTime { calls: 0, ..time } } else { time }
    }
}

/// Returns how much `time` has grown since `mark`, and sets `mark` to `time`.
pub(crate) fn growth(time: TaskTime, mark: &mut TaskTime) -> TaskTime {
    let before = std::mem::replace(mark, time);
    TaskTime {
        calls: time.calls - before.calls,
        compute_ns: time.compute_ns.wrapping_sub(before.compute_ns),
        mpi_ns: time.mpi_ns - before.mpi_ns,
    }
}

pub(crate) struct TaskTree {
    pub(crate) nodes: Vec<Node>,
    /// A cache, indexed by handle, of the last parent and the node under that parent.
    recent: Vec<(NodeIndex, NodeIndex)>,
    /// The node for each parent, handle, and flag for a reported duration.
    children: FxHashMap<(NodeIndex, Handle, bool), NodeIndex>,
    /// The node for each task and [`Node::hook_parent`].
    indices: FxHashMap<(SymbolId, Option<NodeIndex>), NodeIndex>,
}

impl Default for TaskTree {
    fn default() -> Self {
        Self {
            nodes: vec![
                Node::new(SymbolId::NONE, ROOT, Mode::Reported),
                Node::new(SymbolId::NONE, ROOT, Mode::Excluded),
            ],
            recent: Vec::new(),
            children: FxHashMap::default(),
            indices: FxHashMap::default(),
        }
    }
}

impl TaskTree {
    /// Returns the node of the task `handle` inside `parent`, and creates it on first use.
    #[inline(always)]
    pub(crate) fn child(&mut self, parent: NodeIndex, handle: Handle) -> NodeIndex {
        match self.recent.get(handle as usize) {
            Some(&(last_parent, index)) if last_parent == parent => index,
            _ => self.child_of_another_parent(parent, handle),
        }
    }

    #[cold]
    fn child_of_another_parent(&mut self, parent: NodeIndex, handle: Handle) -> NodeIndex {
        let index = self.find(parent, handle, false);
        if handle < task_handles::OTHER {
            self.recent.resize(self.recent.len().max(handle as usize + 1), (NodeIndex::MAX, ROOT));
            self.recent[handle as usize] = (parent, index);
        }
        index
    }

    /// Looks a child up without the cache. `reported` selects the node for durations that the application
    /// measured.
    pub(crate) fn find(&mut self, parent: NodeIndex, handle: Handle, reported: bool) -> NodeIndex {
        if let Some(&index) = self.children.get(&(parent, handle, reported)) {
            return index;
        }
        let name = task_handles::name(handle);
        let index = if name.zip(TASK_FILTER.get()).is_some_and(|(name, filter)| !filter.records(name)) {
            EXCLUDED
        } else {
            let hook_parent = self.nodes[parent as usize].hook_parent.unwrap_or(parent);
            let is_hooks = task_handles::origin(handle) == Origin::Hook;
            let named_after = if is_hooks { hook_parent } else { parent };
            match name.and_then(|name| symbols::task(self.nodes[named_after as usize].task, name, reported)) {
                Some(task) => {
                    let around = &mut self.nodes[parent as usize];
                    around.has_same_path_child |= around.task == task;
                    self.node_for(task, named_after, reported, (!is_hooks).then_some(hook_parent))
                }
                // Tasks past the limit on names are not added to `children`, which would grow without end.
                None => return self.node_for(symbols::other_task(reported), ROOT, reported, None),
            }
        };
        self.children.insert((parent, handle, reported), index);
        index
    }

    fn node_for(
        &mut self,
        task: SymbolId,
        parent: NodeIndex,
        reported: bool,
        hook_parent: Option<NodeIndex>,
    ) -> NodeIndex {
        *self.indices.entry((task, hook_parent)).or_insert_with(|| {
            let mode = if reported { Mode::Reported } else { Mode::Timed };
            self.nodes.push(Node { hook_parent, ..Node::new(task, parent, mode) });
            self.nodes.len() as NodeIndex - 1
        })
    }

    /// Returns the node for work inside another thread's task. That work does not count in the rank's table.
    pub(crate) fn team_node(&mut self, task: SymbolId) -> NodeIndex {
        let known = self.nodes.len();
        let index = self.node_for(task, ROOT, true, Some(ROOT));
        self.nodes[known..].iter_mut().for_each(|new| new.rank_task = SymbolId::NONE);
        index
    }

    /// Returns this thread's own rows since the last frame, without the durations that the application reported.
    pub(crate) fn uncollected(&self) -> Vec<(SymbolId, TaskTime)> {
        let is_timed_here = |node: &&Node| node.mode != Mode::Reported || node.rank_task != node.task;
        let changed =
            self.nodes.iter().filter(|node| node.task != SymbolId::NONE && node.time != node.collected);
        changed.filter(is_timed_here).map(|node| (node.task, node.uncollected())).collect()
    }

    /// Adds the growth since the last frame to the rank's table.
    pub(crate) fn collect(&mut self, into: &mut FrameData) {
        let changed =
            self.nodes.iter_mut().filter(|node| node.task != SymbolId::NONE && node.time != node.collected);
        let row = |node: &mut Node| {
            let time = node.uncollected();
            node.collected = node.time;
            if node.rank_task != node.task {
                return (node.rank_task != SymbolId::NONE)
                    .then_some((node.rank_task, TaskTime { calls: 0, ..time }));
            }
            if node.untimed_calls > 0 {
                let counter = *node.untimed_counter.get_or_insert_with(|| symbols::untimed_calls(node.task));
                *into.counters.row(counter) += std::mem::take(&mut node.untimed_calls);
            }
            Some((node.task, time))
        };
        into.tasks.merge(&changed.filter_map(row).collect());
    }
}
