//! The options that limit the cost of recording tasks, which are the named regions of an application: a budget for
//! the overhead, and patterns that choose tasks by name.

use std::collections::BTreeSet;
use std::str::FromStr;

use wildmatch::WildMatch;

/// Decides which tasks are recorded, and how much their timing may cost.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskFilter {
    /// Above this cost, short and frequent tasks are counted but not timed.
    pub budget: OverheadBudget,
    /// If there are any patterns here, only the tasks that match one are recorded.
    pub include: NamePatterns,
    /// The tasks that match one of these are not recorded, even if they are included.
    pub exclude: NamePatterns,
}

impl TaskFilter {
    /// The names of the options that set these fields.
    pub const OPTIONS: [&str; 3] = ["overhead-budget", "include", "exclude"];

    /// Returns whether tasks of this name are recorded.
    pub fn records(&self, name: &str) -> bool {
        (self.include.0.is_empty() || self.include.matches(name)) && !self.exclude.matches(name)
    }
}

/// The fraction of a thread's time that timing its tasks may take. `None` means no limit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OverheadBudget(pub Option<f64>);

impl Default for OverheadBudget {
    fn default() -> Self {
        Self(Some(0.01))
    }
}

impl FromStr for OverheadBudget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        match text.strip_suffix('%').unwrap_or(text).trim().parse() {
            Ok(100.0) => Ok(Self(None)),
            Ok(percent @ 0.0..100.0) => Ok(Self(Some(percent / 100.0))),
            _ => Err("expected a percentage from 0 to 100, such as 1 or 0.5%".into()),
        }
    }
}

/// A list of names with the wildcards `*` and `?`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NamePatterns(Vec<WildMatch>);

impl NamePatterns {
    /// Parses patterns that are separated by commas or line ends.
    pub fn new(text: &str) -> Self {
        let patterns = text.split([',', '\n']).map(str::trim).filter(|pattern| !pattern.is_empty());
        Self(patterns.map(WildMatch::new).collect())
    }

    fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(name.trim()))
    }
}

/// Returns the text of a config file that excludes the tasks with these `names`, and those that match the patterns
/// in `already_excluded`. Its first line has the `comment`.
pub fn exclude_file_text<'a>(
    comment: &str,
    already_excluded: &'a str,
    names: impl IntoIterator<Item = &'a str>,
) -> String {
    // Patterns have no escapes, so `?` replaces each character that would not match itself.
    let to_pattern = |c: char| if ",*".contains(c) || c.is_control() { '?' } else { c };
    let new = names.into_iter().map(|name| name.trim().chars().map(to_pattern).collect());
    let old = already_excluded.split([',', '\n']).map(|pattern| pattern.trim().to_owned());
    let lines: BTreeSet<String> = old.chain(new).filter(|pattern| !pattern.is_empty()).collect();
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if rankscope_model::text::is_terminal_control(c) => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    let lines: String =
        lines.iter().map(|line| line.chars().map(escape).collect::<String>() + "\n").collect();
    format!("# {comment} For `rankscope run --config`.\nexclude = \"\"\"\n{lines}\"\"\"")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exclude_wins_over_include_however_they_are_spaced() {
        let (include, exclude) = (NamePatterns::new(" solve* ,\r\n\nhalo ?,"), NamePatterns::new("*inner"));
        let filter = TaskFilter { include, exclude, ..TaskFilter::default() };
        let recorded = ["solve", "solve x", "halo 1", "halo", "solve inner"].map(|name| filter.records(name));
        assert_eq!(recorded, [true, true, true, false, false]);
    }

    #[test]
    fn a_budget_is_a_percentage() {
        let budget = |text: &str| text.parse().ok().map(|OverheadBudget(share)| share);
        assert_eq!([" 50 % ", "0", "100"].map(budget), [Some(Some(0.5)), Some(Some(0.0)), Some(None)]);
        assert_eq!(["", "-1", "101", "NaN", "1%%"].map(budget), [None; 5]);
    }

    #[test]
    fn an_exclude_file_matches_its_names_whatever_characters_they_contain() {
        let names = ["f(a, b)", "x*", " \"\"\" \\ ", "two\nlines\x1b", "größe[0]"];
        let file: toml::Table = toml::from_str(&exclude_file_text("Tiny tasks.", "old*", names)).unwrap();
        let filter = TaskFilter {
            exclude: NamePatterns::new(file["exclude"].as_str().unwrap()),
            ..TaskFilter::default()
        };
        assert!(names.iter().all(|name| !filter.records(name)) && !filter.records("older"));
        assert!(["f(a", "b)", "xyz", "two"].iter().all(|name| filter.records(name)));
    }
}
