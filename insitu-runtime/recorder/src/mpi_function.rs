//! The static description of a wrapped MPI function, which its wrapper passes to the recorder with each call.
//!
//! The *watchdog* is the thread that reports what a stalled rank waits for.

use std::sync::OnceLock;

use rankscope_model::stall::Wait;
use rankscope_model::symbols::{Symbol, SymbolId};

use crate::symbols;

/// The bits of a [`FunctionIndex`].
pub const FUNCTION_BITS: u32 = 10;

/// The symbol of each function that has been counted, by its index.
static SYMBOLS: [OnceLock<SymbolId>; 1 << FUNCTION_BITS] = [const { OnceLock::new() }; _];

/// The number of an MPI function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FunctionIndex(u16);

impl FunctionIndex {
    /// Returns the index in the lowest [`FUNCTION_BITS`] of a word.
    #[inline(always)]
    pub fn to_bits(self) -> u64 {
        self.0.into()
    }

    /// Reverses [`Self::to_bits`], and ignores the higher bits.
    #[inline(always)]
    pub const fn from_bits(bits: u64) -> Self {
        Self((bits % (1 << FUNCTION_BITS)) as u16)
    }

    /// Returns the symbol of a function that has been counted.
    pub(crate) fn symbol(self) -> SymbolId {
        SYMBOLS[usize::from(self.0)].get().copied().unwrap_or_default()
    }
}

/// The return address of an MPI call in the application, or 0 on a processor where it is not known.
pub type Caller = usize;

/// The arguments that a wrapper saves before a call that can block. Only its [`WaitResolver`] can interpret them.
pub type BlockedArgs = [u64; 3];

/// Works out from the saved arguments what a blocked call waits for, without calling MPI. The result is empty if
/// the call may end without another rank's help.
pub type WaitResolver = fn(BlockedArgs) -> Vec<Wait>;

/// An MPI function. Its name enters the recording when it is first called.
pub struct MpiFunction {
    index: FunctionIndex,
    /// The name, such as `MPI_Send`.
    pub name: &'static str,
    wait_resolver: Option<WaitResolver>,
    /// Whether it takes a destination or a source, and a communicator.
    pub is_point_to_point: bool,
    /// Whether it only asks if something has happened, as `MPI_Test` does. Calling it does not count as progress.
    pub is_poll: bool,
    /// Whether it may wait for another rank or for a file. The order of such calls is counted.
    pub can_block: bool,
}

impl MpiFunction {
    /// Describes a function. Each needs its own `index` below 1024. Wrappers count from 1, as 0 is rankscope's
    /// own.
    pub const fn new(index: u64, name: &'static str) -> Self {
        assert!(index < 1 << FUNCTION_BITS);
        let index = FunctionIndex::from_bits(index);
        Self { index, name, wait_resolver: None, is_point_to_point: false, is_poll: false, can_block: false }
    }

    /// Lets the watchdog find out what a blocked call of this function waits for.
    pub const fn with_wait_resolver(self, wait_resolver: WaitResolver) -> Self {
        Self { wait_resolver: Some(wait_resolver), ..self }
    }

    /// Returns what a call with these arguments waits for. It is empty if the call can end without other ranks.
    pub fn resolve_waits(&self, arguments: BlockedArgs) -> Vec<Wait> {
        self.wait_resolver.map_or(Vec::new(), |resolve| resolve(arguments))
    }

    /// Returns the function's number.
    #[inline(always)]
    pub fn index(&self) -> FunctionIndex {
        self.index
    }

    /// Returns the function's symbol, and adds it to the recording on first use.
    pub(crate) fn symbol(&self) -> SymbolId {
        *SYMBOLS[usize::from(self.index.0)].get_or_init(|| symbols::fixed(Symbol::Function(self.name.into())))
    }
}
