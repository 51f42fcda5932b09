//! The prototypes in a preprocessed `mpi.h`.

use std::collections::HashMap;

#[derive(Clone, Copy)]
pub struct Prototype {
    pub arguments: usize,
    /// Fortran passes the length of each after all other arguments.
    pub strings: usize,
}

/// By name, without the `MPI_`.
pub fn prototypes(header: &str) -> HashMap<String, Prototype> {
    let prototype = |declaration: &str| {
        let (name, rest) = declaration.split_once('(')?;
        let (list, _) = rest.split_once(')')?;
        let arguments = list.split(',').filter(|argument| !matches!(argument.trim(), "void" | "..."));
        let strings = arguments.clone().filter(|argument| argument.contains("char ")).count();
        Some((name.trim().to_owned(), Prototype { arguments: arguments.count(), strings }))
    };
    header.split("PMPI_").skip(1).filter_map(prototype).collect()
}
