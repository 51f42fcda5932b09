//! The text report's lines on what rankscope cost the run, and the config file that makes the next run cheaper.
//!
//! A task is a named region that the program times through hooks. When timing a short, frequent task would
//! exceed the *overhead budget*, the share of the time that rankscope may take, the recorder only counts its
//! calls from then on. Such a task is called untimed. A *slice* is each rank's data, summed over a range of
//! steps.

use rankscope_analysis::overhead;
use rankscope_model::symbols::Symbol;
use rankscope_model::text::duration;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

const MAX_LISTED_TASKS: usize = 8;

/// Returns a line on rankscope's share of the time, and then a list of the untimed tasks, most called first.
pub(super) fn lines(run: &Run, slice: &Slice) -> Vec<String> {
    let share = overhead::share(&run.symbols, slice);
    let background = overhead::Background::measure(&run.symbols, slice).map_or(String::new(), |background| {
        let [renderer, writer] = [background.renderer_ns, background.writer_ns].map(|ns| duration(ns as f64));
        format!(", including {renderer} of CPU time for the renderer and {writer} for the writer")
    });
    let mut lines =
        Vec::from_iter(share.map(|share| format!("rankscope's own cost: {:.2}%{background}", 100.0 * share)));
    let mut untimed = Vec::from_iter(overhead::untimed_tasks(&run.symbols, slice));
    untimed.sort_by_key(|&(_, calls)| std::cmp::Reverse(calls));
    if !untimed.is_empty() {
        lines.push(
            "The overhead budget stopped timing these tasks; --filter leaves them out of the next run:"
                .into(),
        );
        let named = untimed.iter().take(MAX_LISTED_TASKS);
        lines.extend(
            named.map(|&(task, calls)| format!("  {}: {calls} calls untimed", run.symbols.name(task))),
        );
        lines.extend(
            (untimed.len() > MAX_LISTED_TASKS)
                .then(|| format!("  and {} more", untimed.len() - MAX_LISTED_TASKS)),
        );
    }
    lines
}

/// Returns the config file that `rankscope report --filter` prints.
///
/// It excludes the tasks that the overhead budget stopped timing, and those that this run excluded already.
pub fn task_filter(run: &Run, slice: &Slice) -> String {
    let already_excluded =
        run.launch.options.iter().find(|(name, _)| name == "exclude").map_or("", |(_, value)| value);
    let untimed = overhead::untimed_tasks(&run.symbols, slice);
    let names = untimed.keys().filter_map(|&task| match run.symbols.get(task) {
        Symbol::Task { name, .. } => Some(name.as_str()),
        _ => None,
    });
    rankscope_config::overhead::exclude_file_text(
        "Tasks that are too small to time.",
        already_excluded,
        names,
    )
}
