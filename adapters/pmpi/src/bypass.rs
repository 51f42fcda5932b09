//! Finds the MPI calls that go round the wrappers, from what the loaded objects import.

use std::ffi::{CStr, CString};

use rankscope_os::elf::{Object, Symbol};
use rankscope_os::mpi_library::{is_mpi_name, mpi_imports};
use rankscope_runtime::mpi_events;
use wildmatch::WildMatch;

use crate::clues;
use crate::entry::{Entry, is_fortran_name};
use crate::interpose::{self, Part};

const MOST_NAMED: usize = 3;

/// Gives the job one warning for each way in which calls miss us.
pub fn warn(objects: &[Object<'_>], library: &Object<'_>) {
    let parts = interpose::parts(objects, library);
    if let Some(late) = interpose::install(&parts).first() {
        mpi_events::warn("late library", || {
            format!(
                "the MPI calls of {} were not counted, because it was loaded without rankscope noticing. Link the \
                 program to it, or put it in LD_PRELOAD",
                late.name()
            )
        });
    }
    let is_the_programs = |(object, part): &&(Object<'_>, Part)| {
        [Part::Caller, Part::OwnWrappers].contains(part) && !is_part_of_mpi(object)
    };
    for (object, part) in parts.iter().filter(is_the_programs) {
        let warn_of = |cause, names: Vec<&CStr>, explanation| {
            if !names.is_empty() {
                clues::note_inexact_counts();
                mpi_events::warn(cause, || {
                    format!("calls of {} in {} are not counted, {explanation}", list(names), object.name())
                });
            }
        };
        let imports = || mpi_imports(object);

        let is_profiling_name =
            |name: &&CStr| Entry::named(name).is_none() && Entry::behind_profiling_name(name).is_some();
        if *part == Part::Caller && !object.has_rankscope() {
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
        let providers = parts.iter().filter(|(_, part)| [Part::Library, Part::FortranBinding].contains(part));
        let direct = object.references().filter(|reference| {
            Entry::named(reference.symbol.name).is_some()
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

/// Open MPI's components and the bindings for C++ and Java call the profiling names.
fn is_part_of_mpi(object: &Object<'_>) -> bool {
    ["libmpi", "mca_", "libmca_"].iter().any(|start| object.name().starts_with(start))
}

/// Whether it is a function of the MPI library that is neither wrapped nor listed in `unwrapped.txt`. A weak
/// import says little, as mpi4py has one for every function there is.
fn is_unknown(symbol: &Symbol<'_>, library: &Object<'_>) -> bool {
    let Some((prefix, function)) = symbol.name.to_str().ok().and_then(|name| name.split_once('_')) else {
        return false;
    };
    let function = function.trim_end_matches('_').to_lowercase();
    let function = function.split("_f08").next().unwrap_or_default();
    let (first, rest) = function.split_at_checked(1).unwrap_or_default();
    let stem = first.to_uppercase() + rest;
    let c_name = CString::new(format!("P{}_{stem}", prefix.to_uppercase())).unwrap_or_default();
    let is_probe =
        symbol.is_weak() && (is_fortran_name(&symbol.name.to_string_lossy()) || !stem.ends_with("_c"));
    !is_probe
        && is_mpi_name(&c_name)
        && library.lookup(&c_name).is_some()
        && Entry::named(symbol.name).is_none()
        && !is_excused(stem.trim_end_matches("_c"))
}

fn is_excused(function: &str) -> bool {
    let rows = include_str!("../unwrapped.txt").lines().filter(|row| !row.starts_with('#'));
    let mut patterns =
        rows.filter_map(|row| row.split_once(':')).flat_map(|(_, names)| names.split_whitespace());
    patterns.any(|pattern| WildMatch::new(pattern).matches(function))
}

fn list(mut names: Vec<&CStr>) -> String {
    names.sort();
    names.dedup();
    let named: Vec<_> = names.iter().take(MOST_NAMED).map(|name| name.to_string_lossy()).collect();
    match names.len() - named.len() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}
