//! Which patches should change owner, and what that would gain.

mod costs;
mod neighbours;
mod shedding;

use costs::Costs;
use neighbours::Neighbours;
use rankscope_model::application::Patch;
use rankscope_model::text::{count, percent};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

/// No patch moves for a smaller share of the busiest rank's load.
const TOLERANCE: f64 = 0.02;
/// How often the range of loads that may be within reach is halved.
const HALVINGS: usize = 6;
/// With more patches than this, a picture makes do with a bound.
const MOST_PLANNED: usize = 4096;

#[derive(Clone, Debug, PartialEq)]
pub struct Move<'a> {
    pub patch: &'a Patch,
    pub from: u32,
    pub to: u32,
    /// Over the slice.
    pub cost_ns: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Plan<'a> {
    /// If not, no task was timed on a patch, and ranks' times are shared out by cell count.
    pub is_measured: bool,
    /// The load balance with the owners at the end of the slice, and with the new ones.
    pub present: f64,
    pub predicted: f64,
    /// What the busiest rank would compute less, and that as a share of the elapsed time.
    pub saving_ns: f64,
    pub saving: f64,
    /// By old owner and id.
    pub moves: Vec<Move<'a>>,
}

impl Plan<'_> {
    /// `None` if nothing should move.
    pub fn sentence(&self) -> Option<String> {
        let subject = format!("Moving {}", count(self.moves.len(), "patch"));
        (!self.moves.is_empty()).then(|| self.promise(&subject, ""))
    }

    fn promise(&self, subject: &str, hedge: &str) -> String {
        let [present, predicted, saving] = [self.present, self.predicted, self.saving].map(percent);
        let basis = if self.is_measured { "" } else { ", going by cell counts" };
        format!(
            "{subject} would raise the load balance from {present} to {hedge}{predicted} and save up to {saving} of the time{basis}."
        )
    }
}

/// `None` without patches, or without time.
pub fn plan<'a>(run: &Run, slice: &'a Slice) -> Option<Plan<'a>> {
    Costs::of(&run.symbols, slice).map(|costs| plan_for(&costs))
}

/// What rebalancing would gain, in one sentence and soon enough for every picture. `None` if it would not help.
pub fn gain(run: &Run, slice: &Slice) -> Option<String> {
    let costs = Costs::of(&run.symbols, slice)?;
    if costs.patches.len() <= MOST_PLANNED {
        return plan_for(&costs).sentence();
    }
    let least = costs.least_peak();
    (least * (1.0 + TOLERANCE) < costs.peak(&costs.owners))
        .then(|| outcome(&costs, least, Vec::new()).promise("Moving patches", "at best "))
}

fn plan_for<'a>(costs: &Costs<'a>) -> Plan<'a> {
    let present = costs.peak(&costs.owners);
    let (mut beyond, mut within) = (costs.least_peak() * (1.0 + TOLERANCE), present / (1.0 + TOLERANCE));
    let mut owners = costs.owners.clone();
    if beyond < within {
        let neighbours = Neighbours::of(&costs.patches);
        let mut limit = beyond;
        for _ in 0..=HALVINGS {
            match shedding::down_to(limit, costs, &neighbours) {
                Some(found) => (within, owners) = (costs.peak(&found), found),
                None => beyond = limit,
            }
            if within <= beyond * (1.0 + TOLERANCE / 2.0) {
                break;
            }
            limit = beyond.midpoint(within);
        }
    }
    let moved = (0..owners.len()).filter(|&at| owners[at] != costs.owners[at]).map(|at| Move {
        patch: costs.patches[at],
        from: costs.ranks[costs.owners[at] as usize],
        to: costs.ranks[owners[at] as usize],
        cost_ns: costs.costs[at] * costs.repeats,
    });
    outcome(costs, costs.peak(&owners), moved.collect())
}

fn outcome<'a>(costs: &Costs, peak: f64, moves: Vec<Move<'a>>) -> Plan<'a> {
    let (mean, present) = (costs.mean(), costs.peak(&costs.owners));
    let saving_ns = (present - peak) * costs.repeats;
    Plan {
        is_measured: costs.is_measured,
        present: mean / present,
        predicted: mean / peak,
        saving_ns,
        saving: (saving_ns / costs.elapsed_ns).min(1.0),
        moves,
    }
}
