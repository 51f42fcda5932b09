//! The tree of the tasks that one thread has run, with a node and cumulative times for each path of task names.
//!
//! A *task* is a named, timed region of the program. The *overhead budget* limits the time spent on timing tasks.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use rankscope_config::overhead::TaskFilter;
use rankscope_model::symbols::SymbolId;
use rustc_hash::FxHashMap;

use super::reader::NewTasks;
use super::task_counters::TaskCounters;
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
    pub(crate) counters: &'static TaskCounters,
    /// The parent's index, which is lower than this node's except at the root.
    pub(crate) parent: NodeIndex,
    pub(crate) mode: Mode,
    /// The calls and the time at the last review of the overhead budget.
    pub(crate) reviewed: [u64; 2],
    /// For a framework's task, the parent of the hook tasks inside it. Those are named as if it were not there.
    hook_parent: Option<NodeIndex>,
}

impl Node {
    fn new(task: SymbolId, parent: NodeIndex, mode: Mode) -> Self {
        let counters = TaskCounters::new(task, mode == Mode::Reported);
        Self { counters, parent, mode, reviewed: [0; 2], hook_parent: None }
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
    /// Tells the reader of the counters about new nodes.
    pub(super) new_tasks: Arc<NewTasks>,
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
            new_tasks: Arc::default(),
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
            match name.and_then(|name| {
                symbols::task(self.nodes[named_after as usize].counters.task, name, reported)
            }) {
                Some(task) => {
                    let around = self.nodes[parent as usize].counters;
                    if around.task == task {
                        around.has_same_path_child.store(true, Relaxed);
                    }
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
            let node = self.nodes.push_mut(Node { hook_parent, ..Node::new(task, parent, mode) });
            self.new_tasks.add(node.counters);
            self.nodes.len() as NodeIndex - 1
        })
    }

    /// Returns the node for work inside another thread's task. That work does not count in the rank's table.
    pub(crate) fn team_node(&mut self, task: SymbolId) -> NodeIndex {
        let known = self.nodes.len();
        let index = self.node_for(task, ROOT, true, Some(ROOT));
        self.nodes[known..].iter().for_each(|new| new.counters.rank_task.store(SymbolId::NONE.0, Relaxed));
        index
    }
}
