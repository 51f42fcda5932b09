//! The one-sentence summary that heads the report and the dashboard when no performance problem was found.

use rankscope_model::function_kind::FunctionKind;
use rankscope_model::samples::Activity;
use rankscope_model::table::{Table, total};
use rankscope_model::text::{count, percent};
use rankscope_model::time_category::TimeCategory;

use crate::efficiency::Efficiency;
use crate::findings::AnalysisContext;
use crate::sampled::MIN_SAMPLES;

/// Says in one sentence how much of the time MPI takes, which MPI function takes most, and which of the program's.
pub fn summary(context: &AnalysisContext<'_>) -> String {
    let AnalysisContext { run, slice, breakdown, efficiency, .. } = context;
    let (Some(efficiency), Some(outside_mpi)) = (efficiency, Efficiency::outside_mpi(slice)) else {
        return "Nothing has arrived yet.".into();
    };
    let computing = costliest_function(context)
        .map(|(name, share)| format!("{name} takes about {} of the computation", percent(share)));
    let Some((function, _)) =
        breakdown.means.iter().find(|(category, _)| matches!(category, TimeCategory::Function(_)))
    else {
        return format!(
            "No time was spent in MPI{}.",
            computing.map_or(String::new(), |clause| format!("; {clause}"))
        );
    };
    let balance = match run.ranks.len().saturating_sub(slice.ranks.len()) {
        0 if efficiency.load_balance >= Efficiency::ACCEPTABLE => "No rank stands out; ".into(),
        0 => String::new(),
        absent => format!("Leaving out {} without data here, ", count(absent, "rank")),
    };
    let mpi = percent(1.0 - outside_mpi.parallel);
    match computing {
        Some(computing) => format!("{balance}{computing}, and MPI {mpi} of the time."),
        None => {
            format!("{balance}MPI takes {mpi} of the time, led by {}.", function.name(&run.symbols, true))
        }
    }
}

/// Returns the name of the function that owns the most sampled compute time, and its share of that time.
fn costliest_function(context: &AnalysisContext<'_>) -> Option<(String, f64)> {
    let functions = context.run.symbols.functions();
    let computing = context.stacks().iter().filter(|(key, _)| key.activity == Activity::Compute);
    let owned: Table<_, _> = computing.map(|(key, &sampled)| (key.owner(functions), sampled)).collect();
    let (&id, sampled) = owned.iter().max_by_key(|(_, sampled)| sampled.time_ns)?;
    let function = functions.get(id);
    (sampled.count >= MIN_SAMPLES && function.kind != FunctionKind::Placeholder).then(|| {
        (function.short_name(), sampled.time_ns as f64 / total(owned.values()).time_ns.max(1) as f64)
    })
}
