//! The frames of sampled call stacks, and the names that rank 0 finds for their addresses.
//!
//! Ranks record a stack as addresses. Rank 0 looks each address up once for the job, and records the result as a
//! [`CodeName`]. A *module* is the program, one of its libraries, or a Python source file.

use serde::{Deserialize, Serialize};

/// A hash of a module's path and build ID. It is the same on every rank, and differs for a rebuilt program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ModuleKey(pub u64);

/// A file that has code in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Module {
    /// The number by which frames refer to the module.
    pub key: ModuleKey,
    /// The path from which the rank loaded it.
    pub path: String,
    /// The linker's ID of the file's contents. It is empty if there is none.
    pub build_id: Vec<u8>,
}

/// An address in a module, as the linker laid that out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    /// The program or library.
    pub module: ModuleKey,
    /// The address in it.
    pub offset: u64,
}

/// A part of a stack that is no function of the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Placeholder {
    /// The outer frames of a stack that could not be unwound to its end.
    Cut,
    /// The inner frames of stacks that were too rare to keep.
    Rare,
    /// Code that belongs to no module, such as the output of a JIT compiler.
    Unknown,
    /// Samples for which the buffer had no room.
    Lost,
    /// rankscope's own code.
    Own,
    /// An MPI function whose name is not known.
    Mpi,
    /// The time in a call that reads or writes a file.
    Io,
    /// The time in a call that sleeps.
    Idle,
    /// The time in which a GPU's driver spins or sleeps until the GPU has finished.
    GpuWait,
    /// The time that a GPU's driver spends in the kernel for any other call.
    GpuDriver,
}

impl Placeholder {
    /// Every placeholder with its name, in the order of the variants.
    pub const NAMED: [(Self, &str); 10] = [
        (Self::Cut, "[cut stack]"),
        (Self::Rare, "[rare stacks]"),
        (Self::Unknown, "[unknown code]"),
        (Self::Lost, "[lost samples]"),
        (Self::Own, "[rankscope]"),
        (Self::Mpi, "[MPI]"),
        (Self::Io, "[file I/O]"),
        (Self::Idle, "[asleep]"),
        (Self::GpuWait, "[waiting for GPU]"),
        (Self::GpuDriver, "[GPU driver]"),
    ];
}

/// One level of a call stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum StackFrame {
    /// A function that has called another, by its return address.
    Call(Location),
    /// The function that was running, by its first address.
    Function(Location),
    /// The instruction that was about to run. It refines the [`Self::Function`] before it, and is no further call.
    Instruction(Location),
    /// A Python function.
    Python {
        /// Its source file.
        file: ModuleKey,
        /// Its qualified name.
        function: String,
        /// The line that it was at.
        line: u32,
    },
    /// An MPI function, by name. The frames inside it are not kept.
    Mpi(String),
    /// Something other than a function.
    Placeholder(Placeholder),
}

impl StackFrame {
    /// Returns the address to look up for a frame of machine code. A call lies before its return address.
    pub fn location(&self) -> Option<Location> {
        match *self {
            Self::Call(at) => Some(Location { offset: at.offset.saturating_sub(1), ..at }),
            Self::Function(at) | Self::Instruction(at) => Some(at),
            _ => None,
        }
    }
}

/// A function and a line in it. The file is empty and the line is 0 if there is no debug information.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SourceLine {
    /// The function's name, demangled and without its parameters.
    pub function: String,
    /// The path of the source file.
    pub file: String,
    /// The line, counted from 1.
    pub line: u32,
}

/// How many of the few instructions from an address on do floating-point arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Arithmetic {
    /// Those that work on one number.
    pub scalar: u8,
    /// Those that work on a vector.
    pub vector: u8,
}

/// What is known about the code at one address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CodeName {
    /// The address.
    pub location: Location,
    /// The functions around it, innermost inlined function first. It is empty if no symbol covers the address.
    pub functions: Vec<SourceLine>,
    /// The arithmetic there. It is known for x86-64 only.
    pub arithmetic: Arithmetic,
}
