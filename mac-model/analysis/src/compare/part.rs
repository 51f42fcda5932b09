//! The hierarchy that runs are compared along. Runs number their symbols apart, so parts go by name.

use rankscope_model::symbols::{Id, Symbol, Symbols};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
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
pub struct Part {
    pub kind: Kind,
    /// A task's, from the outermost; or a function's.
    pub names: Vec<String>,
}

impl Part {
    pub const ALL: Self = Self::unnamed(Kind::All);
    pub const COMPUTE: Self = Self::unnamed(Kind::Compute);
    pub const OTHER_COMPUTE: Self = Self::unnamed(Kind::OtherCompute);
    pub const MPI: Self = Self::unnamed(Kind::Mpi);

    const fn unnamed(kind: Kind) -> Self {
        Self { kind, names: Vec::new() }
    }

    /// `None` unless `id` is a task or a function.
    pub(super) fn of(symbols: &Symbols, id: Id) -> Option<Self> {
        let alone = |kind| Some(Self { kind, names: vec![symbols.name(id)] });
        match symbols.get(id) {
            Symbol::Function(_) => alone(Kind::Function),
            Symbol::Task { reported: true, .. } => alone(Kind::Reported),
            Symbol::Task { parent, name, .. } => {
                let mut names = Self::of(symbols, *parent).map_or(Vec::new(), |outer| outer.names);
                names.push(name.clone());
                Some(Self { kind: Kind::Task, names })
            }
            _ => None,
        }
    }

    pub fn parent(&self) -> Option<Self> {
        match (self.kind, &self.names[..]) {
            (Kind::All | Kind::Reported, _) => None,
            (Kind::Compute | Kind::Mpi, _) => Some(Self::ALL),
            (Kind::Function, _) => Some(Self::MPI),
            (Kind::Task, [outer @ .., _]) if !outer.is_empty() => {
                Some(Self { kind: Kind::Task, names: outer.into() })
            }
            (Kind::Task | Kind::OtherCompute, _) => Some(Self::COMPUTE),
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
            Kind::All => if has_steps { "step" } else { "run" }.into(),
            Kind::Compute => "compute".into(),
            Kind::OtherCompute => "other compute".into(),
            Kind::Mpi => "MPI".into(),
            Kind::Task | Kind::Function | Kind::Reported => self.names.join("/"),
        }
    }

    /// Its name where its parent is shown too.
    pub fn label(&self, has_steps: bool) -> String {
        match self.names.last() {
            Some(name) if self.kind == Kind::Reported => format!("{name} (reported)"),
            Some(name) => name.clone(),
            None => self.name(has_steps),
        }
    }
}
