//! Says where a run's steps come from, and warns of a bad choice.

use rankscope_model::steps::{StepOn, StepSource};
use rankscope_model::text::count;
use rankscope_store::Overcount;
use rankscope_store::run::Run;

/// Says how the steps were found, unless the program has given them or there are none.
pub fn step_source(run: &Run) -> Option<String> {
    (run.step_source()? == StepSource::Inferred).then(|| {
        let steps = count(run.max_progress() as usize, "step");
        format!(
            "The {steps} were inferred from the order of the MPI calls; --step-on chooses others, or none."
        )
    })
}

/// Warns if the function that `step-on` names ends no steps, or several in each turn of the main loop.
pub fn step_warning(run: &Run) -> Option<String> {
    if let (Some(StepOn::Function(name)), None) = (&run.step_on, run.step_source()) {
        if run.ranks.values().map(|rank| rank.recorded_steps().0.count).max() == Some(1) {
            return Some(format!(
                "--step-on cannot divide this run, because it has recorded exactly one step; record it again with \
                 --step-on {name}, and without the step hook or with --frameworks none"
            ));
        }
        return Some(format!(
            "--step-on found no repeated calls to “{name}”, and none made directly by that function, so the run is shown \
             without steps; `rankscope report` lists the call sites"
        ));
    }
    let Overcount { name, steps, turns, better } = run.overcount.as_ref()?;
    let better = Vec::from_iter(
        ["auto"].into_iter().chain(better.iter().map(String::as_str)).map(|it| format!("--step-on {it}")),
    );
    Some(format!(
        "--step-on {name} gives {steps} steps, but the main loop has {turns} turns, so single steps are not judged; read the \
         recording with {}",
        better.join(" or ")
    ))
}
