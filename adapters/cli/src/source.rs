//! The arguments that select a recording and a part of it. Every subcommand that reads a run has them.
//!
//! A run's folder holds one file, a segment, for each launch of the job.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::{Args, ValueHint};

/// Which recording to read, and how much of it.
#[derive(Args, Clone)]
pub(crate) struct Source {
    /// The run's folder, or one segment-NNN.rankscope in it
    #[arg(value_name = "DIR", value_hint = ValueHint::AnyPath)]
    pub folder: PathBuf,
    /// Which launch of the job to read, counted from 1, or `all` to join them by step number [default: the newest]
    #[arg(long, value_name = "N|all", value_parser = parse_segments)]
    pub segments: Option<Segments>,
    /// Read only steps A to B, both included; A or B may be left out
    #[arg(long, value_name = "A..B", value_parser = parse_steps, allow_hyphen_values = true)]
    pub steps: Option<RangeInclusive<i64>>,
    /// Group the run's nodes by the switches in a Slurm topology.conf or topology.yaml, or in ibnetdiscover's output
    #[arg(long, value_name = "FILE")]
    pub topology: Option<PathBuf>,
}

/// The value of `--segments`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Segments {
    One(u32),
    All,
}

impl Source {
    /// Returns the number of the launch that `--segments` names, or `None` if it is absent or `all`.
    pub(crate) fn segment(&self) -> Option<u32> {
        if let Some(Segments::One(number)) = self.segments { Some(number) } else { None }
    }
}

fn parse_segments(text: &str) -> Result<Segments, &'static str> {
    if text.trim().eq_ignore_ascii_case("all") {
        return Ok(Segments::All);
    }
    text.trim().parse().map(Segments::One).or(Err("expected the number of one launch, or all"))
}

/// Parses a range of steps, or a single step.
///
/// Besides `A..B`, it accepts the forms that people type or paste from a report, such as `A-B`, `A–B` and `A:B`.
fn parse_steps(text: &str) -> Result<RangeInclusive<i64>, &'static str> {
    let text = text.trim().replace(['–', '—', '−'], "-");
    // A hyphen at the start is a minus sign, and any other separates the ends.
    let at_hyphen =
        || text.match_indices('-').find(|&(at, _)| at > 0).map(|(at, _)| (&text[..at], &text[at + 1..]));
    let at_separator = ["...", "..=", "..", "…", ":"].iter().find_map(|separator| text.split_once(separator));
    let (first, last) = at_separator.or_else(at_hyphen).unwrap_or((&text, &text));
    let end =
        |text: &str, if_omitted| if text.trim().is_empty() { Ok(if_omitted) } else { text.trim().parse() };
    match (end(first, i64::MIN), end(last, i64::MAX)) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("expected a first and a last step number, in that order, such as 10..20"),
    }
}
