//! Formats a model's prediction as text, and as a config file that filters tasks, which are named, timed regions of the program.

use rankscope_analysis::scaling::{Count, MeasuredRun, PartPrediction, Predicted, Prediction};
use rankscope_analysis::text::relative;
use rankscope_analysis::text::scaling::{figure, interval, law};
use rankscope_config::overhead::exclude_file_text;
use rankscope_model::text::{count, duration, percent, printable};

use crate::table::{Table, table};

/// The tables of times and of each count show this many parts at most. The JSON has all.
const MAX_PARTS: usize = 12;
const MAX_COUNTED_PARTS: usize = 4;
/// The table of times ends with the last part that may take this share of the run.
const NOTABLE_SHARE: f64 = 0.001;

/// Formats the prediction, its parts with their laws, and the runs.
pub fn text(prediction: &Prediction<'_>) -> String {
    let lines = [prediction.headline()].into_iter().chain(sentences(prediction));
    let summary = Vec::from_iter(lines.map(|line| printable(&line))).join("\n");
    let is_notable = |part: &&PartPrediction<'_>| {
        part.time.is_some_and(|it| it.estimate.high >= NOTABLE_SHARE * prediction.elapsed_ns.value)
    };
    let shown = prediction
        .parts
        .iter()
        .take(MAX_PARTS)
        .rposition(|part| is_notable(&part))
        .map_or(1, |last| last + 1);
    let tables = tables(prediction, shown, MAX_COUNTED_PARTS).into_iter().map(|table| table.to_string());
    Vec::from_iter([summary].into_iter().chain(tables)).join("\n\n")
}

/// Returns the sentences that follow the headline.
pub(super) fn sentences(prediction: &Prediction<'_>) -> Vec<String> {
    let basis = format!("The laws come from {}.", prediction.model.basis());
    let all = [
        Some(prediction.dominance_sentence()),
        prediction.groups_sentence(),
        prediction.what_if_sentence(),
        Some(basis),
    ];
    all.into_iter().flatten().collect()
}

/// Returns the table of times, with at most `max_parts` rows, a table for each count, and the table of runs.
pub(super) fn tables(prediction: &Prediction<'_>, max_parts: usize, max_counted_parts: usize) -> Vec<Table> {
    let counts = Count::ALL.map(|count| count_table(prediction, count, max_counted_parts));
    [time_table(prediction, max_parts)]
        .into_iter()
        .chain(counts)
        .chain([run_table(prediction)])
        .flatten()
        .collect()
}

/// Returns a part's name, its law, its predicted value and the interval.
fn cells(
    prediction: &Prediction<'_>,
    part: &PartPrediction<'_>,
    Predicted { fit, estimate }: Predicted<'_>,
    unit: &str,
) -> Vec<String> {
    let law = law(fit, &prediction.model.parameters.names, unit);
    vec![part.part.label(), law, figure(estimate.value, unit), interval(estimate, unit)]
}

fn time_table(prediction: &Prediction<'_>, max_parts: usize) -> Option<Table> {
    let row = |part: &PartPrediction<'_>| {
        let change = relative(prediction.elapsed_ns.value, part.if_twice_as_fast.value);
        Some(
            [
                cells(prediction, part, part.time?, "ns"),
                vec![part.share.map_or(String::new(), percent), change],
            ]
            .concat(),
        )
    };
    let header = ["Time on the busiest ranks", "Law", "Predicted", "95% interval", "Share", "If 2× as fast"];
    let rows = Vec::from_iter(prediction.parts.iter().filter_map(row));
    let note = rows.iter().take(max_parts).any(|row| row[4].is_empty());
    let note =
        note.then(|| "A part without a share lies inside other parts, or runs beside slower ones.".into());
    Some(Table { note, ..table("Times", &header, rows, max_parts)? })
}

fn count_table(prediction: &Prediction<'_>, count: Count, max_parts: usize) -> Option<Table> {
    let ((name, unit), all) = (count.name_and_unit(), prediction.counts[count as usize]);
    let mut parts =
        Vec::from_iter(prediction.parts.iter().filter_map(|part| Some((part, part.counts[count as usize]?))));
    parts.sort_by(|a, b| b.1.estimate.value.total_cmp(&a.1.estimate.value));
    let sum = (all.value > 0.0)
        .then(|| vec!["all of MPI".into(), String::new(), figure(all.value, unit), interval(all, unit)]);
    let rows = sum.into_iter().chain(parts.into_iter().map(|(part, own)| cells(prediction, part, own, unit)));
    let title = format!("All ranks' {name}");
    table(&title, &[&title, "Law", "Predicted", "95% interval"], rows.collect(), max_parts.saturating_add(1))
}

fn run_table(prediction: &Prediction<'_>) -> Option<Table> {
    let (model, parameters) = (prediction.model, &prediction.model.parameters);
    let row = |(run, &point): (&MeasuredRun, _)| {
        let fitted_ns = model.elapsed_ns(point);
        vec![
            run.name.clone(),
            parameters.describe(point),
            duration(run.elapsed_ns),
            duration(fitted_ns),
            relative(run.elapsed_ns, fitted_ns),
        ]
    };
    table(
        "Runs",
        &["Run", "At", "Measured", "Model", "Error"],
        model.runs.iter().zip(&parameters.points).map(row).collect(),
        usize::MAX,
    )
}

/// Returns the config file that `rankscope model --filter` prints, or `None` if the runs have no tasks.
///
/// It excludes the tasks that will not matter, and those that the runs excluded already. A task that no run had is kept.
pub fn task_filter(prediction: &Prediction<'_>) -> Option<String> {
    let (model, names) = (prediction.model, prediction.task_names());
    let already_excluded = Vec::from_iter(model.runs.iter().map(|run| &*run.excluded_tasks)).join("\n");
    let excluded = Vec::from_iter(names.iter().filter(|(_, matters)| !**matters).map(|(name, _)| *name));
    let (target, kept) =
        (model.parameters.describe(model.parameters.target), count(names.len() - excluded.len(), "other"));
    let comment = printable(&format!(
        "Tasks that will take under 1% of a run at {target}, and do not communicate. That leaves {kept}."
    ));
    (!names.is_empty()).then(|| exclude_file_text(&comment, &already_excluded, excluded))
}
