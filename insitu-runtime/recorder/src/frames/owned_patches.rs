//! The patches (boxes of the simulation's domain) that this rank owns, and their rows in a frame.
//!
//! A *frame* is what the rank did over a range of steps or of time.

use rankscope_model::application::{Patch, PatchStats};
use rankscope_model::frame::FrameData;
use rankscope_model::gauge::OrderedF64;
use rankscope_model::limits::PATCHES;
use rankscope_model::table::Max;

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

    /// Fills the tables of patches in `data`, which has its times and covers `steps`. What was `counted` on a patch
    /// that is not owned is dropped with a warning.
    pub(crate) fn add_rows(&self, counted: PatchCounts, steps: u64, data: &mut FrameData) {
        let held = PatchStats { owned_ns: data.elapsed_ns, steps, until_ns: Max(data.end_ns()) };
        let is_owned = |id: u64| {
            let is_found = self.0.binary_search_by_key(&id, |patch| patch.id).is_ok();
            if !is_found {
                warn("unknown patch", || format!("patch {id} was measured but is not among those set"));
            }
            is_found
        };
        data.patches = self.0.iter().map(|patch| (patch.clone(), held)).collect();
        data.patch_tasks = counted.tasks.into_iter().filter(|((id, _), _)| is_owned(*id)).collect();
        data.patch_gauges = counted.gauges.into_iter().filter(|((id, _), _)| is_owned(*id)).collect();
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
