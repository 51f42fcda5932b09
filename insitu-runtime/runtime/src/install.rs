use std::path::PathBuf;

use rankscope_log::OrLog;
use rankscope_recorder::code_address::locate;

/// The folder of the program or library that holds this code. This does not take the loader's lock, which the
/// application holds for as long as it calls MPI from a library's constructor.
pub fn own_folder() -> Option<PathBuf> {
    let file = locate(own_folder as *const () as usize).module;
    Some(
        std::fs::canonicalize(file).or_log("find the file that holds rankscope's code")?.parent()?.to_owned(),
    )
}

/// The `rankscope` command: the one installed with this code, else the one on the `PATH`.
pub(crate) fn command() -> PathBuf {
    let candidates = own_folder().map(|folder| [folder.join("../bin/rankscope"), folder.join("rankscope")]);
    candidates.into_iter().flatten().find(|path| path.is_file()).unwrap_or_else(|| "rankscope".into())
}
