//! Collects the records of a run that are not measurements: metadata, warnings, timeline markers, the steering
//! state, the current stall, the source of the steps and the batch job.
//!
//! A long run repeats many of these, and only the current ones matter. Readers keep them here, and so does
//! compaction, which rewrites a recording to make it smaller.

use std::collections::BTreeMap;

use crate::limits::MARKERS;
use crate::record::{Metadata, Record, SlurmJob, Warning};
use crate::stall::Stall;
use crate::steering::{SteeringState, TimelineMarker};
use crate::steps::StepSource;

/// The current value of each annotation.
#[derive(Debug, Default)]
pub struct Annotations {
    /// The application's metadata, by key. Where ranks disagree, the lowest rank's value is kept.
    pub metadata: BTreeMap<String, Metadata>,
    /// The first warning for each cause.
    pub warnings: BTreeMap<String, Warning>,
    /// The markers for steering changes and restarts, oldest first.
    pub markers: Vec<TimelineMarker>,
    /// The newest steering state. It is `None` unless the application accepts steering commands.
    pub steering: Option<SteeringState>,
    /// The current stall, in which ranks have stopped making progress. It is `None` while the run makes progress.
    pub stall: Option<Stall>,
    /// What ends the recorded steps, if the recording says so.
    pub step_source: Option<StepSource>,
    /// The job of the newest launch that Slurm has started.
    pub slurm_job: Option<SlurmJob>,
}

impl Annotations {
    /// Takes in a record if it is an annotation, and gives any other record back.
    pub fn apply(&mut self, record: Record) -> Option<Record> {
        match record {
            Record::Metadata(entry) => {
                if self.metadata.get(&entry.key).is_none_or(|known| entry.rank <= known.rank) {
                    self.metadata.insert(entry.key.clone(), entry);
                }
            }
            Record::Warning(warning) => drop(self.warnings.entry(warning.cause.clone()).or_insert(warning)),
            Record::Stall(stall) => self.stall = Some(stall).filter(|stall| !stall.threads.is_empty()),
            Record::Steering(state) => self.steering = Some(state),
            Record::StepSource(source) => self.step_source = Some(source),
            Record::SlurmJob(job) => self.slurm_job = Some(job),
            Record::Marker(marker) => self.add_marker(marker),
            // A request for a snapshot matters only to a viewer that follows the run live.
            Record::Snapshot(_) => {}
            other => return Some(other),
        }
        None
    }

    /// Returns the fewest records from which [`Self::apply`] builds these annotations again.
    pub fn into_records(self) -> impl Iterator<Item = Record> {
        (self.metadata.into_values().map(Record::Metadata))
            .chain(self.warnings.into_values().map(Record::Warning))
            .chain(self.markers.into_iter().map(Record::Marker))
            .chain(self.steering.map(Record::Steering))
            .chain(self.stall.map(Record::Stall))
            .chain(self.step_source.map(Record::StepSource))
            .chain(self.slurm_job.map(Record::SlurmJob))
    }

    /// Adds a marker. At the limit, it first drops every second marker of the older half.
    fn add_marker(&mut self, marker: TimelineMarker) {
        if self.markers.len() == MARKERS {
            let mut kept = (0..).map(|index| index % 2 == 0 || index >= MARKERS / 2);
            self.markers.retain(|_| kept.next() == Some(true));
        }
        self.markers.push(marker);
    }
}
