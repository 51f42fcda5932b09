//! Symbols: the tasks, MPI functions, metrics, call sites and other names that measurements refer to by number.
//!
//! Each rank numbers its own symbols, without communication. A reader builds one table for the run, in which equal
//! symbols of different ranks get the same number. A task is a named, timed region of the application.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::call_site::CallSite;
use crate::cells_of_fields;
use crate::functions::Functions;
use crate::limits::TASK_DEPTH;
use crate::members::Members;
pub use crate::schema::Domain;
use crate::schema::Schema;
use crate::stack::{CodeName, Location, Module, StackFrame};

/// An index into a [`Symbols`] table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SymbolId(pub u32);
cells_of_fields!(SymbolId { 0: u32 });

impl SymbolId {
    /// Stands for no task, or for an unknown group. It is the first entry of every table.
    pub const NONE: Self = Self(0);
}

/// Something that measurements refer to by [`SymbolId`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Symbol {
    /// The symbol of [`SymbolId::NONE`].
    None,
    /// A named region of the application's code. The same name under another parent is another task.
    Task {
        /// The enclosing task, or [`SymbolId::NONE`] at the top level.
        parent: SymbolId,
        /// The task's own name, without its parents.
        name: String,
        /// Whether the application timed the task itself. Such time is not included in the parent's.
        reported: bool,
    },
    /// An MPI function, by name.
    Function(String),
    /// A counter or a gauge.
    Metric(MetricDescriptor),
    /// The members of a communicator.
    Group(Members),
    /// A place in the program that calls an MPI function.
    Site(CallSite),
    /// The description of a table that a collector adds to the frames.
    Table(Box<Schema>),
    /// Any other text in the key of such a table, such as the path of a file.
    Name(String),
    /// A program, a library or a Python file that stacks refer to.
    Module(Module),
    /// A sampled call stack.
    Stack {
        /// The stack without its innermost frame, or [`SymbolId::NONE`].
        caller: SymbolId,
        /// The innermost frame.
        frame: StackFrame,
    },
}

impl Symbol {
    /// Returns the earlier symbol that this one refers to, if it is of a kind that does.
    pub fn parent_mut(&mut self) -> Option<&mut SymbolId> {
        match self {
            Self::Task { parent, .. } | Self::Stack { caller: parent, .. } => Some(parent),
            _ => None,
        }
    }
}

/// Describes a counter or a gauge. It is stored in the recording, so a new metric needs no new format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MetricDescriptor {
    /// The name that users see.
    pub name: String,
    /// The base unit, such as `ns` or `bytes`. It is empty for a plain number.
    pub unit: String,
    /// What the metric measures.
    pub domain: Domain,
    /// How two values of the metric combine.
    pub merge_rule: MergeRule,
}

/// How the values of a metric combine when measurements merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MergeRule {
    /// The values are integers that add up.
    Counter,
    /// The values are samples, of which the mean, the extremes and the latest are kept.
    Gauge,
}

/// The task that an OpenMP thread is in while it waits for the others.
pub const OPENMP_WAIT_TASK: &str = "omp wait";

/// A table that gives each distinct symbol an ID.
#[derive(Clone, Debug)]
pub struct Symbols {
    list: Vec<Symbol>,
    ids: HashMap<Symbol, SymbolId>,
    /// What rank 0 has found out about the addresses in the stacks.
    code_names: Arc<HashMap<Location, CodeName>>,
    /// It is derived from the other fields when it is first needed.
    functions: OnceLock<Arc<Functions>>,
}

impl Default for Symbols {
    fn default() -> Self {
        let (ids, (code_names, functions)) =
            (HashMap::from([(Symbol::None, SymbolId::NONE)]), Default::default());
        Self { list: vec![Symbol::None], ids, code_names, functions }
    }
}

impl Symbols {
    /// Returns the ID of `symbol` if it is in the table.
    pub fn find(&self, symbol: &Symbol) -> Option<SymbolId> {
        self.ids.get(symbol).copied()
    }

    /// Returns the ID of `symbol`, adding it if it is new. A task's parent must be added first, which keeps the
    /// tasks a tree.
    pub fn intern(&mut self, symbol: Symbol) -> SymbolId {
        let next = SymbolId(self.list.len() as u32);
        *self.ids.entry(symbol).or_insert_with_key(|symbol| {
            self.list.push(symbol.clone());
            self.functions.take();
            next
        })
    }

    /// Returns the ID of a `symbol` from another table, adding it if it is new. `new_id` translates the IDs of that
    /// table's earlier symbols.
    pub fn import(&mut self, mut symbol: Symbol, new_id: impl Fn(SymbolId) -> SymbolId) -> SymbolId {
        if let Some(parent) = symbol.parent_mut() {
            *parent = new_id(*parent);
            // The recorder never nests deeper, and a file that does must not overflow the stack.
            let is_known = (parent.0 as usize) < self.list.len();
            if !is_known || self.is_reported(*parent) || self.enclosing(*parent).count() > TASK_DEPTH {
                *parent = SymbolId::NONE;
            }
        }
        self.intern(symbol)
    }

    /// Adds names for the addresses in the stacks.
    pub fn add_code_names(&mut self, names: impl IntoIterator<Item = CodeName>) {
        Arc::make_mut(&mut self.code_names).extend(names.into_iter().map(|name| (name.location, name)));
        self.functions.take();
    }

    /// Returns all names that [`Self::add_code_names`] was given.
    pub fn code_names(&self) -> impl Iterator<Item = &CodeName> {
        self.code_names.values()
    }

    /// Returns the functions in the stacks.
    pub fn functions(&self) -> &Functions {
        self.functions.get_or_init(|| {
            let stacks = self.list.iter().map(|symbol| match symbol {
                Symbol::Stack { caller, frame } => Some((caller.0 as usize, frame)),
                _ => None,
            });
            let modules = self.list.iter().filter_map(|symbol| match symbol {
                Symbol::Module(module) => Some((module.key, module.path.as_str())),
                _ => None,
            });
            Arc::new(Functions::new(stacks, modules.collect(), &self.code_names))
        })
    }

    /// Returns all symbols, indexed by ID.
    pub fn all(&self) -> &[Symbol] {
        &self.list
    }

    /// Returns the symbol with this ID, or [`Symbol::None`] for an unknown ID.
    pub fn get(&self, id: SymbolId) -> &Symbol {
        self.list.get(id.0 as usize).unwrap_or(&Symbol::None)
    }

    /// Returns the metric with this ID, if it is one.
    pub fn descriptor(&self, id: SymbolId) -> Option<&MetricDescriptor> {
        match self.get(id) {
            Symbol::Metric(descriptor) => Some(descriptor),
            _ => None,
        }
    }

    /// Returns the call site with this ID, if it is one.
    pub fn call_site(&self, id: SymbolId) -> Option<&CallSite> {
        match self.get(id) {
            Symbol::Site(site) => Some(site),
            _ => None,
        }
    }

    /// Returns the schema of the table with this ID, if it is one.
    pub fn schema(&self, id: SymbolId) -> Option<&Schema> {
        match self.get(id) {
            Symbol::Table(schema) => Some(schema),
            _ => None,
        }
    }

    /// Returns the name to show. A nested task is named `outer/inner`, a call site after its MPI function, and a
    /// stack `outer;inner`.
    pub fn name(&self, id: SymbolId) -> String {
        match self.get(id) {
            Symbol::Task { parent: SymbolId::NONE, name, .. }
            | Symbol::Function(name)
            | Symbol::Name(name) => name.clone(),
            Symbol::Task { parent, name, .. } => format!("{}/{name}", self.name(*parent)),
            Symbol::Metric(descriptor) => descriptor.name.clone(),
            Symbol::Site(site) => site.function.clone(),
            Symbol::Table(schema) => schema.name.clone(),
            Symbol::Module(module) => module.path.clone(),
            Symbol::Stack { .. } => {
                let functions = self.functions();
                let mut names =
                    Vec::from_iter(functions.places(id.0).map(|it| &*functions.get(it.function).name));
                names.reverse();
                names.join(";")
            }
            Symbol::None | Symbol::Group(_) => String::new(),
        }
    }

    /// Returns whether the application timed this task itself and reported the result.
    pub fn is_reported(&self, task: SymbolId) -> bool {
        matches!(self.get(task), Symbol::Task { reported: true, .. })
    }

    /// Returns whether `task` is the built-in task that stands for waiting at an OpenMP barrier.
    pub fn is_openmp_wait(&self, task: SymbolId) -> bool {
        matches!(self.get(task), Symbol::Task { name, .. } if name == OPENMP_WAIT_TASK)
    }

    /// Returns `task` and the tasks whose time includes it, innermost first.
    pub fn enclosing(&self, task: SymbolId) -> impl Iterator<Item = SymbolId> {
        let outer = |&id: &SymbolId| match self.get(id) {
            Symbol::Task { parent, reported: false, .. } => Some(*parent),
            _ => None,
        };
        std::iter::successors(Some(task), outer).take_while(|&id| id != SymbolId::NONE)
    }
}
