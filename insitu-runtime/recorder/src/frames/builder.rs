//! Builds frames from the cuts, on the rank's helper thread.
//!
//! A *frame* is what the rank did over a range of steps or of time, and a *cut* is a moment at which all threads'
//! counters were read. A *patch* is a box of the simulation's domain.

use rankscope_model::application::{Patch, PatchStats};
use rankscope_model::file_io::BlockedTime;
use rankscope_model::frame::{Frame, FrameData};
use rankscope_model::table::{Bounds, Max, Merge};

use super::cuts::{Cut, Cuts};
use super::owned_patches::OwnedPatches;
use super::tables::TableMaker;
use crate::collectors::{HelperCollectors, idle_time};
use crate::peer_message_counts;
use crate::thread::reader::Change;

/// Room for this many changes is kept from one use to the next, however few there were.
const KEPT_CHANGES: usize = 4096;

/// A rank's open frame.
pub struct FrameBuilder {
    open: FrameData,
    /// The time of the last cut.
    cut_ns: u64,
    /// The main thread's time in MPI that frames have got so far.
    mpi_ns: u64,
    /// The same for its time in file I/O, and asleep.
    blocked_ns: [u64; 2],
    tables: TableMaker,
    patches: OwnedPatches,
    collectors: HelperCollectors,
    /// How much the last frame's weight exceeded the cutter's estimate.
    weight_error: isize,
}

impl FrameBuilder {
    pub(super) fn new(read_cost_ns: u64, collectors: HelperCollectors) -> Self {
        let (open, patches) = Default::default();
        Self {
            open,
            cut_ns: 0,
            mpi_ns: 0,
            blocked_ns: [0; 2],
            tables: TableMaker::new(read_cost_ns),
            patches,
            collectors,
            weight_error: 0,
        }
    }

    /// Runs the helper thread's collectors. Call it before [`Self::build`], with a time no earlier than the cuts'.
    /// For the end of the run, it must be the time of the last cut.
    pub fn read_collectors(&mut self, now_ns: u64) {
        self.collectors.read(now_ns);
    }

    /// Empties `cuts`, and passes each frame that they end to `take`, oldest first.
    pub fn build(&mut self, Cuts { cuts, changes }: &mut Cuts, mut take: impl FnMut(Frame)) {
        let mut rest = changes.as_slice();
        for cut in cuts.drain(..) {
            let ends_frame = cut.ends_frame;
            self.add(rest.split_off(..cut.change_count).unwrap_or_default(), cut);
            if let Some((range, estimated_weight)) = ends_frame {
                self.patches.add_rows(&mut self.open);
                self.weight_error = self.open.weight().cast_signed() - estimated_weight.cast_signed();
                take(Frame { range, data: std::mem::take(&mut self.open) });
            }
        }
        changes.shrink_to(KEPT_CHANGES.max(2 * changes.len()));
        changes.clear();
    }

    /// Returns how much the last frame's weight exceeded the cutter's estimate.
    pub fn weight_error(&self) -> isize {
        self.weight_error
    }

    /// Returns as much of the main thread's new I/O and sleep as fits into the time that `data` has outside MPI. The
    /// rest is left for the next cut, because a cut can be dated before the moment at which it was made.
    fn take_blocked_time(&mut self, data: &FrameData) -> BlockedTime {
        let mut room_ns = data.compute_ns();
        let [io_ns, asleep_ns] = [0, 1].map(|at| {
            let ns = self.tables.main_blocked_ns[at].saturating_sub(self.blocked_ns[at]).min(room_ns);
            (self.blocked_ns[at], room_ns) = (self.blocked_ns[at] + ns, room_ns - ns);
            ns
        });
        BlockedTime { io_ns, idle_ns: idle_time::idle_ns(asleep_ns, data) }
    }

    /// Adds what has happened up to a cut to the open frame. While the recording is paused, only steps count.
    fn add(&mut self, changes: &[Change], cut: Cut) {
        if let Some(layout) = cut.layout {
            self.patches.add_rows(&mut self.open);
            self.patches.replace(&layout);
        }
        let recorded_id = |id| self.patches.recorded_id(id, cut.has_dropped_layouts);
        let mut data = self.tables.make(changes, |id| (!cut.is_paused).then(|| recorded_id(id))?);
        peer_message_counts::add(&data.traffic);
        cut.begins_trace.inspect(|trace| crate::trace::add_earlier_messages(trace));
        data.merge(&self.collectors.take_until(cut.until_ns));
        cut.collected.inspect(|collected| data.merge(collected));
        data.elapsed_ns = cut.until_ns - self.cut_ns;
        // A cut by another thread can find a call that has just been counted with time beyond the cut.
        data.mpi_ns = self.tables.main_mpi_ns.saturating_sub(self.mpi_ns).min(data.elapsed_ns);
        self.mpi_ns += data.mpi_ns;
        data.blocked = self.take_blocked_time(&data);
        if cut.is_paused {
            data = FrameData::default();
        }
        let is_other = |key: &(u64, _)| key.0 == Patch::OTHER.id;
        if data.patch_tasks.iter().any(|row| is_other(row.0))
            || data.patch_gauges.iter().any(|row| is_other(row.0))
        {
            data.patches.row(Patch::OTHER);
        }
        (data.span_ns, data.steps) = (Bounds(Some((self.cut_ns, cut.until_ns))), cut.steps);
        self.patches.hold(&PatchStats {
            owned_ns: data.elapsed_ns,
            steps: cut.steps.count,
            until_ns: Max(cut.until_ns),
        });
        self.cut_ns = cut.until_ns;
        if self.open.span_ns.0.is_none() { self.open = data } else { self.open.merge(&data) }
    }
}
