//! The arguments that select a recording and a part of it. Every subcommand that reads a run has them.
//!
//! A run's folder holds one file, a segment, for each launch of the job.

use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;

use clap::{Args, ValueHint};
use rankscope_config::ranges::{parse_steps, parse_time};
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
