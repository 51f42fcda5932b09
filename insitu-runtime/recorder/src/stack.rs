//! Gives rare work a deep stack, because an application's thread or fibre may have only 16 KiB.

/// The stack size, which is enough to read debug information and demangle C++ names. Unused pages cost no memory.
const BYTES: usize = 1 << 20;

/// Runs `work` on a temporary stack. That costs three system calls, so use it only for work that is rare or costs far more.
pub fn on_large_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::grow(BYTES, work)
}
