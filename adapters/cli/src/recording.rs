//! Loads the recording that a subcommand's arguments name, and warns of what is wrong with it.
//!
//! A run's folder holds one file, a segment, for each launch of the job. It is opened as a `Run`.
//!
//! A *slice* is each rank's data, summed over a range of steps. A *tick* is 10 ms, the unit that replaces
//! steps in a run that has none.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, bail};
use rankscope_analysis::text::step_warning;
use rankscope_format::Segment;
use rankscope_log::log;
use rankscope_model::frame::Axis;
use rankscope_model::steps::{StepOn, StepSource};
use rankscope_model::text::{count, duration};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use rankscope_store::{Progress, Reader};

use crate::progress::{with_bar, with_spinner};
use crate::source::{Segments, Source};

/// How many records may wait between the thread that reads a live run and the thread that draws it.
pub(crate) const RECORD_QUEUE_LENGTH: usize = 1024;
/// A warning about hosts that a topology file lacks names at most this many.
const MAX_NAMED_HOSTS: usize = 3;

static PRINTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// A loaded run, with the state that is needed to read more of it.
pub(crate) struct Recording {
    /// The number of the launch, or `None` if all launches are joined.
    pub segment: Option<u32>,
    pub run: Run,
    /// Each rank's data, summed over the range of `--steps` or `--time`, or over the whole run.
    pub slice: Slice,
    /// The reader, positioned after the last record that was read.
    pub reader: Reader,
}

/// Loads a recording. To bound the memory, the frames (a rank's totals over some steps) of a long run are merged.
pub(crate) fn load(source: &Source) -> Result<Recording> {
    load_with(source, false)
}

/// Loads a recording without merging any frames, however much memory that takes.
pub(crate) fn load_full_resolution(source: &Source) -> Result<Recording> {
    load_with(source, true)
}

fn load_with(source: &Source, full_resolution: bool) -> Result<Recording> {
    let segment = Segment::find(&source.folder, source.segment())?;
    // A path that names one segment's file reads only that launch, even with `--segments all`.
    let is_joined = source.segments == Some(Segments::All) && segment.folder == source.folder;
    let (mut run, progress) = (empty_run(source)?, Progress::default());
    run.retention.full_resolution = full_resolution;
    let open = || match is_joined {
        true => Reader::open_joined(&segment.folder, &mut run, &progress),
        false => Reader::open(&segment.path(), &mut run, &progress),
    };
    let mut reader = with_bar("reading", || progress.done_and_total(), open)?;
    if reader.damage().is_some() {
        // A running job may have been in the middle of writing the last record, so that is read once more.
        std::thread::sleep(std::time::Duration::from_millis(50));
        reader.apply_to(&mut run)?;
    }
    if let Some(damage) = reader.damage() {
        warn_once(damage);
    }
    warn_of_unlisted_hosts(source, &run);
    choose_steps(source, &mut run);
    if is_time_too_coarse(source, &run) {
        run.step_on = Some(StepOn::None);
        run.update_steps();
    }
    let slice = match with_spinner("reading the steps", || narrowed(source, &run)) {
        Some(slice) => slice,
        None if source.time.is_some() => {
            bail!("nothing was recorded in that time; the run has {}", duration(run.newest_ns() as f64))
        }
        None => bail!("no such step was recorded; {}", describe_extent(&run)),
    };
    Ok(Recording { segment: (!is_joined).then_some(segment.number), run, slice, reader })
}

/// Gives a loaded run the steps that `source` asks for, and warns if they are a bad choice.
pub(crate) fn choose_steps(source: &Source, run: &mut Run) {
    if run.step_on.is_some() || run.axis() == Axis::Step || !source.without_inference {
        with_spinner("looking for the steps", || run.update_steps());
    }
    step_warning(run).into_iter().for_each(warn_once);
}

/// Returns whether inferred steps would widen the range of `--time` by much, as the set-up or one long step does.
fn is_time_too_coarse(source: &Source, run: &Run) -> bool {
    let is_inferred = source.step_on.is_none() && run.step_source() == Some(StepSource::Inferred);
    source.time.as_ref().filter(|_| is_inferred).is_some_and(|time_ns| {
        let wanted_ns = time_ns.end.min(run.newest_ns()).saturating_sub(time_ns.start);
        let is_wide = |slice: Slice| {
            slice.ranks.values().any(|data| data.elapsed_ns > wanted_ns.saturating_add(wanted_ns / 4))
        };
        Slice::for_time(run, time_ns).is_some_and(is_wide)
    })
}

/// Returns the slice that `--steps` or `--time` asks for, or the whole run. Returns `None` if it has no such range.
pub(crate) fn narrowed(source: &Source, run: &Run) -> Option<Slice> {
    match (&source.steps, &source.time) {
        (Some(numbers), _) => Slice::for_steps(run, numbers),
        (None, Some(time_ns)) => Slice::for_time(run, time_ns),
        (None, None) => Some(Slice::whole(run)),
    }
}

/// Returns a run without records, set up for the steps of `--steps` and the switches of `--topology`.
pub(crate) fn empty_run(source: &Source) -> Result<Run> {
    let mut run = Run::focused(source.steps.clone());
    run.step_on =
        source.step_on.clone().filter(|choice| !(source.without_inference && *choice == StepOn::Auto));
    run.network_override = source.topology.as_deref().map(rankscope_topology::read).transpose()?;
    Ok(run)
}

/// Warns if the run has hosts that the topology file lacks. That is the file of `--topology` if there is one, and
/// otherwise the one that the job was recorded with.
pub(crate) fn warn_of_unlisted_hosts(source: &Source, run: &Run) {
    let recorded = "the topology file that the job was given";
    let (file, network) = match source.topology.as_ref().zip(run.network_override.as_ref()) {
        Some((path, network)) => (path.display().to_string(), network),
        None if run.network.switches.is_empty() => return,
        None => (recorded.into(), &run.network),
    };
    let unlisted = rankscope_analysis::fabric::unlisted_hosts(network, run);
    // A node is numbered by its lowest rank, so this counts the nodes.
    let hosts = run.ranks.values().filter(|rank| rank.placement.rank == rank.placement.node).count();
    let named = unlisted[..unlisted.len().min(MAX_NAMED_HOSTS)].join(", ");
    let more = if unlisted.len() > MAX_NAMED_HOSTS { " and more" } else { "" };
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

/// Prints a warning unless it has been printed before. A subcommand may load one run twice, or several runs with
/// the same fault.
pub(crate) fn warn_once(warning: String) {
    if PRINTED.lock().unwrap_or_else(PoisonError::into_inner).insert(warning.clone()) {
        log(format_args!("warning: {warning}"));
    }
}

/// Returns what [`warn_once`] has printed, for the reader of a page, who does not see the terminal.
pub(crate) fn printed_warnings() -> Vec<String> {
    PRINTED.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
}

/// Says which step numbers `--steps` can name in this run.
fn describe_extent(run: &Run) -> String {
    // `numbers.0` is the lowest and the highest step number, if there are any.
    match (run.axis(), Slice::whole(run).steps().numbers.0) {
        (Axis::Step, Some((first, last))) => format!("the run has steps {first}..{last}"),
        _ => format!(
            "the run has no steps of its own, so it is counted in ticks of 10 ms, which are 1..{}",
            run.max_progress()
        ),
    }
}
