//! Rebuilds the graphs of one rank's OpenMP tasks from its events.
//!
//! In this file, a *task* is OpenMP's. A task comes after the one that created it, after the earlier ones that its `depend`
//! clauses name, and once it has waited, after those that it has created. Tasks that exclude each other come in the order in
//! which they ran. A *graph* is the tasks from the first that an implicit task creates until it has waited for them.

use std::cell::OnceCell;
use std::rc::Rc;

use rankscope_model::symbols::SymbolId;
use rankscope_model::trace::{Access, Event, UNTRACED_TASK};
use rustc_hash::FxHashMap;

use crate::task_graph::{OmpRun, TaskGraph};
use crate::trace::Trace;

/// The longest way to some point of a graph.
#[derive(Clone, Copy, Default)]
struct Chain {
    ns: u64,
    /// The index of the last run on the way that takes longest.
    last_run: Option<u32>,
    /// The most tasks on any way.
    tasks: u32,
}

impl Chain {
    fn join(&mut self, other: Self) {
        *self = Self { tasks: self.tasks.max(other.tasks), ..if other.ns > self.ns { other } else { *self } };
    }
}

/// A variable in `depend` clauses: the ID of the tasks' parent, the index of their graph, and the address.
type Variable = (u64, Option<usize>, u64);

/// A task that has not finished, or that has such a descendant.
#[derive(Default)]
struct Task {
    /// Its parent's ID. It is `None` for an implicit task.
    parent: Option<u64>,
    site: SymbolId,
    /// The index of its graph. An implicit task has none until it creates a task, and none again once it has waited.
    graph: Option<usize>,
    /// When it was created. That is taken when the task starts.
    created_ns: Option<u64>,
    /// For each `depend` clause, the tasks that must finish first, and the variable if the task excludes others from it.
    clauses: Vec<(Rc<Predecessors>, Option<Variable>)>,
    is_finished: bool,
    /// The number of its children that are still kept.
    children: u32,
    chain: Chain,
    of_children: Chain,
    of_descendants: Chain,
}

/// The tasks that some others all wait for.
#[derive(Default)]
struct Predecessors {
    ids: Vec<u64>,
    /// Their longest chain and their last end. It is worked out once, as the first successor starts.
    joined: OnceCell<(Chain, u64)>,
}

/// The tasks that have used a variable last, all in the same way, and those before them.
struct Users {
    access: Access,
    last: Vec<u64>,
    earlier: Rc<Predecessors>,
    /// The task that has started last of those that exclude each other.
    last_excluding: u64,
}

/// What the threads of a team may be doing, for which the rank keeps a count over time.
#[derive(Clone, Copy)]
enum Count {
    Running,
    Creating,
    Ready,
}

/// A count rises or falls by 1. A trace has several of these for each task, so the time, the count and the sign share a word.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Change(u64);

impl Change {
    fn new(at_ns: u64, count: Count, rises: bool) -> Self {
        Self(at_ns << 3 | (count as u64) << 1 | u64::from(rises))
    }

    fn unpack(self) -> (u64, usize, i32) {
        (self.0 >> 3, (self.0 >> 1 & 3) as usize, if self.0 & 1 == 1 { 1 } else { -1 })
    }
}

/// It is given a rank's events in the order of time.
#[derive(Default)]
pub(crate) struct GraphBuilder {
    tasks: FxHashMap<u64, Task>,
    /// The chain and the end of each finished task that has a `depend` clause.
    finished: FxHashMap<u64, (Chain, u64)>,
    users: FxHashMap<Variable, Users>,
    /// For each thread: the task that it runs, since when and as what, and the task that it has created last.
    running: FxHashMap<u32, (u64, u64, Count)>,
    created: FxHashMap<u32, u64>,
    /// Each run of a task: its site, its length, and the run before it on its chain.
    runs: Vec<(SymbolId, u64, Option<u32>)>,
    graphs: Vec<(TaskGraph, Chain)>,
    changes: Vec<Change>,
    /// When the last task has ended that was created before the trace.
    untraced_until_ns: u64,
}

impl GraphBuilder {
    /// Ends the run of the task on `thread`.
    fn stop(&mut self, thread: u32, at_ns: u64, trace: &mut Trace) {
        let Some((id, since_ns, count)) = self.running.remove(&thread) else { return };
        self.changes.push(Change::new(at_ns, count, false));
        if let Some(Task { parent: Some(_), graph: Some(graph), site, chain, .. }) = self.tasks.get_mut(&id) {
            let (ns, (graph, longest)) = (at_ns - since_ns, &mut self.graphs[*graph]);
            self.runs.push((*site, ns, chain.last_run.replace(self.runs.len() as u32)));
            chain.ns = chain.ns.saturating_add(ns);
            (graph.work_ns, graph.ns.end) = (graph.work_ns + ns as f64, at_ns);
            longest.join(*chain);
            trace.threads[thread as usize].omp_runs.push(OmpRun { ns: since_ns..at_ns, site: *site });
        }
    }

    /// Begins a run of the task `id` on `thread`, if that task is traced.
    fn start(&mut self, thread: u32, at_ns: u64, id: u64) {
        let Some(task) = self.tasks.get_mut(&id) else { return };
        if let Some(created_ns) = task.created_ns.take() {
            let join = |mut all: (Chain, u64), one: &(Chain, u64)| {
                all.0.join(one.0);
                (all.0, all.1.max(one.1))
            };
            let after = |ids: &[u64]| {
                ids.iter().filter_map(|id| self.finished.get(id)).fold(Default::default(), join)
            };
            let mut ready = (task.chain, created_ns);
            for (predecessors, excluding) in &task.clauses {
                ready = join(ready, predecessors.joined.get_or_init(|| after(&predecessors.ids)));
                if let Some(users) = excluding.and_then(|variable| self.users.get_mut(&variable)) {
                    ready = join(ready, &after(&[std::mem::replace(&mut users.last_excluding, id)]));
                }
            }
            task.chain = Chain { tasks: ready.0.tasks.saturating_add(1), ..ready.0 };
            self.changes.extend([
                Change::new(ready.1.min(at_ns), Count::Ready, true),
                Change::new(at_ns, Count::Ready, false),
            ]);
        }
        let count = if task.parent.is_some() { Count::Running } else { Count::Creating };
        if self.changes.pop_if(|last| *last == Change::new(at_ns, count, false)).is_none() {
            self.changes.push(Change::new(at_ns, count, true));
        }
        self.running.insert(thread, (id, at_ns, count));
    }

    fn create(
        &mut self,
        thread: u32,
        at_ns: u64,
        [parent_id, id]: [u64; 2],
        site: SymbolId,
        threads: u32,
        trace: &mut Trace,
    ) {
        // The new task's chain has the parent's time so far.
        self.stop(thread, at_ns, trace);
        let parent = self.tasks.entry(parent_id).or_default();
        let graph = *parent.graph.get_or_insert_with(|| {
            let own = &trace.threads[thread as usize];
            let graph = TaskGraph {
                rank: own.rank,
                node: own.node,
                ns: at_ns..at_ns,
                graphs: 1,
                threads,
                ..TaskGraph::default()
            };
            self.graphs.push((graph, Chain::default()));
            self.graphs.len() - 1
        });
        self.graphs[graph].0.tasks += 1;
        parent.children += 1;
        let task = Task {
            parent: Some(parent_id),
            site,
            graph: Some(graph),
            created_ns: Some(at_ns),
            chain: parent.chain,
            ..Task::default()
        };
        self.tasks.insert(id, task);
        self.created.insert(thread, id);
        self.start(thread, at_ns, parent_id);
    }

    fn depend(&mut self, thread: u32, address: u64, access: Access) -> Option<()> {
        let id = *self.created.get(&thread)?;
        let task = self.tasks.get_mut(&id)?;
        let variable = (task.parent?, task.graph, address);
        let users = self.users.entry(variable).or_insert_with(|| Users {
            access,
            last: Vec::new(),
            earlier: Rc::default(),
            last_excluding: 0,
        });
        if access == Access::Write || access != users.access {
            let ids = std::mem::take(&mut users.last);
            (users.access, users.earlier) = (access, Rc::new(Predecessors { ids, joined: OnceCell::new() }));
        }
        users.last.push(id);
        task.clauses.push((users.earlier.clone(), (access == Access::Mutex).then_some(variable)));
        Some(())
    }

    /// Passes the chain of a task that has finished to its successors and its ancestors, and forgets the tasks that are done with.
    fn complete(&mut self, mut id: u64, at_ns: u64) -> Option<()> {
        let task = self.tasks.get_mut(&id)?;
        let (parent, chain) = (task.parent?, task.chain);
        task.is_finished = true;
        if !task.clauses.is_empty() {
            self.finished.insert(id, (chain, at_ns));
        }
        self.tasks.get_mut(&parent)?.of_children.join(chain);
        while self.tasks.get(&id).is_some_and(|task| task.is_finished && task.children == 0) {
            let task = self.tasks.remove(&id)?;
            id = task.parent?;
            let parent = self.tasks.get_mut(&id)?;
            parent.children = parent.children.saturating_sub(1);
            [task.chain, task.of_descendants].into_iter().for_each(|chain| parent.of_descendants.join(chain));
        }
        Some(())
    }

    /// Adds an event of the thread with this index.
    pub(crate) fn add(&mut self, at_ns: u64, thread: u32, event: Event, trace: &mut Trace) {
        match event {
            Event::OmpCreated { id, parent, site, threads, .. } => {
                self.create(thread, at_ns, [parent, id], site, threads, trace)
            }
            Event::OmpDepends { address, access } => _ = self.depend(thread, address, access),
            Event::OmpRuns { id, finished, .. } => {
                self.stop(thread, at_ns, trace);
                if finished == UNTRACED_TASK {
                    self.untraced_until_ns = at_ns;
                }
                self.complete(finished, at_ns);
                self.start(thread, at_ns, id);
            }
            Event::OmpJoined { id, is_group, .. } if self.tasks.contains_key(&id) => {
                self.stop(thread, at_ns, trace);
                self.start(thread, at_ns, id);
                self.tasks.entry(id).and_modify(|task| match task.parent {
                    None => task.graph = None,
                    Some(_) => task.chain.join(if is_group { task.of_descendants } else { task.of_children }),
                });
            }
            _ => {}
        }
    }

    /// Returns the graphs, with those that overlap joined. One that ran beside tasks from before the trace is left out.
    pub(crate) fn finish(mut self) -> Vec<TaskGraph> {
        self.graphs.dedup_by(|(later, later_chain), (kept, chain)| {
            let overlaps = later.ns.start < kept.ns.end;
            if overlaps {
                (kept.ns.end, kept.threads) =
                    (kept.ns.end.max(later.ns.end), kept.threads.max(later.threads));
                (kept.tasks, kept.work_ns) = (kept.tasks + later.tasks, kept.work_ns + later.work_ns);
                chain.join(*later_chain);
            }
            overlaps
        });
        self.changes.sort_unstable();
        let (mut changes, mut counts) = (self.changes.into_iter().map(Change::unpack).peekable(), [0; 3]);
        let complete = |(mut graph, chain): (TaskGraph, Chain)| {
            (graph.elapsed_ns, graph.path_ns, graph.longest_chain) =
                ((graph.ns.end - graph.ns.start) as f64, chain.ns as f64, chain.tasks);
            for (site, ns, _) in std::iter::successors(chain.last_run, |&at| self.runs[at as usize].2)
                .map(|at| self.runs[at as usize])
            {
                *graph.path_by_site.entry(site).or_default() += ns as f64;
            }
            let mut now_ns = graph.ns.start;
            while let Some((at_ns, count, by)) = changes.next_if(|change| change.0 <= graph.ns.end) {
                let ([running, creating, ready], ns) = (counts, at_ns.saturating_sub(now_ns) as f64);
                let idle = (f64::from(graph.threads) - f64::from(running + creating)).max(0.0);
                let with_ready = idle.min(ready.into());
                graph.idle_with_ready_ns += with_ready * ns;
                *if creating > 0 {
                    &mut graph.idle_while_creating_ns
                } else {
                    &mut graph.idle_by_dependences_ns
                } += (idle - with_ready) * ns;
                counts[count] += by;
                now_ns = now_ns.max(at_ns);
            }
            graph
        };
        let is_whole = |graph: &TaskGraph| graph.ns.start >= self.untraced_until_ns && graph.work_ns > 0.0;
        self.graphs.into_iter().map(complete).filter(is_whole).collect()
    }
}
