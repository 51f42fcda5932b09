//! `rankscope doctor`: checks what rankscope needs on this machine, and prints the fix for whatever is missing.
//!
//! `rankscope run` loads the *preload library* into a program. That library then loads a *back end*, the
//! library that does the recording. There is one for each binary interface of MPI.

use std::ffi::{CStr, c_char};
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use rankscope_model::text::printable;
use rankscope_os::mpi_library::Abi;

use crate::library::{self, HOW_TO_INSTALL};

struct MissingDependency {
    problem: String,
    fix: &'static str,
}

/// The outcome of one check: a description of what was found, or what is missing.
type Check = Result<String, MissingDependency>;

fn missing(problem: impl ToString, fix: &'static str) -> MissingDependency {
    MissingDependency { problem: problem.to_string(), fix }
}

pub(crate) fn doctor() -> Result<()> {
    let mut checks = vec![("launcher".to_owned(), find_launchers())];
    let preload = library::find(library::PRELOAD).map(|path| path.display().to_string());
    checks.push((
        "preload library".into(),
        preload.ok_or(missing("not installed; `rankscope run` needs it", HOW_TO_INSTALL)),
    ));
    // Only a back end can read the topology.
    let mut topology = Err(missing(
        "unknown, because none of rankscope's libraries for an MPI could be loaded",
        "install one of them, as the lines above describe",
    ));
    for mpi in Abi::ALL {
        let described = library::find(&mpi.back_end_file())
            .ok_or(missing("not installed; needed only to record programs that use this MPI", HOW_TO_INSTALL))
            .and_then(|path| {
                let text = query_back_end(&path).map_err(|error| missing(error, HOW_TO_INSTALL))?;
                let (version, node) = text.split_once('\n').unwrap_or((&text, ""));
                topology = match node.strip_prefix("error: ") {
                    Some(problem) => {
                        Err(missing(problem, "check hwloc with `lstopo`, and unset any HWLOC_* variable"))
                    }
                    None => Ok(node.to_owned()),
                };
                Ok(format!("{}, built using {version}", path.display()))
            });
        checks.push((format!("{} library", mpi.name().trim_start_matches("the ")), described));
    }
    checks.push(("topology".into(), topology));
    let (for_images, adapters) = rankscope_viewer::describe_graphics();
    checks.push(("images".into(), Ok(format!("drawn by {for_images}"))));
    let adapters = if adapters.is_empty() {
        "no graphics adapter; the CPU draws windows and images".into()
    } else {
        adapters.join("; ")
    };
    checks.push(("graphics".into(), Ok(adapters)));
    let display_fix = "runs save PNGs instead; for a window, use `ssh -X`, or `rankscope view` on a desktop";
    checks.push((
        "display".into(),
        rankscope_viewer::display_name().map_err(|error| missing(error, display_fix)),
    ));

    let mut out = std::io::stdout().lock();
    for (subject, check) in checks {
        match check {
            Ok(found) => writeln!(out, "ok       {subject:<17} {}", printable(&found))?,
            Err(MissingDependency { problem, fix }) => {
                writeln!(out, "missing  {subject:<17} {}\n{:27}fix: {fix}", printable(&problem), "")?
            }
        }
    }
    Ok(())
}

fn find_launchers() -> Check {
    // It is normal for some of the three to be absent.
    let found = ["mpirun", "mpiexec", "srun"].into_iter().filter_map(|name| which::which(name).ok());
    let found: Vec<_> = found.map(|path| path.display().to_string()).collect();
    if found.is_empty() {
        return Err(missing(
            "no mpirun, mpiexec or srun on the PATH",
            "load your MPI's module, or install openmpi-bin or mpich",
        ));
    }
    Ok(found.join(", "))
}

/// Loads a back end, and returns its text: the MPI that it was built with on the first line, and then this node's
/// topology or `error: ` and a problem. The command cannot read the topology itself, as it links no hwloc.
fn query_back_end(library: &Path) -> Result<String, libloading::Error> {
    // SAFETY: the file is one of rankscope's installed back ends, whose initialisers are safe to run in any process.
    // Each defines this function with this signature, and it returns a C string that is never freed.
    unsafe {
        let library = libloading::Library::new(library)?;
        let query_back_end =
            library.get::<unsafe extern "C" fn() -> *const c_char>(b"rankscope_describe_v1")?;
        Ok(CStr::from_ptr(query_back_end()).to_string_lossy().into_owned())
    }
}
