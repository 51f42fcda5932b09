//! Several runs on one command line.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rankscope_analysis::compare::{MAX_RUNS, Profile};

use crate::arguments::Source;
use crate::recording::Recording;

pub struct Named {
    /// The path as it was given.
    pub path: PathBuf,
    /// The same without the folders that all paths start with.
    pub name: String,
    pub source: Source,
}

/// The `first`, and the others with its flags.
pub fn named(first: &Source, others: &[PathBuf]) -> Result<Vec<Named>> {
    let paths: Vec<&PathBuf> = [&first.folder].into_iter().chain(others).collect();
    ensure!(paths.len() <= MAX_RUNS, "{} runs were given, and the limit is {MAX_RUNS}", paths.len());
    let is_shared = |folder: &&Path| paths.iter().all(|path| path.starts_with(folder) && path != folder);
    let shared = first.folder.ancestors().find(is_shared).unwrap_or(Path::new(""));
    let named = |&path: &&PathBuf| {
        let source = Source { folder: path.clone(), ..first.clone() };
        let name: PathBuf = path.strip_prefix(shared).unwrap_or(path).components().collect();
        Named { path: path.clone(), name: name.display().to_string(), source }
    };
    Ok(paths.iter().map(named).collect())
}

impl Named {
    /// Says which run an error is of, unless the error does.
    pub fn load(&self, load: fn(&Source) -> Result<Recording>) -> Result<Recording> {
        load(&self.source).map_err(|error| match error.is::<rankscope_format::Error>() {
            true => error,
            false => error.context(self.path.display().to_string()),
        })
    }

    pub fn profile(&self, load: fn(&Source) -> Result<Recording>) -> Result<(Profile, Recording)> {
        let recording = self.load(load)?;
        let profile = Profile::new(self.name.clone(), &recording.run, &recording.slice);
        Ok((profile.with_context(|| self.path.display().to_string())?, recording))
    }
}
