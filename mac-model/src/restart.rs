//! Slices that span a restart, in which some ranks may have run for only part of the time.

use crate::frame::Activity;
use crate::slice::Slice;
use crate::table::total;

impl Slice {
    /// The newest launch in it, if it spans several.
    fn last_restart(&self) -> Option<u32> {
        let (first, last) = total(self.ranks.values().map(|activity| &activity.launches)).0?;
        (first < last).then_some(last)
    }

    /// Ranks that the newest launch lacks hold no patches at the end.
    pub(crate) fn without_stale_patches(mut self) -> Self {
        let Some(newest) = self.last_restart() else { return self };
        for activity in self.ranks.values_mut() {
            if let (Some((_, launch)), Some((_, end_ns))) = (activity.launches.0, &mut activity.span_ns.0) {
                *end_ns = end_ns.saturating_add(u64::from(launch < newest));
            }
        }
        self
    }

    /// Gives the part of the slice's time for which a rank was in the job: 1 unless it spans a restart.
    pub fn presence(&self) -> impl Fn(&Activity) -> f64 + use<> {
        let longest = self.last_restart().and_then(|_| self.ranks.values().map(|own| own.elapsed_ns).max());
        move |activity| longest.map_or(1.0, |ns| activity.elapsed_ns.max(1) as f64 / ns.max(1) as f64)
    }
}
