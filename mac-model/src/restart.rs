//! Slices that span a restart, in which some ranks may have run for only part of the time.

use std::sync::Arc;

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
        let is_stale =
            |activity: &&mut Arc<Activity>| activity.launches.0.is_some_and(|(_, last)| last < newest);
        for activity in self.ranks.values_mut().filter(is_stale) {
            if let Some((_, end_ns)) = &mut Arc::make_mut(activity).span_ns.0 {
                *end_ns = end_ns.saturating_add(1);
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
