//! The figures of a rank's graphs of OpenMP tasks: their work, their critical path and their idle threads.
//!
//! In this file, a *task* is OpenMP's. A *graph* is the tasks from the first that an implicit task creates until it has waited
//! for them. Graphs that overlap in time count as one.

use std::collections::BTreeMap;
use std::ops::Range;

use rankscope_model::symbols::SymbolId;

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
