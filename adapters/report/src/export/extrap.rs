//! Exports several runs as JSON Lines for Extra-P, which fits a scaling law to the time of each call path.
//!
//! Extra-P's parameters are the numbers that differ between the runs: the number of ranks, or numeric
//! metadata that the program gave to the metadata hook. Its call paths are the entries of a run's profile:
//! the whole step, its compute and MPI time, and each task (a timed part of the program) and MPI function.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;

use rankscope_analysis::compare::{Comparison, Figure, Profile, ProfileEntry};
use rankscope_analysis::scaling::numbers_of;
use rankscope_model::text::printable;
use rankscope_store::run::Run;
use serde_json::json;

use super::error::{Result, refuse};
use crate::json::JsonLayout;

/// The most parameters that Extra-P can model.
const MAX_PARAMETERS: usize = 4;

/// The values of a run's parameters, by name. Extra-P calls this a measurement point.
type Point = BTreeMap<String, f64>;

/// What the export keeps of one run. It is small, so the run itself can be freed before the next is loaded.
pub struct ExtrapRun<'a> {
    path: &'a Path,
    profile: Profile,
    /// Every number that could serve as a parameter.
    candidates: Point,
}

impl<'a> ExtrapRun<'a> {
    /// Takes the numeric metadata from `run`, whose profile is `profile`. Errors name the run by `path`.
    pub fn new(path: &'a Path, run: &Run, profile: Profile) -> Self {
        Self { path, profile, candidates: numbers_of(run) }
    }

    /// Returns this run's value of each parameter.
    fn point(&self, parameters: &BTreeSet<String>) -> Result<Point> {
        let value = |name: &String| match self.candidates.get(name) {
            Some(&value) => Ok((name.clone(), value)),
            None => refuse(format!("{} has no metadata '{name}' that is a number", self.path.display())),
        };
        parameters.iter().map(value).collect()
    }
}

/// Writes one line for each run, call path and metric.
///
/// `wanted` names the parameters. If it is empty, they are the numbers that every run has and that vary.
///
/// # Panics
///
/// Panics if `runs` is empty.
pub fn extrap(runs: Vec<ExtrapRun<'_>>, wanted: &[String], out: &mut impl Write) -> Result<()> {
    let parameters = choose_parameters(&runs, wanted)?;
    let points = runs.iter().map(|run| run.point(&parameters)).collect::<Result<Vec<_>>>()?;
    let mut profiles: Vec<_> = runs.into_iter().map(|run| run.profile).collect();
    let comparison =
        Comparison::new(profiles.remove(0), profiles).or_else(|error| refuse(error.to_string()))?;

    // Extra-P wants every call path at every point, and takes runs at one point as repetitions.
    let counts = Figure::ALL.iter().filter(|&&figure| figure != Figure::Time);
    let counts: Vec<_> =
        counts.filter(|figure| comparison.runs.iter().all(|run| figure.value_of(run).is_some())).collect();
    for (run, point) in comparison.runs.iter().zip(&points) {
        let mut write_line = |entry: &ProfileEntry, metric: &str, value: f64| {
            let callpath = call_path(entry, comparison.has_steps());
            let line = json!({ "params": point, "callpath": callpath, "metric": metric, "value": value });
            writeln!(out, "{}", crate::json::to_string(&line, JsonLayout::OneLine)?)
        };
        for entry in &comparison.parts {
            write_line(entry, "time", run.mean(entry) / 1e9)?;
            // `peak` returns the rank with the longest time, and that time.
            write_line(entry, "max_time", run.peak(entry).1 / 1e9)?;
        }
        for figure in &counts {
            write_line(&ProfileEntry::ALL, &figure.to_string(), figure.value_of(run).unwrap_or(0.0))?;
        }
    }
    Ok(())
}

fn choose_parameters(runs: &[ExtrapRun<'_>], wanted: &[String]) -> Result<BTreeSet<String>> {
    let varies = |name: &&String| {
        let values: Option<Vec<_>> = runs.iter().map(|run| run.candidates.get(*name)).collect();
        values.is_some_and(|values| values.iter().any(|value| *value != values[0]))
    };
    let names: BTreeSet<String> = match wanted {
        [] => runs[0].candidates.keys().filter(varies).cloned().collect(),
        _ => wanted.iter().map(|name| name.trim().into()).collect(),
    };
    match names.len() {
        0 => refuse(
            "Extra-P needs runs that differ in their ranks, or in a number that the metadata hook was given",
        ),
        1..=MAX_PARAMETERS => Ok(names),
        _ => refuse(format!(
            "Extra-P takes at most {MAX_PARAMETERS} parameters; pick from {} with --parameters",
            Vec::from_iter(names).join(", ")
        )),
    }
}

/// Joins the labels of an entry's ancestors and its own with `->`, outermost first.
///
/// Extra-P splits a call path at each `->`, so one inside a name is replaced with `→`.
fn call_path(entry: &ProfileEntry, has_steps: bool) -> String {
    let mut names: Vec<_> =
        entry.lineage().map(|level| printable(&level.label(has_steps)).replace("->", "→")).collect();
    names.reverse();
    names.join("->")
}
