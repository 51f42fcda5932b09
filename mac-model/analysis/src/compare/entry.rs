//! The tree of parts along which runs are compared: the whole step, compute and MPI, and under those the
//! tasks (the application's timed regions) and the MPI functions.
//!
//! Each run numbers its symbols differently, so parts are identified by name.

use rankscope_model::symbols::{Symbol, SymbolId, Symbols};
use serde::Serialize;

/// The kind of a part. The order of the variants is the order in which siblings are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum EntryKind {
    /// A step, or the whole of a run without steps.
    All,
    /// All time outside MPI.
    Compute,
    /// A task's compute time, including that of the tasks inside it.
    Task,
    /// Compute time outside all tasks.
    OtherCompute,
    /// All time in MPI.
    Mpi,
    /// One MPI function.
    Function,
    /// A task that the application timed itself. It stands outside the tree, as it may overlap any other
    /// part.
    Reported,
    /// The time without a CPU. It is part of the others, so it occurs only as the cause of a change.
    CpuWait,
}

/// One part of a run's time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProfileEntry {
    /// The kind of the part.
    pub kind: EntryKind,
    /// The names of a task and those around it, outermost first, or the name of a function. Empty for other
    /// kinds.
    pub names: Vec<String>,
}

impl ProfileEntry {
    /// The whole step, or the whole of a run without steps.
    pub const ALL: Self = Self::unnamed(EntryKind::All);
    /// All time outside MPI.
    pub const COMPUTE: Self = Self::unnamed(EntryKind::Compute);
    /// Compute time outside all tasks.
    pub(super) const OTHER_COMPUTE: Self = Self::unnamed(EntryKind::OtherCompute);
    /// All time in MPI.
    pub const MPI: Self = Self::unnamed(EntryKind::Mpi);
    /// The time without a CPU.
    pub(super) const CPU_WAIT: Self = Self::unnamed(EntryKind::CpuWait);

    const fn unnamed(kind: EntryKind) -> Self {
        Self { kind, names: Vec::new() }
    }

    /// Returns the part for a symbol, or `None` unless it is a task or a function.
    pub(super) fn from_symbol(symbols: &Symbols, id: SymbolId) -> Option<Self> {
        let alone = |kind| Some(Self { kind, names: vec![symbols.name(id)] });
        match symbols.get(id) {
            Symbol::Function(_) => alone(EntryKind::Function),
            Symbol::Task { reported: true, .. } => alone(EntryKind::Reported),
            Symbol::Task { parent, name, .. } => {
                let mut names = Self::from_symbol(symbols, *parent).map_or(Vec::new(), |outer| outer.names);
                names.push(name.clone());
                Some(Self { kind: EntryKind::Task, names })
            }
            _ => None,
        }
    }

    /// Returns the part that contains this one, or `None` for the whole step and for a reported task.
    pub fn parent(&self) -> Option<Self> {
        match (self.kind, &self.names[..]) {
            (EntryKind::All | EntryKind::Reported | EntryKind::CpuWait, _) => None,
            (EntryKind::Compute | EntryKind::Mpi, _) => Some(Self::ALL),
            (EntryKind::Function, _) => Some(Self::MPI),
            (EntryKind::Task, [outer @ .., _]) if !outer.is_empty() => {
                Some(Self { kind: EntryKind::Task, names: outer.into() })
            }
            (EntryKind::Task | EntryKind::OtherCompute, _) => Some(Self::COMPUTE),
        }
    }

    /// Returns this part and those that contain it, innermost first.
    pub fn lineage(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), Self::parent)
    }

    /// Returns the number of parts that contain this one.
    pub fn depth(&self) -> usize {
        self.lineage().count() - 1
    }
}
