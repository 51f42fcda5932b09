//! Measures file I/O and sleep, by wrapping functions of the C library.
//!
//! `functions` lists what is wrapped, `wrappers` counts a call, and `files` holds the counts by path. The wrappers are
//! installed as the MPI wrappers are, by patching symbol tables and GOTs, so rankscope exports none of these names.
//! They are installed when the recording starts, and only pass calls on once it has ended.

mod files;
mod functions;
mod wrappers;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_os::elf::{Object, with_objects};
use rankscope_os::gpu_library;
use rustc_hash::FxHashMap;

use self::functions::{FUNCTIONS, Route};
use super::collector::Collector;

static IS_INSTALLED: AtomicBool = AtomicBool::new(false);

/// Returns the address of each wrapper's first instruction, by which the sampler knows it in a stack.
pub fn wrapper_addresses() -> Vec<usize> {
    wrappers::addresses().into()
}

/// Routes the process's calls through the wrappers, which time them by `clock`. Call it once, before the recording
/// starts.
pub fn install(clock: fn() -> u64) {
    wrappers::CLOCK.get_or_init(|| clock);
    files::OWNER.store(std::process::id(), Relaxed);
    with_objects(install_in);
    IS_INSTALLED.store(true, Relaxed);
    with_objects(install_in_gpu_drivers);
}

/// Routes the calls with which the GPU drivers among `objects` enter the kernel. Call it again when one has been loaded.
pub fn install_in_gpu_drivers(objects: &[Object<'_>]) {
    let drivers =
        || objects.iter().filter(|object| IS_INSTALLED.load(Relaxed) && gpu_library::is_driver(object));
    let all = FUNCTIONS.iter().zip(wrappers::addresses()).enumerate();
    for (at, (function, wrapper)) in all.filter(|(_, (function, _))| function.route == Route::GpuDriver) {
        let Some(next) = objects.iter().find_map(|it| it.default_function(function.name)) else { continue };
        for reference in drivers().flat_map(Object::references).filter(|it| it.symbol.name == function.name) {
            // SAFETY: `next` is the definition that the loader finds, and the wrapper passes its arguments on to it.
            unsafe {
                wrappers::set_next(at, next);
                reference.bind(wrapper);
            }
        }
    }
}

fn install_in(objects: &[Object<'_>]) {
    let mut replaced = FxHashMap::default();
    let libc = objects.iter().find(|object| object.soname() == Some(c"libc.so.6"));
    // Another tool's wrappers stay behind ours. A library that has only a few of the names means other functions by
    // them, such as a numerical `select`. The program calls a definition of its own without the loader.
    let has_many = |it: &&Object<'_>| {
        FUNCTIONS.iter().filter_map(|function| it.default_function(function.name)).count() > 3
    };
    let definers = Vec::from_iter(objects.iter().filter(|it| !it.is_program()).filter(has_many));
    let all = FUNCTIONS.iter().zip(wrappers::addresses()).enumerate();
    for (at, (function, wrapper)) in all.filter(|(_, (function, _))| function.route != Route::GpuDriver) {
        let mut libraries =
            definers.iter().filter(|&&it| function.route == Route::Symbol || Some(it) == libc);
        let Some((library, next)) = libraries.find_map(|it| Some((it, it.default_function(function.name)?)))
        else {
            continue;
        };
        // SAFETY: `next` is the function of this name. The wrapper passes its arguments on to it and returns its
        // result, and the wrapper's library is never unloaded.
        unsafe {
            wrappers::set_next(at, next);
            if function.route == Route::StreamTable {
                if library.replace_in_tables(next, wrapper) == 0 {
                    rankscope_log::debug(format_args!(
                        "the C library's streams do not use {:?}",
                        function.name
                    ));
                }
                continue;
            }
            library
                .definitions(function.name)
                .filter(|it| it.address() == Some(next))
                .for_each(|it| _ = it.redirect(wrapper));
        }
        replaced.insert((next, function.name), wrapper);
    }
    let targets: rustc_hash::FxHashSet<usize> = replaced.keys().map(|key| key.0).collect();
    let callers = objects.iter().filter(|object| object.is_program() || !object.has_rankscope());
    for reference in callers.flat_map(Object::references).filter(|it| targets.contains(&it.target())) {
        if let Some(&wrapper) = replaced.get(&(reference.target(), reference.symbol.name)) {
            // SAFETY: the wrapper passes its arguments on to the function that the reference has led to.
            unsafe { reference.bind(wrapper) };
        }
    }
}

pub(super) fn start() -> Option<Box<dyn Collector>> {
    IS_INSTALLED.load(Relaxed).then(|| Box::<files::Reader>::default() as _)
}
