//! Switches as Slurm's files declare them: by name, in any order, each with its children.

use std::collections::HashMap;

use rankscope_model::limits::SWITCH_LEVELS;
use rankscope_model::network::Network;

use crate::file::{Error, Place};
use crate::forest::{Vertex, forest};
use crate::hostlist::{Expander, quoted};

#[derive(Default)]
pub struct Declared {
    pub names: Expander,
    vertices: Vec<Vertex>,
    children: Vec<(Vec<String>, Place)>,
    indices: HashMap<String, usize>,
}

impl Declared {
    pub fn add(
        &mut self,
        name: &str,
        hosts: Vec<String>,
        children: Vec<String>,
        place: Place,
    ) -> Result<(), String> {
        self.names.count_name(name)?;
        if let Some(earlier) = self.indices.insert(name.into(), self.vertices.len()) {
            let Place { file, line } = &self.children[earlier].1;
            return Err(format!(
                "{} is defined twice, first in line {line} of {}",
                quoted(name),
                file.display()
            ));
        }
        self.vertices.push(Vertex { name: name.into(), hosts, ..Vertex::default() });
        self.children.push((children, place));
        Ok(())
    }

    pub fn into_network(mut self) -> Result<Network, Error> {
        for (parent, (children, place)) in self.children.iter().enumerate() {
            for child in children {
                let unknown =
                    || place.error(format_args!("the child switch {} is not defined", quoted(child)));
                self.vertices[*self.indices.get(child).ok_or_else(unknown)?].parents.push(parent);
            }
        }
        let mut waits_for: Vec<usize> = self.children.iter().map(|(children, _)| children.len()).collect();
        let mut ready: Vec<usize> = (0..waits_for.len()).filter(|&at| waits_for[at] == 0).collect();
        while let Some(child) = ready.pop() {
            let above = self.vertices[child].level + 1;
            if above > SWITCH_LEVELS {
                let cause = format!("the switches have more than the limit of {SWITCH_LEVELS} levels");
                return Err(self.children[child].1.error(cause));
            }
            for parent in self.vertices[child].parents.clone() {
                self.vertices[parent].level = self.vertices[parent].level.max(above);
                waits_for[parent] -= 1;
                ready.extend((waits_for[parent] == 0).then_some(parent));
            }
        }
        // One that still waits has a child that does, so going down from it must come round.
        let mut stuck = waits_for.iter().position(|&count| count > 0);
        let mut is_visited = vec![false; waits_for.len()];
        while let Some(at) = stuck {
            let (children, place) = &self.children[at];
            if std::mem::replace(&mut is_visited[at], true) {
                let name = quoted(&self.vertices[at].name);
                return Err(place.error(format_args!("the switches form a cycle: {name} is below itself")));
            }
            stuck = children.iter().map(|child| self.indices[child]).find(|&child| waits_for[child] > 0);
        }
        Ok(forest(self.vertices))
    }
}
