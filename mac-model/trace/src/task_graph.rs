//! Rebuilds the graphs of one rank's OpenMP tasks, and measures their work, their critical path and their idle threads.
//!
//! In this file, a *task* is OpenMP's. A task comes after the one that created it, after the earlier ones that its `depend`
//! clauses name, and once it has waited, after those that it has created. A *graph* is the tasks from the first that an
//! implicit task creates until it has waited for them. Graphs that overlap in time count as one.

use std::collections::BTreeMap;
use std::ops::Range;

use rankscope_model::symbols::SymbolId;
use rankscope_model::trace::{Access, Event, UNTRACED_TASK};
use rustc_hash::FxHashMap;

use crate::trace::Trace;

/// A time in which a thread ran one task.
#[derive(Clone, Debug)]
pub struct OmpRun {
    /// The time.
    pub ns: Range<u64>,
    /// The place of the `task` construct.
    pub site: SymbolId,
}

/// The figures of one graph, or the sums of several.
#[derive(Clone, Debug, Default)]
pub struct TaskGraph {
    /// The rank.
    pub rank: u32,
    pub(crate) node: u32,
    /// From the first creation to the last end.
    pub(crate) ns: Range<u64>,
    /// The time for which there were tasks.
    pub elapsed_ns: f64,
    /// The number of graphs.
    pub graphs: u64,
    /// The number of tasks.
    pub tasks: u64,
    /// The number of threads in the team.
    pub threads: u32,
    /// The time in all tasks.
    pub work_ns: f64,
    /// The time in the critical path, which is the longest chain of tasks by time.
    pub path_ns: f64,
    /// That time, by the place of the `task` construct.
    pub path_by_site: BTreeMap<SymbolId, f64>,
    /// The most tasks in any chain of one graph.
    pub longest_chain: u32,
    /// The time, summed over threads, in which a thread ran no task although one was ready for it.
    pub idle_with_ready_ns: f64,
    /// The other idle time, while an implicit task could still create more.
    pub idle_while_creating_ns: f64,
    /// The rest of the idle time, in which all tasks that had not begun waited for others.
    pub idle_by_dependences_ns: f64,
}

impl TaskGraph {
    /// Returns the number of threads that the graph could keep busy on average.
    pub fn parallelism(&self) -> f64 {
        self.work_ns / self.path_ns.max(1.0)
    }

    /// Adds up the graphs of one rank.
    pub(crate) fn sum(graphs: &[&Self]) -> Self {
        graphs[1..].iter().fold(graphs[0].clone(), |mut sum, graph| {
            graph
                .path_by_site
                .iter()
                .for_each(|(&site, ns)| *sum.path_by_site.entry(site).or_default() += ns);
            Self {
                elapsed_ns: sum.elapsed_ns + graph.elapsed_ns,
                graphs: sum.graphs + graph.graphs,
                tasks: sum.tasks + graph.tasks,
                threads: sum.threads.max(graph.threads),
                work_ns: sum.work_ns + graph.work_ns,
                path_ns: sum.path_ns + graph.path_ns,
                longest_chain: sum.longest_chain.max(graph.longest_chain),
                idle_with_ready_ns: sum.idle_with_ready_ns + graph.idle_with_ready_ns,
                idle_while_creating_ns: sum.idle_while_creating_ns + graph.idle_while_creating_ns,
                idle_by_dependences_ns: sum.idle_by_dependences_ns + graph.idle_by_dependences_ns,
                ..sum
            }
        })
    }
}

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

#[derive(Default)]
struct Task {
    /// It is `None` for an implicit task.
    parent: Option<usize>,
    site: SymbolId,
    /// The index of its graph. An implicit task has none until it creates a task, and none again once it has waited.
    graph: Option<usize>,
    /// When it was created, or the last of its predecessors has ended. It is taken when the task starts.
    ready_ns: Option<u64>,
    predecessors: Vec<usize>,
    ended_ns: u64,
    chain: Chain,
    of_children: Chain,
}

/// The tasks that have used a variable last, all in the same way, and those before them.
struct Users {
    access: Access,
    last: Vec<usize>,
    earlier: Vec<usize>,
}

/// What the threads of a team may be doing, for which the rank keeps a count over time.
#[derive(Clone, Copy)]
enum Count {
    Running,
    Creating,
    Ready,
}

#[derive(Default)]
struct Builder {
    tasks: Vec<Task>,
    by_id: FxHashMap<u64, usize>,
    /// The users of each address among the children of one task in one graph.
    users: FxHashMap<(usize, Option<usize>, u64), Users>,
    /// For each thread: the task that it runs and since when, and the task that it has created last.
    running: FxHashMap<u32, (usize, u64)>,
    created: FxHashMap<u32, usize>,
    /// Each run of a task: its site, its length, and the run before it on its chain.
    runs: Vec<(SymbolId, u64, Option<u32>)>,
    graphs: Vec<(TaskGraph, Chain)>,
    changes: Vec<(u64, Count, i32)>,
    /// When the last task has ended that was created before the trace.
    untraced_until_ns: u64,
}

impl Builder {
    /// Ends the run of the task on `thread`, and begins one of `next`.
    fn switch(&mut self, thread: u32, at_ns: u64, next: Option<usize>, trace: &mut Trace) {
        let count = |task: &Task| if task.parent.is_some() { Count::Running } else { Count::Creating };
        if let Some((at, since_ns)) = self.running.remove(&thread) {
            let task = &mut self.tasks[at];
            self.changes.push((at_ns, count(task), -1));
            if let (Some(_), Some(graph)) = (task.parent, task.graph) {
                let (ns, (graph, longest)) = (at_ns - since_ns, &mut self.graphs[graph]);
                self.runs.push((task.site, ns, task.chain.last_run.replace(self.runs.len() as u32)));
                (task.chain.ns, task.ended_ns) = (task.chain.ns.saturating_add(ns), at_ns);
                (graph.work_ns, graph.ns.end) = (graph.work_ns + ns as f64, at_ns);
                longest.join(task.chain);
                trace.threads[thread as usize].omp_runs.push(OmpRun { ns: since_ns..at_ns, site: task.site });
            }
        }
        let Some(at) = next else { return };
        if let Some(mut ready_ns) = self.tasks[at].ready_ns.take() {
            for earlier in std::mem::take(&mut self.tasks[at].predecessors) {
                let Task { chain, ended_ns, .. } = self.tasks[earlier];
                self.tasks[at].chain.join(chain);
                ready_ns = ready_ns.max(ended_ns);
            }
            self.tasks[at].chain.tasks += 1;
            self.changes.extend([(ready_ns.min(at_ns), Count::Ready, 1), (at_ns, Count::Ready, -1)]);
        }
        self.changes.push((at_ns, count(&self.tasks[at]), 1));
        self.running.insert(thread, (at, at_ns));
    }

    fn create(
        &mut self,
        thread: u32,
        at_ns: u64,
        [parent, id]: [u64; 2],
        site: SymbolId,
        threads: u32,
        trace: &mut Trace,
    ) {
        let parent = *self.by_id.entry(parent).or_insert_with(|| {
            self.tasks.push(Task::default());
            self.tasks.len() - 1
        });
        // The new task's chain has the parent's time so far.
        self.switch(thread, at_ns, Some(parent), trace);
        let graph = *self.tasks[parent].graph.get_or_insert_with(|| {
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
        self.by_id.insert(id, self.tasks.len());
        self.created.insert(thread, self.tasks.len());
        let chain = self.tasks[parent].chain;
        self.tasks.push(Task {
            parent: Some(parent),
            site,
            graph: Some(graph),
            ready_ns: Some(at_ns),
            chain,
            ..Task::default()
        });
    }

    fn depend(&mut self, thread: u32, address: u64, access: Access) {
        let Some((at, Some(parent))) = self.created.get(&thread).map(|&at| (at, self.tasks[at].parent))
        else {
            return;
        };
        let users = self.users.entry((parent, self.tasks[at].graph, address));
        let users = users.or_insert(Users { access, last: Vec::new(), earlier: Vec::new() });
        if access == Access::Write || access != users.access {
            (users.access, users.earlier) = (access, std::mem::take(&mut users.last));
        }
        users.last.push(at);
        self.tasks[at].predecessors.extend(users.earlier.iter().filter(|&&earlier| earlier != at));
    }

    fn add(&mut self, at_ns: u64, thread: u32, event: Event, trace: &mut Trace) {
        match event {
            Event::OmpCreated { id, parent, site, threads, .. } => {
                self.create(thread, at_ns, [parent, id], site, threads, trace)
            }
            Event::OmpDepends { address, access } => self.depend(thread, address, access),
            Event::OmpRuns { id, finished, .. } => {
                self.switch(thread, at_ns, self.by_id.get(&id).copied(), trace);
                if finished == UNTRACED_TASK {
                    self.untraced_until_ns = at_ns;
                } else if let Some(&Task { parent: Some(parent), chain, .. }) =
                    self.by_id.get(&finished).map(|&at| &self.tasks[at])
                {
                    self.tasks[parent].of_children.join(chain);
                }
            }
            Event::OmpJoined { id, .. } => {
                let Some(&at) = self.by_id.get(&id) else { return };
                self.switch(thread, at_ns, Some(at), trace);
                match &mut self.tasks[at] {
                    Task { parent: None, graph, .. } => *graph = None,
                    Task { chain, of_children, .. } => chain.join(*of_children),
                }
            }
            _ => {}
        }
    }

    /// Returns the graphs, with those that overlap joined. One that ran beside tasks from before the trace is left out.
    fn finish(mut self) -> Vec<TaskGraph> {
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
        self.changes.sort_by_key(|change| change.0);
        let (mut changes, mut counts) = (self.changes.into_iter().peekable(), [0; 3]);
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
                counts[count as usize] += by;
                now_ns = now_ns.max(at_ns);
            }
            graph
        };
        let is_whole = |graph: &TaskGraph| graph.ns.start >= self.untraced_until_ns && graph.work_ns > 0.0;
        self.graphs.into_iter().map(complete).filter(is_whole).collect()
    }
}

/// Adds the graphs of one rank to `trace`. Each of the `events` has its time and its thread's index.
pub(crate) fn add(mut events: Vec<(u64, u32, Event)>, trace: &mut Trace) {
    let mut builder = Builder::default();
    events.sort_by_key(|event| event.0);
    events.into_iter().for_each(|(at_ns, thread, event)| builder.add(at_ns, thread, event, trace));
    trace.task_graphs.extend(builder.finish());
}
