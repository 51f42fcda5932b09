//! The patches (boxes of the simulation's domain) that this rank owns, and their rows in a frame.
//!
//! A *frame* is what the rank did over a range of steps or of time.

use rankscope_model::application::{Patch, PatchStats};
use rankscope_model::gauge::OrderedF64;
use rankscope_model::limits::PATCHES;
use rankscope_model::table::{Max, Merge, Table};

use crate::guard::warn;
use crate::patch;
use crate::thread::recorder::PatchCounts;

/// A rank's valid patches, sorted by ID, with each ID once.
#[derive(Default, PartialEq)]
pub struct OwnedPatches(Vec<Patch>);

impl OwnedPatches {
    /// Keeps the valid patches of those that the application has given, and warns about the rest.
    pub fn new(given: &[patch::Patch]) -> Self {
        if given.len() > PATCHES {
            warn("patch count", || {
                format!("{} patches were set; only the first {PATCHES} are shown", given.len())
            });
        }
        let mut patches: Vec<Patch> = given.iter().take(PATCHES).filter_map(checked).collect();
        patches.sort_by_key(|patch| patch.id);
        patches.dedup_by(|later, kept| {
            if later.id == kept.id {
                warn("patch id", || format!("patch id {} was given twice; the first is kept", kept.id));
            }
            later.id == kept.id
        });
        Self(patches)
    }

    /// Returns one row per patch for an interval of `held_ns` and `steps` that ends at `now_ns`. What was
    /// `counted` on a patch that is not owned is dropped with a warning.
    pub(crate) fn rows(
        &self,
        counted: PatchCounts,
        held_ns: u64,
        steps: u64,
        now_ns: u64,
    ) -> Table<Patch, PatchStats> {
        let held = PatchStats { owned_ns: held_ns, steps, until_ns: Max(now_ns), ..PatchStats::default() };
        let mut rows = vec![held; self.0.len()];
        let index = |id: u64| {
            let found = self.0.binary_search_by_key(&id, |patch| patch.id);
            found.map_err(|_| {
                warn("unknown patch", || format!("patch {id} was measured but is not among those set"))
            })
        };
        for ((patch, task), time) in counted.tasks {
            if let Ok(at) = index(patch) {
                rows[at].tasks.row(task).merge(&time);
            }
        }
        for ((patch, metric), gauge) in counted.gauges {
            if let Ok(at) = index(patch) {
                rows[at].gauges.row(metric).merge(&gauge);
            }
        }
        self.0.iter().cloned().zip(rows).collect()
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
