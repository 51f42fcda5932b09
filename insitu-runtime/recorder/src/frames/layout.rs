//! The newest layout that the application has given. A layout is the list of the patches (boxes of the simulation's
//! domain) that a rank owns.
//!
//! The application's thread only copies it. Checking, sorting and encoding a layout take far longer, so one that is
//! replaced too soon is dropped, and its time goes to the next that is kept.

use std::sync::Arc;

use rankscope_model::limits::PATCHES;

use crate::guard::warn;
use crate::patch::Patch;

/// On average, one patch of a layout is kept in this time. It costs the helper thread about 1/200 of that.
const NS_PER_KEPT_PATCH: u64 = 100_000;
/// How far the kept layouts may run ahead of that rate, so that small ones are all kept for a while.
const HEAD_START_NS: u64 = 500_000_000;

#[derive(Default)]
pub(super) struct Layout {
    patches: Arc<Vec<Patch>>,
    /// Whether no cut has these patches yet.
    is_new: bool,
    /// Whether an earlier layout was replaced before a cut had it.
    has_dropped: bool,
    /// The time until which the layouts that were kept have used up the rate.
    used_until_ns: u64,
}

impl Layout {
    pub(super) fn len(&self) -> usize {
        self.patches.len()
    }

    /// Returns the part of `given` that is within the limit, or `None` if that is the present layout.
    pub(super) fn if_changed<'a>(&self, given: &'a [Patch]) -> Option<&'a [Patch]> {
        if given.len() > PATCHES {
            warn("patch count", || {
                format!("{} patches were set; only the first {PATCHES} are shown", given.len())
            });
        }
        Some(&given[..given.len().min(PATCHES)]).filter(|given| *given != self.patches.as_slice())
    }

    fn used_until_ns_if_kept(&self, now_ns: u64) -> u64 {
        self.used_until_ns.max(now_ns.saturating_sub(self.cost_ns())) + self.cost_ns()
    }

    fn cost_ns(&self) -> u64 {
        self.len() as u64 * NS_PER_KEPT_PATCH
    }

    /// Whether the present layout is worth a cut of its own before it is replaced at `now_ns`.
    pub(super) fn is_worth_a_cut(&self, now_ns: u64) -> bool {
        !self.is_new || self.used_until_ns_if_kept(now_ns) <= now_ns + HEAD_START_NS
    }

    pub(super) fn replace(&mut self, given: &[Patch]) {
        self.has_dropped |= std::mem::replace(&mut self.is_new, true);
        match Arc::get_mut(&mut self.patches) {
            // Reusing the buffer saves its page faults.
            Some(patches) => given.clone_into(patches),
            None => self.patches = given.to_vec().into(),
        }
    }

    /// Returns the layout for a cut unless the last cut had it, and whether any were dropped since.
    pub(super) fn take_for_cut(&mut self, now_ns: u64) -> (Option<Arc<Vec<Patch>>>, bool) {
        let is_new = std::mem::take(&mut self.is_new);
        if is_new {
            self.used_until_ns = self.used_until_ns_if_kept(now_ns);
        }
        (is_new.then(|| self.patches.clone()), std::mem::take(&mut self.has_dropped))
    }
}
