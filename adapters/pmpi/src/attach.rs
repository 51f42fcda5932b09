//! Ties this copy of the wrappers to one of the process's MPI libraries.
//!
//! A back end depends on no MPI library, so loading it can never decide which MPI the program gets. Its imports
//! from MPI are weak, and are bound here to the library that the program has loaded by itself.

use std::ffi::CString;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use rankscope_os::elf::{self, Object, with_objects};
use rankscope_os::launcher::warn_for_job;
use rankscope_os::mpi_library::{Abi, identity, is_initialised, is_mpi_name};
use rankscope_runtime::mpi_events;

use crate::constants::abi;
use crate::{bypass, failed_request, interpose};

/// The identity of the MPI library, or 0.
static ATTACHED: AtomicUsize = AtomicUsize::new(0);
/// The loader's count of loads when the wrappers were last installed.
static LOADS_SEEN: AtomicU64 = AtomicU64::new(0);
/// The process will never be recorded, so the wrappers have been taken out again.
static IS_REMOVED: AtomicBool = AtomicBool::new(false);

/// Before `main`, so that the program cannot have copied the address of an MPI function yet.
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = {
    extern "C" fn on_load() {
        mpi_events::prepare_init_with(init);
        if mpi_events::is_the_recorder() {
            // MPI may come later, and the init hook says so if it does not.
            mpi_events::catch_panic(attach_to_loaded_mpi);
        }
    }
    on_load
};

pub fn attached_identity() -> usize {
    ATTACHED.load(Relaxed)
}

fn attached<'a>(objects: &[Object<'a>]) -> Option<Object<'a>> {
    objects.iter().copied().find(|object| identity(object) == Some(ATTACHED.load(Relaxed)))
}

/// Attaches to the MPI library with this [`identity`], and takes in the objects that have been loaded since the
/// last call. The library that it was attached to before is given up, unless the program has initialised it.
pub fn attach(wanted: usize) -> Result<(), String> {
    with_objects(|objects| {
        let mut library =
            *objects.iter().find(|it| identity(it) == Some(wanted)).ok_or("it has been unloaded")?;
        match attached(objects).filter(|old| *old != library) {
            Some(old) if is_initialised(&old) => library = old,
            Some(old) => interpose::remove(&interpose::parts(objects, &old)),
            None => {}
        }
        let now = (identity(&library).unwrap_or(0), elf::load_count());
        let before = (ATTACHED.swap(now.0, Relaxed), LOADS_SEEN.swap(now.1, Relaxed));
        if now != before && !IS_REMOVED.load(Relaxed) {
            bind_imports(objects, &library).inspect_err(|_| ATTACHED.store(0, Relaxed))?;
            interpose::install(&interpose::parts(objects, &library));
        }
        Ok(())
    })
}

/// [`attach`], to the library that it has already, or else to the newest that has our binary interface.
pub fn attach_to_loaded_mpi() -> Result<(), String> {
    let wanted = with_objects(|objects| {
        let libraries = || objects.iter().rev().copied().filter(|object| identity(object).is_some());
        let fitting = || libraries().filter(|library| Abi::detect(library) == Some(abi()));
        let library = fitting().find(is_initialised).or(attached(objects)).or(fitting().next());
        library.and_then(|library| identity(&library)).ok_or_else(|| match libraries().next() {
            Some(other) => {
                format!("this librankscope is built for {}, and {} is not", abi().name(), other.name())
            }
            None => "no shared MPI library is loaded".to_owned(),
        })
    })?;
    attach(wanted)
}

/// Binds a back end's imports as the MPI library's own are bound: a definition that comes before the library wins.
/// That matters for variables, of which the program may have copies.
fn bind_imports(objects: &[Object<'_>], library: &Object<'_>) -> Result<(), String> {
    // In a Rust program the loader has bound them.
    let Some(own) = objects.iter().find(|it| it.is_own() && interpose::is_back_end(it)) else {
        return Ok(());
    };
    let scope = || objects.iter().filter(|object| *object == library || identity(object).is_none());
    for reference in own.references().filter(|it| it.symbol.is_weak() && it.symbol.address().is_none()) {
        let name = reference.symbol.name;
        // Our own messages use the profiling names, so that no tool sees them.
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

/// The init hook: runs `start` if the wrappers can be attached, as only then can our code call MPI.
fn init(start: &mut dyn FnMut()) {
    match attach_to_loaded_mpi() {
        Ok(()) => {
            start();
            after_start();
        }
        Err(reason) => warn_for_job(format_args!("the init hook does nothing, because {reason}")),
    }
}

/// After an attempt to start the recording.
pub fn after_start() {
    if mpi_events::is_off() && !IS_REMOVED.swap(true, Relaxed) {
        with_objects(|objects| {
            attached(objects).map(|it| interpose::remove(&interpose::parts(objects, &it)))
        });
    }
    if mpi_events::is_live() {
        failed_request::find_error_offset();
    }
    warn_of_unseen_calls();
}

pub fn warn_of_unseen_calls() {
    if mpi_events::is_live() {
        with_objects(|objects| attached(objects).map(|library| bypass::warn(objects, &library)));
    }
}
