//! Which nodes can never go on, and which of those wait only for one another.

use crate::graph::Node;

/// A node is stuck only if nothing that it needs leads to a free one. So a call with several requests is not,
/// while any of its peers can go on: the other requests may have completed.
pub fn stuck(nodes: &[Node]) -> Vec<bool> {
    let needed_by = reversed(nodes.iter().map(|node| &node.needs[..]), nodes.len());
    let mut is_stuck: Vec<bool> = nodes.iter().map(|node| !node.is_free && !node.is_unproved).collect();
    let mut freed: Vec<usize> = (0..nodes.len()).filter(|&at| !is_stuck[at]).collect();
    while let Some(at) = freed.pop() {
        freed.extend(needed_by[at].iter().filter(|&&waiter| std::mem::take(&mut is_stuck[waiter])));
    }
    is_stuck.iter().zip(nodes).map(|(&is_stuck, node)| is_stuck && !node.is_finalizing).collect()
}

/// The strongly connected parts of the stuck nodes that blame no other such part, by Kosaraju's two passes.
pub fn knots(nodes: &[Node], is_stuck: &[bool]) -> Vec<Vec<usize>> {
    let blames = |at: usize| nodes[at].blames.iter().copied().filter(|&to| is_stuck[to]);
    let blamed_by = reversed(nodes.iter().map(|node| &node.blames[..]), nodes.len());
    let (mut is_new, mut finished) = (is_stuck.to_vec(), Vec::new());
    for start in 0..nodes.len() {
        let mut path =
            Vec::from_iter(std::mem::take(&mut is_new[start]).then(|| (start, blamed_by[start].iter())));
        while let Some((at, rest)) = path.last_mut() {
            match rest.find(|&&next| std::mem::take(&mut is_new[next])) {
                Some(&next) => path.push((next, blamed_by[next].iter())),
                None => {
                    finished.push(*at);
                    path.pop();
                }
            }
        }
    }
    let (mut part_of, mut knots) = (vec![None; nodes.len()], Vec::new());
    for &start in finished.iter().rev() {
        if *part_of[start].get_or_insert(start) != start {
            continue;
        }
        let (mut part, mut seen, mut is_closed) = (vec![start], 0, true);
        while let Some(&at) = part.get(seen) {
            seen += 1;
            for to in blames(at) {
                part.extend(part_of[to].is_none().then_some(to));
                is_closed &= *part_of[to].get_or_insert(start) == start;
            }
        }
        knots.extend(is_closed.then_some(part));
    }
    knots
}

fn reversed<'a>(edges: impl Iterator<Item = &'a [usize]>, count: usize) -> Vec<Vec<usize>> {
    let mut reversed = vec![Vec::new(); count];
    for (from, targets) in edges.enumerate() {
        targets.iter().for_each(|&to| reversed[to].push(from));
    }
    reversed
}
