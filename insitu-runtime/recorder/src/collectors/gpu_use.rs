//! Finds out whether the program uses a GPU, which may then be at work while the rank sleeps.
//!
//! An MPI that supports GPUs loads their drivers into every program. So the evidence is a sampled stack in which the
//! program has called a driver outside MPI. Without samples, a loaded driver has to be enough.
//!
//! It also records that NCCL or RCCL is loaded, as their calls can be too short to be sampled.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_model::frame::FrameData;
use rankscope_model::gpu_call::collective_library;
use rankscope_model::stack::{Module, ModuleKey};
use rankscope_model::symbols::Symbol;
use rankscope_os::elf::with_locked_list;
use rankscope_os::gpu_library::is_driver;

use super::collector::Collector;
use crate::symbols;

static IS_USED: AtomicBool = AtomicBool::new(false);
static HAS_SAMPLES: AtomicBool = AtomicBool::new(false);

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

/// Looks for the GPU vendors' libraries whenever a library has been loaded.
struct LibrarySearch {
    /// The loader's count of loads at the last search.
    loads: u64,
}

pub(super) fn start() -> Option<Box<dyn Collector>> {
    Some(Box::new(LibrarySearch { loads: 0 }))
}

impl Collector for LibrarySearch {
    fn collect(&mut self, _: u64, _: &mut FrameData) {
        let collectives = with_locked_list(|list| {
            if std::mem::replace(&mut self.loads, list.loads) == list.loads {
                return Vec::new();
            }
            let objects = list.objects();
            if !HAS_SAMPLES.load(Relaxed) && objects.iter().any(is_driver) {
                note_use();
            }
            let sonames = objects.iter().filter_map(|object| object.soname()?.to_str().ok());
            sonames.filter(|name| collective_library("", name).is_some()).map(String::from).collect()
        });
        for path in collectives.into_iter().flatten() {
            symbols::fixed(Symbol::Module(Module { key: ModuleKey(0), path, build_id: Vec::new() }));
        }
    }
}
