//! `rankscope export`: loads one or more runs, and has `rankscope-report` write them in another tool's format.
//!
//! A *slice* is each rank's data, summed over a range of steps.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum, ValueHint};
use rankscope_report::export::{self, CsvContents, ExportError, ExtrapRun, MetricsCsv};

use crate::otf2;
use crate::output::Output;
use crate::progress::with_spinner;
use crate::recording::{self, Recording};
use crate::runs::{self, NamedRun};
use crate::source::Source;

const EXAMPLES: &str = "\
Examples:
  rankscope export out --format matrix-csv
  rankscope export out --format perfetto -o out.pftrace
  rankscope export out --format otf2 -o out-otf2
  rankscope export ranks-4 ranks-8 ranks-16 --format extrap -o scaling.jsonl";

#[derive(Args)]
#[command(before_help = EXAMPLES)]
pub(crate) struct ExportArgs {
    #[command(flatten)]
    source: Source,
    /// More runs, for extrap, metrics-csv and tables-csv
    #[arg(value_name = "DIR", value_hint = ValueHint::AnyPath)]
    more: Vec<PathBuf>,
    /// The parameters of Extra-P's models: ranks, or metadata keys [default: all that are numbers and vary]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    parameters: Vec<String>,
    /// The format to write
    #[arg(long, ignore_case = true)]
    format: Format,
    /// The file to write, or for otf2 the folder [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// The traffic between each pair of ranks, as kind,src,dst,messages,bytes
    MatrixCsv,
    /// A row for each metric of each rank and range of steps, from one run or several
    MetricsCsv,
    /// The same columns, with a row for each value in each recorded table
    TablesCsv,
    /// Tracks and counters of each rank for ui.perfetto.dev, with the events and messages of a trace
    Perfetto,
    /// The events of a trace, as a folder for Vampir and other tools that read OTF2
    Otf2,
    /// The sampled call stacks with their milliseconds, for flame graph tools
    Folded,
    /// JSON Lines for Extra-P, from several runs
    Extrap,
    /// The patches (boxes of the mesh) with their metrics, as a .vtu file for ParaView or VisIt
    Vtk,
    /// The advised placement of ranks, for Open MPI's mpirun --rankfile FILE --bind-to core:overload-allowed
    Rankfile,
    /// The advised placement as a SLURM_HOSTFILE, for srun --distribution=arbitrary
    SlurmHosts,
    /// The advised placement as an MPICH_RANK_ORDER file, for Cray MPICH
    CrayOrder,
}

pub(crate) fn export(args: &ExportArgs) -> Result<()> {
    let format = args.format;
    let takes_several = matches!(format, Format::Extrap | Format::MetricsCsv | Format::TablesCsv);
    ensure!(
        args.more.is_empty() || takes_several,
        "only extrap, metrics-csv and tables-csv take several runs"
    );
    ensure!(args.parameters.is_empty() || format == Format::Extrap, "only extrap takes --parameters");
    // Inferred steps could differ between runs, and a model of the time per step would then be wrong.
    let source = Source {
        without_inference: format == Format::Extrap && args.source.step_on.is_none(),
        ..args.source.clone()
    };
    let inputs = runs::name_runs(&source, &args.more)?;
    let mut out = Output::new(args.output.as_deref());
    let is_terminal = out.is_terminal();
    let first_run = || load(&args.source).map(|recording| (recording.run, recording.slice));
    let result = match format {
        Format::MatrixCsv => {
            let (run, slice) = first_run()?;
            Ok(writing(is_terminal, || export::matrix_csv(&run, &slice, &mut out))?)
        }
        Format::MetricsCsv => Ok(write_csv(&inputs, CsvContents::Metrics, &mut out)?),
        Format::TablesCsv => Ok(write_csv(&inputs, CsvContents::Tables, &mut out)?),
        Format::Perfetto => {
            ensure!(!is_terminal, "a Perfetto trace is not text; name a file with -o");
            let Recording { run, slice, .. } = load_full_resolution(&args.source)?;
            Ok(writing(is_terminal, || export::perfetto(&run, &slice, &mut out))?)
        }
        Format::Otf2 => {
            let folder = args.output.as_deref().context("an OTF2 archive is a folder; name one with -o")?;
            let (run, slice) = first_run()?;
            let trace = with_spinner("reading the trace", || slice.trace(&run));
            let trace =
                trace.context("no trace was recorded there; run with --trace-steps or --trace-time")?;
            return with_spinner("exporting", || otf2::export(&run, &trace, folder));
        }
        Format::Extrap => {
            let runs = inputs.iter().map(load_for_extrap).collect::<Result<_>>()?;
            export::extrap(runs, &args.parameters, &mut out)
        }
        Format::Folded | Format::Vtk | Format::Rankfile | Format::SlurmHosts | Format::CrayOrder => {
            let write = match format {
                Format::Folded => export::folded,
                Format::Vtk => export::vtk,
                Format::Rankfile => export::rankfile,
                Format::SlurmHosts => export::slurm_hosts,
                _ => export::cray_order,
            };
            let (run, slice) = first_run()?;
            writing(is_terminal, || write(&run, &slice, &mut out))
        }
    };
    match result {
        Ok(()) => Ok(out.finish()?),
        // The error is unwrapped so that `main` can recognise a closed pipe.
        Err(ExportError::Io(error)) => Err(error.into()),
        Err(refusal) => Err(refusal.into()),
    }
}

/// Runs `write`, with a sign of progress unless what it writes appears on the terminal.
fn writing<T>(is_terminal: bool, write: impl FnOnce() -> T) -> T {
    if is_terminal { write() } else { with_spinner("exporting", write) }
}

fn write_csv(inputs: &[NamedRun], contents: CsvContents, out: &mut Output<'_>) -> Result<()> {
    // The later runs are test-loaded first, so that an unreadable run is refused before the file is begun.
    // They are not kept, because all of them together might not fit in memory.
    for input in &inputs[1..] {
        input.load(load)?;
    }
    let (is_terminal, mut table) = (out.is_terminal(), MetricsCsv::new(out, contents));
    for input in inputs {
        let Recording { run, slice, .. } = input.load(load_full_resolution)?;
        writing(is_terminal, || table.add_run(&input.name, &run, &slice))?;
    }
    Ok(())
}

fn load_for_extrap(input: &NamedRun) -> Result<ExtrapRun<'_>> {
    let (profile, recording) = input.profile(load)?;
    Ok(ExtrapRun::new(input.path(), &recording.run, profile))
}

fn load(source: &Source) -> Result<Recording> {
    recording::load(source).inspect(|recording| warn_if_incomplete(source, recording))
}

fn load_full_resolution(source: &Source) -> Result<Recording> {
    recording::load_full_resolution(source).inspect(|recording| warn_if_incomplete(source, recording))
}

/// Warns that the end of the run is missing, because no format has a field to say so. A damaged recording has had
/// its own warning while it was loaded.
fn warn_if_incomplete(source: &Source, recording: &Recording) {
    if !recording.run.complete && recording.reader.damage().is_none() {
        recording::warn_once(format!(
            "{} is incomplete: the job was killed or is still running, so the export lacks its end",
            source.folder.display()
        ));
    }
}
