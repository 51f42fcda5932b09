//! Validates a steering command against the variables and commands that a run offers.
//!
//! A controller (a viewer or `rankscope control`) checks before it sends a command, to give the user a prompt
//! error. Rank 0 checks again before it applies one.

use std::fmt;

use super::{Command, Setting, SteeringState};

impl Setting {
    /// Returns this setting with the value parsed from `text`, or `None` if that is invalid or out of range.
    fn with_value(self, text: &str) -> Option<Self> {
        let text = text.trim();
        match self {
            Self::Integer { min, max, .. } => {
                let value = text.parse().ok().filter(|value| (min..=max).contains(value))?;
                Some(Self::Integer { value, min, max })
            }
            Self::Real { min, max, .. } => {
                let value = text.parse().ok().filter(|value| (min..=max).contains(value))?;
                Some(Self::Real { value, min, max })
            }
            Self::Flag { .. } => match text.to_lowercase().as_str() {
                "on" | "true" | "yes" | "1" => Some(Self::Flag { value: true }),
                "off" | "false" | "no" | "0" => Some(Self::Flag { value: false }),
                _ => None,
            },
        }
    }

    /// Describes the permitted values, as in `an integer from 1 to 8`.
    pub fn describe_range(&self) -> String {
        match self {
            Self::Integer { min, max, .. } => format!("an integer from {min} to {max}"),
            Self::Real { min, max, .. } => format!("a number from {min:?} to {max:?}"),
            Self::Flag { .. } => "on or off".into(),
        }
    }
}

/// Prints the value in a form that can be typed back in.
impl fmt::Display for Setting {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer { value, .. } => write!(to, "{value}"),
            Self::Real { value, .. } => write!(to, "{value:?}"),
            Self::Flag { value } => to.write_str(if *value { "on" } else { "off" }),
        }
    }
}

impl SteeringState {
    /// Checks that the run can carry out `command`. The error is a message for the user.
    pub fn check(&self, command: &Command) -> Result<(), String> {
        match command {
            Command::Set { name, value } => self.parse_change(name, value).map(drop),
            Command::Custom(name) => self.find_command(name).map(drop),
            Command::BreakAt(Some(step)) if *step <= self.step => {
                Err(format!("it is too late to break at step {step}; step {} has ended", self.step))
            }
            _ => Ok(()),
        }
    }

    /// Returns the index of the variable that the user called `name`, and its setting with the new `value`.
    pub fn parse_change(&self, name: &str, value: &str) -> Result<(usize, Setting), String> {
        let names: Vec<_> = self.variables.iter().map(|variable| variable.name.as_str()).collect();
        let index = find_name("variable", name, &names)?;
        let setting = self.variables[index].setting;
        let refusal = || format!("“{}” takes {}, not “{value}”", names[index], setting.describe_range());
        Ok((index, setting.with_value(value).ok_or_else(refusal)?))
    }

    /// Returns the registered name of the command that the user called `name`.
    pub fn find_command(&self, name: &str) -> Result<&str, String> {
        let names: Vec<_> = self.commands.iter().map(String::as_str).collect();
        Ok(names[find_name("command", name, &names)?])
    }
}

/// Returns the index of `typed` in `names`. Letter case is ignored unless it tells two names apart. `kind` is the
/// noun for the error message.
fn find_name(kind: &str, typed: &str, names: &[&str]) -> Result<usize, String> {
    let typed = typed.trim();
    let caseless_matches: Vec<_> =
        (0..names.len()).filter(|&index| names[index].to_lowercase() == typed.to_lowercase()).collect();
    match (names.iter().position(|&name| name == typed), &caseless_matches[..]) {
        (Some(index), _) | (None, &[index]) => Ok(index),
        _ if names.is_empty() => Err(format!("the run has no {kind} “{typed}”; it offers no {kind}s")),
        _ => Err(format!("the run has no {kind} “{typed}”; it has “{}”", names.join("”, “"))),
    }
}
