//! Puts the wrappers between the program and its MPI library, by patching symbol tables and GOTs in memory.
//!
//! rankscope exports no MPI symbol. An exported one would also catch calls to serial stubs, and would make `dlsym`
//! find functions that the MPI lacks. Instead the loader resolves every name as it does without rankscope. The
//! definitions that it can find are then pointed at the wrappers, as are the references that it has already bound.
//! An *object* is the program or one of its shared libraries.

use std::collections::HashMap;

use rankscope_os::elf::{Object, Symbol};
use rankscope_os::mpi_library::{identity, is_mpi_name, mpi_imports};

use crate::arguments::Binding;
use crate::entry_point::EntryPoint;
use crate::spec::Family;

/// How a loaded object is related to the MPI library.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ObjectKind {
    /// The MPI library itself.
    Library,
    /// One of MPI's Fortran libraries.
    FortranBinding,
    /// A profiling tool: a library that wraps MPI's functions and calls only their `PMPI_` names. rankscope's
    /// wrappers go in front of it, so that call sites are the program's, and the tool's own messages are not
    /// counted.
    Tool,
    /// Any other code that wraps MPI functions itself. It can call its wrappers without the loader, so rankscope's
    /// wrappers go behind them, in place of the `PMPI_` names.
    OwnWrappers,
    /// Code that only calls MPI.
    Caller,
}

/// Returns the MPI `library` and the objects that use it, in load order, each with its kind. Serial stubs import
/// nothing from MPI, so they are left out.
pub(crate) fn classify<'a>(objects: &[Object<'a>], library: &Object<'a>) -> Vec<(Object<'a>, ObjectKind)> {
    let other_mpis: Vec<_> = objects.iter().filter(|it| *it != library && identity(it).is_some()).collect();
    let uses_another = |object: &Object<'_>| {
        let needs = |mpi: &Object<'_>| object.needed().any(|name| Some(name) == mpi.soname());
        other_mpis.iter().any(|mpi| *mpi == object || needs(mpi)) && !needs(library)
    };
    let kind = |object: &Object<'a>| {
        if object == library {
            return Some(ObjectKind::Library);
        } else if mpi_imports(object).next().is_none() || uses_another(object) || is_back_end(object) {
            return None;
        }
        let is_binding = [c"pmpi_init_", c"pmpi_init", c"PMPI_INIT", c"pmpi_init_f08_", c"pmpir_init_f08_"]
            .iter()
            .any(|name| object.lookup(name).is_some());
        let calls_plain_names =
            mpi_imports(object).any(|it| it.name.to_bytes().starts_with(b"MPI") && it.is_function());
        Some(match wrapped_definitions(object).next() {
            None => ObjectKind::Caller,
            Some(_) if object.is_program() => ObjectKind::OwnWrappers,
            // This is Intel's layer for programs with 8-byte integers, whose arguments the wrappers would misread.
            Some(_) if object.name().starts_with("libmpi_ilp64") => ObjectKind::OwnWrappers,
            Some(_) if is_binding => ObjectKind::FortranBinding,
            Some(_) if calls_plain_names || object.binds_to_itself() => ObjectKind::OwnWrappers,
            Some(_) => ObjectKind::Tool,
        })
    };
    objects.iter().filter_map(|object| Some((*object, kind(object)?))).collect()
}

/// Returns whether the object is a back end, such as `librankscope-openmpi.so`.
pub(crate) fn is_back_end(object: &Object<'_>) -> bool {
    object.lookup(c"rankscope_attach_v1").is_some()
}

/// Returns the object's definitions of functions that have a wrapper, each with that wrapper's entry point.
fn wrapped_definitions<'a>(
    object: &Object<'a>,
) -> impl Iterator<Item = (Symbol<'a>, &'static EntryPoint)> + use<'a> {
    let functions =
        object.symbols().filter(|it| is_mpi_name(it.name) && it.is_function() && it.address().is_some());
    functions.filter_map(|symbol| Some((symbol, EntryPoint::find(symbol.name)?)))
}

/// Routes all MPI calls of the `objects` to the wrappers. A second call changes nothing unless an object is new.
///
/// Returns the objects that had references bound to MPI itself, and may therefore have made unrecorded calls.
///
/// # Safety
/// `objects` comes from [`classify`], for the MPI library that this crate's own imports are bound to. That library
/// has the ABI that this crate was compiled for.
pub(crate) unsafe fn install<'a>(objects: &[(Object<'a>, ObjectKind)]) -> Vec<Object<'a>> {
    // First redirect the definitions. For each wrapper, take the first object that defines its function, and every
    // spelling of the function there.
    let mut definitions: HashMap<usize, (&EntryPoint, Vec<Symbol<'_>>)> = HashMap::new();
    for (object, kind) in
        objects.iter().filter(|(_, kind)| ![ObjectKind::OwnWrappers, ObjectKind::Caller].contains(kind))
    {
        for (symbol, entry) in wrapped_definitions(object) {
            if *kind != ObjectKind::FortranBinding || entry.wrapper.binding != Binding::C {
                let (_, spellings) = definitions.entry(entry.address()).or_insert((entry, Vec::new()));
                if spellings.first().is_none_or(|first| first.object == *object) {
                    spellings.push(symbol);
                }
            }
        }
    }
    // SAFETY: each list holds one object's definitions of that entry's function, for the right ABI.
    definitions.values().for_each(|(entry, spellings)| unsafe { redirect(entry, spellings) });

    // Then patch the references that the loader has already bound.
    let mut patched = Vec::new();
    for &(object, kind) in objects {
        let is_wrapped = |(entry, spellings): &(&EntryPoint, Vec<Symbol<'_>>)| {
            spellings[0].object == object && entry.wrapper.spec.family != Family::Init
        };
        // A tool that was loaded after MPI is called only from within its own scope, and none of its definitions
        // was redirected. The wrappers then go behind it too.
        let is_before_wrappers = kind == ObjectKind::OwnWrappers
            || (kind == ObjectKind::Tool && !definitions.values().any(is_wrapped));
        for reference in object.references().filter(|reference| is_mpi_name(reference.symbol.name)) {
            let name = reference.symbol.name;
            let entry = match EntryPoint::find(name) {
                Some(entry) => Some(entry).filter(|entry| entry.wrapper.next() == reference.target()),
                None if is_before_wrappers && !object.has_rankscope() => {
                    EntryPoint::find_by_profiling_name(name)
                }
                None => None,
            };
            let needs_patch = |entry: &&EntryPoint| {
                definitions.contains_key(&entry.address()) && reference.target() != entry.address()
            };
            // SAFETY: the wrapper takes the arguments of the function of this name, and passes them on to it.
            if entry.filter(needs_patch).is_some_and(|entry| unsafe { reference.bind(entry.address()) })
                && patched.last() != Some(&object)
            {
                patched.push(object);
            }
        }
    }
    patched
}

/// Points the definitions in `spellings` at the wrapper, and the wrapper at the function that they led to.
///
/// # Safety
/// `spellings` are one object's definitions of the entry's function, for the ABI that this crate was compiled for.
unsafe fn redirect(entry: &EntryPoint, spellings: &[Symbol<'_>]) {
    if spellings.iter().all(|symbol| symbol.address() != Some(entry.address())) {
        // A definition that leads out of its object has been redirected by another copy of rankscope.
        let mut untouched =
            spellings.iter().filter_map(|it| it.address().filter(|&at| it.object.contains(at)));
        let Some(function) = untouched.next() else { return };
        // SAFETY: the address is that of a definition of the wrapper's function, for the right ABI.
        unsafe { entry.wrapper.set_next(function) };
    }
    for symbol in spellings.iter().filter(|symbol| symbol.address() == Some(entry.wrapper.next())) {
        // SAFETY: the wrapper passes its arguments on to this very function, and its own library is never unloaded.
        unsafe { symbol.redirect(entry.address()) };
    }
}

/// Undoes [`install`], so that calls go straight to MPI again.
pub(crate) fn remove(objects: &[(Object<'_>, ObjectKind)]) {
    for (object, _) in objects {
        for (symbol, entry) in
            wrapped_definitions(object).filter(|(it, entry)| it.address() == Some(entry.address()))
        {
            // SAFETY: the definition leads to the wrapper, so `next` is the address that it had before.
            unsafe { symbol.redirect(entry.wrapper.next()) };
        }
        for reference in object.references() {
            let name = reference.symbol.name;
            let entry = EntryPoint::find(name).or_else(|| EntryPoint::find_by_profiling_name(name));
            if let Some(entry) = entry.filter(|entry| entry.address() == reference.target()) {
                // SAFETY: the reference leads to the wrapper, so `next` is the function that its calls arrive at
                // anyway.
                unsafe { reference.bind(entry.wrapper.next()) };
            }
        }
    }
}
