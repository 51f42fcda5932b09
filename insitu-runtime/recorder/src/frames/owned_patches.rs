//! The patches (boxes of the simulation's domain) that this rank owns, and their rows in a frame.
//!
//! A *frame* is what the rank did over a range of steps or of time.

use rankscope_model::application::{Patch, PatchStats};
use rankscope_model::frame::FrameData;
use rankscope_model::gauge::OrderedF64;
use rankscope_model::table::{Merge, Table};

use crate::guard::warn;
use crate::patch;

/// A rank's valid patches, and how long it has owned them in the open frame.
#[derive(Default)]
pub(super) struct OwnedPatches {
    /// They are sorted by ID, with each ID once.
    patches: Vec<Patch>,
    held: Option<PatchStats>,
}

impl OwnedPatches {
    /// Keeps the valid patches of those that the application has given, and warns about the rest.
    pub(super) fn replace(&mut self, given: &[patch::Patch]) {
        self.patches.clear();
        self.patches.extend(given.iter().filter_map(checked));
        self.patches.sort_by_key(|patch| patch.id);
        self.patches.dedup_by(|later, kept| {
            if later.id == kept.id {
                warn("patch id", || format!("patch id {} was given twice; the first is kept", kept.id));
            }
            later.id == kept.id
        });
    }

    pub(super) fn hold(&mut self, stats: &PatchStats) {
        self.held.get_or_insert_default().merge(stats);
    }

    /// Adds the patches to `data`, with all that [`Self::hold`] was given since the last call.
    pub(super) fn add_rows(&mut self, data: &mut FrameData) {
        let Some(held) = self.held.take() else { return };
        let mut rows: Table<_, _> = self.patches.iter().map(|patch| (patch.clone(), held)).collect();
        rows.merge(&data.patches);
        data.patches = rows;
        data.fold_old_patches();
    }

    /// Returns the ID under which to record what was measured on the patch `id`. A patch that is not owned becomes
    /// "other" if a layout `was_dropped` that may have had it, and is otherwise left out with a warning.
    pub(super) fn recorded_id(&self, id: u64, was_dropped: bool) -> Option<u64> {
        if self.patches.binary_search_by_key(&id, |patch| patch.id).is_ok() {
            return Some(id);
        }
        if !was_dropped {
            warn("unknown patch", || format!("patch {id} was measured but is not among those set"));
        }
        was_dropped.then_some(Patch::OTHER.id)
    }
}

/// Converts a patch to the model's form, or warns and returns `None` if it is not a valid box.
fn checked(given: &patch::Patch) -> Option<Patch> {
    let axes = given.lower.iter().zip(&given.upper).take(given.dimensions as usize);
    let is_box = (1..=3).contains(&given.dimensions)
        && axes.clone().all(|(lower, upper)| (upper - lower).is_finite() && lower <= upper);
    if !is_box || given.id == Patch::OTHER.id {
        warn("patch box", || {
            format!(
                "patch {} is left out: it needs 1 to 3 axes, finite bounds in order, and an id below 2^64-1",
                given.id
            )
        });
        return None;
    }
    let bounds = axes.map(|(&lower, &upper)| [OrderedF64(lower), OrderedF64(upper)]).collect();
    Some(Patch { id: given.id, level: given.level, cells: given.cells, bounds })
}
