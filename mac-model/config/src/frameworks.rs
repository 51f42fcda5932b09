//! The options for what a program brings with it: its frameworks' annotations, and the kernel's counters.

use std::collections::BTreeSet;
use std::ffi::OsStr;

/// Where Kokkos looks for its tool from version 3.7, and where it did before.
pub const KOKKOS_VARIABLE: &str = "KOKKOS_TOOLS_LIBS";
pub const OLD_KOKKOS_VARIABLE: &str = "KOKKOS_PROFILE_LIBRARY";

/// Whether a framework's list of tools has this one.
pub fn lists_rankscope(tools: &OsStr) -> bool {
    tools.to_string_lossy().contains("librankscope")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Framework {
    Kokkos,
    PerfStubs,
    OpenMp,
    /// Those of a program built with `-finstrument-functions`.
    Functions,
}

impl Framework {
    pub const NAMED: [(&str, Self); 4] = [
        ("kokkos", Self::Kokkos),
        ("perfstubs", Self::PerfStubs),
        ("openmp", Self::OpenMp),
        ("functions", Self::Functions),
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counter {
    Instructions,
    Cycles,
    CacheMisses,
    PageFaults,
    TaskClock,
}

impl Counter {
    pub const NAMED: [(&str, Self); 5] = [
        ("instructions", Self::Instructions),
        ("cycles", Self::Cycles),
        ("cache misses", Self::CacheMisses),
        ("page faults", Self::PageFaults),
        ("task clock", Self::TaskClock),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMED[self as usize].0
    }
}

/// Names between commas or line ends, or `all` or `none`.
pub(crate) fn choice<T: Copy + Ord>(named: &[(&str, T)], text: &str) -> Result<BTreeSet<T>, String> {
    let text = text.to_lowercase().replace(['-', '_'], " ");
    let mut chosen = BTreeSet::new();
    for word in text.split([',', '\n']).map(str::trim).filter(|word| !["", "none"].contains(word)) {
        let meant: Vec<T> = named.iter().filter(|it| word == "all" || it.0 == word).map(|it| it.1).collect();
        if meant.is_empty() {
            let names: Vec<_> = named.iter().map(|(name, _)| name.replace(' ', "-")).collect();
            return Err(format!("expected all, none, or some of {}", names.join(",")));
        }
        chosen.extend(meant);
    }
    Ok(chosen)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_is_read_however_it_is_typed() {
        let names = |text| {
            choice(&Counter::NAMED, text).map(|set| Vec::from_iter(set.into_iter().map(Counter::name)))
        };
        assert_eq!(names(" Cache_Misses ,\r\ncycles,,cache-misses"), Ok(vec!["cycles", "cache misses"]));
        assert_eq!(names("ALL"), Ok(Counter::NAMED.map(|it| it.0).into()));
        assert_eq!(names("none"), Ok(vec![]));
        assert!(names("cycles,flops").is_err_and(|problem| problem.contains("cycles,cache-misses")));
    }
}
