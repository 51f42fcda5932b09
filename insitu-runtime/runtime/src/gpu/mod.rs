//! Collects what the GPU vendors' libraries know: the `ranges` of NVTX and ROCTx, and each GPU's `load` from NVML.
//!
//! None of these libraries is linked, and none but NVML is loaded. The time that a rank waits for its GPU comes from
//! the samples of its stack, and needs no collector here.

pub(crate) mod load;
mod nvml;
pub mod ranges;
mod roctx;
mod users;

use std::collections::BTreeSet;

use rankscope_config::frameworks::Framework;
use rankscope_os::elf::{Object, with_objects};
use rankscope_recorder::collectors::libc_calls;

use self::ranges::Source;

/// Starts recording the `wanted` kinds of range.
pub(crate) fn start(wanted: &BTreeSet<Framework>) {
    for (framework, source) in [(Framework::Nvtx, Source::Nvtx), (Framework::Roctx, Source::Roctx)] {
        source.set_wanted(wanted.contains(&framework));
    }
    with_objects(install_in);
}

/// Wraps the calls of the GPU libraries among the loaded `objects`, unless they are wrapped already.
pub(crate) fn install_in(objects: &[Object<'_>]) {
    libc_calls::install_in_gpu_drivers(objects);
    if Source::Roctx.is_wanted() {
        roctx::LIBRARY.install(objects);
    }
}

/// Returns the address of each wrapper's first instruction, by which the sampler knows it in a stack.
pub(crate) fn wrapper_addresses() -> Vec<usize> {
    (roctx::LIBRARY.wrappers)()
}
