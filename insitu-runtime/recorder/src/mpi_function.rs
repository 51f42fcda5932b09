use rankscope_model::stall::Wait;

/// Room for every function that is wrapped.
pub(crate) const MAX_FUNCTIONS: usize = 1024;

/// A return address in the application. 0 where the processor's is not known.
pub type Caller = usize;

/// What a wrapper notes of its arguments before a call that can block. Only that wrapper can read them.
pub type BlockedArgs = [u64; 3];

/// What a wrapper makes of its clues, without MPI's help. Nothing, if the call may end with no other rank's.
pub type WaitResolver = fn(BlockedArgs) -> Vec<Wait>;

/// An MPI function. It becomes a symbol when it is first called.
pub struct MpiFunction {
    index: usize,
    pub name: &'static str,
    wait_resolver: Option<WaitResolver>,
    /// It has a destination or a source, and a communicator.
    pub is_point_to_point: bool,
}

impl MpiFunction {
    /// Each has its own `index`. The wrappers' count from 1.
    pub const fn new(index: usize, name: &'static str) -> Self {
        assert!(index < MAX_FUNCTIONS);
        Self { index, name, wait_resolver: None, is_point_to_point: false }
    }

    /// For a function whose calls the watchdog can follow.
    pub const fn with_wait_resolver(self, wait_resolver: WaitResolver) -> Self {
        Self { wait_resolver: Some(wait_resolver), ..self }
    }

    /// Returns what a call with these arguments waits for. It is empty if the call can end without other ranks.
    pub fn resolve_waits(&self, arguments: BlockedArgs) -> Vec<Wait> {
        self.wait_resolver.map_or(Vec::new(), |resolve| resolve(arguments))
    }

    #[inline(always)]
    pub(crate) fn index(&self) -> usize {
        self.index % MAX_FUNCTIONS
    }
}
