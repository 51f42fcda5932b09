//! Prints one warning in a process that initialises MPI and is not recorded. A process that only loads MPI gets
//! none.
//!
//! If the cause is known when the MPI library is loaded, the warning is printed from a wrapper round `MPI_Init`.
//! Otherwise it is printed at exit. An MPI library is named by its [`identity`], an address inside it.
//!
//! A *back end* is the shared library with the MPI wrappers and the recorder for one binary interface of MPI.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use rankscope_os::elf::with_objects;
use rankscope_os::launcher::warn_for_job;
use rankscope_os::mpi_library::{identity, is_initialised};
use rankscope_os::run_variable::{self, RunSettings};
use rankscope_os::{launcher, load_hook, memory_map};

use crate::{back_end, process};

/// The type of every function that initialises MPI: each takes at most four pointers or integers.
type Init = unsafe extern "C" fn(usize, usize, usize, usize) -> c_int;

const INIT_FUNCTIONS: [(&CStr, Init); 6] = [
    (c"MPI_Init", init::<0>),
    (c"PMPI_Init", init::<1>),
    (c"MPI_Init_thread", init::<2>),
    (c"PMPI_Init_thread", init::<3>),
    (c"MPI_Session_init", init::<4>),
    (c"PMPI_Session_init", init::<5>),
];
/// The MPI library's own definitions of [`INIT_FUNCTIONS`].
static NEXT: [AtomicUsize; INIT_FUNCTIONS.len()] = [const { AtomicUsize::new(0) }; _];
/// The warning about the first MPI library that cannot be recorded.
static WARNING: OnceLock<String> = OnceLock::new();
static HAS_WARNED: AtomicBool = AtomicBool::new(false);

/// Wraps the functions that initialise the MPI library with identity `wanted`, so that they print `reason`. The
/// library's other functions are left alone.
pub(crate) fn warn_at_init(wanted: usize, reason: String) {
    with_objects(|objects| {
        let library = objects.iter().find(|object| identity(object) == Some(wanted))?;
        let warning = format!("nothing is recorded: the program uses {}, and {reason}", library.name());
        // `NEXT` has room for one library. The check at exit covers any other.
        WARNING.set(warning).ok().filter(|()| !RunSettings::inherited().is_disabled)?;
        for ((name, wrapper), next) in INIT_FUNCTIONS.into_iter().zip(&NEXT) {
            if let Some(function) = library.definition(name) {
                next.store(function.address()?, Relaxed);
                // SAFETY: the wrapper passes its arguments on to this function, and this library stays loaded.
                unsafe { function.replace(objects, wrapper as usize) };
            }
        }
        Some(())
    });
}

/// Calls the `INDEX`th of [`INIT_FUNCTIONS`], and then warns.
unsafe extern "C" fn init<const INDEX: usize>(a: usize, b: usize, c: usize, d: usize) -> c_int {
    // SAFETY: `warn_at_init` has stored the function that the program is calling, with these arguments.
    let code = unsafe { std::mem::transmute::<usize, Init>(NEXT[INDEX].load(Relaxed))(a, b, c, d) };
    // The library may be a layer over an MPI that is recorded.
    if !initialised_libraries().into_iter().any(|(identity, _)| back_end::is_attached_to(identity)) {
        WARNING.get().inspect(|warning| warn_once(warning));
    }
    code
}

/// The library's destructor.
#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = {
    extern "C" fn on_exit() {
        // In a forked child, a thread that no longer exists may hold the lock on the loader's list.
        if !process::is_forked_child() {
            load_hook::run(warn_if_mpi_was_missed);
        }
    }
    on_exit
};

/// Warns if the program has used an MPI library that no back end is attached to.
fn warn_if_mpi_was_missed() {
    if !launcher::is_first_rank() || RunSettings::inherited().is_disabled || run_variable::is_outside_job() {
        return;
    }
    let libraries = initialised_libraries();
    if libraries.iter().any(|(identity, _)| back_end::is_attached_to(*identity)) {
        return;
    }
    if let Some((_, name)) = libraries.first() {
        warn_once(&format!(
            "nothing was recorded: the program used {name}, which rankscope did not follow. That happens if the \
             program loads a second MPI library, or is built with -pg and loads MPI late. Put {name} in LD_PRELOAD"
        ));
    } else if has_mpi_in_another_namespace() {
        warn_once(
            "nothing was recorded: the program loaded MPI with dlmopen, which hides it from every tool. Use dlopen",
        );
    }
}

/// Returns the identity and the file name of each MPI library that the program has initialised.
fn initialised_libraries() -> Vec<(usize, String)> {
    with_objects(|objects| {
        let described = objects.iter().filter_map(|object| Some((object, identity(object)?)));
        described
            .filter(|(object, _)| is_initialised(object))
            .map(|(object, identity)| (identity, object.name().into()))
            .collect()
    })
}

/// Returns whether MPI was loaded with `dlmopen`. The loader lists only the objects of this library's own
/// namespace, but the kernel lists all mappings.
fn has_mpi_in_another_namespace() -> bool {
    let has_mpi = with_objects(|objects| objects.iter().any(|object| identity(object).is_some()));
    let is_mpi = |file: &str| ["/libmpi.so", "/libmpich.so"].iter().any(|name| file.contains(name));
    !has_mpi && memory_map::has_code_from(is_mpi)
}

fn warn_once(warning: &str) {
    if !HAS_WARNED.swap(true, Relaxed) {
        warn_for_job(warning);
    }
}
