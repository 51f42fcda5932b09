//! JSON Lines for Extra-P, which fits a law of growth to each part's time over several runs.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::{Context, Result, ensure};
use rankscope_analysis::compare::{Comparison, Figure, ProfileEntry};
use rankscope_model::text::printable;
use serde_json::json;

use crate::report::inert;
use crate::runs::Named;

const RANKS: &str = "ranks";
/// Extra-P models no more.
const MOST_PARAMETERS: usize = 4;

/// A run's facts that are numbers.
type Point = BTreeMap<String, f64>;

pub fn write(runs: &[Named], wanted: &[String], out: &mut impl Write) -> Result<()> {
    let (mut profiles, mut points) = (Vec::new(), Vec::new());
    for named in runs {
        let (profile, recording) = named.profile(super::load)?;
        let number = |text: &str| text.trim().parse::<f64>().ok().filter(|number| number.is_finite());
        let facts = recording
            .run
            .annotations
            .metadata
            .values()
            .filter_map(|it| Some((it.key.clone(), number(&it.value)?)));
        points.push(facts.chain([(RANKS.into(), profile.ranks.into())]).collect());
        profiles.push(profile);
    }
    let parameters = parameters(&points, wanted)?;
    let place = |(point, named): (&Point, &Named)| {
        let value = |name: &String| {
            let lacks = || format!("{} has no metadata '{name}' that is a number", named.path.display());
            Ok((name.clone(), *point.get(name).with_context(lacks)?))
        };
        parameters.iter().map(value).collect::<Result<Point>>()
    };
    let places = points.iter().zip(runs).map(place).collect::<Result<Vec<_>>>()?;
    let comparison = Comparison::new(profiles.remove(0), profiles)?;

    // Extra-P wants every call path at every point, and takes runs at one point as repetitions.
    let counts = Figure::ALL.iter().filter(|&&figure| figure != Figure::Time);
    let counts: Vec<_> =
        counts.filter(|it| comparison.runs.iter().all(|run| it.value_of(run).is_some())).collect();
    for (run, params) in comparison.runs.iter().zip(&places) {
        let mut line = |part: &ProfileEntry, metric: &str, value: f64| {
            let callpath = call_path(part, comparison.has_steps());
            let line = json!({ "params": params, "callpath": callpath, "metric": metric, "value": value });
            writeln!(out, "{}", inert(&line.to_string()))
        };
        for part in &comparison.parts {
            line(part, "time", run.mean(part) / 1e9)?;
            line(part, "max_time", run.peak(part).1 / 1e9)?;
        }
        for figure in &counts {
            line(&ProfileEntry::ALL, &figure.to_string(), figure.value_of(run).unwrap_or(0.0))?;
        }
    }
    Ok(())
}

fn parameters(points: &[Point], wanted: &[String]) -> Result<BTreeSet<String>> {
    let varies = |name: &&String| {
        let values: Option<Vec<_>> = points.iter().map(|point| point.get(*name)).collect();
        values.is_some_and(|values| values.iter().any(|value| *value != values[0]))
    };
    let names: BTreeSet<String> = match wanted {
        [] => points[0].keys().filter(varies).cloned().collect(),
        _ => wanted.iter().map(|name| name.trim().into()).collect(),
    };
    ensure!(
        !names.is_empty(),
        "Extra-P needs runs that differ in their ranks, or in a number that the metadata hook was given"
    );
    ensure!(
        names.len() <= MOST_PARAMETERS,
        "Extra-P takes at most {MOST_PARAMETERS} parameters; pick from {} with --parameters",
        Vec::from_iter(names).join(", ")
    );
    Ok(names)
}

/// Extra-P parts the levels at each arrow, so a name must have none.
fn call_path(part: &ProfileEntry, has_steps: bool) -> String {
    let mut names: Vec<_> =
        part.lineage().map(|it| printable(&it.label(has_steps)).replace("->", "→")).collect();
    names.reverse();
    names.join("->")
}
