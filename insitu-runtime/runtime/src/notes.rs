//! The records of this rank other than its frames, until they are sent. A frame is what the rank did over a range of
//! steps or of time.
//!
//! While nothing can be sent, a newer value replaces an older one, so the notes do not grow.

use std::collections::BTreeMap;

use rankscope_model::application::GridPosition;
use rankscope_model::limits::METADATA_KEYS;
use rankscope_model::record::{Metadata, Record, SnapshotRequest};
use rankscope_model::steps::StepSource;
use rankscope_recorder::guard::warn;

const WAITING_SNAPSHOTS: usize = 64;

/// One rank's unsent notes.
#[derive(Default)]
pub(crate) struct Notes {
    rank: u32,
    /// Whether this is rank 0 of the recorded ranks.
    is_first_rank: bool,
    /// The records that set-up made, and the source of the steps. They are sent first.
    initial_records: Vec<Record>,
    snapshots: Vec<SnapshotRequest>,
    /// On rank 0, the timeline markers and the steering states.
    steering: Vec<Record>,
    /// The value of each key, and whether it has yet to be sent.
    metadata: BTreeMap<String, (String, bool)>,
    step_source: Option<StepSource>,
    grid_size: u64,
    grid: Option<GridPosition>,
}

impl Notes {
    /// Creates the notes of `rank`, which sends `initial_records` before anything else.
    pub(crate) fn new(rank: u32, is_first_rank: bool, initial_records: Vec<Record>) -> Self {
        Self { rank, is_first_rank, initial_records, ..Self::default() }
    }

    pub(crate) fn is_of_first_rank(&self) -> bool {
        self.is_first_rank
    }

    /// Notes what ends the steps, and returns whether that has changed.
    #[inline]
    pub(crate) fn set_step_source(&mut self, source: StepSource) -> bool {
        let has_changed = self.step_source.replace(source) != Some(source);
        if has_changed && self.is_first_rank {
            self.initial_records.push(Record::StepSource(source));
        }
        has_changed
    }

    /// Adds a record that is made only once.
    pub(crate) fn add_once(&mut self, record: Record) {
        self.initial_records.push(record);
    }

    pub(crate) fn add_snapshot(&mut self, request: SnapshotRequest) {
        if self.snapshots.len() == WAITING_SNAPSHOTS {
            warn("snapshots", || {
                "snapshots are asked for faster than they can be drawn; some are skipped".into()
            });
            self.snapshots.remove(0);
        }
        self.snapshots.push(request);
    }

    /// Queues markers and then a steering state. That state replaces a waiting one that has no replies in it.
    pub(crate) fn add_steering(&mut self, records: Vec<Record>) {
        self.steering.pop_if(|last| matches!(last, Record::Steering(state) if state.replies.is_empty()));
        self.steering.extend(records);
    }

    pub(crate) fn set_metadata(&mut self, key: &str, value: &str) {
        match self.metadata.get(key) {
            Some((known, _)) if known == value => {}
            None if self.metadata.len() == METADATA_KEYS => {
                warn("metadata", || {
                    format!("more than {METADATA_KEYS} metadata keys were set; the rest are left out")
                });
            }
            _ => {
                self.metadata.insert(key.into(), (value.into(), true));
            }
        }
    }

    /// Offers a Cartesian grid. The first of the largest grids is taken to be the application's decomposition.
    pub(crate) fn offer_grid(&mut self, dims: Vec<u32>, coords: Vec<u32>) {
        let size = dims.iter().map(|&dim| u64::from(dim)).product();
        if size > self.grid_size {
            (self.grid_size, self.grid) = (size, Some(GridPosition { rank: self.rank, dims, coords }));
        }
    }

    /// Removes the notes, and returns those to send before the rank's frames and those to send after them.
    /// `has_frames` says whether any frames are sent.
    pub(crate) fn take(&mut self, has_frames: bool) -> [Vec<Record>; 2] {
        let (rank, mut records) = (self.rank, std::mem::take(&mut self.initial_records));
        records.extend(self.grid.take().map(Record::Grid));
        // Metadata is sent only with frames. Otherwise a value that all ranks change at each step would flood rank
        // 0.
        for (key, (value, unsent)) in self.metadata.iter_mut().filter(|_| has_frames) {
            if std::mem::take(unsent) {
                records.push(Record::Metadata(Metadata { rank, key: key.clone(), value: value.clone() }));
            }
        }
        // Snapshot requests go before the frames, so that the renderer has a request by the time it has its step.
        records.extend(self.snapshots.drain(..).map(Record::Snapshot));
        [records, std::mem::take(&mut self.steering)]
    }
}
