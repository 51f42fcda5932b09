//! The prototypes in a preprocessed `mpi.h`.

use std::collections::HashMap;

#[derive(Clone, Copy)]
pub struct Prototype {
    pub arguments: usize,
    /// Fortran passes the length of each after all other arguments.
    pub strings: usize,
}

/// By name, of the functions that have a profiling interface.
pub fn prototypes(header: &str) -> HashMap<String, Prototype> {
    let prototype = |declaration: &str| {
        let (name, rest) = declaration.split_once('(')?;
        let (list, _) = rest.split_once(')')?;
        let arguments = list.split(',').filter(|argument| !matches!(argument.trim(), "void" | "..."));
        let strings = arguments.clone().filter(|argument| argument.contains("char ")).count();
        Some((format!("MPI{}", name.trim()), Prototype { arguments: arguments.count(), strings }))
    };
    header.split("PMPI").skip(1).filter_map(prototype).collect()
}
