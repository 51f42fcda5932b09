//! Names and loads the runs of a subcommand that takes several, which are `compare`, `model` and `export`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rankscope_analysis::compare::{MAX_RUNS, Profile};
use rankscope_model::frame::Axis;

use crate::recording::Recording;
use crate::source::Source;

/// One run of the command line, not yet loaded.
pub(crate) struct NamedRun {
    /// The run's path without the leading folders that all the runs share. Tables and pictures show this name.
    pub name: String,
    source: Source,
}

/// Returns `first` and then the `others`, which take their flags, such as `--steps`, from `first`.
pub(crate) fn name_runs(first: &Source, others: &[PathBuf]) -> Result<Vec<NamedRun>> {
    let paths: Vec<&PathBuf> = [&first.folder].into_iter().chain(others).collect();
    ensure!(paths.len() <= MAX_RUNS, "{} runs were given, and the limit is {MAX_RUNS}", paths.len());
    let contains_all = |folder: &&Path| paths.iter().all(|path| path.starts_with(folder) && path != folder);
    let shared_folder = first.folder.ancestors().find(contains_all).unwrap_or(Path::new(""));
    let name_run = |&path: &&PathBuf| {
        let name: PathBuf = path.strip_prefix(shared_folder).unwrap_or(path).components().collect();
        NamedRun {
            name: name.display().to_string(),
            source: Source { folder: path.clone(), ..first.clone() },
        }
    };
    Ok(paths.iter().map(name_run).collect())
}

impl NamedRun {
    /// Returns the path as the user gave it.
    pub(crate) fn path(&self) -> &Path {
        &self.source.folder
    }

    /// Loads the run with `load`, and adds its path to an error. Errors of the file format name the file already.
    pub(crate) fn load(&self, load: fn(&Source) -> Result<Recording>) -> Result<Recording> {
        load(&self.source).map_err(|error| match error.is::<rankscope_format::Error>() {
            true => error,
            false => error.context(self.path().display().to_string()),
        })
    }

    /// Works as [`Self::load`] does, but refuses `--steps` for a run without steps, whose ticks would not match another run's.
    pub(crate) fn load_range(&self, load: fn(&Source) -> Result<Recording>) -> Result<Recording> {
        let recording = self.load(load)?;
        let (path, has_steps) = (self.path().display(), recording.run.axis() == Axis::Step);
        ensure!(
            has_steps || self.source.steps.is_none(),
            "{path}: it has no steps of its own to choose from"
        );
        Ok(recording)
    }

    /// Loads the run with `load`, and computes its profile: the time of each task (a timed part of the
    /// program) and MPI function, by which runs are compared.
    pub(crate) fn profile(&self, load: fn(&Source) -> Result<Recording>) -> Result<(Profile, Recording)> {
        let recording = self.load_range(load)?;
        let profile = Profile::new(self.name.clone(), &recording.run, &recording.slice);
        Ok((profile.with_context(|| self.path().display().to_string())?, recording))
    }
}
