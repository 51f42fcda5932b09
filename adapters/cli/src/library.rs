//! Finds rankscope's installed libraries, for `run` and `doctor`.
//!
//! There is one library to preload, and one *back end*, a library that does the recording, for each MPI
//! binary interface: Open MPI's, MPICH's and that of the MPI-5 standard.

use std::path::PathBuf;

use rankscope_log::OrLog;

/// The path of the library that `run` preloads, relative to a `lib` folder.
pub(crate) const PRELOAD: &str = "rankscope/librankscope-preload.so";

/// The advice to give when a library is missing.
pub(crate) const HOW_TO_INSTALL: &str = "run `make install PREFIX=DIR MPICC=...` in rankscope's source, and use \
    DIR/bin/rankscope or put DIR/lib on LD_LIBRARY_PATH. Install a wheel without pip's --target, which drops the libraries";

/// Looks for `file` in the `lib` folder beside this command's `bin` folder, and then in the absolute folders of
/// `LD_LIBRARY_PATH`.
pub(crate) fn find(file: &str) -> Option<PathBuf> {
    let installed = std::env::current_exe()
        .or_log("find this command's own path")
        .and_then(|command| Some(command.parent()?.parent()?.join("lib")));
    let path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let folders =
        installed.into_iter().chain(std::env::split_paths(&path).filter(|folder| folder.is_absolute()));
    folders.map(|folder| folder.join(file)).find(|library| library.is_file())
}
