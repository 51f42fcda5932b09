//! What every tool interface needs when it starts: whether its framework is to be recorded, and which other tool
//! should receive the framework's calls as well.

use std::ffi::CStr;
use std::sync::LazyLock;

use rankscope_config::frameworks::Framework;
use rankscope_config::options::Options;
use rankscope_os::elf::{next_definition, with_objects};
use rankscope_runtime::mpi_events::catch_panic;

/// The options as this process sees them. A framework may start before MPI, when the ranks have not yet agreed on
/// options. An invalid value is ignored here, because the start of the recording reports it.
pub(super) static OPTIONS: LazyLock<Options> = LazyLock::new(|| {
    let resolved = catch_panic(|| Options::resolve(&[], |name| std::env::var(name).ok()));
    resolved.map(|(options, _problems)| options).unwrap_or_default()
});

/// Returns whether the options ask for this framework to be recorded.
pub(super) fn is_enabled(framework: Framework) -> bool {
    !OPTIONS.disable && OPTIONS.frameworks.contains(&framework)
}

/// Returns the definition of `symbol` that this library's own definition hides. It may be another tool's.
///
/// # Safety
/// `F` is the type of a pointer to that function.
pub(super) unsafe fn next_tool<F>(symbol: &CStr) -> Option<F> {
    let address = with_objects(|objects| next_definition(objects, symbol))?;
    // SAFETY: `F` is a function pointer, so it has the size of an address, and it has this function's signature.
    Some(unsafe { std::mem::transmute_copy::<usize, F>(&address) })
}
