//! Finds out whether the program uses a GPU, which may then be at work while the rank sleeps.
//!
//! An MPI that supports GPUs loads their drivers into every program. So the evidence is a sampled stack in which the
//! program has called a driver outside MPI. Without samples, a loaded driver has to be enough.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::frame::FrameData;
use rankscope_os::elf::{Object, with_locked_list};

use super::collector::Collector;

/// The starts of the sonames of the drivers for CUDA, HIP and Level Zero.
const DRIVERS: [&[u8]; 3] = [b"libcuda.so", b"libhsa-runtime64.so", b"libze_intel_gpu.so"];

static IS_USED: AtomicBool = AtomicBool::new(false);
static HAS_SAMPLES: AtomicBool = AtomicBool::new(false);

pub(super) fn is_driver(object: &Object<'_>) -> bool {
    object.soname().is_some_and(|name| DRIVERS.iter().any(|start| name.to_bytes().starts_with(start)))
}

pub(super) fn is_used() -> bool {
    IS_USED.load(Relaxed)
}

/// Says that stacks will be sampled. Call it before the recording starts.
pub(super) fn expect_samples() {
    HAS_SAMPLES.store(true, Relaxed);
}

pub(super) fn note_use() {
    IS_USED.store(true, Relaxed);
}

/// Looks for a driver whenever a library has been loaded.
struct DriverSearch {
    /// The loader's count of loads at the last search.
    loads: u64,
}

pub(super) fn start() -> Option<Box<dyn Collector>> {
    (!HAS_SAMPLES.load(Relaxed)).then(|| Box::new(DriverSearch { loads: 0 }) as _)
}

impl Collector for DriverSearch {
    fn collect(&mut self, _: u64, _: &mut FrameData) {
        with_locked_list(|list| {
            if std::mem::replace(&mut self.loads, list.loads) != list.loads
                && list.objects().iter().any(is_driver)
            {
                note_use();
            }
        });
    }
}
