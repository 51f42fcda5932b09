//! Loads the recording that a verb is pointed at.

use std::ops::ControlFlow;

use anyhow::{Result, anyhow};
use rankscope_model::frame::Axis;
use rankscope_model::run::Run;
use rankscope_model::slice::Slice;
use rankscope_model::stream::{Reader, Segment};
use rankscope_model::text::say;

use crate::arguments::Source;

pub struct Recording {
    pub segment: u32,
    pub run: Run,
    /// The steps that were asked for, or all.
    pub slice: Slice,
    /// Stands at the end of what has been read.
    pub reader: Reader,
}

pub fn load(source: &Source) -> Result<Recording> {
    let segment = Segment::find(&source.folder, source.segments)?;
    let mut reader = Reader::new(segment.path());
    let mut run = Run::focused(source.steps.clone());
    let mut read = |reader: &mut Reader| {
        reader.poll(|message| {
            run.apply(message);
            ControlFlow::Continue(())
        })
    };
    read(&mut reader)?;
    if reader.damage().is_some() {
        // A running job may have been in the middle of a write.
        std::thread::sleep(std::time::Duration::from_millis(50));
        read(&mut reader)?;
    }
    if let Some(damage) = reader.damage() {
        say(format_args!("warning: {damage}"));
    }
    let slice = match &source.steps {
        None => Slice::whole(&run),
        Some(numbers) => Slice::of_steps(&run, numbers)
            .ok_or_else(|| anyhow!("no such step was recorded; {}", extent(&run)))?,
    };
    Ok(Recording { segment: segment.number, run, slice, reader })
}

fn extent(run: &Run) -> String {
    match (run.axis(), Slice::whole(run).steps().numbers.0) {
        (Axis::Step, Some((first, last))) => format!("the run has steps {first}..{last}"),
        _ => format!("the run has no steps of its own, and its ticks of 10 ms are 1..{}", run.furthest()),
    }
}
