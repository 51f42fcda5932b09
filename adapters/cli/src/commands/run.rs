//! `rankscope run`: becomes the program, with the library preloaded that follows its MPI.

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result, anyhow, bail};
use clap::{Args, ValueHint};
use rankscope_config::frameworks::{Framework, KOKKOS_VARIABLE, OLD_KOKKOS_VARIABLE};
use rankscope_os::executable::why_unrecorded;
use rankscope_os::launcher;
use rankscope_os::launcher::warn_for_job;
use rankscope_os::run_variable::{self, Launch};

use crate::library::{self, Mpi};
use crate::option_flags::OptionFlags;

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub options: OptionFlags<true>,
    /// The ABI of an MPI that rankscope cannot identify. It never changes which MPI the program gets
    #[arg(long, ignore_case = true)]
    pub mpi: Option<Mpi>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
}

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

pub fn run(RunArgs { options: flags, mpi, command: words }: &RunArgs) -> Result<Infallible> {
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
        ("RANKSCOPE_CONFIG", options.explicit.get("config").map(Path::new)),
    ] {
        if let Some(path) = path {
            command.env(variable, std::path::absolute(path)?);
        }
    }
    // Even a disabled rank loads the library if it can: it must tell the others, who may not have been
    // given the variable.
    let warning = match library::find(library::PRELOAD) {
        Some(library) => {
            let launch = Launch {
                has_rank: launcher::mpi_rank().is_some(),
                is_disabled: options.disable,
                assumed_abi: mpi.map(Into::into),
            };
            command.env(run_variable::NAME, launch.to_value());
            let wants = |framework| !options.disable && options.frameworks.contains(&framework);
            let perfstubs =
                wants(Framework::PerfStubs).then(|| library.with_file_name("librankscope-perfstubs.so"));
            let libraries = Vec::from_iter(perfstubs.as_deref().into_iter().chain([&*library]));
            let refusal = preload(&mut command, &libraries).err();
            if wants(Framework::Kokkos) && refusal.is_none() {
                offer_to_kokkos(&mut command, &library);
            }
            refusal.or_else(|| launcher::speaks().then(|| why_unrecorded(&program, true))?)
        }
        None if options.disable => None,
        None => bail!("librankscope is not installed; {}", library::HOW_TO_GET),
    };
    warning.filter(|_| !options.disable).inspect(|warning| warn_for_job(warning));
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

/// The libraries are in one folder, which holds nothing that the program could be looking for. The error is the
/// text of a warning.
fn preload(command: &mut Command, libraries: &[&Path]) -> Result<(), String> {
    let mut prepend = |variable: &str, entries: Vec<&OsStr>| {
        let before = std::env::var_os(variable).filter(|before| !before.is_empty());
        let entries: Vec<OsString> = entries.into_iter().map(OsStr::to_owned).chain(before).collect();
        command.env(variable, entries.join(OsStr::new(":")));
    };
    let folder = libraries[0].parent().unwrap_or(Path::new(""));
    let has = |byte| folder.as_os_str().as_encoded_bytes().contains(&byte);
    // The loader splits LD_PRELOAD at colons and spaces, and its search path at colons and semicolons.
    if has(b':') || (has(b' ') && has(b';')) {
        return Err(format!(
            "nothing is recorded, because the loader cannot preload from {}. Install rankscope under a path with no \
             colon or semicolon",
            folder.display()
        ));
    } else if has(b' ') {
        prepend("LD_LIBRARY_PATH", vec![folder.as_os_str()]);
        prepend("LD_PRELOAD", libraries.iter().filter_map(|library| library.file_name()).collect());
    } else {
        prepend("LD_PRELOAD", libraries.iter().map(|library| library.as_os_str()).collect());
    }
    // AddressSanitizer ends a program whose first library is not its own, in case that one defines `malloc`.
    prepend("ASAN_OPTIONS", vec![OsStr::new("verify_asan_link_order=0")]);
    Ok(())
}
