//! Reads `calls.txt`, and expands its rows into the list of functions to wrap.
//!
//! A row has a family, which says how a call is counted, the names of functions, and the role of each argument.
//! Each name stands for several forms: large-count, and for a collective also non-blocking and persistent.

use std::collections::HashMap;

use crate::header::Prototype;

/// One form of one function, such as `MPI_Ibcast_c`.
pub(crate) struct WrappedFunction {
    pub name: String,
    /// The family as `calls.txt` spells it.
    pub family: String,
    /// The role of each C argument. It is empty if the row lists none, and then no argument is read.
    pub roles: Vec<String>,
    pub prototype: Prototype,
}

/// The role of a string that is never read. Fortran passes its length as a further argument.
pub(crate) const STRING: &str = "\"_\"";

/// The families whose functions also have a non-blocking and a persistent form.
pub(crate) const COLLECTIVES: [&str; 10] = [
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

/// Returns every form of every row that the MPI has `declared`, or that a newer MPI with the same ABI may have.
pub(crate) fn functions(
    table: &str,
    declared: &HashMap<String, Prototype>,
    is_open_mpi: bool,
) -> Result<Vec<WrappedFunction>, String> {
    if !declared.contains_key("MPI_Send") {
        return Err("mpi.h declares no PMPI_Send".into());
    }
    // Open MPI has no large-count forms up to version 5, and their wrappers would be a third of the code.
    let may_have_large_counts = !is_open_mpi;
    let mut functions: Vec<WrappedFunction> = Vec::new();
    for row in table.lines().filter(|row| !row.starts_with('#')) {
        let (names, roles) = row.split_once(':').map_or((row, None), |(names, roles)| (names, Some(roles)));
        let mut names = names.split_whitespace();
        let Some(family) = names.next() else { continue };
        for Form { name, roles, is_expected } in names.flat_map(|name| forms(family, name, roles)) {
            let roles = roles.map(|roles| Vec::from_iter(roles.split_whitespace().map(String::from)));
            let from_roles = roles.as_ref().map(|roles| Prototype {
                arguments: roles.len(),
                strings: roles.iter().filter(|role| *role == STRING).count(),
            });
            let is_expected = is_expected && (may_have_large_counts || !name.ends_with("_c"));
            let Some(prototype) = declared.get(&name).copied().or(from_roles.filter(|_| is_expected)) else {
                continue;
            };
            if let Some(listed) = from_roles.filter(|listed| listed.arguments != prototype.arguments) {
                return Err(format!(
                    "{name} takes {} arguments, not {}",
                    prototype.arguments, listed.arguments
                ));
            }
            if functions.iter().all(|function| function.name != name) {
                functions.push(WrappedFunction {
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

/// A name that a row's function may have, with the roles of its arguments.
struct Form {
    name: String,
    roles: Option<String>,
    /// Whether some MPI is known to have this form. Any other form is wrapped only if `mpi.h` declares it.
    is_expected: bool,
}

/// Lists the possible forms of the function `name`, including their `MPIX_` spellings.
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
        || ["Send_recv", "Matched_recv", "Read"].contains(&family);
    let spellings = |(stem, roles): (String, Option<String>)| {
        let name = stem.strip_prefix("X_").map_or(format!("MPI_{stem}"), |stem| format!("MPIX_{stem}"));
        [(format!("MPIX_{stem}"), false), (format!("{name}_c"), has_large_form), (name, true)]
            .map(|(name, is_expected)| Form { name, roles: roles.clone(), is_expected })
    };
    stems.into_iter().flat_map(spellings).collect()
}
