//! Finds and loads a back end: a library such as `librankscope-openmpi.so`, which holds the MPI wrappers
//! and the recorder for one binary interface (ABI).
//!
//! An MPI library is named to the back end by its identity, the address that
//! [`rankscope_os::mpi_library::identity`] returns.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::mem::transmute;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::OnceLock;

use rankscope_log::OrLog;
use rankscope_os::elf::with_objects;
use rankscope_os::mpi_library::Abi;
use rankscope_os::run_variable::{self, RunSettings};

/// The outcome of loading each back end, in the order of [`Abi::ALL`]. A back end is never unloaded.
static BACK_ENDS: [OnceLock<Result<BackEnd, String>>; Abi::ALL.len()] = [const { OnceLock::new() }; _];

type Attach = unsafe extern "C" fn(identity: usize) -> *const c_char;
type Attached = extern "C" fn() -> usize;

/// The functions of a loaded back end.
#[derive(Clone, Copy)]
pub(crate) struct BackEnd {
    /// Attaches the wrappers to the MPI library with this identity. Returns null, or the reason for a failure.
    attach: Attach,
    /// Returns the identity of the MPI library that the wrappers are attached to, or 0.
    attached: Attached,
}

impl BackEnd {
    /// Returns an address in the back end's library, by which that library can be found among the loaded objects.
    pub(crate) fn address(self) -> usize {
        self.attach as usize
    }

    /// Makes the back end record the MPI library with this identity.
    ///
    /// # Safety
    /// That library has the ABI that this back end was loaded for.
    pub(crate) unsafe fn attach(self, identity: usize) -> Result<(), String> {
        // SAFETY: the library has the back end's ABI. The result is null, or a C string that is never freed.
        unsafe {
            let reason = (self.attach)(identity);
            if reason.is_null() { Ok(()) } else { Err(CStr::from_ptr(reason).to_string_lossy().into()) }
        }
    }
}

/// Returns whether any back end records the MPI library with this identity.
pub(crate) fn is_attached_to(identity: usize) -> bool {
    BACK_ENDS
        .iter()
        .filter_map(|it| it.get()?.as_ref().ok())
        .any(|back_end| (back_end.attached)() == identity)
}

/// Loads a back end for a framework, such as Kokkos, that starts before any MPI library is loaded.
///
/// The ABI is guessed from `--mpi`, then from the launcher's variables, then from there being only one back end
/// installed. Loading a back end loads no MPI. The guess may be wrong, so the back end stays out of the global scope,
/// where it would take the hooks that are meant for another.
pub(crate) fn load_likely() -> Option<BackEnd> {
    let settings = RunSettings::inherited();
    let is_set = |variable: &str| std::env::var_os(variable).is_some();
    let launcher_variables = [
        ("OMPI_COMM_WORLD_RANK", Abi::OpenMpi),
        ("MPI_LOCALRANKID", Abi::Mpich),
        ("PALS_RANKID", Abi::Mpich),
    ];
    let only_installed =
        || match Vec::from_iter(Abi::ALL.into_iter().filter(|&abi| installed_file(abi).is_some()))[..] {
            [only] => Some(only),
            _ => None,
        };
    let abi = (settings.assumed_abi)
        .or(launcher_variables.into_iter().find(|(variable, _)| is_set(variable)).map(|(_, abi)| abi))
        .or_else(only_installed);
    load_locally(abi.filter(|_| !settings.is_disabled && !run_variable::is_outside_job())?)
        .or_log("load a back end before MPI")
}

/// Loads the back end for `abi` into the global scope, where the hooks of Rust and Python look for it.
pub(crate) fn load(abi: Abi) -> Result<BackEnd, String> {
    let (back_end, soname) = (load_locally(abi)?, CString::new(abi.back_end_file()).unwrap_or_default());
    // SAFETY: the name is a C string, and these flags load nothing.
    unsafe { libc::dlopen(soname.as_ptr(), libc::RTLD_NOW | libc::RTLD_NOLOAD | libc::RTLD_GLOBAL) };
    Ok(back_end)
}

/// Loads the back end for `abi`, or returns the outcome of the first attempt.
fn load_locally(abi: Abi) -> Result<BackEnd, String> {
    // `get_or_init` round `open` would hold the cell's lock while `dlopen` waits for the loader's, and could
    // deadlock.
    let cell = &BACK_ENDS[abi as usize];
    cell.get().cloned().unwrap_or_else(|| {
        let loaded = open(abi);
        cell.get_or_init(|| loaded).clone()
    })
}

/// Opens the back end. A program that calls hooks has linked it already, and then that copy is used.
fn open(abi: Abi) -> Result<BackEnd, String> {
    // Neither a file name nor a path contains a null byte.
    let name = CString::new(abi.back_end_file()).unwrap_or_default();
    let is_linked =
        with_objects(|objects| objects.iter().any(|object| object.soname() == Some(name.as_c_str())));
    let path = match installed_file(abi) {
        _ if is_linked => name,
        Some(file) => CString::new(file.as_os_str().as_bytes()).unwrap_or_default(),
        None => {
            return Err(format!(
                "{} is not installed. Run `make install` in rankscope's source, with MPICC set to a compiler for {}",
                abi.back_end_file(),
                abi.name()
            ));
        }
    };
    let non_null = |pointer: *mut c_void| {
        if !pointer.is_null() {
            return Ok(pointer);
        }
        // SAFETY: `dlerror` returns null or a C string, which is copied before the next call of the loader.
        let error = unsafe {
            NonNull::new(libc::dlerror()).map(|text| CStr::from_ptr(text.as_ptr()).to_string_lossy())
        };
        Err(format!("{}. Install rankscope again", error.unwrap_or_default()))
    };
    // SAFETY: the path and the names are C strings, and every back end exports these functions with these types.
    unsafe {
        let library = non_null(libc::dlopen(path.as_ptr(), libc::RTLD_NOW))?;
        let find = |name: &CStr| non_null(libc::dlsym(library, name.as_ptr()));
        Ok(BackEnd {
            attach: transmute::<*mut c_void, Attach>(find(c"rankscope_attach_v1")?),
            attached: transmute::<*mut c_void, Attached>(find(c"rankscope_attached_v1")?),
        })
    }
}

/// Finds the back end's file in the folder above the preloaded library's folder, or else on `LD_LIBRARY_PATH`.
fn installed_file(abi: Abi) -> Option<PathBuf> {
    let beside = with_objects(|objects| {
        let own = objects.iter().find(|object| object.is_own())?;
        Some(Path::new(OsStr::from_bytes(own.path.to_bytes())).parent()?.parent()?.to_owned())
    });
    let path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let folders =
        beside.into_iter().chain(std::env::split_paths(&path).filter(|folder| folder.is_absolute()));
    folders.map(|folder| folder.join(abi.back_end_file())).find(|file| file.is_file())
}
