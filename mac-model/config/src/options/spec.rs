//! The description of one option, from which its flag, its variable, its help line and its parser all come.

use super::values::Options;

/// One option of rankscope.
pub struct OptionSpec {
    /// The name as a long flag has it, such as `snapshot-steps`.
    pub name: &'static str,
    /// The word that stands for the value in `--help`, such as `N`.
    pub placeholder: &'static str,
    /// The option's line in `--help`.
    pub help: &'static str,
    /// Parses a value and stores it in the options. The error says what was expected.
    pub(super) apply: fn(&mut Options, &str) -> Result<(), String>,
}

impl OptionSpec {
    /// Returns the name of the option's variable, such as `RANKSCOPE_SNAPSHOT_STEPS`.
    pub fn variable(&self) -> String {
        format!("RANKSCOPE_{}", self.name.to_uppercase().replace('-', "_"))
    }

    /// Checks that `text` is a valid value. The error says what was expected.
    pub fn check(&self, text: &str) -> Result<(), String> {
        (self.apply)(&mut Options::default(), text)
    }
}

/// Converts a name as a user typed it, such as `Color_By`, to the form of [`OptionSpec::name`].
pub(super) fn canonical_name(name: &str) -> String {
    name.trim().to_lowercase().replace('_', "-").replace("color", "colour")
}
