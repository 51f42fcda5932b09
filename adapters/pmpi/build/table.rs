//! Reads `calls.txt`.

use std::collections::HashMap;

use crate::header::Prototype;

pub struct Function {
    pub name: String,
    pub family: String,
    /// Empty if no argument is read.
    pub roles: Vec<String>,
    pub prototype: Prototype,
}

const COLLECTIVES: [&str; 10] = [
    "Barrier",
    "Broadcast",
    "Reduce",
    "Scan",
    "Reduce_scatter",
    "Gather",
    "Scatter",
    "Allgather",
    "Alltoall",
    "Neighbours",
];

/// Every form of every row that the MPI declares.
pub fn functions(table: &str, declared: &HashMap<String, Prototype>) -> Result<Vec<Function>, String> {
    let mut functions = Vec::new();
    for row in table.lines().filter(|row| !row.starts_with('#')) {
        let (names, roles) = row.split_once(':').unwrap_or((row, ""));
        let mut names = names.split_whitespace();
        let Some(family) = names.next() else { continue };
        for (name, roles) in names.flat_map(|name| forms(family, name, roles)) {
            let Some(&prototype) = declared.get(&name) else { continue };
            let roles: Vec<String> = roles.split_whitespace().map(String::from).collect();
            if !roles.is_empty() && roles.len() != prototype.arguments {
                return Err(format!("{name} takes {} arguments, not {}", prototype.arguments, roles.len()));
            }
            functions.push(Function { name, family: family.into(), roles, prototype });
        }
    }
    if functions.iter().all(|function| function.name != "MPI_Send") {
        return Err("mpi.h declares no PMPI_Send".into());
    }
    Ok(functions)
}

fn forms(family: &str, name: &str, roles: &str) -> Vec<(String, String)> {
    let mut forms = vec![(name.to_owned(), roles.to_owned())];
    if COLLECTIVES.contains(&family) {
        forms.push((format!("I{}", name.to_lowercase()), format!("{roles} request")));
        forms.push((format!("{name}_init"), format!("{roles} _ request")));
    }
    let large: Vec<_> = forms.iter().map(|(name, roles)| (format!("{name}_c"), roles.clone())).collect();
    let named = |(name, roles): (String, String)| {
        ["MPI", "MPIX"].map(|prefix| (format!("{prefix}_{name}"), roles.clone()))
    };
    forms.into_iter().chain(large).flat_map(named).collect()
}
