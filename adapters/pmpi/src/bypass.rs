//! Warns of MPI calls that bypass the wrappers, and so are missing from the recording.
//!
//! Such calls are never seen when they are made. They are inferred from what each loaded object imports, and from
//! where its references are bound.
//!
//! An *object* is the program or one of its shared libraries.

use std::ffi::{CStr, CString};

use rankscope_os::elf::{Object, Symbol};
use rankscope_os::mpi_library::{is_mpi_name, mpi_imports};
use rankscope_runtime::mpi_events;
use wildmatch::WildMatch;

use crate::blocked_args;
use crate::entry_point::{EntryPoint, is_fortran_name};
use crate::interpose::ObjectKind;

const MAX_LISTED_NAMES: usize = 3;

/// Gives the job one warning for each way in which calls bypass the wrappers.
///
/// `objects` are the MPI `library` and its users. `late` is an object whose calls were not wrapped until now.
pub(crate) fn warn(objects: &[(Object<'_>, ObjectKind)], library: &Object<'_>, late: Option<&Object<'_>>) {
    if let Some(late) = late {
        mpi_events::warn("late library", || {
            format!(
                "the MPI calls of {} were not counted, because it was loaded without rankscope noticing. Link the \
                 program to it, or put it in LD_PRELOAD",
                late.name()
            )
        });
    }
    let is_application_code = |(object, kind): &&(Object<'_>, ObjectKind)| {
        [ObjectKind::Caller, ObjectKind::OwnWrappers].contains(kind) && !is_part_of_mpi(object)
    };
    for (object, kind) in objects.iter().filter(is_application_code) {
        let warn_of = |cause, names: Vec<&CStr>, explanation| {
            if !names.is_empty() {
                blocked_args::note_inexact_counts();
                mpi_events::warn(cause, || {
                    format!(
                        "calls of {} in {} are not counted, {explanation}",
                        list_names(names),
                        object.name()
                    )
                });
            }
        };
        let imports = || mpi_imports(object);

        let is_profiling_name = |name: &&CStr| {
            EntryPoint::find(name).is_none() && EntryPoint::find_by_profiling_name(name).is_some()
        };
        if *kind == ObjectKind::Caller && !object.has_rankscope() {
            warn_of(
                "profiling names",
                imports().map(|symbol| symbol.name).filter(is_profiling_name).collect(),
                "because those names bypass every tool. Call the names without the P, or export the wrappers that use them",
            );
        }
        warn_of(
            "unknown functions",
            imports().filter(|symbol| is_unknown(symbol, library)).map(|symbol| symbol.name).collect(),
            "because this rankscope has no wrapper for them. Their time counts as computation",
        );
        let providers = objects
            .iter()
            .filter(|(_, kind)| [ObjectKind::Library, ObjectKind::FortranBinding].contains(kind));
        let direct = object.references().filter(|reference| {
            EntryPoint::find(reference.symbol.name).is_some()
                && providers.clone().any(|(provider, _)| provider.contains(reference.target()))
        });
        warn_of(
            "direct calls",
            direct.map(|reference| reference.symbol.name).collect(),
            "because they are bound to another definition than the rest of the program's. Link all of the program to \
             the same MPI libraries and tools",
        );
    }
}

/// Returns whether the object belongs to the MPI installation. Open MPI's components, and the bindings for C++ and
/// Java, call the `PMPI_` names for good reasons.
fn is_part_of_mpi(object: &Object<'_>) -> bool {
    ["libmpi", "mca_", "libmca_"].iter().any(|start| object.name().starts_with(start))
}

/// Returns whether `symbol` imports a function of the MPI library that is neither wrapped nor in `unwrapped.txt`.
fn is_unknown(symbol: &Symbol<'_>, library: &Object<'_>) -> bool {
    let Some((prefix, function)) = symbol.name.to_str().ok().and_then(|name| name.split_once('_')) else {
        return false;
    };
    // Reduce any Fortran spelling to the C name without its prefix, such as `Send`.
    let function = function.trim_end_matches('_').to_lowercase();
    let function = function.split("_f08").next().unwrap_or_default();
    let (first, rest) = function.split_at_checked(1).unwrap_or_default();
    let stem = first.to_uppercase() + rest;
    let c_name = CString::new(format!("P{}_{stem}", prefix.to_uppercase())).unwrap_or_default();
    // A weak import does not show that the function is used: mpi4py has one for every function there is.
    let is_optional =
        symbol.is_weak() && (is_fortran_name(&symbol.name.to_string_lossy()) || !stem.ends_with("_c"));
    !is_optional
        && is_mpi_name(&c_name)
        && library.lookup(&c_name).is_some()
        && EntryPoint::find(symbol.name).is_none()
        && !is_listed_as_unwrapped(stem.trim_end_matches("_c"))
}

/// Returns whether `unwrapped.txt` has a pattern for `function`, which is a C name without `MPI_`.
fn is_listed_as_unwrapped(function: &str) -> bool {
    let rows = include_str!("../unwrapped.txt").lines().filter(|row| !row.starts_with('#'));
    let mut patterns =
        rows.filter_map(|row| row.split_once(':')).flat_map(|(_, names)| names.split_whitespace());
    patterns.any(|pattern| WildMatch::new(pattern).matches(function))
}

/// Lists the first few names for a warning, as in `a, b, c and 2 more`.
fn list_names(mut names: Vec<&CStr>) -> String {
    names.sort();
    names.dedup();
    let named: Vec<_> = names.iter().take(MAX_LISTED_NAMES).map(|name| name.to_string_lossy()).collect();
    match names.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
