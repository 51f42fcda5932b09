//! Finds import cycles among the modules of one crate.
//!
//! A module depends on the module that defines an item which it names. Within each parent module, a child counts as
//! one unit with all modules below it, and the parent's own code is one more unit. So two folders that use each other
//! are a cycle, even if no two of their files are.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::modules::{ModuleTree, Segments, Target};

/// For each unit, the units that it depends on, each with one reference as an example.
type Graph = BTreeMap<Segments, BTreeMap<Segments, String>>;

/// Describes cycles, with the references that form each, until every unit that is on a cycle has been shown.
pub(crate) fn find(tree: &ModuleTree) -> Vec<String> {
    let mut graphs_by_parent: BTreeMap<Segments, Graph> = BTreeMap::new();
    for (from, path, target) in tree.references() {
        let Target::ItemIn(to) = target else { continue };
        if *from != to {
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            let unit = |module: &Segments| module.iter().take(shared + 1).cloned().collect();
            let example = format!("{} uses {} from {}", name(from), path.join("::"), name(&to));
            let graph = graphs_by_parent.entry(from[..shared].to_vec()).or_default();
            graph.entry(unit(from)).or_default().entry(unit(&to)).or_insert(example);
        }
    }
    let mut descriptions = Vec::new();
    for graph in graphs_by_parent.values() {
        let mut shown = BTreeSet::new();
        for start in graph.keys() {
            if let Some(cycle) = shortest_cycle(graph, start).filter(|_| !shown.contains(start)) {
                let examples = cycle.windows(2).map(|pair| format!("\n    {}", graph[pair[0]][pair[1]]));
                descriptions.push(format!("has an import cycle:{}", examples.collect::<String>()));
                shown.extend(cycle);
            }
        }
    }
    descriptions
}

/// Searches breadth first for a route from `start` back to itself. The result begins and ends with `start`.
fn shortest_cycle<'a>(graph: &'a Graph, start: &'a Segments) -> Option<Vec<&'a Segments>> {
    let (mut routes, mut reached) = (VecDeque::from([vec![start]]), BTreeSet::new());
    while let Some(route) = routes.pop_front() {
        for next in graph.get(*route.last()?).into_iter().flat_map(BTreeMap::keys) {
            let longer = [&route[..], &[next]].concat();
            if next == start {
                return Some(longer);
            }
            if reached.insert(next) {
                routes.push_back(longer);
            }
        }
    }
    None
}

/// Spells a module's path as in `crate::record::tasks`.
pub(crate) fn name(module: &Segments) -> String {
    module.iter().fold("crate".into(), |outer, inner| format!("{outer}::{inner}"))
}
