//! The rows of a frame's table of sampled stacks. A frame is what one rank did over a range of steps.
//!
//! A *sample* is one look at a thread's call stack, and stands for the time since the thread's last. A task is a
//! named, timed region of the application.

use crate::cells::one_cell;
use crate::cells_of_fields;
use crate::function_kind::FunctionKind;
use crate::functions::{FunctionId, Functions};
use crate::gpu_call::GpuCall;
use crate::stack::Placeholder;
use crate::symbols::SymbolId;
use crate::table::merge_fields;

/// Threads that have never run a task are numbered from here on.
pub const FIRST_UNNUMBERED_THREAD: u32 = 1000;

/// What a thread was doing when it was sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Activity {
    /// It ran outside MPI.
    Compute,
    /// It ran inside an MPI call.
    Mpi,
    /// It was in a call that reads or writes a file.
    Io,
    /// It was in a call that sleeps, or a GPU's driver had entered the kernel.
    Idle,
}
one_cell!(Activity, |activity| activity as u64, |cell| [Self::Compute, Self::Mpi, Self::Io, Self::Idle]
    .get(usize::try_from(cell).ok()?)
    .copied());

/// What samples are counted by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SampleKey {
    /// The innermost frame of the stack.
    pub stack: SymbolId,
    /// What the thread was doing.
    pub activity: Activity,
    /// The thread. Thread 0 started the recording.
    pub thread: u32,
    /// The task that got the thread's time.
    pub task: SymbolId,
}
cells_of_fields!(SampleKey { stack: SymbolId, activity: Activity, thread: u32, task: SymbolId });

/// Some samples, and the time that they stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Sampled {
    /// The number of samples.
    pub count: u64,
    /// The estimated time.
    pub time_ns: u64,
}
merge_fields!(Sampled: count, time_ns);
cells_of_fields!(Sampled { count: u64, time_ns: u64 });

impl Sampled {
    /// Returns the square of the time's standard error, which follows from the number of samples.
    pub fn variance(self) -> f64 {
        (self.time_ns as f64).powi(2) / self.count.max(1) as f64
    }
}

impl SampleKey {
    /// Returns the functions of the stack, innermost first. If the stack lacks what was running, a placeholder for
    /// that comes first, so there is always an item.
    pub fn path(self, functions: &Functions) -> impl Iterator<Item = FunctionId> + Clone {
        let places = functions.places(self.stack.0).map(|place| place.function);
        let innermost = places.clone().next();
        let is_mpi = |id| id == Placeholder::Mpi.into() || functions.get(id).kind == FunctionKind::Mpi;
        let placeholder = match self.activity {
            _ if self.waits_for_gpu(functions) => Some(Placeholder::GpuWait),
            Activity::Idle if functions.stack(self.stack.0).gpu_call != GpuCall::None => {
                Some(Placeholder::GpuDriver)
            }
            Activity::Compute => (innermost.is_none() || functions.stack(self.stack.0).ends_at_call)
                .then_some(Placeholder::Rare),
            Activity::Mpi => (!innermost.is_some_and(is_mpi)).then_some(Placeholder::Mpi),
            Activity::Io => Some(Placeholder::Io),
            Activity::Idle => Some(Placeholder::Idle),
        };
        placeholder.map(FunctionId::from).into_iter().chain(places)
    }

    /// Whether the thread waited for a GPU.
    pub fn waits_for_gpu(self, functions: &Functions) -> bool {
        matches!(self.activity, Activity::Compute | Activity::Idle)
            && functions.stack(self.stack.0).waits_for_gpu()
    }

    /// Returns the first item of [`Self::path`].
    pub fn innermost(self, functions: &Functions) -> FunctionId {
        self.path(functions).next().unwrap_or(Placeholder::Rare.into())
    }

    /// Returns the function that answers for the time: the innermost one that is the program's own. Time in the
    /// OpenMP runtime or in rankscope, and time in a stack without such a function, goes to the innermost function.
    pub fn owner(self, functions: &Functions) -> FunctionId {
        let innermost = self.innermost(functions);
        let is_apart =
            innermost == Placeholder::Own.into() || functions.get(innermost).kind == FunctionKind::OpenMp;
        functions.stack(self.stack.0).owner.filter(|_| !is_apart).unwrap_or(innermost)
    }
}
