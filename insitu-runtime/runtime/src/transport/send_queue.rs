//! The records that this rank has yet to send towards rank 0.
//!
//! Most of them are frames, each of which is what the rank did over a range of steps or of 10 ms ticks. While
//! nothing can be sent, neighbouring frames are merged, so the queue loses resolution but never totals, and does
//! not grow.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rankscope_model::application::GridPosition;
use rankscope_model::frame::{Axis, Frame};
use rankscope_model::limits::METADATA_KEYS;
use rankscope_model::record::{Batch, Metadata, Record, SnapshotRequest, Warning};
use rankscope_model::symbols::Symbol;
use rankscope_model::timeline::Timeline;
use rankscope_recorder::guard::{take_warnings, warn};
use rankscope_recorder::symbols;

use crate::secrets::SECRETS;

/// The most table rows that the waiting frames of one axis (steps or ticks) may have, which is about 1 MB.
const FRAME_BUDGET: usize = 20_000;
const WAITING_SNAPSHOTS: usize = 64;

/// One rank's unsent records.
#[derive(Default)]
pub struct SendQueue {
    rank: u32,
    /// The records that set-up made, which are sent first.
    initial_records: Vec<Record>,
    ticks: Timeline,
    steps: Timeline,
    snapshots: Vec<SnapshotRequest>,
    /// On rank 0, the timeline markers and the steering states.
    steering: Vec<Record>,
    /// The value of each key, and whether it has yet to be sent.
    metadata: BTreeMap<String, (String, bool)>,
    grid_size: u64,
    grid: Option<GridPosition>,
    /// Whether the next batch is this rank's last.
    pub last: bool,
}

impl SendQueue {
    /// Creates the queue of `rank`, which sends `initial_records` before anything else.
    pub fn new(rank: u32, initial_records: Vec<Record>) -> Self {
        // A program may overwrite its arguments once it has parsed them.
        LazyLock::force(&SECRETS);
        Self { rank, initial_records, ..Self::default() }
    }

    /// Queues frames, and merges older ones if they exceed the budget.
    pub fn add_frames(&mut self, frames: impl IntoIterator<Item = Frame>) {
        for frame in frames {
            let timeline = if frame.range.axis == Axis::Tick { &mut self.ticks } else { &mut self.steps };
            timeline.insert(frame);
            if timeline.weight() > FRAME_BUDGET {
                timeline.coarsen(FRAME_BUDGET * 3 / 4, &[]);
            }
        }
    }

    /// Whether a batch should be sent early, before its frames have to be merged.
    pub(crate) fn is_filling(&self) -> bool {
        self.steps.weight() > FRAME_BUDGET / 2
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

    /// Empties the queue, and returns its records encoded, with secrets masked.
    pub(crate) fn take(&mut self) -> Vec<u8> {
        self.take_with(symbols::take_new)
    }

    /// Empties the queue, and returns its records encoded. `new_symbols` gives the names that the batch
    /// introduces.
    pub fn take_with(&mut self, new_symbols: impl FnOnce() -> Vec<Symbol>) -> Vec<u8> {
        let rank = self.rank;
        let mut records = std::mem::take(&mut self.initial_records);
        records.extend(self.grid.take().map(Record::Grid));
        // Metadata is sent only with frames. Otherwise a value that all ranks change at each step would flood rank
        // 0.
        let has_batch = self.last || self.ticks.weight() + self.steps.weight() > 0;
        for (key, (value, unsent)) in self.metadata.iter_mut().filter(|_| has_batch) {
            if std::mem::take(unsent) {
                records.push(Record::Metadata(Metadata { rank, key: key.clone(), value: value.clone() }));
            }
        }
        // Snapshot requests go before the frames, so that the renderer has a request by the time it has its step.
        records.extend(self.snapshots.drain(..).map(Record::Snapshot));
        let timelines = [&mut self.ticks, &mut self.steps];
        let frames: Vec<_> =
            timelines.into_iter().flat_map(|line| std::mem::take(line).into_frames()).collect();
        let last = std::mem::take(&mut self.last);
        if has_batch {
            records.push(Record::Batch(Batch { rank, new_symbols: new_symbols(), frames, last }));
        }
        records.append(&mut self.steering);
        let warning = |(cause, text): (&str, _)| Record::Warning(Warning { rank, cause: cause.into(), text });
        records.extend(take_warnings().into_iter().map(warning));

        let mut bytes = Vec::new();
        for record in &mut records {
            SECRETS.mask_record(record);
            if let Err(error) = rankscope_format::encode(record, &mut bytes) {
                warn("record", || format!("a record is left out because it {error}"));
            }
        }
        bytes
    }
}
