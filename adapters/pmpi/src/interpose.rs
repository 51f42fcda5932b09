//! Puts the wrappers between the program and its MPI library.
//!
//! We export no MPI symbol, since that would also catch calls to serial stubs, and answer probes for functions that
//! the MPI lacks. Instead the loader resolves every name as it does without us, and the definitions that it can
//! arrive at are pointed at the wrappers, as are the references that it has bound to them already.

use std::collections::HashMap;

use rankscope_os::elf::{Object, Symbol};
use rankscope_os::mpi_library::{identity, is_mpi_name, mpi_imports};

use crate::arguments::Binding;
use crate::entry::Entry;
use crate::spec::Family;

/// What an object has to do with the MPI library.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    /// The MPI library itself.
    Library,
    /// One of MPI's Fortran libraries.
    FortranBinding,
    /// A library that wraps MPI's functions and calls only their profiling names. Our wrappers go in front of
    /// it, so that call sites are the program's, and the tool's own messages are not counted.
    Tool,
    /// Any other code that wraps MPI functions itself. It can call those wrappers without the loader, so ours go
    /// behind them, in place of the profiling names.
    OwnWrappers,
    /// It only calls MPI.
    Caller,
}

/// The MPI `library` and the objects that use it, in the loader's order. Stubs import nothing of MPI, so they are
/// left out.
pub fn parts<'a>(objects: &[Object<'a>], library: &Object<'a>) -> Vec<(Object<'a>, Part)> {
    let other_mpis: Vec<_> = objects.iter().filter(|it| *it != library && identity(it).is_some()).collect();
    let uses_another = |object: &Object<'_>| {
        let needs = |mpi: &Object<'_>| object.needed().any(|name| Some(name) == mpi.soname());
        other_mpis.iter().any(|mpi| *mpi == object || needs(mpi)) && !needs(library)
    };
    let part = |object: &Object<'a>| {
        if object == library {
            return Some(Part::Library);
        } else if mpi_imports(object).next().is_none() || uses_another(object) || is_back_end(object) {
            return None;
        }
        let is_binding = [c"pmpi_init_", c"pmpi_init", c"PMPI_INIT", c"pmpi_init_f08_", c"pmpir_init_f08_"]
            .iter()
            .any(|name| object.lookup(name).is_some());
        let calls_plain_names =
            mpi_imports(object).any(|it| it.name.to_bytes().starts_with(b"MPI") && it.is_function());
        Some(match wrapped_definitions(object).next() {
            None => Part::Caller,
            Some(_) if object.is_program() => Part::OwnWrappers,
            // Intel's layer for programs with 8-byte integers, whose arguments our wrappers would misread.
            Some(_) if object.name().starts_with("libmpi_ilp64") => Part::OwnWrappers,
            Some(_) if is_binding => Part::FortranBinding,
            Some(_) if calls_plain_names || object.binds_to_itself() => Part::OwnWrappers,
            Some(_) => Part::Tool,
        })
    };
    objects.iter().filter_map(|object| Some((*object, part(object)?))).collect()
}

pub fn is_back_end(object: &Object<'_>) -> bool {
    object.lookup(c"rankscope_attach_v1").is_some()
}

fn wrapped_definitions<'a>(
    object: &Object<'a>,
) -> impl Iterator<Item = (Symbol<'a>, &'static Entry)> + use<'a> {
    let functions =
        object.symbols().filter(|it| is_mpi_name(it.name) && it.is_function() && it.address().is_some());
    functions.filter_map(|symbol| Some((symbol, Entry::named(symbol.name)?)))
}

/// Routes all calls to the wrappers. It changes nothing if no object is new. Returns the objects that had
/// references bound to MPI itself.
pub fn install<'a>(parts: &[(Object<'a>, Part)]) -> Vec<Object<'a>> {
    // For each wrapper, the spellings of its function in the first object that it can stand in front of.
    let mut definitions: HashMap<usize, (&Entry, Vec<Symbol<'_>>)> = HashMap::new();
    for (object, part) in parts.iter().filter(|(_, part)| ![Part::OwnWrappers, Part::Caller].contains(part)) {
        for (symbol, entry) in wrapped_definitions(object) {
            if *part != Part::FortranBinding || entry.wrapper.binding != Binding::C {
                let (_, spellings) = definitions.entry(entry.address()).or_insert((entry, Vec::new()));
                if spellings.first().is_none_or(|first| first.object == *object) {
                    spellings.push(symbol);
                }
            }
        }
    }
    definitions.values().for_each(|(entry, spellings)| redirect(entry, spellings));

    let mut rebound = Vec::new();
    for &(object, part) in parts {
        let is_wrapped = |(entry, spellings): &(&Entry, Vec<Symbol<'_>>)| {
            spellings[0].object == object && entry.wrapper.spec.family != Family::StartUp
        };
        // A tool that comes after MPI in the loader's order is reached only from within its own scope.
        let is_before_wrappers =
            part == Part::OwnWrappers || (part == Part::Tool && !definitions.values().any(is_wrapped));
        for reference in object.references().filter(|reference| is_mpi_name(reference.symbol.name)) {
            let name = reference.symbol.name;
            let entry = match Entry::named(name) {
                Some(entry) => Some(entry).filter(|entry| entry.wrapper.next() == reference.target()),
                None if is_before_wrappers && !object.has_rankscope() => Entry::behind_profiling_name(name),
                None => None,
            };
            let is_due = |entry: &&Entry| {
                definitions.contains_key(&entry.address()) && reference.target() != entry.address()
            };
            // SAFETY: the wrapper takes the arguments of the function of this name, and passes them on to it.
            if entry.filter(is_due).is_some_and(|entry| unsafe { reference.bind(entry.address()) })
                && rebound.last() != Some(&object)
            {
                rebound.push(object);
            }
        }
    }
    rebound
}

/// `spellings` are the definitions of the entry's function in one object.
fn redirect(entry: &Entry, spellings: &[Symbol<'_>]) {
    if spellings.iter().all(|symbol| symbol.address() != Some(entry.address())) {
        // A definition that leads out of its object has been redirected by another copy of rankscope.
        let mut untouched =
            spellings.iter().filter_map(|it| it.address().filter(|&at| it.object.contains(at)));
        let Some(function) = untouched.next() else { return };
        entry.wrapper.set_next(function);
    }
    for symbol in spellings.iter().filter(|symbol| symbol.address() == Some(entry.wrapper.next())) {
        // SAFETY: the wrapper passes its arguments on to this very function, and its library is never unloaded.
        unsafe { symbol.redirect(entry.address()) };
    }
}

/// Undoes [`install`], so that calls go straight to MPI again.
pub fn remove(parts: &[(Object<'_>, Part)]) {
    for (object, _) in parts {
        for (symbol, entry) in
            wrapped_definitions(object).filter(|(it, entry)| it.address() == Some(entry.address()))
        {
            // SAFETY: this is the address that the definition had.
            unsafe { symbol.redirect(entry.wrapper.next()) };
        }
        for reference in object.references() {
            let name = reference.symbol.name;
            let entry = Entry::named(name).or_else(|| Entry::behind_profiling_name(name));
            if let Some(entry) = entry.filter(|entry| entry.address() == reference.target()) {
                // SAFETY: this is the function that the wrapper would have called.
                unsafe { reference.bind(entry.wrapper.next()) };
            }
        }
    }
}
