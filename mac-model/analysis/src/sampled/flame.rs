//! The tree of calls that a flame graph draws, with each rank's sampled time in it.
//!
//! A slice is a range of steps, with each rank's measurements summed over it. Times are in nanoseconds on the slice's
//! basis, which is per step, per second or in total.

use std::collections::BTreeMap;
use std::ops::Range;

use rankscope_model::functions::{FunctionId, Functions};
use rankscope_model::samples::SampleKey;
use rankscope_model::symbols::Symbols;
use rankscope_store::slice::Slice;
use rustc_hash::FxHashMap;

use super::calibrated;

/// A function, as it is called along one path.
pub struct FlameNode {
    /// The function.
    pub function: FunctionId,
    /// The node of its caller, which comes earlier in the list.
    pub parent: Option<usize>,
    /// The number of its callers.
    pub depth: usize,
    /// Its time with all that it calls, as the mean over the ranks.
    pub mean_ns: f64,
    /// The time of everything to its left.
    pub start_ns: f64,
}

/// All sampled stacks of a slice, merged.
#[derive(Default)]
pub struct FlameGraph {
    /// The nodes. Those with one parent lie side by side in the order of their names, so that they hold still.
    pub nodes: Vec<FlameNode>,
    /// The time of all stacks, as the mean over the ranks.
    pub total_ns: f64,
    /// Each rank's part of `rows`, which has the innermost node and the time of each of its stacks.
    ranks: BTreeMap<u32, Range<usize>>,
    rows: Vec<(u32, f32)>,
}

impl FlameGraph {
    /// Merges the stacks of `slice`.
    pub fn new(symbols: &Symbols, slice: &Slice) -> Self {
        let functions = symbols.functions();
        let (mut graph, mut leaves, mut children) =
            (Self::default(), FxHashMap::default(), FxHashMap::default());
        for (&rank, data) in slice.ranks.iter().filter(|(_, data)| !data.stacks.is_empty()) {
            let (start, divisor) = (graph.rows.len(), slice.basis().divisor_for(data));
            for (key, sampled) in calibrated(symbols, data) {
                let leaf = leaves.entry((key.stack, key.activity));
                let leaf = *leaf.or_insert_with(|| graph.add_path(functions, key, &mut children));
                graph.rows.push((leaf as u32, (sampled.time_ns as f64 / divisor) as f32));
            }
            graph.ranks.insert(rank, start..graph.rows.len());
        }
        let (means, _) = graph.means_of(graph.ranks.keys().copied());
        let mut order = Vec::from_iter(0..graph.nodes.len());
        order.sort_by_key(|&at| (graph.nodes[at].depth, &functions.get(graph.nodes[at].function).name));
        // This is where each node's next child starts.
        let mut free_ns = vec![0.0; order.len()];
        for at in order {
            let start_ns = graph.nodes[at].parent.map_or(&mut graph.total_ns, |parent| &mut free_ns[parent]);
            (graph.nodes[at].start_ns, graph.nodes[at].mean_ns) = (*start_ns, means[at]);
            *start_ns += means[at];
            free_ns[at] = graph.nodes[at].start_ns;
        }
        graph
    }

    /// Adds the nodes of a stack, and returns the innermost.
    fn add_path(
        &mut self,
        functions: &Functions,
        key: SampleKey,
        children: &mut FxHashMap<(Option<usize>, FunctionId), usize>,
    ) -> usize {
        let mut parent = None;
        for (depth, function) in Vec::from_iter(key.path(functions)).into_iter().rev().enumerate() {
            parent = Some(*children.entry((parent, function)).or_insert_with(|| {
                self.nodes.push(FlameNode { function, parent, depth, mean_ns: 0.0, start_ns: 0.0 });
                self.nodes.len() - 1
            }));
        }
        parent.unwrap_or_default()
    }

    /// Returns each node's time as the mean over those of `ranks` that have samples, and how many have.
    pub fn means_of(&self, ranks: impl Iterator<Item = u32>) -> (Vec<f64>, usize) {
        let (mut sums, mut count) = (vec![0.0; self.nodes.len()], 0);
        for rows in ranks.filter_map(|rank| self.ranks.get(&rank)) {
            self.rows[rows.clone()].iter().for_each(|&(node, ns)| sums[node as usize] += f64::from(ns));
            count += 1;
        }
        for (at, node) in self.nodes.iter().enumerate().rev() {
            node.parent.inspect(|&parent| sums[parent] += sums[at]);
        }
        (sums.into_iter().map(|sum| sum / count.max(1) as f64).collect(), count)
    }

    /// Returns the number of ranks that have samples.
    pub fn rank_count(&self) -> usize {
        self.ranks.len()
    }
}
