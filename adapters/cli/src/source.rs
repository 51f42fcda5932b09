//! The arguments that select a recording and a part of it. Every subcommand that reads a run has them.
//!
//! A run's folder holds one file, a segment, for each launch of the job.

use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;

use clap::{Args, ValueHint};
use rankscope_model::steps::StepOn;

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
    /// Read only the seconds A to B since the recording began; A or B may be left out
    #[arg(long, value_name = "A..B", value_parser = parse_time, conflicts_with = "steps")]
    pub time: Option<Range<u64>>,
    /// What ends a step: auto, none, an MPI function, or a function that calls MPI [default: as the job was told]
    #[arg(long, value_name = "FUNCTION")]
    pub step_on: Option<StepOn>,
    /// Whether steps are never inferred, so that a result cannot depend on that.
    #[arg(skip)]
    pub without_inference: bool,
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

/// Splits a range into its two ends, each of which may be empty. Returns `None` for a single value.
///
/// Besides `A..B`, it accepts the forms that people type or paste from a report, such as `A-B`, `A–B` and `A:B`.
fn split_range(text: &str) -> Option<[String; 2]> {
    // A hyphen at the start or in an exponent is a minus sign, and any other separates the ends.
    let is_separator = |&(at, _): &(usize, _)| at > 0 && !text[..at].ends_with(['e', 'E']);
    let at_hyphen =
        || text.match_indices('-').find(is_separator).map(|(at, _)| (&text[..at], &text[at + 1..]));
    let at_separator = ["...", "..=", "..", "…", ":"].iter().find_map(|separator| text.split_once(separator));
    at_separator.or_else(at_hyphen).map(|(first, last)| [first, last].map(|end| end.trim().into()))
}

fn with_hyphens(text: &str) -> String {
    text.trim().replace(['–', '—', '−'], "-")
}

/// Parses a range of steps, or a single step.
fn parse_steps(text: &str) -> Result<RangeInclusive<i64>, &'static str> {
    let text = with_hyphens(text);
    let [first, last] = split_range(&text).unwrap_or_else(|| [text.clone(), text]);
    let end = |text: &str, if_omitted| if text.is_empty() { Ok(if_omitted) } else { text.parse() };
    match (end(&first, i64::MIN), end(&last, i64::MAX)) {
        (Ok(first), Ok(last)) if first <= last => Ok(first..=last),
        _ => Err("expected a first and a last step number, in that order, such as 10..20"),
    }
}

/// Parses a range of seconds into nanoseconds.
fn parse_time(text: &str) -> Result<Range<u64>, &'static str> {
    let end = |text: &str, if_omitted| match text.trim_end_matches(['s', 'S']).trim_end() {
        "" if text.is_empty() => Some(if_omitted),
        number => number
            .parse::<f64>()
            .ok()
            .filter(|seconds| *seconds >= 0.0)
            .map(|seconds| (seconds * 1e9).round() as u64),
    };
    let range = split_range(&with_hyphens(text))
        .and_then(|[start, end_text]| Some(end(&start, 0)?..end(&end_text, u64::MAX)?));
    range
        .filter(|range| !range.is_empty())
        .ok_or("expected a start and a later end in seconds, such as 2.5..10")
}
