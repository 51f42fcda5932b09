//! `make bench`. `docs/performance.md` has the methods and the figures.

mod job;
mod parts;
mod samples;
mod screen;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::job::{Bench, Tool};

/// Measure what rankscope costs a run under Open MPI, beside the bare run, EZTrace and other tools
#[derive(Parser)]
struct Arguments {
    /// Where rankscope is installed
    #[arg(long)]
    prefix: PathBuf,
    /// Another tool to measure, by the library to preload
    #[arg(long = "tool", value_name = "NAME=LIBRARY", value_parser = Tool::preloaded)]
    tools: Vec<Tool>,
    /// Take so many times the usual number of runs
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    repeat: u16,
    /// The length of LAMMPS's run. The first timed snapshot comes after 30 s
    #[arg(long, default_value_t = 10_000)]
    lammps_steps: u32,
    /// [default: all]
    parts: Vec<Part>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    Call,
    Instructions,
    Task,
    Step,
    Lammps,
    Window,
    Start,
    Memory,
}

fn main() -> Result<()> {
    let Arguments { prefix, tools, repeat, lammps_steps, parts } = Arguments::parse();
    let bench = Bench::new(&prefix, tools, repeat.into())?;
    for part in if parts.is_empty() { Part::value_variants() } else { &parts } {
        let samples = match part {
            Part::Call => parts::call(&bench),
            Part::Instructions => parts::instructions(&bench),
            Part::Task => parts::task(&bench),
            Part::Step => parts::step(&bench),
            Part::Lammps => parts::lammps(&bench, lammps_steps),
            Part::Window => parts::window(&bench, lammps_steps),
            Part::Start => parts::start(&bench),
            Part::Memory => parts::memory(&bench),
        };
        println!("{}\n", samples?);
    }
    Ok(())
}
