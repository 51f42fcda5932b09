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

/// The role of a string that is never read. Fortran passes its length as a further argument.
pub const STRING: &str = "\"_\"";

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

/// Every form of every row that the MPI declares, or that a newer MPI of its family may have.
pub fn functions(
    table: &str,
    declared: &HashMap<String, Prototype>,
    is_open_mpi: bool,
) -> Result<Vec<Function>, String> {
    if !declared.contains_key("MPI_Send") {
        return Err("mpi.h declares no PMPI_Send".into());
    }
    // Open MPI has no large-count forms up to version 5, and their wrappers would be a third of the code.
    let may_have_large_counts = !is_open_mpi;
    let mut functions: Vec<Function> = Vec::new();
    for row in table.lines().filter(|row| !row.starts_with('#')) {
        let (names, roles) = row.split_once(':').map_or((row, None), |(names, roles)| (names, Some(roles)));
        let mut names = names.split_whitespace();
        let Some(family) = names.next() else { continue };
        for Form { name, roles, is_expected } in names.flat_map(|name| forms(family, name, roles)) {
            let roles = roles.map(|roles| Vec::from_iter(roles.split_whitespace().map(String::from)));
            let of_roles = roles.as_ref().map(|roles| Prototype {
                arguments: roles.len(),
                strings: roles.iter().filter(|role| *role == STRING).count(),
            });
            let is_expected = is_expected && (may_have_large_counts || !name.ends_with("_c"));
            let Some(prototype) = declared.get(&name).copied().or(of_roles.filter(|_| is_expected)) else {
                continue;
            };
            if let Some(listed) = of_roles.filter(|listed| listed.arguments != prototype.arguments) {
                return Err(format!(
                    "{name} takes {} arguments, not {}",
                    prototype.arguments, listed.arguments
                ));
            }
            if functions.iter().all(|function| function.name != name) {
                functions.push(Function {
                    name,
                    family: family.into(),
                    roles: roles.unwrap_or_default(),
                    prototype,
                });
            }
        }
    }
    Ok(functions)
}

struct Form {
    name: String,
    roles: Option<String>,
    /// Whether some MPI has this form. Any other is wrapped only if `mpi.h` declares it.
    is_expected: bool,
}

fn forms(family: &str, name: &str, roles: Option<&str>) -> Vec<Form> {
    let with = |more: &str| roles.map(|roles| format!("{roles} {more}"));
    let mut stems = vec![(name.to_owned(), with(""))];
    if COLLECTIVES.contains(&family) {
        stems.push((format!("I{}", name.to_lowercase()), with("request")));
        stems.push((format!("{name}_init"), with("_ request")));
    }
    // The count of a call that completes or starts requests is never large.
    let has_large_form = roles.is_some_and(|roles| roles.contains("count"))
        && !["Complete", "Start"].contains(&family)
        || ["Exchange", "Take", "Read"].contains(&family);
    let spellings = |(stem, roles): (String, Option<String>)| {
        let name = stem.strip_prefix("X_").map_or(format!("MPI_{stem}"), |stem| format!("MPIX_{stem}"));
        [(format!("MPIX_{stem}"), false), (format!("{name}_c"), has_large_form), (name, true)]
            .map(|(name, is_expected)| Form { name, roles: roles.clone(), is_expected })
    };
    stems.into_iter().flat_map(spellings).collect()
}
