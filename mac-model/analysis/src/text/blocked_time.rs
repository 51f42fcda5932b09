//! The wording of the findings `io` and `idle`.

use rankscope_model::file_io::FileStats;
use rankscope_model::function_kind::file_name;
use rankscope_model::functions::FunctionId;
use rankscope_model::symbols::SymbolId;
use rankscope_model::text::{bytes, count, duration, percent};
use rankscope_store::run::Run;

use super::phrases::{Sentences, join, rank_list};

/// Returns a clause such as `Rank 0 spends 81% of the time`, with `verb` in its plural form.
fn share_clause(ranks: &[u32], verb: &str, ns: u64, elapsed_ns: u64) -> String {
    let (ending, bound) = if ranks.len() == 1 { ("s", "") } else { ("", "up to ") };
    format!(
        "{} {verb}{ending} {bound}{} of the time",
        rank_list(ranks),
        percent(ns as f64 / elapsed_ns.max(1) as f64)
    )
}

/// `times_ns` are the first rank's time in I/O calls, its time in formatting, and its elapsed time.
pub(super) fn io(
    run: &Run,
    ranks: &[u32],
    times_ns: [u64; 3],
    file: Option<(SymbolId, FileStats)>,
    functions: &[FunctionId],
    saving: &str,
) -> Sentences {
    let [io_ns, formatting_ns, elapsed_ns] = times_ns;
    let names =
        Vec::from_iter(functions.iter().take(2).map(|&id| run.symbols.functions().get(id).short_name()));
    let inside = if names.is_empty() { String::new() } else { format!(", in {}", join(&names, " and ")) };
    let file = file.map(|(id, stats)| (run.symbols.name(id), stats));
    let name = file.as_ref().map_or("files", |(path, _)| file_name(path));
    let is_input = file.as_ref().is_some_and(|(_, stats)| stats.read_bytes > stats.written_bytes);
    let (doing, remedy) = match (formatting_ns > io_ns, is_input) {
        (true, true) => ("parsing", "Reading a binary format"),
        (true, false) => ("formatting", "Writing less often, or in a binary format,"),
        (false, true) => ("reading", "Reading it once, or from faster storage,"),
        (false, false) => ("writing", "Writing less often, in parallel, or beside the steps"),
    };
    let mut evidence = vec![format!("Rank {} spends {} in I/O calls.", ranks[0], duration(io_ns as f64))];
    evidence.extend((formatting_ns > 0).then(|| {
        format!(
            "By its samples, it spends about {} in formatting, parsing and compressing.",
            duration(formatting_ns as f64)
        )
    }));
    evidence.extend(file.as_ref().map(|(path, stats)| {
        let [read, written] = [stats.read_bytes, stats.written_bytes].map(|it| bytes(it as f64));
        let (calls, time) = (count(stats.calls as usize, "call"), duration(stats.time_ns as f64));
        format!("{path}: {written} written and {read} read, in {calls} that took {time}.")
    }));
    Sentences {
        message: format!(
            "{} {doing} {name}{inside}.",
            share_clause(ranks, "spend", io_ns.saturating_add(formatting_ns), elapsed_ns)
        ),
        detail: format!("{remedy} would save up to {saving} of the time."),
        evidence,
    }
}

/// `inside` is the clause that names the function.
pub(super) fn idle(ranks: &[u32], idle_ns: u64, elapsed_ns: u64, inside: &str, saving: &str) -> Sentences {
    Sentences {
        message: format!("{} outside MPI{inside}.", share_clause(ranks, "sleep", idle_ns, elapsed_ns)),
        detail: format!(
            "Giving {} work, or shorter sleeps, would save up to {saving} of the time.",
            if ranks.len() == 1 { "it" } else { "them" }
        ),
        evidence: vec![format!(
            "Rank {} sleeps for {} of {}, while none of its other threads or child processes works.",
            ranks[0],
            duration(idle_ns as f64),
            duration(elapsed_ns as f64)
        )],
    }
}
