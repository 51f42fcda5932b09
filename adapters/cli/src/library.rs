//! Finds rankscope's installed libraries.

use std::path::PathBuf;

use clap::ValueEnum;
use rankscope_os::mpi_library::Abi;

/// The values of `--mpi`.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Mpi {
    Openmpi,
    /// Also the MPIs that share its binary interface
    Mpich,
}

impl From<Mpi> for Abi {
    fn from(mpi: Mpi) -> Self {
        match mpi {
            Mpi::Openmpi => Self::OpenMpi,
            Mpi::Mpich => Self::Mpich,
        }
    }
}

pub const PRELOAD: &str = "rankscope/librankscope-preload.so";

pub const HOW_TO_GET: &str = "run `make install PREFIX=DIR MPICC=...` in rankscope's source, and use DIR/bin/rankscope \
                          or put DIR/lib on LD_LIBRARY_PATH";

/// A file of the `lib` folder beside this command's, or of a folder on the library path.
pub fn find(file: &str) -> Option<PathBuf> {
    let installed =
        std::env::current_exe().ok().and_then(|command| Some(command.parent()?.parent()?.join("lib")));
    let path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let folders =
        installed.into_iter().chain(std::env::split_paths(&path).filter(|folder| folder.is_absolute()));
    folders.map(|folder| folder.join(file)).find(|library| library.is_file())
}
