//! The top line for a slice without findings.

use rankscope_model::text;
use rankscope_model::time_category::TimeCategory;

use super::AnalysisContext;
use crate::efficiency::Efficiency;

pub fn summary(AnalysisContext { run, slice, breakdown, efficiency, .. }: &AnalysisContext<'_>) -> String {
    let Some(efficiency) = efficiency else {
        return "Nothing has arrived yet; data moves when rank 0 enters or leaves MPI, or ends a step."
            .into();
    };
    let Some((function, _)) =
        breakdown.means.iter().find(|(piece, _)| matches!(piece, TimeCategory::Function(_)))
    else {
        return "No time was spent in MPI.".into();
    };
    let balance = match run.ranks.len().saturating_sub(slice.ranks.len()) {
        0 if efficiency.load_balance >= Efficiency::ACCEPTABLE => "No rank stands out; ".into(),
        0 => String::new(),
        absent => format!("Leaving out {} without data here, ", text::count(absent, "rank")),
    };
    format!(
        "{balance}MPI takes {} of the time, led by {}.",
        text::percent(1.0 - efficiency.parallel),
        function.name(&run.symbols, true)
    )
}
