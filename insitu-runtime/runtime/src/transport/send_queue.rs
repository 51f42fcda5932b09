//! The frames that this rank has yet to send towards rank 0, and their encoding.
//!
//! A frame is what the rank did over a range of steps or of 10 ms ticks. While nothing can be sent, neighbouring
//! frames are merged, so the queue loses resolution but never totals, and does not grow.

use rankscope_model::frame::{Axis, Frame};
use rankscope_model::record::{Batch, Record, Warning};
use rankscope_model::symbols::Symbol;
use rankscope_model::timeline::Timeline;
use rankscope_recorder::guard::{take_warnings, warn};

use crate::secrets::SECRETS;

/// The most table rows that the frames of one axis (steps or ticks) may have while they wait, which is about 1 MB.
const FRAME_BUDGET: usize = 20_000;

/// One rank's unsent frames.
#[derive(Default)]
pub struct SendQueue {
    rank: u32,
    /// The frames, indexed by [`Axis`].
    by_axis: [Timeline; 2],
    /// The size of the last batch once it was encoded, for each unit of its frames' weight.
    pub(crate) bytes_per_weight: Option<f64>,
}

impl SendQueue {
    /// Creates the queue of `rank`.
    pub fn new(rank: u32) -> Self {
        Self { rank, ..Self::default() }
    }

    /// Queues a frame.
    pub fn add(&mut self, frame: Frame) {
        self.by_axis[frame.range.axis as usize].insert(frame);
    }

    /// Merges older frames if the queue exceeds its budget. Call it when the frames have to wait.
    pub(crate) fn keep_to_budget(&mut self) {
        for timeline in self.by_axis.iter_mut().filter(|timeline| timeline.weight() > FRAME_BUDGET) {
            timeline.coarsen(FRAME_BUDGET * 3 / 4, &[]);
        }
    }

    pub(crate) fn weight(&self) -> usize {
        self.by_axis[Axis::Tick as usize].weight() + self.by_axis[Axis::Step as usize].weight()
    }

    /// Empties the queue. Returns its frames encoded as a batch, between the records `before` and `after` and
    /// followed by the rank's warnings, with secrets masked. `new_symbols` gives the names that the batch introduces,
    /// and `last` says that it is the rank's last.
    pub fn take(
        &mut self,
        [before, after]: [Vec<Record>; 2],
        new_symbols: impl FnOnce() -> Vec<Symbol>,
        last: bool,
    ) -> Vec<u8> {
        let (rank, weight, mut bytes) = (self.rank, self.weight(), Vec::new());
        before.into_iter().for_each(|record| encode(record, &mut bytes));
        // The events of a trace need their symbols.
        if last || weight > 0 || after.iter().any(|record| matches!(record, Record::Trace(_))) {
            let frames =
                self.by_axis.iter_mut().flat_map(|line| std::mem::take(line).into_frames()).collect();
            let start = bytes.len();
            encode(Record::Batch(Batch { rank, new_symbols: new_symbols(), frames, last }), &mut bytes);
            self.bytes_per_weight =
                (weight > 0).then(|| (bytes.len() - start) as f64 / weight as f64).or(self.bytes_per_weight);
        }
        let warning = |(cause, text): (&str, _)| Record::Warning(Warning { rank, cause: cause.into(), text });
        after
            .into_iter()
            .chain(take_warnings().into_iter().map(warning))
            .for_each(|it| encode(it, &mut bytes));
        bytes
    }
}

fn encode(mut record: Record, bytes: &mut Vec<u8>) {
    SECRETS.mask_record(&mut record);
    if let Err(error) = rankscope_format::encode(&record, bytes) {
        warn("record", || format!("a record is left out because it {error}"));
    }
}
