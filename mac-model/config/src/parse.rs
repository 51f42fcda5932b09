//! Parsers for the kinds of value that several options share. Each error says what was expected.

use std::collections::BTreeSet;
use std::path::PathBuf;

/// Parses a boolean: 1, true, yes or on, or their opposites, in any letter case.
pub(crate) fn flag(text: &str) -> Result<bool, String> {
    match text.trim().to_lowercase().as_str() {
        "1" | "true" | "yes" | "on" => Ok(true),
        "0" | "false" | "no" | "off" => Ok(false),
        _ => Err("expected 1 or 0".into()),
    }
}

/// Parses a finite number that is greater than `least`.
pub(crate) fn number_above(least: f64, text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number > least)
}

/// Accepts any text but an empty one as a path.
pub(crate) fn path(text: &str) -> Result<PathBuf, String> {
    if text.is_empty() { Err("expected a path".into()) } else { Ok(text.into()) }
}

/// Parses names from `named` that are separated by commas or line ends, or the words `all` and `none`. Hyphens and
/// underscores count as spaces.
pub(crate) fn name_set<T: Copy + Ord>(named: &[(&str, T)], text: &str) -> Result<BTreeSet<T>, String> {
    let text = text.to_lowercase().replace(['-', '_'], " ");
    let mut chosen = BTreeSet::new();
    for word in text.split([',', '\n']).map(str::trim).filter(|word| !["", "none"].contains(word)) {
        let matching: Vec<T> =
            named.iter().filter(|it| word == "all" || it.0 == word).map(|it| it.1).collect();
        if matching.is_empty() {
            let names: Vec<_> = named.iter().map(|(name, _)| name.replace(' ', "-")).collect();
            return Err(format!("expected all, none, or some of {}", names.join(",")));
        }
        chosen.extend(matching);
    }
    Ok(chosen)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frameworks::Counter;

    #[test]
    fn a_set_of_names_is_read_however_it_is_typed() {
        let names = |text| {
            name_set(&Counter::NAMED, text).map(|set| Vec::from_iter(set.into_iter().map(Counter::name)))
        };
        assert_eq!(names(" Cache_Misses ,\r\ncycles,,cache-misses"), Ok(vec!["cycles", "cache misses"]));
        assert_eq!(names("ALL"), Ok(Counter::NAMED.map(|it| it.0).into()));
        assert_eq!(names("none"), Ok(vec![]));
        assert!(names("cycles,flops").is_err_and(|problem| problem.contains("cycles,cache-misses")));
    }
}
