//! Finds and loads `librankscope-MPI.so`, which has the wrappers and the recorder for one binary interface.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rankscope_os::elf::with_objects;
use rankscope_os::mpi_library::Abi;
use rankscope_os::run_variable::{self, Launch};

use crate::frameworks;

/// In the order of [`Abi::ALL`], once it has been tried. A back end is never unloaded.
static BACK_ENDS: [OnceLock<Result<BackEnd, String>>; 2] = [const { OnceLock::new() }; _];

#[derive(Clone, Copy)]
pub struct BackEnd {
    /// Takes an MPI library's identity. Returns null, or why it cannot attach to that library.
    attach: unsafe extern "C" fn(usize) -> *const c_char,
    /// The identity of the library that it is attached to.
    attached: extern "C" fn() -> usize,
}

impl BackEnd {
    /// An address in its library.
    pub fn address(self) -> usize {
        self.attach as usize
    }
}

/// Has the back end for `abi` record the MPI library with this identity.
pub fn attach(abi: Abi, identity: usize) -> Result<(), String> {
    let back_end = load(abi)?;
    frameworks::note_back_end(back_end);
    // SAFETY: the function returns null, or a C string that is never freed.
    unsafe {
        let reason = (back_end.attach)(identity);
        if reason.is_null() { Ok(()) } else { Err(CStr::from_ptr(reason).to_string_lossy().into()) }
    }
}

pub fn is_attached_to(identity: usize) -> bool {
    BACK_ENDS
        .iter()
        .filter_map(|it| it.get()?.as_ref().ok())
        .any(|back_end| (back_end.attached)() == identity)
}

/// The back end for a framework that starts before any MPI library is loaded: that of `--mpi`, of the launcher, or
/// the only one installed. Loading it loads no MPI.
pub fn load_likely() -> Option<BackEnd> {
    let launch = Launch::inherited();
    let is_set = |variable: &str| std::env::var_os(variable).is_some();
    let of_launcher = [
        ("OMPI_COMM_WORLD_RANK", Abi::OpenMpi),
        ("MPI_LOCALRANKID", Abi::Mpich),
        ("PALS_RANKID", Abi::Mpich),
    ];
    let only_installed =
        || match Vec::from_iter(Abi::ALL.into_iter().filter(|&abi| installed_file(abi).is_some()))[..] {
            [only] => Some(only),
            _ => None,
        };
    let abi = (launch.assumed_abi)
        .or(of_launcher.into_iter().find(|(variable, _)| is_set(variable)).map(|(_, abi)| abi))
        .or_else(only_installed);
    load(abi.filter(|_| !launch.is_disabled && !run_variable::is_helper())?).ok()
}

fn load(abi: Abi) -> Result<BackEnd, String> {
    // Not `get_or_init`, which would hold a lock of ours while `dlopen` waits for the loader's.
    let place = &BACK_ENDS[abi as usize];
    place.get().cloned().unwrap_or_else(|| {
        let loaded = open(abi);
        place.get_or_init(|| loaded).clone()
    })
}

/// A program with hooks has linked its back end already.
fn open(abi: Abi) -> Result<BackEnd, String> {
    let name = CString::new(abi.back_end_file()).unwrap_or_default();
    let is_linked =
        with_objects(|objects| objects.iter().any(|object| object.soname() == Some(name.as_c_str())));
    let path = match installed_file(abi) {
        _ if is_linked => name,
        Some(file) => CString::new(file.as_os_str().as_bytes()).unwrap_or_default(),
        None => {
            return Err(format!(
                "{} is not installed. Run `make install` in rankscope's source, with MPICC set to a compiler of {}",
                abi.back_end_file(),
                abi.name()
            ));
        }
    };
    // SAFETY: the names are C strings, and each function has this type in every library that exports it. The
    // library is global, as the hooks of Rust and Python look for it there.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL);
        let find = |name: &CStr| {
            Some(libc::dlsym(Some(library).filter(|it| !it.is_null())?, name.as_ptr()))
                .filter(|it| !it.is_null())
        };
        match find(c"rankscope_attach_v1").and_then(|attach| Some((attach, find(c"rankscope_attached_v1")?)))
        {
            Some((attach, attached)) => Ok(BackEnd {
                attach: std::mem::transmute::<*mut c_void, unsafe extern "C" fn(usize) -> *const c_char>(
                    attach,
                ),
                attached: std::mem::transmute::<*mut c_void, extern "C" fn() -> usize>(attached),
            }),
            None => {
                Err(format!("{}. Install rankscope again", CStr::from_ptr(libc::dlerror()).to_string_lossy()))
            }
        }
    }
}

/// In the folder above this library's, or else on the library path.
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
