//! The wording of places in the program: sampled functions with their lines, and call sites with their callers.

use rankscope_model::function_kind::file_name;
use rankscope_model::functions::{Functions, Place};
use rankscope_model::symbols::SymbolId;

use crate::findings::AnalysisContext;

/// Formats a place as `solve (cg.c:42)`, or as `solve` if its line is not known.
pub fn place(functions: &Functions, place: &Place) -> String {
    let line = place.line.as_ref().map(|(file, line)| format!(" ({}:{line})", file_name(file)));
    functions.get(place.function).short_name() + &line.unwrap_or_default()
}

/// Describes a call site, as in `MPI_Send in exchange (halo.c:42)`. A site in a library that wraps MPI is described
/// by the program's function that calls it most. Returns `None` if `id` is not a call site.
pub fn call_site(context: &AnalysisContext<'_>, id: SymbolId) -> Option<String> {
    let (run, site) = (context.run, context.run.symbols.call_site(id)?);
    let Some(caller) = context.callers().above_layer(run.symbols.functions(), id) else {
        return run.call_site(id);
    };
    let layer = match site.address.module.contains("/mpi4py/") {
        true => "mpi4py".into(),
        false => site.address.describe(run.sources.get(&site.address)),
    };
    Some(format!("{} in {}, through {layer}", site.function, place(run.symbols.functions(), caller)))
}
