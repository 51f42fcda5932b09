//! Finds the files that were installed along with this code.

use std::path::PathBuf;

use rankscope_log::OrLog;
use rankscope_recorder::code_address::locate;

/// Returns the folder of the program or library that holds this code. It does not take the dynamic loader's lock,
/// which the application holds for as long as it calls MPI from a library's constructor.
pub fn own_folder() -> Option<PathBuf> {
    let file = locate(own_folder as *const () as usize).module;
    Some(
        std::fs::canonicalize(file).or_log("find the file that holds rankscope's code")?.parent()?.to_owned(),
    )
}

/// Returns the `rankscope` command that is installed with this code, or else its bare name, for the `PATH`.
pub(crate) fn command() -> PathBuf {
    let candidates = own_folder().map(|folder| [folder.join("../bin/rankscope"), folder.join("rankscope")]);
    candidates.into_iter().flatten().find(|path| path.is_file()).unwrap_or_else(|| "rankscope".into())
}
