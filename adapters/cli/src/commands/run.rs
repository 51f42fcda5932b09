//! `rankscope run`: replaces this process with the user's program, with rankscope's *preload library* in
//! `LD_PRELOAD`.
//!
//! The launcher starts this once for each rank. The options are passed on as `RANKSCOPE_*` variables. The
//! preload library finds out which MPI the program loads, and then loads the *back end* for that MPI, a
//! second library that does the recording.

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail};
use clap::{Args, ValueEnum, ValueHint};
use rankscope_config::frameworks::{
    Framework, KOKKOS_VARIABLE, NVTX_VARIABLE, OLD_KOKKOS_VARIABLE, other_nvtx_tool,
};
use rankscope_os::executable::why_unrecorded;
use rankscope_os::launcher;
use rankscope_os::launcher::warn_for_job;
use rankscope_os::mpi_library::Abi;
use rankscope_os::run_variable::{self, RunSettings};

use crate::option_flags::OptionFlags;
use crate::{library, sigpipe};

const EXAMPLES: &str = "\
Examples:
  mpirun -n 4 rankscope run -- ./simulation input.txt
  srun rankscope run -o out --display headless -- ./simulation input.txt";

#[derive(Args)]
#[command(before_help = EXAMPLES)]
pub(crate) struct RunArgs {
    #[command(flatten)]
    options: OptionFlags<true>,
    /// The binary interface to assume if rankscope cannot identify the program's MPI. This never changes
    /// which MPI the program loads
    #[arg(long, ignore_case = true)]
    mpi: Option<Mpi>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// The values of `--mpi`.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Mpi {
    /// Open MPI
    Openmpi,
    /// MPICH, and the MPIs that share its binary interface
    Mpich,
    /// Any MPI's build for the MPI-5 standard ABI
    Abi,
}

impl From<Mpi> for Abi {
    fn from(mpi: Mpi) -> Self {
        match mpi {
            Mpi::Openmpi => Self::OpenMpi,
            Mpi::Mpich => Self::Mpich,
            Mpi::Abi => Self::Standard,
        }
    }
}

/// Returns only if the program cannot be started.
pub(crate) fn run(RunArgs { options: flags, mpi, command: words }: &RunArgs) -> Result<Infallible> {
    let (options, problems) = flags.resolve();
    if let Some(problem) = problems.first().filter(|_| !options.disable) {
        bail!("{problem}");
    }
    // The program is looked for on the PATH and then in the current folder, as launchers do.
    let program = which::which(&words[0]).or_else(|_| which::which(Path::new(".").join(&words[0])));
    let program =
        program.map_err(|_| anyhow!("{}: no such program, or it is not executable", words[0].display()))?;

    let mut command = Command::new(&program);
    // `flags.0` holds each given flag as the name and the value of its variable.
    command.arg0(&words[0]).args(&words[1..]).envs(flags.0.iter().cloned());
    // Paths are made absolute, because the program may change its working folder before MPI_Init.
    for (variable, path) in [
        ("RANKSCOPE_OUTPUT", Some(&*options.output)),
        ("RANKSCOPE_TOPOLOGY", options.topology.as_deref()),
        ("RANKSCOPE_CONFIG", options.explicit.get("config").map(Path::new)),
    ] {
        if let Some(path) = path {
            command.env(variable, std::path::absolute(path)?);
        }
    }
    // Even a disabled rank preloads the library if it can. Launchers do not pass every variable to every node, so
    // the ranks must agree in MPI_Init on whether they are disabled.
    let warning = match library::find(library::PRELOAD) {
        Some(library) => {
            let launch = RunSettings {
                has_rank: launcher::mpi_rank().is_some(),
                is_disabled: options.disable,
                assumed_abi: mpi.map(Into::into),
            };
            command.env(run_variable::NAME, launch.to_value());
            let wants = |framework| !options.disable && options.frameworks.contains(&framework);
            let perfstubs =
                wants(Framework::PerfStubs).then(|| library.with_file_name("librankscope-perfstubs.so"));
            let libraries = Vec::from_iter(perfstubs.as_deref().into_iter().chain([&*library]));
            let preload_error = preload(&mut command, &libraries).err();
            if wants(Framework::Kokkos) && preload_error.is_none() {
                set_kokkos_tool(&mut command, &library);
            }
            if wants(Framework::Nvtx) && preload_error.is_none() && other_nvtx_tool().is_none() {
                command.env(NVTX_VARIABLE, &library);
            }
            // One rank checks whether the program is of a kind that cannot be recorded, such as a static one.
            preload_error.or_else(|| launcher::is_first_rank().then(|| why_unrecorded(&program, true))?)
        }
        None if options.disable => None,
        None => bail!("librankscope is not installed; {}", library::HOW_TO_INSTALL),
    };
    warning.filter(|_| !options.disable).inspect(|warning| warn_for_job(warning));
    sigpipe::restore_at_exec(&mut command);
    Err(command.exec()).with_context(|| format!("cannot run {}", program.display()))
}

/// Names `library` as the Kokkos tool, unless the user has named one. Kokkos loads only one tool.
fn set_kokkos_tool(command: &mut Command, library: &Path) {
    if [KOKKOS_VARIABLE, OLD_KOKKOS_VARIABLE].iter().all(|variable| std::env::var_os(variable).is_none()) {
        command.env(KOKKOS_VARIABLE, library);
    }
}

/// Puts `libraries` at the front of the program's `LD_PRELOAD`. The error is the text of a warning.
///
/// All of them are in one folder. That folder holds nothing else that the program could be looking for, so it is
/// harmless on `LD_LIBRARY_PATH`, where it must go if its path has a space.
fn preload(command: &mut Command, libraries: &[&Path]) -> Result<(), String> {
    let mut prepend = |variable: &str, entries: Vec<&OsStr>| {
        let before = std::env::var_os(variable).filter(|before| !before.is_empty());
        let entries: Vec<OsString> = entries.into_iter().map(OsStr::to_owned).chain(before).collect();
        command.env(variable, entries.join(OsStr::new(":")));
    };
    let folder = libraries[0].parent().unwrap_or(Path::new(""));
    let folder_has = |byte| folder.as_os_str().as_encoded_bytes().contains(&byte);
    // The loader splits LD_PRELOAD at colons and spaces, and its search path at colons and semicolons.
    if folder_has(b':') || (folder_has(b' ') && folder_has(b';')) {
        return Err(format!(
            "nothing is recorded, because the loader cannot preload from {}. Install rankscope under a path with no \
             colon or semicolon",
            folder.display()
        ));
    } else if folder_has(b' ') {
        prepend("LD_LIBRARY_PATH", vec![folder.as_os_str()]);
        prepend("LD_PRELOAD", libraries.iter().filter_map(|library| library.file_name()).collect());
    } else {
        prepend("LD_PRELOAD", libraries.iter().map(|library| library.as_os_str()).collect());
    }
    // AddressSanitizer ends a program whose first library is not its own, in case that one defines `malloc`.
    prepend("ASAN_OPTIONS", vec![OsStr::new("verify_asan_link_order=0")]);
    Ok(())
}
