//! `rankscope export`. Each format has a file, and refuses a run before it writes its first byte.

mod extrap;
mod frames;
mod matrix;
mod metrics;
mod output;
mod perfetto;
mod placement;
mod protobuf;
mod vtk;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::{Args, ValueHint};

use self::output::Output;
use crate::arguments::{Format, Source};
use crate::recording::{self, Recording};
use crate::runs;

/// What the formats of several runs take.
#[derive(Args)]
pub struct Study {
    /// More runs, for extrap and metrics-csv
    #[arg(value_name = "DIR", value_hint = ValueHint::AnyPath)]
    more: Vec<PathBuf>,
    /// Extra-P's parameters: ranks, or keys of metadata [default: those that are numbers, and vary]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    parameters: Vec<String>,
}

pub fn export(source: &Source, study: &Study, format: Format, path: Option<&Path>) -> Result<()> {
    let takes_many = matches!(format, Format::Extrap | Format::MetricsCsv);
    ensure!(study.more.is_empty() || takes_many, "only extrap and metrics-csv take several runs");
    ensure!(
        study.parameters.is_empty() || matches!(format, Format::Extrap),
        "only extrap takes --parameters"
    );
    let runs = runs::named(source, &study.more)?;
    let source = &runs[0].source;
    let mut out = Output::to(path);
    match format {
        Format::MatrixCsv => matrix::write(&load(source)?, &mut out),
        Format::MetricsCsv => metrics::write(&runs, &mut out),
        Format::Perfetto => {
            ensure!(!out.is_terminal(), "a Perfetto trace is not text; name a file with -o");
            perfetto::write(&load_unabridged(source)?, &mut out)
        }
        Format::Extrap => extrap::write(&runs, &study.parameters, &mut out),
        Format::Vtk => vtk::write(&load(source)?, &mut out),
        Format::Rankfile => placement::rankfile(&load(source)?, &mut out),
        Format::SlurmHosts => placement::slurm_hosts(&load(source)?, &mut out),
        Format::CrayOrder => placement::cray_order(&load(source)?, &mut out),
    }?;
    Ok(out.finish()?)
}

fn load(source: &Source) -> Result<Recording> {
    recording::load(source).inspect(|recording| warn_if_incomplete(source, recording))
}

fn load_unabridged(source: &Source) -> Result<Recording> {
    recording::load_unabridged(source).inspect(|recording| warn_if_incomplete(source, recording))
}

/// No format has a place to say that the run's end is missing. A damaged recording has had its own warning.
fn warn_if_incomplete(source: &Source, recording: &Recording) {
    if !recording.run.complete && recording.reader.damage().is_none() {
        recording::warn_once(format!(
            "{} is incomplete: the job was killed or is still running, so the export lacks its end",
            source.folder.display()
        ));
    }
}
