//! `librankscope-preload`, which `rankscope run` puts in `LD_PRELOAD`.
//!
//! It depends on the C library alone and defines no MPI function, so the loader gives the program the same MPI
//! as without it. It waits for an MPI library to be loaded, and then loads the back end for that library's binary
//! interface, which puts its wrappers in front of that very library.

mod back_end;
mod exec;
mod frameworks;
mod unrecorded;

use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use rankscope_os::elf::with_objects;
use rankscope_os::mpi_library::{Abi, concerns_mpi, has_standard_abi, identity};
use rankscope_os::run_variable::{self, Launch};
use rankscope_os::{export_load_hook, kokkos, load_hook};

/// Whether the process has loaded any MPI library.
static HAS_MPI: AtomicBool = AtomicBool::new(false);
/// That of the process which loaded this library.
static PROCESS_ID: AtomicU32 = AtomicU32::new(0);

export_load_hook!(on_new_object);

fn on_new_object(address: usize) {
    prepare();
    frameworks::note_new_object(address);
    if concerns_mpi(address) {
        follow_mpi_libraries();
    }
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        load_hook::run(|| {
            prepare();
            // SAFETY: a preloaded library's constructor runs before the program's own code.
            unsafe { kokkos::reconcile_variables() };
            // A program built for gprof defines the load hook's symbol itself, and so hides ours.
            follow_mpi_libraries();
        });
    }
    on_load
};

/// Runs before any other library's constructor, as that may call a function that we define.
fn prepare() {
    static PREPARED: Once = Once::new();
    PREPARED.call_once(|| {
        // This library has its own copy of std, and a panic in it must not write to the program's output.
        std::panic::set_hook(Box::new(|_| {}));
        PROCESS_ID.store(std::process::id(), Relaxed);
        exec::find_next_definitions();
        frameworks::find_other_tools();
    });
}

/// Gives each MPI library its back end. Of several with one interface, the back end keeps the one that the program
/// has initialised, or else takes the newest.
fn follow_mpi_libraries() {
    let libraries: Vec<_> = with_objects(|objects| {
        let assumed_abi = Launch::inherited().assumed_abi;
        // ThreadSanitizer cannot see the atomics in code that it has not instrumented, such as ours.
        let reports_races = objects.iter().any(|object| object.lookup(c"__tsan_init").is_some())
            && !std::env::var("TSAN_OPTIONS")
                .is_ok_and(|options| options.contains("ignore_noninstrumented_modules=1"));
        let describe = |object| {
            let identity = identity(object)?;
            let abi = match Abi::of(object) {
                _ if reports_races => Err(
                    "ThreadSanitizer would report races in rankscope. Add ignore_noninstrumented_modules=1 to TSAN_OPTIONS",
                ),
                None if has_standard_abi(object) => {
                    Err("this rankscope has no back end for the MPI-5 standard ABI. Build the program with the MPI's own")
                }
                known => known.or(assumed_abi).ok_or(
                    "it is neither Open MPI nor of MPICH's family. If it has the ABI of one, say which with --mpi",
                ),
            };
            Some((identity, abi))
        };
        objects.iter().filter_map(describe).collect()
    });
    HAS_MPI.fetch_or(!libraries.is_empty(), Relaxed);
    if libraries.is_empty() || run_variable::is_helper() {
        return;
    }
    for (index, &(identity, abi)) in libraries.iter().enumerate() {
        let is_newest = libraries[index + 1..].iter().all(|(_, later)| *later != abi);
        if is_newest
            && let Err(reason) = abi.map_err(String::from).and_then(|abi| back_end::attach(abi, identity))
        {
            unrecorded::warn_at_init(identity, reason);
        }
    }
}
