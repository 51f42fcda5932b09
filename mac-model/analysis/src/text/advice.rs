//! The sentences about load balance, and about what moving patches between ranks would gain.
//!
//! A patch is a box of the application's mesh that one rank owns.

use std::fmt;

use rankscope_model::text::{count, percent};

use crate::efficiency::NodeBalance;
use crate::rebalance::{Estimate, Plan};

impl fmt::Display for NodeBalance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [between, within] = [self.between_nodes, self.within_nodes].map(percent);
        write!(f, "Load balance is {between} between nodes × {within} within them.")
    }
}

impl Estimate {
    /// Says in one sentence what rebalancing would gain.
    pub fn sentence(&self) -> String {
        let (patches, hedge) = match self.moves {
            Some(moves) => (count(moves, "patch"), ""),
            None => ("patches".into(), "at best "),
        };
        let [present, predicted, saving] = [self.present, self.predicted, self.saving].map(percent);
        let basis = if self.is_measured { "" } else { ", going by cell counts" };
        format!(
            "Moving {patches} would raise the load balance from {present} to {hedge}{predicted} and save up to {saving} of the time{basis}."
        )
    }
}

impl Plan<'_> {
    /// Says in one sentence what the plan would gain. Returns `None` if it moves nothing.
    pub fn sentence(&self) -> Option<String> {
        self.estimate().map(|estimate| estimate.sentence())
    }
}
