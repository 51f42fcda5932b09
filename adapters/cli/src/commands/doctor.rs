//! `rankscope doctor`: what is found on this machine, and the fix for what is not.

use std::ffi::{CStr, c_char};
use std::io::Write;
use std::path::Path;

use anyhow::Result;
use rankscope_model::text::printable;
use rankscope_os::mpi_library::Abi;

use crate::library::{self, HOW_TO_GET};

struct Lack {
    problem: String,
    fix: &'static str,
}

type Check = Result<String, Lack>;

fn lack(problem: impl ToString, fix: &'static str) -> Lack {
    Lack { problem: problem.to_string(), fix }
}

pub fn doctor() -> Result<()> {
    let mut checks = vec![("launcher".to_owned(), launchers())];
    let preload = library::find(library::PRELOAD).map(|path| path.display().to_string());
    checks.push(("preload library".into(), preload.ok_or(lack("not installed; `run` needs it", HOW_TO_GET))));
    let mut topology = Err(lack("unknown without a library that loads", "install one, as above"));
    for mpi in Abi::ALL {
        let described = library::find(&mpi.back_end_file())
            .ok_or(lack("not installed; needed only to record its programs", HOW_TO_GET))
            .and_then(|path| {
                let text = describe(&path).map_err(|error| lack(error, HOW_TO_GET))?;
                let (version, node) = text.split_once('\n').unwrap_or((&text, ""));
                topology = match node.strip_prefix("error: ") {
                    Some(problem) => {
                        Err(lack(problem, "check hwloc with `lstopo`, and unset any HWLOC_* variable"))
                    }
                    None => Ok(node.to_owned()),
                };
                Ok(format!("{}, built using {version}", path.display()))
            });
        checks.push((format!("{} library", mpi.name()), described));
    }
    checks.push(("topology".into(), topology));
    let (for_images, adapters) = rankscope_viewer::describe_graphics();
    checks.push(("images".into(), Ok(format!("drawn by {for_images}"))));
    let adapters = if adapters.is_empty() { "none; the CPU draws".into() } else { adapters.join("; ") };
    checks.push(("graphics".into(), Ok(adapters)));
    let display = "runs save PNGs instead; for a window, use `ssh -X`, or `rankscope view` on a desktop";
    checks.push(("display".into(), rankscope_viewer::display_name().map_err(|error| lack(error, display))));

    let mut out = std::io::stdout().lock();
    for (subject, check) in checks {
        match check {
            Ok(found) => writeln!(out, "ok       {subject:<17} {}", printable(&found))?,
            Err(Lack { problem, fix }) => {
                writeln!(out, "missing  {subject:<17} {}\n{:27}fix: {fix}", printable(&problem), "")?
            }
        }
    }
    Ok(())
}

fn launchers() -> Check {
    let found = ["mpirun", "mpiexec", "srun"].into_iter().filter_map(|name| which::which(name).ok());
    let found: Vec<_> = found.map(|path| path.display().to_string()).collect();
    if found.is_empty() {
        return Err(lack(
            "no mpirun, mpiexec or srun on the PATH",
            "load your MPI's module, or install openmpi-bin or mpich",
        ));
    }
    Ok(found.join(", "))
}

/// The command links no hwloc, so it asks the back end about the node.
fn describe(library: &Path) -> Result<String, libloading::Error> {
    // SAFETY: every librankscope has this function, which returns a C string that is never freed.
    unsafe {
        let library = libloading::Library::new(library)?;
        let describe = library.get::<unsafe extern "C" fn() -> *const c_char>(b"rankscope_describe_v1")?;
        Ok(CStr::from_ptr(describe()).to_string_lossy().into_owned())
    }
}
