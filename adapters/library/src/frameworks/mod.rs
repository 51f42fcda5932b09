//! Implements the profiling interfaces of Kokkos, OpenMP, PerfStubs and `-finstrument-functions`, so that a program's
//! existing annotations are recorded as tasks (named pieces of work) and metrics.
//!
//! In a program that links this library, each framework finds the exported symbols by itself. Under
//! `rankscope run`, the preloaded library exports the same symbols and forwards them here. `setup` decides whether
//! a framework is recorded, and finds any other tool that should get its calls too. NVTX's ranges come only through the
//! preloaded library.

mod address_tasks;
mod functions;
mod kokkos;
mod nvtx;
mod openmp;
mod perfstubs;
mod perfstubs_timers;
mod setup;

use std::sync::LazyLock;

/// Makes, when the library is loaded, the look-ups that need the loader's lock. An OpenMP worker thread could wait for
/// that lock forever, if the thread that began the parallel region is inside `dlopen`.
pub(crate) fn on_load() {
    LazyLock::force(&functions::NEXT);
    rankscope_runtime::framework::find_recorder();
}
