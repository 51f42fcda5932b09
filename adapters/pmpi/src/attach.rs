//! Attaches this copy of the wrappers to one of the process's MPI libraries.
//!
//! A back end (such as `librankscope-openmpi.so`) depends on no MPI library, so loading it can
//! never decide which MPI the program gets. Its imports from MPI are weak. Attaching binds them to the library that
//! the program has loaded by itself, and then installs the wrappers. An MPI library is named by its [`identity`],
//! which is an address inside it.
//!
//! An *object* is the program or one of its shared libraries. The *init hook* is the call with which a program
//! starts a recording itself.

use std::ffi::CString;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use rankscope_log::OrLog;
use rankscope_os::elf::{self, Object, with_objects};
use rankscope_os::launcher::warn_for_job;
use rankscope_os::mpi_library::{Abi, identity, is_initialised, is_mpi_name};
use rankscope_runtime::mpi_events;

use crate::callbacks::{CALLBACKS, Callbacks};
use crate::constants::abi;
use crate::entry_point::EntryPoint;
use crate::request::failed_receive;
use crate::{bypass, interpose, wait_info};

/// The identity of the attached MPI library, or 0.
static ATTACHED: AtomicUsize = AtomicUsize::new(0);
/// How many objects the process had loaded when the wrappers were last installed.
static LOAD_COUNT: AtomicU64 = AtomicU64::new(0);
/// Whether the wrappers have been removed again, because this process will never be recorded.
static IS_REMOVED: AtomicBool = AtomicBool::new(false);

/// A constructor that attaches before `main`, when the program cannot yet have copied an MPI function's address.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        mpi_events::prepare_init_with(init);
        mpi_events::list_mpi_wrappers_with(EntryPoint::bodies);
        if mpi_events::is_the_recorder() {
            // MPI may be loaded later. If it never is, the init hook warns.
            mpi_events::catch_panic(|| attach_to_loaded_mpi().or_log("attach to MPI at start-up"));
        }
    }
    on_load
};

/// Returns the identity of the MPI library that the wrappers are attached to, or 0.
pub fn attached_identity() -> usize {
    ATTACHED.load(Relaxed)
}

fn attached<'a>(objects: &[Object<'a>]) -> Option<Object<'a>> {
    objects.iter().copied().find(|object| identity(object) == Some(ATTACHED.load(Relaxed)))
}

/// Attaches to the MPI library whose [`identity`] is `wanted`, and wraps the calls of any objects that have been
/// loaded since the last call. An error is worded to complete a warning.
///
/// The wrappers are taken off a library that they were attached to before. But if the program has initialised that
/// library, they stay on it, and `wanted` is ignored.
///
/// # Safety
/// The wanted library has the binary interface that [`abi`] returns.
pub unsafe fn attach(wanted: usize) -> Result<(), String> {
    CALLBACKS.get_or_init(|| Callbacks {
        after_start,
        before_finalize: warn_of_unwrapped_calls,
        on_new_comm: wait_info::register_with_watchdog,
    });
    with_objects(|objects| {
        let mut library =
            *objects.iter().find(|it| identity(it) == Some(wanted)).ok_or("it has been unloaded")?;
        match attached(objects).filter(|old| *old != library) {
            Some(old) if is_initialised(&old) => library = old,
            Some(old) => interpose::remove(&interpose::classify(objects, &old)),
            None => {}
        }
        let now = (identity(&library).unwrap_or(0), elf::load_count());
        let before = (ATTACHED.swap(now.0, Relaxed), LOAD_COUNT.swap(now.1, Relaxed));
        if now != before && !IS_REMOVED.load(Relaxed) {
            // SAFETY: the library is the wanted one or one that was attached before, so it has this crate's ABI. The
            // imports are bound to it before any wrapper is installed.
            unsafe {
                bind_imports(objects, &library).inspect_err(|_| ATTACHED.store(0, Relaxed))?;
                interpose::install(&interpose::classify(objects, &library));
            }
            mpi_events::wrap_other_libraries(objects);
        }
        Ok(())
    })
}

/// Chooses a loaded MPI library with the right binary interface, and calls [`attach`] for it.
///
/// It prefers a library that the program has initialised, then the one that is attached already, then the newest.
pub fn attach_to_loaded_mpi() -> Result<(), String> {
    let wanted = with_objects(|objects| {
        let libraries = || objects.iter().rev().copied().filter(|object| identity(object).is_some());
        let compatible = || libraries().filter(|library| Abi::detect(library) == Some(abi()));
        let library = compatible().find(is_initialised).or(attached(objects)).or(compatible().next());
        library.and_then(|library| identity(&library)).ok_or_else(|| match libraries().next() {
            Some(other) => {
                format!("this librankscope is built for {}, and {} is not", abi().name(), other.name())
            }
            None => "no shared MPI library is loaded".to_owned(),
        })
    })?;
    // SAFETY: the library's ABI has just been detected, or it was attached before.
    unsafe { attach(wanted) }
}

/// Binds a back end's weak imports to the MPI `library`.
///
/// They are bound as the MPI library's own imports are: a definition in an earlier object wins. That matters for
/// variables, which the program may have copied into itself with a copy relocation.
///
/// # Safety
/// `library` has the binary interface that [`abi`] returns.
unsafe fn bind_imports(objects: &[Object<'_>], library: &Object<'_>) -> Result<(), String> {
    // A Rust program links MPI in the ordinary way, so the loader has already bound its imports.
    let Some(own) = objects.iter().find(|it| it.is_own() && interpose::is_back_end(it)) else {
        return Ok(());
    };
    let scope = || objects.iter().filter(|object| *object == library || identity(object).is_none());
    for reference in own.references().filter(|it| it.symbol.is_weak() && it.symbol.address().is_none()) {
        let name = reference.symbol.name;
        // rankscope's own calls use the `PMPI_` names, so that no tool sees them. A C string holds no null byte.
        let profiling_name = CString::new([b"P", name.to_bytes()].concat()).unwrap_or_default();
        match [&*profiling_name, name].into_iter().find(|name| library.lookup(name).is_some()) {
            Some(name) => {
                let address = scope().find_map(|object| object.lookup(name)).unwrap_or(0);
                // SAFETY: the library has the binary interface that this code was compiled for.
                if !unsafe { reference.bind(address) } {
                    return Err("the kernel does not let rankscope link itself to that library".into());
                }
            }
            None if is_mpi_name(name) => return Err(format!("{} lacks {name:?}", library.name())),
            None => {}
        }
    }
    Ok(())
}

/// Runs around the init hook. It runs `start` only if the wrappers can be attached, because only then can
/// rankscope's code call MPI.
fn init(start: &mut dyn FnMut()) {
    match attach_to_loaded_mpi() {
        Ok(()) => {
            start();
            after_start();
        }
        Err(reason) => warn_for_job(format_args!("the init hook does nothing, because {reason}")),
    }
}

/// Runs after an attempt to start the recording. If the process will never be recorded, it removes the wrappers.
fn after_start() {
    if mpi_events::is_off() && !IS_REMOVED.swap(true, Relaxed) {
        with_objects(|objects| {
            attached(objects).map(|it| interpose::remove(&interpose::classify(objects, &it)))
        });
    }
    if mpi_events::is_live() {
        // SAFETY: a recording is live only while MPI is running.
        unsafe { failed_receive::find_status_offset() };
    }
    warn_of_unwrapped_calls();
}

/// Warns of the MPI calls that the recording misses. It also wraps any object whose loading went unnoticed.
fn warn_of_unwrapped_calls() {
    if !mpi_events::is_live() {
        return;
    }
    with_objects(|objects| {
        let Some(library) = attached(objects) else { return };
        let users = interpose::classify(objects, &library);
        let has_new_objects = elf::load_count() != LOAD_COUNT.load(Relaxed);
        // SAFETY: this is the attached library, so it has the right ABI and this crate's imports are bound to it.
        let late = if has_new_objects { unsafe { interpose::install(&users) } } else { Vec::new() };
        bypass::warn(&users, &library, late.first());
    });
}
