//! Combines the config file, the settings in code and the `RANKSCOPE_*` variables into one [`Options`].

use super::file::read_config;
use super::run_specs::SPECS;
use super::spec::{OptionSpec, canonical_name};
use super::values::Options;
use super::view_specs::VIEW_SPECS;

/// Returns every option: those that control the run, then those that choose what the dashboard shows.
pub fn all_specs() -> impl Iterator<Item = &'static OptionSpec> {
    SPECS.iter().chain(VIEW_SPECS)
}

/// One value that the user gave for an option.
struct Assignment {
    /// Where it was given, for error messages: a file, a variable or "in code".
    source: String,
    name: String,
    value: String,
}

impl Options {
    /// Applies the config file, then the names and values set in `code`, then the variables; later ones win.
    /// Flags reach a run as variables. `variable` looks up a variable by name.
    ///
    /// A bad value changes nothing. It is described in the list of problems that is returned with the options.
    /// That list also covers `RANKSCOPE_LOG`, which is a variable only.
    pub fn resolve(
        code: &[(String, String)],
        variable: impl Fn(&str) -> Option<String>,
    ) -> (Self, Vec<String>) {
        let variable = |name: &str| variable(name).filter(|value| !value.trim().is_empty());
        let in_code =
            code.iter().cloned().map(|(name, value)| Assignment { source: "in code".into(), name, value });
        let in_variables = all_specs().filter_map(|spec| {
            Some(Assignment {
                value: variable(&spec.variable())?,
                source: spec.variable(),
                name: spec.name.into(),
            })
        });
        let given: Vec<Assignment> = in_code.chain(in_variables).collect();

        let (mut in_file, mut problems) = (Vec::new(), Vec::new());
        if let Some(Assignment { value: file, .. }) =
            given.iter().rfind(|it| canonical_name(&it.name) == "config")
        {
            match read_config(file) {
                Ok(keys) => in_file.extend(keys.into_iter().map(|(name, value)| Assignment {
                    source: file.clone(),
                    name,
                    value,
                })),
                Err(problem) => problems.push(format!("{file}: {problem}")),
            }
        }

        let mut options = Self::default();
        for Assignment { source, name, value } in in_file.into_iter().chain(given) {
            if let Err(problem) = options.set(&name, &value) {
                problems.push(format!("{source}: {problem}"));
            }
        }
        if let Some(value) =
            variable(rankscope_log::VARIABLE).filter(|value| !rankscope_log::enables_debug(value))
        {
            let name = rankscope_log::VARIABLE;
            problems
                .push(format!("{name}: '{value}' is not a valid value: expected debug, or leave it unset"));
        }
        (options, problems)
    }

    /// Sets one option from its text. The error is a message for the user.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let Some(spec) = all_specs().find(|spec| spec.name == canonical_name(name)) else {
            return Err(format!("there is no option '{name}'; `rankscope run --help` lists them"));
        };
        (spec.apply)(self, value)
            .map_err(|expected| format!("'{value}' is not a valid value for {name}: {expected}"))?;
        self.explicit.insert(spec.name.into(), value.into());
        Ok(())
    }
}
