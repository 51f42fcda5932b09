//! The static description of a wrapped MPI function, which its wrapper passes to the recorder with each call.
//!
//! The *watchdog* is the thread that reports what a stalled rank waits for.

use rankscope_model::stall::Wait;

/// The size of the per-thread tables that are indexed by function. It exceeds the number of wrapped functions.
pub(crate) const MAX_FUNCTIONS: usize = 1024;

/// The return address of an MPI call in the application, or 0 on a processor where it is not known.
pub type Caller = usize;

/// The arguments that a wrapper saves before a call that can block. Only its [`WaitResolver`] can interpret them.
pub type BlockedArgs = [u64; 3];

/// Works out from the saved arguments what a blocked call waits for, without calling MPI. The result is empty if
/// the call may end without another rank's help.
pub type WaitResolver = fn(BlockedArgs) -> Vec<Wait>;

/// An MPI function. Its name enters the recording when it is first called.
pub struct MpiFunction {
    index: usize,
    /// The name, such as `MPI_Send`.
    pub name: &'static str,
    wait_resolver: Option<WaitResolver>,
    /// Whether it takes a destination or a source, and a communicator.
    pub is_point_to_point: bool,
}

impl MpiFunction {
    /// Describes a function. Each needs its own `index` below 1024. Wrappers count from 1, as 0 is rankscope's
    /// own.
    pub const fn new(index: usize, name: &'static str) -> Self {
        assert!(index < MAX_FUNCTIONS);
        Self { index, name, wait_resolver: None, is_point_to_point: false }
    }

    /// Lets the watchdog find out what a blocked call of this function waits for.
    pub const fn with_wait_resolver(self, wait_resolver: WaitResolver) -> Self {
        Self { wait_resolver: Some(wait_resolver), ..self }
    }

    /// Returns what a call with these arguments waits for. It is empty if the call can end without other ranks.
    pub fn resolve_waits(&self, arguments: BlockedArgs) -> Vec<Wait> {
        self.wait_resolver.map_or(Vec::new(), |resolve| resolve(arguments))
    }

    /// Returns the function's index. The remainder lets the compiler drop the bounds checks on tables.
    #[inline(always)]
    pub(crate) fn index(&self) -> usize {
        self.index % MAX_FUNCTIONS
    }
}
