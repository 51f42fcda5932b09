//! Finds the `librankscope` that fits a program's MPI.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail};
use clap::ValueEnum;

/// A family of MPIs with one binary interface.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Mpi {
    Openmpi,
    /// Also the MPIs that share its binary interface
    Mpich,
}

impl Mpi {
    pub const ALL: [Self; 2] = [Self::Openmpi, Self::Mpich];

    pub fn name(self) -> &'static str {
        match self {
            Self::Openmpi => "Open MPI",
            Self::Mpich => "MPICH",
        }
    }

    /// The MPI that the loader would give `program`, however indirectly. A script has none.
    pub fn of_program(program: &Path) -> Option<Self> {
        let listing =
            Command::new("ldd").arg(program).env_remove("LD_PRELOAD").stdin(Stdio::null()).output().ok()?;
        String::from_utf8_lossy(&listing.stdout)
            .lines()
            .find_map(|line| Self::of_soname(line.split_whitespace().next()?))
    }

    fn of_soname(soname: &str) -> Option<Self> {
        let (name, version) = soname.split_once(".so.")?;
        match (name, version) {
            ("libmpi", "20" | "40" | "80") => Some(Self::Openmpi),
            ("libmpich", _) => Some(Self::Mpich),
            (_, "12") if name.starts_with("libmpi") => Some(Self::Mpich),
            _ => None,
        }
    }

    /// The MPI whose launcher started us. Slurm starts either.
    pub fn of_launcher() -> Option<Self> {
        let is_set = |name| std::env::var_os(name).is_some();
        if is_set("OMPI_COMM_WORLD_RANK") {
            return Some(Self::Openmpi);
        }
        (is_set("MPI_LOCALRANKID") || is_set("PALS_RANKID")).then_some(Self::Mpich)
    }

    /// Its library, beside this command or on the library path.
    pub fn library(self) -> Option<PathBuf> {
        let file = match self {
            Self::Openmpi => "librankscope-openmpi.so",
            Self::Mpich => "librankscope-mpich.so",
        };
        let installed =
            std::env::current_exe().ok().and_then(|command| Some(command.parent()?.parent()?.join("lib")));
        let path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let folders =
            installed.into_iter().chain(std::env::split_paths(&path).filter(|folder| folder.is_absolute()));
        folders.map(|folder| folder.join(file)).find(|library| library.is_file())
    }
}

pub const HOW_TO_GET: &str = "run `make install PREFIX=DIR MPICC=...` in rankscope's source, and use DIR/bin/rankscope \
                          or put DIR/lib on LD_LIBRARY_PATH";

pub fn find(chosen: Option<Mpi>, program: &Path) -> Result<PathBuf> {
    if let Some(mpi) = chosen.or_else(|| Mpi::of_program(program)).or_else(Mpi::of_launcher) {
        return mpi.library().ok_or_else(|| {
            anyhow::anyhow!("librankscope for {} is not installed; {HOW_TO_GET}", mpi.name())
        });
    }
    match &Mpi::ALL.into_iter().filter_map(Mpi::library).collect::<Vec<_>>()[..] {
        [] => bail!("librankscope is not installed; {HOW_TO_GET}"),
        [only] => Ok(only.clone()),
        _ => bail!("cannot tell which MPI {} uses; say --mpi openmpi or --mpi mpich", program.display()),
    }
}
