//! Whether an order makes sense for a panel. Controllers ask before they send, and rank 0 before it obeys.

use std::fmt;

use super::{Command, Setting, SteeringState};

impl Setting {
    /// This setting with the value that `text` spells, if that is in its range.
    fn with(self, text: &str) -> Option<Self> {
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

    /// The values that it takes, in words.
    pub fn describe_range(&self) -> String {
        match self {
            Self::Integer { min, max, .. } => format!("an integer from {min} to {max}"),
            Self::Real { min, max, .. } => format!("a number from {min:?} to {max:?}"),
            Self::Flag { .. } => "on or off".into(),
        }
    }
}

/// The value, as it could be typed.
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
    /// The error is a sentence for the user.
    pub fn check(&self, order: &Command) -> Result<(), String> {
        match order {
            Command::Set { name, value } => self.parse_change(name, value).map(drop),
            Command::Custom(name) => self.find_command(name).map(drop),
            Command::BreakAt(Some(step)) if *step <= self.step => {
                Err(format!("it is too late to break at step {step}; step {} has ended", self.step))
            }
            _ => Ok(()),
        }
    }

    /// The index of the variable that `name` means, and its setting with this `value`.
    pub fn parse_change(&self, name: &str, value: &str) -> Result<(usize, Setting), String> {
        let names: Vec<_> = self.variables.iter().map(|variable| variable.name.as_str()).collect();
        let index = find("variable", name, &names)?;
        let setting = self.variables[index].setting;
        let refusal = || format!("“{}” takes {}, not “{value}”", names[index], setting.describe_range());
        Ok((index, setting.with(value).ok_or_else(refusal)?))
    }

    /// The command that `name` means.
    pub fn find_command(&self, name: &str) -> Result<&str, String> {
        let names: Vec<_> = self.commands.iter().map(String::as_str).collect();
        Ok(names[find("command", name, &names)?])
    }
}

/// Letter case counts only where it tells two names apart.
fn find(kind: &str, typed: &str, names: &[&str]) -> Result<usize, String> {
    let typed = typed.trim();
    let alike: Vec<_> =
        (0..names.len()).filter(|&index| names[index].to_lowercase() == typed.to_lowercase()).collect();
    match (names.iter().position(|&name| name == typed), &alike[..]) {
        (Some(index), _) | (None, &[index]) => Ok(index),
        _ if names.is_empty() => Err(format!("the run has no {kind} “{typed}”, nor any other")),
        _ => Err(format!("the run has no {kind} “{typed}”; it has “{}”", names.join("”, “"))),
    }
}
