//! Graph algorithms on the wait-for graph: finds the nodes that can never continue, and among them the sets that
//! wait only for one another.
//!
//! A node of the graph is a rank or a group of ranks, not a host. It has two lists of edges: `needs` leads to every
//! node that could let it continue, and `blames` to the subset that most likely holds it up.

use crate::graph::WaitNode;

/// Returns for each node whether it can never continue. A node is stuck only if nothing that it needs leads to a
/// node that can continue. So a call with several requests is not stuck while any of its peers can continue,
/// because its other requests may have completed.
pub(crate) fn find_stuck(nodes: &[WaitNode]) -> Vec<bool> {
    let needed_by = reversed(nodes.iter().map(|node| &node.needs[..]), nodes.len());
    let mut is_stuck: Vec<bool> = nodes.iter().map(|node| !node.can_continue && !node.is_unproved).collect();
    let mut freed: Vec<usize> = (0..nodes.len()).filter(|&at| !is_stuck[at]).collect();
    while let Some(at) = freed.pop() {
        freed.extend(needed_by[at].iter().filter(|&&waiter| std::mem::take(&mut is_stuck[waiter])));
    }
    is_stuck.iter().zip(nodes).map(|(&is_stuck, node)| is_stuck && !node.is_finalizing).collect()
}

/// Returns the strongly connected components of the stuck nodes that blame no other component, by Kosaraju's
/// algorithm.
pub(crate) fn deadlock_sets(nodes: &[WaitNode], is_stuck: &[bool]) -> Vec<Vec<usize>> {
    let blames = |at: usize| nodes[at].blames.iter().copied().filter(|&to| is_stuck[to]);
    let blamed_by = reversed(nodes.iter().map(|node| &node.blames[..]), nodes.len());
    // The first pass is a depth-first search of the reversed graph, which lists the nodes as they finish.
    let (mut is_unvisited, mut finished) = (is_stuck.to_vec(), Vec::new());
    for start in 0..nodes.len() {
        let mut path = Vec::from_iter(
            std::mem::take(&mut is_unvisited[start]).then(|| (start, blamed_by[start].iter())),
        );
        while let Some((at, rest)) = path.last_mut() {
            match rest.find(|&&next| std::mem::take(&mut is_unvisited[next])) {
                Some(&next) => path.push((next, blamed_by[next].iter())),
                None => {
                    finished.push(*at);
                    path.pop();
                }
            }
        }
    }
    // The second pass collects each component, labelled by the node that it started from.
    let (mut component_of, mut sets) = (vec![None; nodes.len()], Vec::new());
    for &start in finished.iter().rev() {
        if *component_of[start].get_or_insert(start) != start {
            continue;
        }
        let (mut component, mut seen, mut is_closed) = (vec![start], 0, true);
        while let Some(&at) = component.get(seen) {
            seen += 1;
            for to in blames(at) {
                component.extend(component_of[to].is_none().then_some(to));
                is_closed &= *component_of[to].get_or_insert(start) == start;
            }
        }
        sets.extend(is_closed.then_some(component));
    }
    sets
}

/// Given the targets of each node's edges, returns the sources of the edges into each node.
fn reversed<'a>(edges: impl Iterator<Item = &'a [usize]>, count: usize) -> Vec<Vec<usize>> {
    let mut reversed = vec![Vec::new(); count];
    for (from, targets) in edges.enumerate() {
        targets.iter().for_each(|&to| reversed[to].push(from));
    }
    reversed
}
