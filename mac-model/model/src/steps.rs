//! Where a run's steps come from, and the option `step-on` that chooses it.

use serde::{Deserialize, Serialize};

/// What has ended a run's steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepSource {
    /// The program's step hook.
    Hook,
    /// The function that `step-on` names.
    StepOn,
    /// A framework that has steps of its own, such as LAMMPS.
    Framework,
    /// The main loop, as a reader has found it in the order of the MPI calls.
    Inferred,
}

/// A value of `step-on`.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum StepOn {
    /// The steps of the hook or of a framework, or else inferred ones.
    #[default]
    Auto,
    /// No steps.
    None,
    /// An MPI function, or a function that calls MPI.
    Function(String),
}

impl From<&str> for StepOn {
    fn from(text: &str) -> Self {
        match &*text.trim().to_lowercase() {
            "" | "auto" => Self::Auto,
            "none" => Self::None,
            _ => Self::Function(text.trim().into()),
        }
    }
}

/// Returns whether a value of `step-on` names an MPI function.
pub fn names_mpi_function(wanted: &str) -> bool {
    wanted.get(..4).is_some_and(|prefix| prefix.eq_ignore_ascii_case("MPI_"))
}

/// Returns whether `wanted` names `function`, ignoring scopes, templates and case. For example, `swap` names
/// `Mesh<3>::swap<double>` and Fortran's `swap_`.
pub fn is_named(function: &str, wanted: &str) -> bool {
    let plain = |name: &str| {
        let mut depth = 0;
        let outside_templates = name.chars().filter(|&c| {
            depth += i32::from(c == '<') - i32::from(c == '>');
            depth == 0 && c != '>'
        });
        format!(
            "::{}",
            outside_templates.collect::<String>().to_lowercase().trim_end_matches(['_', '(', ')'])
        )
    };
    plain(function).ends_with(&plain(wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_leave_out_scopes_templates_and_case() {
        assert!(
            ["swap", "Mesh::swap", "SWAP()"].iter().all(|name| is_named("a::Mesh<b::C>::swap<int>", name))
        );
        assert!(is_named("swap_", "swap") && !is_named("unswap", "swap") && !is_named("swap::all", "swap"));
    }
}
