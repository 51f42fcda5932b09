//! Room for the rare work that needs a deep stack. An application's thread or fibre may have only 16 KiB.

/// Enough to read debug information and to demangle C++ names. Only the pages that are used take memory.
const BYTES: usize = 1 << 20;

/// Runs `work` on a temporary stack. That costs three system calls, so it is for what happens once.
pub fn on_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(BYTES, work)
}
