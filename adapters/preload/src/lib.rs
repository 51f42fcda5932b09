//! `librankscope-preload`, which `rankscope run` puts in `LD_PRELOAD`, so that it is in every process of a job.
//!
//! It depends on the C library alone and defines no MPI function, so the loader gives the program the same MPI as
//! without it. It waits for an MPI library to be loaded. Then it loads the back end for that library's binary
//! interface (ABI): a library such as `librankscope-openmpi.so`, which holds the MPI wrappers and the
//! recorder. If there is no such back end, the program runs unrecorded, with one warning.

mod back_end;
mod c_name;
mod exec;
mod frameworks;
mod nvtx;
mod nvtx_python;
mod process;
mod unrecorded;

use std::sync::Once;

use rankscope_os::elf::{Object, with_objects};
use rankscope_os::mpi_library::{Abi, concerns_mpi, identity};
use rankscope_os::run_variable::{self, RunSettings};
use rankscope_os::{export_load_hook, gpu_library, kokkos, load_hook};

export_load_hook!(on_new_object);

/// The load hook. It runs for each library that is loaded, before its constructors. `address` lies in that library.
fn on_new_object(address: usize) {
    prepare();
    let has_calls_to_wrap = with_objects(|objects| {
        let object = objects.iter().find(|object| object.contains(address));
        object.inspect(|object| frameworks::note_new_object(objects, object));
        object.is_some_and(|object| concerns_mpi(object) || gpu_library::is_wrapped(object))
    });
    if has_calls_to_wrap {
        follow_mpi_libraries();
    }
}

/// The library's constructor.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        load_hook::run(|| {
            prepare();
            // SAFETY: a preloaded library's constructor runs before `main`, so the program has no other thread yet.
            unsafe { kokkos::reconcile_variables() };
            // A program built for gprof defines the load hook's symbol itself, and so hides this library's hook.
            follow_mpi_libraries();
        });
    }
    on_load
};

/// Sets this library up, once. The load hook calls it before any other library's constructor, because such a
/// constructor may call a function that this library defines.
fn prepare() {
    static PREPARED: Once = Once::new();
    PREPARED.call_once(|| {
        // This library has its own copy of std, and a panic in it must not write to the program's output.
        std::panic::set_hook(Box::new(|_| {}));
        process::note_loaded();
        exec::find_next_definitions();
        frameworks::find_other_tools();
    });
}

/// Returns the ABI of an MPI `library`, or the reason why it cannot be recorded.
fn recordable_abi(objects: &[Object<'_>], library: &Object<'_>) -> Result<Abi, &'static str> {
    // ThreadSanitizer cannot see the atomics in code that it has not instrumented, such as rankscope's.
    let reports_races = objects.iter().any(|object| object.lookup(c"__tsan_init").is_some())
        && !std::env::var("TSAN_OPTIONS")
            .is_ok_and(|options| options.contains("ignore_noninstrumented_modules=1"));
    if reports_races {
        Err(
            "ThreadSanitizer would report races in rankscope. Add ignore_noninstrumented_modules=1 to TSAN_OPTIONS",
        )
    } else {
        Abi::detect(library).or(RunSettings::inherited().assumed_abi).ok_or(
            "it is neither Open MPI, nor of MPICH's family, nor of the MPI-5 ABI. If it has the ABI of one of them, say which with --mpi",
        )
    }
}

/// Attaches a back end to each loaded MPI library, or arranges a warning if that is not possible.
///
/// Of several libraries with one ABI, the newest is offered to the back end. The back end keeps an older one if
/// the program has initialised it.
fn follow_mpi_libraries() {
    let libraries: Vec<_> = with_objects(|objects| {
        let describe = |object| Some((identity(object)?, recordable_abi(objects, object)));
        objects.iter().filter_map(describe).collect()
    });
    if libraries.is_empty() {
        return;
    }
    process::note_mpi();
    if run_variable::is_outside_job() {
        return;
    }
    for (index, &(identity, abi)) in libraries.iter().enumerate() {
        let is_newest = libraries[index + 1..].iter().all(|(_, later)| *later != abi);
        let attach = |abi| {
            let back_end = back_end::load(abi)?;
            frameworks::note_back_end(back_end);
            // SAFETY: the ABI was detected from this library's symbols, or the user has stated it with `--mpi`.
            unsafe { back_end.attach(identity) }
        };
        if is_newest && let Err(reason) = abi.map_err(String::from).and_then(attach) {
            unrecorded::warn_at_init(identity, reason);
        }
    }
}
