//! The hierarchy that runs are compared along. Runs number their symbols apart, so parts go by name.

use rankscope_model::symbols::{Symbol, SymbolId, Symbols};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum EntryKind {
    /// A step, or the whole of a run without steps.
    All,
    Compute,
    /// Its compute time, with that of the tasks inside it.
    Task,
    /// Compute time in no task.
    OtherCompute,
    Mpi,
    Function,
    /// A task that the application timed itself. It is no part of the others.
    Reported,
}

/// Parts sort with each before those inside it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProfileEntry {
    pub kind: EntryKind,
    /// A task's, from the outermost; or a function's.
    pub names: Vec<String>,
}

impl ProfileEntry {
    pub const ALL: Self = Self::unnamed(EntryKind::All);
    pub const COMPUTE: Self = Self::unnamed(EntryKind::Compute);
    pub const OTHER_COMPUTE: Self = Self::unnamed(EntryKind::OtherCompute);
    pub const MPI: Self = Self::unnamed(EntryKind::Mpi);

    const fn unnamed(kind: EntryKind) -> Self {
        Self { kind, names: Vec::new() }
    }

    /// `None` unless `id` is a task or a function.
    pub(super) fn of(symbols: &Symbols, id: SymbolId) -> Option<Self> {
        let alone = |kind| Some(Self { kind, names: vec![symbols.name(id)] });
        match symbols.get(id) {
            Symbol::Function(_) => alone(EntryKind::Function),
            Symbol::Task { reported: true, .. } => alone(EntryKind::Reported),
            Symbol::Task { parent, name, .. } => {
                let mut names = Self::of(symbols, *parent).map_or(Vec::new(), |outer| outer.names);
                names.push(name.clone());
                Some(Self { kind: EntryKind::Task, names })
            }
            _ => None,
        }
    }

    pub fn parent(&self) -> Option<Self> {
        match (self.kind, &self.names[..]) {
            (EntryKind::All | EntryKind::Reported, _) => None,
            (EntryKind::Compute | EntryKind::Mpi, _) => Some(Self::ALL),
            (EntryKind::Function, _) => Some(Self::MPI),
            (EntryKind::Task, [outer @ .., _]) if !outer.is_empty() => {
                Some(Self { kind: EntryKind::Task, names: outer.into() })
            }
            (EntryKind::Task | EntryKind::OtherCompute, _) => Some(Self::COMPUTE),
        }
    }

    /// Itself, and the parts that it is in, innermost first.
    pub fn lineage(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), Self::parent)
    }

    pub fn depth(&self) -> usize {
        self.lineage().count() - 1
    }

    /// A nested task's is `outer/inner`.
    pub fn name(&self, has_steps: bool) -> String {
        match self.kind {
            EntryKind::All => if has_steps { "step" } else { "run" }.into(),
            EntryKind::Compute => "compute".into(),
            EntryKind::OtherCompute => "other compute".into(),
            EntryKind::Mpi => "MPI".into(),
            EntryKind::Task | EntryKind::Function | EntryKind::Reported => self.names.join("/"),
        }
    }

    /// Its name where its parent is shown too.
    pub fn label(&self, has_steps: bool) -> String {
        match self.names.last() {
            Some(name) if self.kind == EntryKind::Reported => format!("{name} (reported)"),
            Some(name) => name.clone(),
            None => self.name(has_steps),
        }
    }
}
