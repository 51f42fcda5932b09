//! `rankscope run`: becomes the program, with the recorder preloaded.

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow, bail};
use rankscope_model::frameworks::{Framework, KOKKOS_VARIABLE, OLD_KOKKOS_VARIABLE};

use crate::arguments::RunArguments;
use crate::library;

static SIGPIPE_WAS_IGNORED: AtomicBool = AtomicBool::new(false);

/// Rust ignores `SIGPIPE` before `main` and resets it at an exec, so what the launcher chose for the program
/// must be read before either.
#[cfg(target_os = "linux")]
#[used]
#[unsafe(link_section = ".init_array")]
static NOTE_SIGPIPE: extern "C" fn() = {
    extern "C" fn note() {
        // SAFETY: the disposition is put back at once, and no other thread exists.
        let before = unsafe {
            let before = libc::signal(libc::SIGPIPE, libc::SIG_IGN);
            libc::signal(libc::SIGPIPE, before);
            before
        };
        SIGPIPE_WAS_IGNORED.store(before == libc::SIG_IGN, Ordering::Relaxed);
    }
    note
};

pub fn run(RunArguments { options: flags, mpi, command: words }: &RunArguments) -> Result<Infallible> {
    let (options, problems) = flags.resolve();
    if let Some(problem) = problems.first().filter(|_| !options.disable) {
        bail!("{problem}");
    }
    // As launchers do, look in the current folder last.
    let program = which::which(&words[0]).or_else(|_| which::which(Path::new(".").join(&words[0])));
    let program =
        program.map_err(|_| anyhow!("{}: no such program, or it may not be run", words[0].display()))?;

    let mut command = Command::new(&program);
    command.arg0(&words[0]).args(&words[1..]).envs(flags.0.iter().cloned());
    // Paths are relative to where the job was launched, wherever the program goes before MPI_Init.
    for (variable, path) in [
        ("RANKSCOPE_OUTPUT", Some(&*options.output)),
        ("RANKSCOPE_TOPOLOGY", options.topology.as_deref()),
        ("RANKSCOPE_CONFIG", options.given.get("config").map(Path::new)),
    ] {
        if let Some(path) = path {
            command.env(variable, std::path::absolute(path)?);
        }
    }
    // Even a disabled rank loads the library if it can: it must tell the others, who may not have been
    // given the variable.
    match library::find(*mpi, &program) {
        Ok(library) => {
            let wants = |framework| !options.disable && options.frameworks.contains(&framework);
            // An older installation has none.
            let perfstubs = Some(library.with_file_name("librankscope-perfstubs.so"))
                .filter(|file| wants(Framework::PerfStubs) && file.is_file());
            preload(&mut command, &Vec::from_iter(perfstubs.as_deref().into_iter().chain([&*library])));
            if wants(Framework::Kokkos) {
                offer_to_kokkos(&mut command, &library);
            }
        }
        Err(_) if options.disable => {}
        Err(error) => return Err(error),
    }
    if SIGPIPE_WAS_IGNORED.load(Ordering::Relaxed) {
        // SAFETY: this only sets a disposition, just before the exec.
        unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGPIPE, libc::SIG_IGN))) };
    }
    Err(command.exec()).with_context(|| format!("cannot run {}", program.display()))
}

/// Kokkos takes one tool, and the user's comes first.
fn offer_to_kokkos(command: &mut Command, library: &Path) {
    if [KOKKOS_VARIABLE, OLD_KOKKOS_VARIABLE].iter().all(|variable| std::env::var_os(variable).is_none()) {
        command.env(KOKKOS_VARIABLE, library);
    }
}

/// The libraries are in one folder.
fn preload(command: &mut Command, libraries: &[&Path]) {
    let mut prepend = |variable: &str, entries: Vec<&OsStr>| {
        let before = std::env::var_os(variable).filter(|before| !before.is_empty());
        let entries: Vec<OsString> = entries.into_iter().map(OsStr::to_owned).chain(before).collect();
        command.env(variable, entries.join(OsStr::new(":")));
    };
    match libraries.first().and_then(|library| library.parent()) {
        // The loader splits LD_PRELOAD at spaces, but not its search path.
        Some(folder) if folder.as_os_str().as_encoded_bytes().contains(&b' ') => {
            prepend("LD_LIBRARY_PATH", vec![folder.as_os_str()]);
            prepend("LD_PRELOAD", libraries.iter().filter_map(|library| library.file_name()).collect());
        }
        _ => prepend("LD_PRELOAD", libraries.iter().map(|library| library.as_os_str()).collect()),
    }
}
