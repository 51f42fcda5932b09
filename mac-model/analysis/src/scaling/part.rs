//! The parts of a program for which laws are fitted. Each run numbers its symbols differently, so parts go by name.
//!
//! A *task* is a named, timed region of the application.

use serde::Serialize;

/// The kind of a part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum PartKind {
    /// A task's time outside MPI and outside the tasks in it.
    Task,
    /// The sampled time in a function, and in the system's libraries that it calls.
    Function,
    /// The time outside MPI that no task or function has.
    OtherCompute,
    /// The calls of one MPI function from one place.
    CallSite,
    /// The rest of the elapsed time, and the messages that have no call site.
    OtherMpi,
    /// The reads and writes of a file.
    File,
    /// A duration that the application has measured itself.
    Reported,
}

/// One part of the program.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    /// Its kind.
    pub kind: PartKind,
    /// For a task, its name and those of the tasks around it, outermost first. For any other part, its name.
    pub names: Vec<String>,
}

/// A figure that is counted, and summed over all ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// Calls.
    Calls,
    /// Messages that were sent.
    Messages,
    /// Bytes that were sent or, for a file, read and written.
    Bytes,
}

impl Count {
    /// Every count, in the order in which arrays hold them.
    pub const ALL: [Self; 3] = [Self::Calls, Self::Messages, Self::Bytes];
}

impl Part {
    pub(super) fn named(kind: PartKind, name: impl Into<String>) -> Self {
        Self { kind, names: vec![name.into()] }
    }

    pub(super) fn other_mpi() -> Self {
        Self::named(PartKind::OtherMpi, "other MPI")
    }

    /// Returns its name, which for a nested task is `outer/inner`.
    pub fn name(&self) -> String {
        self.names.join("/")
    }

    pub(super) fn is_mpi(&self) -> bool {
        matches!(self.kind, PartKind::CallSite | PartKind::OtherMpi)
    }

    /// Returns whether a user who types `text` means this part. A task's name stands for the tasks inside it too, and an MPI
    /// function's for all its call sites. A function's namespaces and a file's folders may be left out.
    pub(super) fn answers_to(&self, text: &str) -> bool {
        let name = self.name();
        let follows =
            |separator: &str| name.strip_suffix(text).is_some_and(|start| start.ends_with(separator));
        name == text
            || match self.kind {
                PartKind::Task => format!("/{name}/").contains(&format!("/{text}/")),
                PartKind::CallSite => name.strip_prefix(text).is_some_and(|rest| rest.starts_with(' ')),
                PartKind::Function => follows("::"),
                PartKind::File => follows("/"),
                _ => false,
            }
    }
}
