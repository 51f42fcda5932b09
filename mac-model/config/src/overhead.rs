//! What keeps the tasks cheap: the overhead budget, and the patterns that choose which are recorded.

use std::collections::BTreeSet;
use std::str::FromStr;

use wildmatch::WildMatch;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskFilter {
    pub budget: OverheadBudget,
    pub include: NamePatterns,
    pub exclude: NamePatterns,
}

impl TaskFilter {
    pub const OPTIONS: [&str; 3] = ["overhead-budget", "include", "exclude"];

    /// Whether tasks of this name are recorded.
    pub fn records(&self, name: &str) -> bool {
        (self.include.0.is_empty() || self.include.matches(name)) && !self.exclude.matches(name)
    }
}

/// The fraction of a thread's time that the timing of tasks may take, if there is a limit.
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

/// Names with the wildcards `*` and `?`, between commas or line ends.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NamePatterns(Vec<WildMatch>);

impl NamePatterns {
    pub fn new(text: &str) -> Self {
        let patterns = text.split([',', '\n']).map(str::trim).filter(|pattern| !pattern.is_empty());
        Self(patterns.map(WildMatch::new).collect())
    }

    fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(name.trim()))
    }
}

/// A config file that leaves out the tasks of these names, and those that were left out `already`.
pub fn exclude_file_text<'a>(already: &'a str, names: impl IntoIterator<Item = &'a str>) -> String {
    // There is no escape, so `?` stands for whatever would not be read as itself.
    let plain = |letter: char| if ",*".contains(letter) || letter.is_control() { '?' } else { letter };
    let new = names.into_iter().map(|name| name.trim().chars().map(plain).collect());
    let old = already.split([',', '\n']).map(|pattern| pattern.trim().to_owned());
    let lines: BTreeSet<String> = old.chain(new).filter(|pattern| !pattern.is_empty()).collect();
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if rankscope_model::text::is_terminal_control(letter) => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.into(),
    };
    let lines: String =
        lines.iter().map(|line| line.chars().map(escape).collect::<String>() + "\n").collect();
    format!(
        "# Tasks that are too small to time. For `rankscope run --config`.\nexclude = \"\"\"\n{lines}\"\"\""
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exclude_wins_over_include_however_they_are_spaced() {
        let (include, exclude) = (NamePatterns::new(" solve* ,\r\n\nhalo ?,"), NamePatterns::new("*inner"));
        let thrift = TaskFilter { include, exclude, ..TaskFilter::default() };
        let recorded = ["solve", "solve x", "halo 1", "halo", "solve inner"].map(|name| thrift.records(name));
        assert_eq!(recorded, [true, true, true, false, false]);
    }

    #[test]
    fn a_budget_is_a_percentage() {
        let budget = |text: &str| text.parse().ok().map(|OverheadBudget(share)| share);
        assert_eq!([" 50 % ", "0", "100"].map(budget), [Some(Some(0.5)), Some(Some(0.0)), Some(None)]);
        assert_eq!(["", "-1", "101", "NaN", "1%%"].map(budget), [None; 5]);
    }

    #[test]
    fn a_filter_leaves_out_its_names_whatever_they_hold() {
        let names = ["f(a, b)", "x*", " \"\"\" \\ ", "two\nlines\x1b", "größe[0]"];
        let file: toml::Table = toml::from_str(&exclude_file_text("old*", names)).unwrap();
        let thrift = TaskFilter {
            exclude: NamePatterns::new(file["exclude"].as_str().unwrap()),
            ..TaskFilter::default()
        };
        assert!(names.iter().all(|name| !thrift.records(name)) && !thrift.records("older"));
        assert!(["f(a", "b)", "xyz", "two"].iter().all(|name| thrift.records(name)));
    }
}
