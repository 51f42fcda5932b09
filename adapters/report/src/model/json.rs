//! Formats a model's prediction as JSON. `docs/scaling.md` describes the fields.

use std::path::Path;

use rankscope_analysis::scaling::{
    Count, Estimate, Factor, Fit, MeasuredRun, PartPrediction, Point, Predicted, Prediction, Term,
};
use rankscope_analysis::text::scaling::law;
use serde_json::{Map, Value, json};

use crate::json::JsonLayout;

/// A figure's base unit in the model, and that unit's size in the JSON's.
type Unit = (&'static str, f64);
const TIME: Unit = ("ns", 1e-9);

/// Returns the fields `NAME` and `NAME_interval`, which for a time end in `_s`.
fn estimate_fields(name: &str, estimate: Estimate, unit: Unit) -> [(String, Value); 2] {
    let (Estimate { value, low, high }, suffix) =
        (estimate.scaled(unit.1), if unit == TIME { "_s" } else { "" });
    [(format!("{name}{suffix}"), value.into()), (format!("{name}_interval{suffix}"), json!([low, high]))]
}

fn law_json(fit: &Fit, names: &[String], unit: Unit) -> Value {
    let term = |term: &Term| {
        let by_name =
            |of: fn(&Factor) -> Value| Map::from_iter(names.iter().cloned().zip(term.factors.iter().map(of)));
        json!({ "coefficient": term.coefficient * unit.1, "powers": by_name(|it| it.power().into()), "logs": by_name(|it| it.logs.into()) })
    };
    json!({
        "text": law(fit, names, unit.0),
        "terms": Vec::from_iter(fit.law().terms().iter().map(term)),
        "turns": fit.turns.as_ref().map(|turns| law_json(turns, names, ("", 1.0))),
    })
}

fn part_json(part: &PartPrediction<'_>, names: &[String]) -> Value {
    let counts = Count::ALL
        .map(Count::name_and_unit)
        .into_iter()
        .zip(part.counts)
        .map(|((name, unit), own)| (name, (unit, 1.0), own));
    let mut fields = Map::from_iter(estimate_fields("if_twice_as_fast", part.if_twice_as_fast, TIME));
    let mut laws = Map::new();
    for (name, unit, own) in [("time", TIME, part.time)].into_iter().chain(counts) {
        fields.extend(estimate_fields(name, own.map_or(Estimate::default(), |it| it.estimate), unit));
        laws.insert(name.into(), own.map(|Predicted { fit, .. }| law_json(fit, names, unit)).into());
    }
    let own = [
        ("kind", json!(part.part.kind)),
        ("name", part.part.name().into()),
        ("share", part.share.into()),
        ("laws", laws.into()),
    ];
    fields.extend(own.map(|(name, value)| (name.into(), value)));
    fields.into()
}

/// Formats the prediction. `paths` are those of the runs, and `warnings` are all that were printed.
pub fn json(prediction: &Prediction<'_>, paths: &[&Path], warnings: &[String]) -> serde_json::Result<String> {
    let (model, dominance) = (prediction.model, prediction.dominance);
    let (parameters, names) = (&model.parameters, &model.parameters.names);
    let point_json = |point: Point| Map::from_iter(names.iter().cloned().zip(point.map(Value::from)));
    let mut whole = Map::from_iter(estimate_fields("elapsed", prediction.elapsed_ns, TIME));
    for (count, estimate) in Count::ALL.into_iter().zip(prediction.counts) {
        whole.extend(estimate_fields(count.name_and_unit().0, estimate, ("", 1.0)));
    }
    whole.insert("at".into(), point_json(parameters.target).into());
    let run = |((run, path), &point): ((&MeasuredRun, &&Path), &Point)| {
        let [elapsed_s, model_s] = [run.elapsed_ns, model.elapsed_ns(point)].map(|ns| ns / 1e9);
        json!({ "path": path.to_string_lossy(), "at": point_json(point), "ranks": run.ranks, "elapsed_s": elapsed_s, "model_s": model_s })
    };
    let with = |name: &str, value: Value, fields: [(String, Value); 2]| {
        Map::from_iter(fields.into_iter().chain([(name.into(), value)]))
    };
    let change = |(size, part): (f64, usize)| json!({ "size": size, "name": model.parts[part].name() });
    let document = json!({
        "message": prediction.headline(),
        "parameters": names,
        "prediction": whole,
        "dominant": {
            "kind": model.parts[dominance.part].kind,
            "name": model.parts[dominance.part].name(),
            "share": prediction.share_of(dominance.part),
            "parameter": names[parameters.axis],
            "since": dominance.since.map(change),
            "until": dominance.until.map(change),
        },
        "groups": Vec::from_iter(prediction.groups.iter().map(|&(rank, ns)| with("rank", rank.into(), estimate_fields("compute", ns, TIME)))),
        "what_if": prediction.what_if.as_ref().map(|it| {
            let speed_ups = Map::from_iter(it.speed_ups.iter().map(|(name, factor)| (name.clone(), (*factor).into())));
            with("speed_ups", speed_ups.into(), estimate_fields("elapsed", it.elapsed_ns, TIME))
        }),
        "parts": Vec::from_iter(prediction.parts.iter().map(|part| part_json(part, names))),
        "runs": Vec::from_iter(model.runs.iter().zip(paths).zip(&parameters.points).map(run)),
        "warnings": warnings,
    });
    crate::json::to_string(&document, JsonLayout::Indented)
}
