//! The names that frames refer to by number. Each rank numbers its own; a reader joins them by content.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::call_site::CallSite;
use crate::communication::Members;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SymbolId(pub u32);

impl SymbolId {
    /// No task, or no known group. It is the first entry of every table of symbols.
    pub const NONE: Self = Self(0);
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Symbol {
    None,
    /// A `reported` task was timed by the application, so its time is no part of its parent's.
    Task {
        parent: SymbolId,
        name: String,
        reported: bool,
    },
    Function(String),
    Metric(MetricDescriptor),
    Group(Members),
    Site(CallSite),
}

/// What a metric means. It travels in the stream, so a new metric needs no new format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MetricDescriptor {
    pub name: String,
    pub unit: String,
    pub domain: Domain,
    pub merge_rule: MergeRule,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Domain {
    Machine,
    Application,
    Communication,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MergeRule {
    /// An integer that adds up.
    Counter,
    Gauge,
}

#[derive(Clone, Debug)]
pub struct Symbols {
    list: Vec<Symbol>,
    ids: HashMap<Symbol, SymbolId>,
}

impl Default for Symbols {
    fn default() -> Self {
        Self { list: vec![Symbol::None], ids: HashMap::from([(Symbol::None, SymbolId::NONE)]) }
    }
}

impl Symbols {
    pub fn find(&self, symbol: &Symbol) -> Option<SymbolId> {
        self.ids.get(symbol).copied()
    }

    /// A task's parent must be interned before it, which keeps the tasks a tree.
    pub fn intern(&mut self, symbol: Symbol) -> SymbolId {
        let next = SymbolId(self.list.len() as u32);
        *self.ids.entry(symbol).or_insert_with_key(|symbol| {
            self.list.push(symbol.clone());
            next
        })
    }

    pub fn all(&self) -> &[Symbol] {
        &self.list
    }

    pub fn get(&self, id: SymbolId) -> &Symbol {
        self.list.get(id.0 as usize).unwrap_or(&Symbol::None)
    }

    pub fn descriptor(&self, id: SymbolId) -> Option<&MetricDescriptor> {
        match self.get(id) {
            Symbol::Metric(descriptor) => Some(descriptor),
            _ => None,
        }
    }

    pub fn call_site(&self, id: SymbolId) -> Option<&CallSite> {
        match self.get(id) {
            Symbol::Site(site) => Some(site),
            _ => None,
        }
    }

    /// The name to show; a nested task's is `outer/inner`, and a call site's is its MPI function.
    pub fn name(&self, id: SymbolId) -> String {
        match self.get(id) {
            Symbol::Task { parent: SymbolId::NONE, name, .. } | Symbol::Function(name) => name.clone(),
            Symbol::Task { parent, name, .. } => format!("{}/{name}", self.name(*parent)),
            Symbol::Metric(descriptor) => descriptor.name.clone(),
            Symbol::Site(site) => site.function.clone(),
            Symbol::None | Symbol::Group(_) => String::new(),
        }
    }

    pub fn is_reported(&self, task: SymbolId) -> bool {
        matches!(self.get(task), Symbol::Task { reported: true, .. })
    }

    /// `task` and the tasks whose time includes it, innermost first.
    pub fn enclosing(&self, task: SymbolId) -> impl Iterator<Item = SymbolId> {
        let outer = |&id: &SymbolId| match self.get(id) {
            Symbol::Task { parent, reported: false, .. } => Some(*parent),
            _ => None,
        };
        std::iter::successors(Some(task), outer).take_while(|&id| id != SymbolId::NONE)
    }
}
