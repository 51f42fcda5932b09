//! The tool interfaces of other frameworks. Each finds its symbols here by itself, or under `rankscope run` is
//! forwarded here by the preloaded library.
//!
//! Every string is null or a C string, as for the hooks.

mod code;
mod functions;
mod kokkos;
mod openmp;
mod perfstubs;
mod timers;

use std::ffi::CStr;
use std::sync::LazyLock;

use rankscope_config::frameworks::Framework;
use rankscope_config::options::Options;
use rankscope_os::elf::{next_definition, with_objects};
use rankscope_runtime::mpi_events::catch_panic;

pub fn on_load() {
    // These ask the loader, whose lock a worker may never get while its leader is loading a library.
    LazyLock::force(&functions::NEXT);
    rankscope_runtime::framework::find_recorder();
}

/// Frameworks may start before MPI, so these are the process's own. The start of the recording names any fault.
static OPTIONS: LazyLock<Options> = LazyLock::new(|| {
    catch_panic(|| Options::resolve(&[], |name| std::env::var(name).ok()).0).unwrap_or_default()
});

fn is_on(framework: Framework) -> bool {
    !OPTIONS.disable && OPTIONS.frameworks.contains(&framework)
}

fn is_loaded(symbol: &CStr) -> bool {
    // SAFETY: the name is a C string.
    !unsafe { libc::dlsym(libc::RTLD_DEFAULT, symbol.as_ptr()) }.is_null()
}

/// The definition that ours hides, which may be another tool's.
///
/// # Safety
/// `F` is the type of a pointer to that function.
unsafe fn next<F>(symbol: &CStr) -> Option<F> {
    let address = with_objects(|objects| next_definition(objects, symbol))?;
    // SAFETY: the caller vouches for the type.
    Some(unsafe { std::mem::transmute_copy::<usize, F>(&address) })
}
