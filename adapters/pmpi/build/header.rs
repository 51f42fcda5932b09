//! Extracts the prototypes of MPI's functions from a preprocessed `mpi.h`.
//!
//! A wrapper passes each argument on as one machine word, so it needs only their number and not their types.

use std::collections::HashMap;

#[derive(Clone, Copy)]
pub(crate) struct Prototype {
    /// The number of arguments in C, not counting `...`.
    pub arguments: usize,
    /// How many of the arguments are strings. Fortran passes the length of each after all other arguments.
    pub strings: usize,
}

/// Returns the prototype of each function that has a `PMPI` form, by its `MPI` name.
pub(crate) fn prototypes(header: &str) -> HashMap<String, Prototype> {
    let prototype = |declaration: &str| {
        let (name, rest) = declaration.split_once('(')?;
        let (list, _) = rest.split_once(')')?;
        let arguments = list.split(',').filter(|argument| !matches!(argument.trim(), "void" | "..."));
        let strings = arguments.clone().filter(|argument| argument.contains("char ")).count();
        Some((format!("MPI{}", name.trim()), Prototype { arguments: arguments.count(), strings }))
    };
    header.split("PMPI").skip(1).filter_map(prototype).collect()
}
