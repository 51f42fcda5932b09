//! `rankscope view`: opens a window on a run, which may be on this host or on another one.
//!
//! What has been recorded so far is loaded first. A thread then passes each new record to the window.
//!
//! A *segment* is the recording file of one launch of the job. A *slice* is each rank's data, summed over a
//! range of steps.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use crossbeam_channel::{Receiver, bounded};
use rankscope_dashboard::StepSelection;
use rankscope_format::Segment;
use rankscope_log::log;
use rankscope_model::record::Record;
use rankscope_model::steps::StepOn;
use rankscope_store::Reader;
use rankscope_viewer::WindowConfig;

use crate::option_flags::ViewFlags;
use crate::recording::{RECORD_QUEUE_LENGTH, Recording, load, narrowed};
use crate::remote::address::RemotePath;
use crate::source::Source;
use crate::{drawing, liveness, remote};

const EXAMPLES: &str = "\
Examples:
  rankscope view out
  rankscope view out --steps 100..200
  rankscope view me@login:runs/out";

#[derive(Args)]
#[command(before_help = EXAMPLES)]
pub(crate) struct ViewArgs {
    #[command(flatten)]
    source: Source,
    /// The path of the rankscope command on HOST
    #[arg(long, value_name = "PATH", default_value = "rankscope")]
    remote_command: String,
    #[command(flatten)]
    flags: ViewFlags,
}

pub(crate) fn view(ViewArgs { mut source, remote_command, flags }: ViewArgs) -> Result<()> {
    let options = drawing::resolve_options(&flags, &mut source)?;
    let (run, records, is_written, steer, snapshot_folder) = match RemotePath::parse(&source.folder)? {
        Some(path) => {
            let (run, records, steer) = remote::client::attach(path, &remote_command, &source)?;
            // The time at which a remote file was last written is not known here.
            (run, records, Arc::default(), steer, ".".into())
        }
        None => {
            let Recording { run, reader, segment, .. } = load(&source)?;
            let is_written = liveness::monitor(source.folder.clone(), segment);
            let segment = Segment::find(&source.folder, segment)?;
            let steer = rankscope_format::control::connect(&segment);
            let records = follow(reader, !run.complete);
            (run, records, is_written, steer, segment.snapshots())
        }
    };
    // A run that is still going may yet record the names that the view asks for.
    if run.complete {
        drawing::check_view(&run, &options.view)?;
    }
    let config = WindowConfig { options, steer, snapshot_folder, source_flags: source_flags(&source) };
    let range = narrowed(&source, &run).and_then(|slice| slice.range);
    let steps = range.map_or(StepSelection::Follow, |range| StepSelection::Positions(range.positions()));
    Ok(rankscope_viewer::view_run(run, records, is_written, steps, config)?)
}

/// Returns the `--segments`, `--step-on` and `--topology` flags that were given, as names and values. The window adds them to
/// the flags that reproduce its view.
fn source_flags(source: &Source) -> Vec<(&'static str, String)> {
    let segments = source
        .segments
        .map(|_| ("segments", source.segment().map_or("all".into(), |number| number.to_string())));
    let topology = source.topology.as_ref().map(|path| ("topology", path.display().to_string()));
    let step_on = source.step_on.as_ref().map(|choice| match choice {
        StepOn::Auto => ("step-on", "auto".into()),
        StepOn::None => ("step-on", "none".into()),
        StepOn::Function(name) => ("step-on", name.clone()),
    });
    segments.into_iter().chain(step_on).chain(topology).collect()
}

/// Starts a thread that sends the rest of the recording's records. It waits for more only if `is_running`.
fn follow(mut reader: Reader, is_running: bool) -> Receiver<Record> {
    let (sender, records) = bounded(RECORD_QUEUE_LENGTH);
    std::thread::spawn(move || reader.follow(&sender, move || is_running).unwrap_or_else(log));
    records
}
