//! Loads the recording that a verb is pointed at.

use std::ops::ControlFlow;

use anyhow::{Result, anyhow};
use rankscope_model::frame::Axis;
use rankscope_model::network::Network;
use rankscope_model::run::Run;
use rankscope_model::slice::Slice;
use rankscope_model::stream::{Reader, Segment};
use rankscope_model::text::say;

use crate::arguments::{Segments, Source};

pub struct Recording {
    /// `None` if all are joined.
    pub segment: Option<u32>,
    pub run: Run,
    /// The steps that were asked for, or all.
    pub slice: Slice,
    /// Stands at the end of what has been read.
    pub reader: Reader,
}

pub fn load(source: &Source) -> Result<Recording> {
    load_into(source, false)
}

/// With every frame that the recording has, however much memory that takes.
pub fn load_unabridged(source: &Source) -> Result<Recording> {
    load_into(source, true)
}

fn load_into(source: &Source, is_unabridged: bool) -> Result<Recording> {
    let segment = Segment::find(&source.folder, source.segment())?;
    let (segment, mut reader) = match source.segments {
        Some(Segments::All) => (None, Reader::joining(segment.folder)),
        _ => (Some(segment.number), Reader::new(segment.path())),
    };
    let mut run = empty_run(source)?;
    run.is_unabridged = is_unabridged;
    read_on(&mut reader, &mut run)?;
    if reader.damage().is_some() {
        // A running job may have been in the middle of a write.
        std::thread::sleep(std::time::Duration::from_millis(50));
        read_on(&mut reader, &mut run)?;
    }
    if let Some(damage) = reader.damage() {
        say(format_args!("warning: {damage}"));
    }
    if let Some((path, network)) = source.topology.as_ref().zip(run.overlay.as_ref())
        && let Some(first) = run.ranks.values().next().filter(|_| !network.has_any_node_of(&run))
    {
        say(format_args!(
            "warning: {} lists none of the run's hosts, such as {}",
            path.display(),
            first.placement.host
        ));
    }
    let slice = match &source.steps {
        None => Slice::whole(&run),
        Some(numbers) => Slice::of_steps(&run, numbers)
            .ok_or_else(|| anyhow!("no such step was recorded; {}", extent(&run)))?,
    };
    Ok(Recording { segment, run, slice, reader })
}

/// With the steps and the switches that were asked for.
pub fn empty_run(source: &Source) -> Result<Run> {
    let mut run = Run::focused(source.steps.clone());
    run.overlay = source.topology.as_deref().map(Network::read).transpose()?;
    Ok(run)
}

pub fn read_on(reader: &mut Reader, run: &mut Run) -> Result<()> {
    Ok(reader.poll(|message| {
        run.apply(message);
        ControlFlow::Continue(())
    })?)
}

fn extent(run: &Run) -> String {
    match (run.axis(), Slice::whole(run).steps().numbers.0) {
        (Axis::Step, Some((first, last))) => format!("the run has steps {first}..{last}"),
        _ => format!("the run has no steps of its own, and its ticks of 10 ms are 1..{}", run.furthest()),
    }
}
