//! The one-sentence summary that heads the report and the dashboard when no performance problem was found.

use rankscope_model::text::{count, percent};
use rankscope_model::time_category::TimeCategory;

use crate::efficiency::Efficiency;
use crate::findings::AnalysisContext;

/// Says in one sentence how much of the time MPI takes, and which function takes most.
pub fn summary(AnalysisContext { run, slice, breakdown, efficiency, .. }: &AnalysisContext<'_>) -> String {
    let Some(efficiency) = efficiency else {
        return "Nothing has arrived yet; data moves when rank 0 enters or leaves MPI, or ends a step."
            .into();
    };
    let Some((function, _)) =
        breakdown.means.iter().find(|(category, _)| matches!(category, TimeCategory::Function(_)))
    else {
        return "No time was spent in MPI.".into();
    };
    let balance = match run.ranks.len().saturating_sub(slice.ranks.len()) {
        0 if efficiency.load_balance >= Efficiency::ACCEPTABLE => "No rank stands out; ".into(),
        0 => String::new(),
        absent => format!("Leaving out {} without data here, ", count(absent, "rank")),
    };
    format!(
        "{balance}MPI takes {} of the time, led by {}.",
        percent(1.0 - efficiency.parallel),
        function.name(&run.symbols, true)
    )
}
