//! `make bench`: measures what rankscope costs a run, beside the bare run and other tools.
//!
//! Each measurement prints one table. `docs/performance.md` has the methods and the figures.

#![forbid(unsafe_code)]

mod bench;
// These three are included by their paths, because depending on the crate of the tests would build the graphics stack.
#[allow(dead_code)]
#[path = "../../../harness/generated_laws.rs"]
pub mod generated_laws;
mod job;
mod losses;
mod measurements;
mod opening;
mod samples;
mod scaling;
#[allow(dead_code)]
#[path = "../../../harness/synthetic.rs"]
pub mod synthetic;
#[allow(dead_code)]
#[path = "../../../harness/synthetic_trace.rs"]
pub mod synthetic_trace;
mod traces;
mod xvfb;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::bench::{Bench, Tool};

/// Measure what rankscope costs a run under Open MPI, beside the bare run, EZTrace and other tools
#[derive(Parser)]
struct Arguments {
    /// Where rankscope is installed
    #[arg(long)]
    prefix: PathBuf,
    /// Another tool to measure, by the library to preload
    #[arg(long = "tool", value_name = "NAME=LIBRARY", value_parser = Tool::preloaded)]
    tools: Vec<Tool>,
    /// Multiply the number of runs of each measurement by this
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    /// The number of steps that LAMMPS runs
    #[arg(long, default_value_t = 10_000)]
    lammps_steps: u32,
    /// The measurements to take [default: all but million]
    parts: Vec<Measurement>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Measurement {
    /// The time added to an MPI call
    Call,
    /// The instructions added to an MPI call, counted by callgrind
    Instructions,
    /// The time added to an MPI call before a traced range and inside it
    Trace,
    /// The time and memory to analyse synthetic traces of up to 10 million events
    TraceAnalysis,
    /// The error of the waiting that is estimated from sums, against a trace
    Waiting,
    /// The time of a task's begin and end hooks
    Task,
    /// The time of the step hook, and the bytes recorded
    Step,
    /// The cost of new patches in every step
    Patches,
    /// The time that a kill loses
    Kill,
    /// The time added to a LAMMPS run
    Lammps,
    /// The cost of sampling stacks, and of counting file I/O
    Sampling,
    /// The time added to a LAMMPS run by a live window
    Window,
    /// The time added to MPI_Init and MPI_Finalize
    Start,
    /// The resident memory added to a rank
    Memory,
    /// The time and memory to open synthetic recordings of 10,000 and 100,000 ranks
    Open,
    /// The report on a real run and on one ten times as long, and what rank 0 writes
    LongRun,
    /// The time to model 25 synthetic runs with 1,000 parts each, beside Extra-P
    Model,
    /// The same as open, for a million ranks. It needs 8 GB of memory
    Million,
}

fn main() -> Result<()> {
    let Arguments { prefix, tools, repeat, lammps_steps, parts } = Arguments::parse();
    let bench = Bench::new(&prefix, tools, repeat.into())?;
    let usual = Measurement::value_variants().iter().copied().filter(|&part| part != Measurement::Million);
    for measurement in if parts.is_empty() { usual.collect() } else { parts } {
        let samples = match measurement {
            Measurement::Call => measurements::call(&bench),
            Measurement::Instructions => measurements::instructions(&bench),
            Measurement::Trace => traces::call(&bench),
            Measurement::TraceAnalysis => traces::analysis(&bench),
            Measurement::Waiting => traces::waiting(&bench),
            Measurement::Task => measurements::task(&bench),
            Measurement::Step => measurements::step(&bench),
            Measurement::Patches => measurements::patches(&bench),
            Measurement::Kill => losses::kill(&bench),
            Measurement::Lammps => measurements::lammps(&bench, lammps_steps),
            Measurement::Sampling => measurements::sampling(&bench, lammps_steps),
            Measurement::Window => measurements::window(&bench, lammps_steps),
            Measurement::Start => measurements::start(&bench),
            Measurement::Memory => measurements::memory(&bench),
            Measurement::Open => opening::synthetic(&bench, opening::USUAL_CASES),
            Measurement::LongRun => opening::long_run(&bench),
            Measurement::Model => scaling::model(&bench),
            Measurement::Million => opening::synthetic(&bench, opening::MILLION_RANKS),
        };
        println!("{}\n", samples?);
    }
    Ok(())
}
