//! Writes a trace as an OTF2 archive, for Vampir and other tools. libotf2 does the writing, and is loaded only for that.
//!
//! `library` has its C interface. `events` writes what each thread did, and `definitions` the names and communicators that
//! those events refer to.

mod definitions;
mod events;
mod library;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rankscope_store::run::Run;
use rankscope_store::traces::TraceView;

use self::definitions::Definitions;
use self::library::Archive;

/// The archive's name, as Score-P gives it. Its files are `traces.otf2`, `traces.def` and the folder `traces`.
const NAME: &str = "traces";

/// Writes the archive into `folder`, which must not have one yet.
pub(crate) fn export(run: &Run, view: &TraceView, folder: &Path) -> Result<()> {
    let library = library::load()?;
    let is_taken = ["", ".otf2", ".def"].iter().any(|ending| folder.join(format!("{NAME}{ending}")).exists());
    ensure!(!is_taken, "{} has an OTF2 archive already; remove it, or name another folder", folder.display());
    let write = || {
        std::fs::create_dir_all(folder)?;
        let (archive, mut definitions) =
            (Archive::create(&library, folder, NAME)?, Definitions::new(run, view));
        let counts = events::write(&archive, run, view, &mut definitions)?;
        definitions.write(&archive, &counts)?;
        archive.close()
    };
    write().with_context(|| format!("cannot write {}", folder.display()))
}
