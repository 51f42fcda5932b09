//! Loads the recording that a verb is pointed at.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::sync::Mutex;

use anyhow::{Result, anyhow};
use rankscope_format::Segment;
use rankscope_log::log;
use rankscope_model::frame::Axis;
use rankscope_model::record::Record;
use rankscope_model::secrets::Secrets;
use rankscope_model::text::count;
use rankscope_store::Reader;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use crate::source::{Segments, Source};

/// How many records may wait between the thread that reads a live run and the thread that draws it.
pub(crate) const RECORD_QUEUE_LENGTH: usize = 1024;
/// How many of the hosts that a topology file lacks are named in the warning.
const NAMED_HOSTS: usize = 3;

pub struct Recording {
    /// `None` if all are joined.
    pub segment: Option<u32>,
    pub run: Run,
    /// The steps that were asked for, or all.
    pub slice: Slice,
    /// Stands at the end of what has been read.
    pub reader: Reader,
    /// Those of the launch that is being read.
    pub secrets: Secrets,
}

pub fn load(source: &Source) -> Result<Recording> {
    load_into(source, false)
}

/// With every frame that the recording has, however much memory that takes.
pub fn load_full_resolution(source: &Source) -> Result<Recording> {
    load_into(source, true)
}

fn load_into(source: &Source, full_resolution: bool) -> Result<Recording> {
    let segment = Segment::find(&source.folder, source.segment())?;
    let (segment, mut reader) = match source.segments {
        Some(Segments::All) if segment.folder == source.folder => (None, Reader::joining(segment.folder)),
        _ => (Some(segment.number), Reader::new(segment.path())),
    };
    let mut run = empty_run(source)?;
    run.full_resolution = full_resolution;
    let mut secrets = Secrets::default();
    read_on(&mut reader, &mut secrets, &mut run)?;
    if reader.damage().is_some() {
        // A running job may have been in the middle of a write.
        std::thread::sleep(std::time::Duration::from_millis(50));
        read_on(&mut reader, &mut secrets, &mut run)?;
    }
    if let Some(damage) = reader.damage() {
        warn_once(damage);
    }
    warn_of_unlisted_hosts(source, &run);
    let slice = match &source.steps {
        None => Slice::whole(&run),
        Some(numbers) => Slice::for_steps(&run, numbers)
            .ok_or_else(|| anyhow!("no such step was recorded; {}", extent(&run)))?,
    };
    Ok(Recording { segment, run, slice, reader, secrets })
}

/// With the steps and the switches that were asked for.
pub fn empty_run(source: &Source) -> Result<Run> {
    let mut run = Run::focused(source.steps.clone());
    run.network_override = source.topology.as_deref().map(rankscope_topology::read).transpose()?;
    Ok(run)
}

/// Checks the file of `--topology`, or else the one that the job was given.
pub fn warn_of_unlisted_hosts(source: &Source, run: &Run) {
    let recorded = "the topology file that the job was given";
    let (file, network) = match source.topology.as_ref().zip(run.network_override.as_ref()) {
        Some((path, network)) => (path.display().to_string(), network),
        None if run.network.switches.is_empty() => return,
        None => (recorded.into(), &run.network),
    };
    let unlisted = rankscope_analysis::fabric::unlisted_hosts(network, run);
    let hosts = run.ranks.values().filter(|rank| rank.placement.rank == rank.placement.node).count();
    let named = unlisted[..unlisted.len().min(NAMED_HOSTS)].join(", ");
    let more = if unlisted.len() > NAMED_HOSTS { " and more" } else { "" };
    match unlisted.len() {
        0 => {}
        all if all == hosts => {
            warn_once(format!("{file} lists none of the run's hosts, such as {}", unlisted[0]))
        }
        some => warn_once(format!(
            "{file} lacks {some} of the run's {} ({named}{more}); add the missing hosts to see their switches",
            count(hosts, "host")
        )),
    }
}

/// A command may load one run twice, or several runs with the same fault.
pub fn warn_once(warning: String) {
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if GIVEN.lock().is_ok_and(|mut given| given.insert(warning.clone())) {
        log(format_args!("warning: {warning}"));
    }
}

/// Masks the secrets that an older rankscope has recorded. `secrets` holds those of the launch being read.
pub fn mask_secrets(message: &mut Record, secrets: &mut Secrets) {
    if let Record::Launch(launch) = message {
        *secrets = Secrets::in_command(&launch.command);
    }
    secrets.mask_record(message);
}

pub fn read_on(reader: &mut Reader, secrets: &mut Secrets, run: &mut Run) -> Result<()> {
    Ok(reader.poll(|mut message| {
        mask_secrets(&mut message, secrets);
        run.apply(message);
        ControlFlow::Continue(())
    })?)
}

fn extent(run: &Run) -> String {
    match (run.axis(), Slice::whole(run).steps().numbers.0) {
        (Axis::Step, Some((first, last))) => format!("the run has steps {first}..{last}"),
        _ => format!("the run has no steps of its own, and its ticks of 10 ms are 1..{}", run.max_progress()),
    }
}
