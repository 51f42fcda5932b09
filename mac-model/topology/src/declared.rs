//! Collects switches as Slurm's topology files declare them: by name, in any order, each with its hosts or child
//! switches.
//!
//! Once all are known, the names are resolved, each switch gets its level, and cycles are refused.

use std::collections::HashMap;

use rankscope_model::limits::SWITCH_LEVELS;
use rankscope_model::network::Network;

use crate::file::{Error, Location};
use crate::forest::{SwitchVertex, forest};
use crate::hostlist::{HostlistExpander, quoted};

/// The switches that a file has declared so far.
#[derive(Default)]
pub(crate) struct DeclaredSwitches {
    /// Expands the file's host lists, and counts all its names against the limit.
    pub names: HostlistExpander,
    vertices: Vec<SwitchVertex>,
    /// The names of each switch's children, and where the switch was declared. It is parallel to `vertices`.
    children: Vec<(Vec<String>, Location)>,
    /// The index of each switch in `vertices`, by name.
    indices: HashMap<String, usize>,
}

impl DeclaredSwitches {
    /// Declares a switch. The error is a message for the user, without the location.
    pub(crate) fn add(
        &mut self,
        name: &str,
        hosts: Vec<String>,
        children: Vec<String>,
        location: Location,
    ) -> Result<(), String> {
        self.names.count_name(name)?;
        if let Some(earlier) = self.indices.insert(name.into(), self.vertices.len()) {
            let Location { file, line } = &self.children[earlier].1;
            return Err(format!(
                "{} is defined twice, first in line {line} of {}",
                quoted(name),
                file.display()
            ));
        }
        self.vertices.push(SwitchVertex { name: name.into(), hosts, ..SwitchVertex::default() });
        self.children.push((children, location));
        Ok(())
    }

    /// Links each switch to its parents, and returns the forest.
    pub(crate) fn into_network(mut self) -> Result<Network, Error> {
        for (parent, (children, location)) in self.children.iter().enumerate() {
            for child in children {
                let unknown =
                    || location.error(format_args!("the child switch {} is not defined", quoted(child)));
                self.vertices[*self.indices.get(child).ok_or_else(unknown)?].parents.push(parent);
            }
        }
        // Assign levels from the leaves up. A switch is ready once all its children have theirs.
        let mut pending_children: Vec<usize> =
            self.children.iter().map(|(children, _)| children.len()).collect();
        let mut ready: Vec<usize> =
            (0..pending_children.len()).filter(|&at| pending_children[at] == 0).collect();
        while let Some(child) = ready.pop() {
            let above = self.vertices[child].level + 1;
            if above > SWITCH_LEVELS {
                let cause = format!("the switches have more than the limit of {SWITCH_LEVELS} levels");
                return Err(self.children[child].1.error(cause));
            }
            for parent in self.vertices[child].parents.clone() {
                self.vertices[parent].level = self.vertices[parent].level.max(above);
                pending_children[parent] -= 1;
                ready.extend((pending_children[parent] == 0).then_some(parent));
            }
        }
        // A switch without a level has a child without one, so walking down from it must run into a cycle.
        let mut next = pending_children.iter().position(|&count| count > 0);
        let mut is_visited = vec![false; pending_children.len()];
        while let Some(at) = next {
            let (children, location) = &self.children[at];
            if std::mem::replace(&mut is_visited[at], true) {
                let name = quoted(&self.vertices[at].name);
                return Err(location.error(format_args!("the switches form a cycle: {name} is below itself")));
            }
            next =
                children.iter().map(|child| self.indices[child]).find(|&child| pending_children[child] > 0);
        }
        Ok(forest(self.vertices))
    }
}
