//! Formats numbers, units and names for people. The dashboard and the terminal output share these functions, so
//! that they spell a value the same way.

/// Formats `value` with three significant digits. Only sizes below 0.001 or from 10 million get an exponent.
pub fn number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size if !(1e-3..1e7).contains(&size) => format!("{value:.2e}"),
        99.95.. => format!("{value:.0}"),
        9.995.. => format!("{value:.1}"),
        0.9995.. => format!("{value:.2}"),
        size => format!("{value:.*}", (2.0 - size.log10().floor()) as usize),
    }
}

/// A multiple of a base unit, such as `ms` for nanoseconds.
#[derive(Clone, Debug, PartialEq)]
pub struct Unit {
    /// The unit's symbol, such as `ms`.
    pub name: String,
    /// The size of the unit in base units, such as 1e6 for `ms`.
    pub size: f64,
}

impl Unit {
    /// Returns the largest multiple of `base` that does not exceed `value`. Only `ns` and `bytes` have multiples.
    pub fn for_value(base: &str, value: f64) -> Self {
        let (names, factor): (&[&str], f64) = match base {
            "ns" => (&["ns", "µs", "ms", "s"], 1000.0),
            "bytes" => (&["B", "KiB", "MiB", "GiB", "TiB", "PiB"], 1024.0),
            _ => (&[base], 1.0),
        };
        let power = (1..names.len()).take_while(|&power| value.abs() >= factor.powi(power as i32)).count();
        Self { name: names[power].into(), size: factor.powi(power as i32) }
    }

    /// Converts `value` from base units to this unit, and formats it without the unit's name.
    pub fn digits(&self, value: f64) -> String {
        let scaled = value / self.size;
        if self.size == 1.0 && scaled.fract() == 0.0 && scaled.abs() < 1e7 {
            return format!("{scaled:.0}");
        }
        number(scaled)
    }

    /// Converts `value` from base units to this unit, and formats it with the unit's name.
    pub fn show(&self, value: f64) -> String {
        format!("{} {}", self.digits(value), self.name).trim_end().into()
    }
}

/// Formats `value` in the multiple of `base_unit` that suits it, as in `27.7 ms`.
pub fn quantity(value: f64, base_unit: &str) -> String {
    Unit::for_value(base_unit, value).show(value)
}

/// Formats a change as [`quantity`] does, but always with a sign.
pub fn signed(value: f64, base_unit: &str) -> String {
    let sign = match value {
        0.0 => "±",
        ..0.0 => "-",
        _ => "+",
    };
    format!("{sign}{}", quantity(value.abs(), base_unit))
}

/// Formats nanoseconds, as in `27.7 ms`.
pub fn duration(ns: f64) -> String {
    quantity(ns, "ns")
}

/// Formats a number of bytes, as in `1.50 KiB`.
pub fn bytes(count: f64) -> String {
    quantity(count, "bytes")
}

/// Formats a fraction as a whole percentage: 0.25 is `25%`.
pub fn percent(fraction: f64) -> String {
    format!("{:.0}%", fraction * 100.0)
}

/// Formats a count with its noun, as in `1 rank`, `4 ranks` or `10,000 patches`.
pub fn count(count: usize, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with("ch") => "es",
        _ => "s",
    };
    let digits = count.to_string();
    let groups =
        digits.as_bytes().rchunks(if count < 10_000 { 4 } else { 3 }).rev().map(String::from_utf8_lossy);
    format!("{} {noun}{ending}", groups.collect::<Vec<_>>().join(","))
}

/// Formats ascending numbers as a list of ranges, as in `0-3,8`.
pub fn ranges(numbers: &[u32]) -> String {
    let runs = numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

/// Returns whether a terminal would act on `c` instead of printing it: a control character, a line break, or a
/// change of text direction.
pub fn is_terminal_control(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes the terminal control characters in a user's text, so that it prints on one line and cannot disturb other
/// output.
pub fn printable(text: &str) -> String {
    text.chars()
        .map(|c| if is_terminal_control(c) { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_keep_three_digits_in_a_fitting_unit() {
        assert_eq!(duration(27_700_000.0), "27.7 ms");
        assert_eq!(duration(9_999_000.0), "10.0 ms");
        assert_eq!(duration(7200e9), "7200 s");
        assert_eq!(bytes(8.0), "8 B");
        assert_eq!(bytes(1536.0), "1.50 KiB");
        assert_eq!(quantity(-0.01234, "K"), "-0.0123 K");
        assert_eq!(quantity(12.0, ""), "12");
        assert_eq!([4096, 1_000_000].map(|it| count(it, "patch")), ["4096 patches", "1,000,000 patches"]);
    }

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("a\n\x1b[2Jé"), "a\\n\\u{1b}[2Jé");
        assert_eq!(printable("\u{202e}שלום\u{2066}\u{2028}"), "\\u{202e}שלום\\u{2066}\\u{2028}");
    }
}
