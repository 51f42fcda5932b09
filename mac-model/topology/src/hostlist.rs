//! Expands Slurm's host lists, such as `rack[0-3]_blade[00-07],login`, and writes a list for several switch names.

use rankscope_model::limits::{HOST_BYTES, HOSTS_IN_RANGE, TOPOLOGY_NAMES};

/// Expands the host lists of one topology, and limits the number of names in all of them together.
#[derive(Default)]
pub(crate) struct HostlistExpander {
    names: usize,
}

impl HostlistExpander {
    /// Returns the names in `list`, whose expressions are separated by commas or spaces. The error is a message for
    /// the user.
    pub(crate) fn expand(&mut self, list: &str) -> Result<Vec<String>, String> {
        let mut in_brackets = false;
        let separates = |c: char| {
            in_brackets = c == '[' || (in_brackets && c != ']');
            !in_brackets && (c == ',' || c.is_whitespace())
        };
        let mut all = Vec::new();
        for expression in list.split(separates).filter(|expression| !expression.is_empty()) {
            let names =
                expand_expression(expression).map_err(|cause| format!("{} {cause}", quoted(expression)))?;
            self.count(names.len())?;
            all.extend(names);
        }
        Ok(all)
    }

    /// Checks the length of a single name, and counts it against the limit.
    pub(crate) fn count_name(&mut self, name: &str) -> Result<(), String> {
        if !(1..=HOST_BYTES).contains(&name.len()) {
            return Err(format!("{} is not a name of 1 to {HOST_BYTES} bytes", quoted(name)));
        }
        self.count(1)
    }

    fn count(&mut self, names: usize) -> Result<(), String> {
        self.names += names;
        if self.names > TOPOLOGY_NAMES {
            return Err(format!("the topology has more than the limit of {TOPOLOGY_NAMES} names"));
        }
        Ok(())
    }
}

/// Quotes a user's text for an error message, cut to 60 characters.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((cut, _)) => format!("'{}…'", &text[..cut]),
        None => format!("'{text}'"),
    }
}

/// Expands one expression, which may have several brackets. The error is a phrase that follows the quoted
/// expression.
fn expand_expression(mut rest: &str) -> Result<Vec<String>, String> {
    let mut names = vec![String::new()];
    loop {
        let (literal, bracket) = rest.split_once('[').map_or((rest, None), |(a, b)| (a, Some(b)));
        if literal.contains(']') {
            return Err("has a ] without a [".into());
        }
        let (numbers, after) = match bracket.map(|inside| inside.split_once(']')) {
            Some(None) => return Err("has a [ that is not closed".into()),
            Some(Some((ranges, after))) => (expand_ranges(ranges, HOSTS_IN_RANGE / names.len())?, after),
            None => (vec![String::new()], ""),
        };
        let longest = |texts: &[String]| texts.iter().map(String::len).max().unwrap_or(0);
        if longest(&names) + literal.len() + longest(&numbers) > HOST_BYTES {
            return Err(format!("is longer than the limit of {HOST_BYTES} bytes for a name"));
        }
        let each =
            |name: &String| numbers.iter().map(|number| [name, literal, number].concat()).collect::<Vec<_>>();
        (names, rest) = (names.iter().flat_map(each).collect(), after);
        if rest.is_empty() {
            return Ok(names);
        }
    }
}

/// Expands the inside of a bracket, such as `01-16,20`. Numbers are padded with zeros to the width of their range's
/// first.
fn expand_ranges(ranges: &str, max_count: usize) -> Result<Vec<String>, String> {
    let mut numbers = Vec::new();
    for range in ranges.split(',') {
        let (first, last) = range.split_once('-').map_or((range.trim(), ""), |(a, b)| (a.trim(), b.trim()));
        let last = if last.is_empty() { first } else { last };
        let (Ok(low), Ok(high), ..=20) = (first.parse::<u64>(), last.parse::<u64>(), first.len()) else {
            return Err(format!("has {} where a number or a range such as 01-16 belongs", quoted(range)));
        };
        if low > high {
            return Err(format!("has the range {low}-{high} in reverse"));
        }
        if high - low >= (max_count - numbers.len()) as u64 {
            return Err(format!("stands for more than the limit of {HOSTS_IN_RANGE} names"));
        }
        numbers.extend((low..=high).map(|number| format!("{number:0width$}", width = first.len())));
    }
    Ok(numbers)
}

/// Returns one name for several: `spine[1-4]`, or `east +2` if they have no common stem.
pub(crate) fn combined_name(names: &[&str]) -> String {
    let [first, _, ..] = names else { return names.concat() };
    let stem = first.trim_end_matches(|c: char| c.is_ascii_digit());
    let numbered = names.iter().map(|name| {
        let digits = name.strip_prefix(stem)?;
        Some((digits.parse::<u64>().ok()?, digits))
    });
    let Some(mut numbers) = numbered.collect::<Option<Vec<_>>>() else {
        return format!("{first} +{}", names.len() - 1);
    };
    numbers.sort_unstable();
    let runs = numbers.chunk_by(|a, b| a.0.checked_add(1) == Some(b.0)).map(|run| match run {
        [first, .., last] => format!("{}-{}", first.1, last.1),
        _ => run[0].1.to_owned(),
    });
    format!("{stem}[{}]", runs.collect::<Vec<_>>().join(","))
}
