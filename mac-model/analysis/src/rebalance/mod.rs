//! Advises which patches (boxes of the application's mesh) should change owner to even out the compute time.
//!
//! The plan starts from the owners at the end of the analysed steps. It searches by bisection for the lowest
//! limit on a rank's load that moving patches can reach. A patch is taken to cost the same on any rank; the
//! cost of the move itself, and the change in halos, are left out. A task is a named, timed region of the
//! application. A slice is a range of steps, with each rank's measurements summed over it.

mod costs;
mod neighbours;
mod offload;

use costs::Costs;
use neighbours::Neighbours;
use rankscope_model::application::Patch;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

/// No patch moves for a gain under this share of the busiest rank's load, which may be noise.
const TOLERANCE: f64 = 0.02;
/// The range of limits is halved at most this many times.
const HALVINGS: usize = 6;
/// With more patches than this, planning would slow every picture, so [`estimate`] gives an upper bound
/// instead.
const MAX_PLANNED_PATCHES: usize = 4096;

/// One patch that should change owner.
#[derive(Clone, Debug, PartialEq)]
pub struct Move<'a> {
    /// The patch.
    pub patch: &'a Patch,
    /// The rank that owns it now.
    pub from: u32,
    /// The rank that should own it.
    pub to: u32,
    /// Its compute time over the analysed steps.
    pub cost_ns: f64,
}

/// The moves that would even out the load, and what they would gain.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan<'a> {
    /// False if no task was timed on a patch, so that each rank's time was shared out by cell count.
    pub is_measured: bool,
    /// The load balance (mean load over greatest) with the present owners.
    pub present: f64,
    /// The load balance with the new owners.
    pub predicted: f64,
    /// How much less the busiest rank would compute over the analysed steps.
    pub saving_ns: f64,
    /// That time as a share of the elapsed time.
    pub saving: f64,
    /// The moves, sorted by present owner and patch id.
    pub moves: Vec<Move<'a>>,
}

/// What rebalancing would gain, without the list of moves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The number of patches to move, or `None` if no plan was made and the gain is an upper bound.
    pub moves: Option<usize>,
    /// False if the costs were estimated from cell counts.
    pub is_measured: bool,
    /// The load balance now.
    pub present: f64,
    /// The load balance after the moves.
    pub predicted: f64,
    /// The share of the elapsed time that would be saved.
    pub saving: f64,
}

impl Plan<'_> {
    /// Summarises the plan. Returns `None` if it moves nothing.
    pub(crate) fn estimate(&self) -> Option<Estimate> {
        (!self.moves.is_empty()).then(|| self.summary(Some(self.moves.len())))
    }

    fn summary(&self, moves: Option<usize>) -> Estimate {
        let &Self { is_measured, present, predicted, saving, .. } = self;
        Estimate { moves, is_measured, present, predicted, saving }
    }
}

/// Plans a rebalancing. Returns `None` if the slice has no patches or no compute time.
pub fn plan<'a>(run: &Run, slice: &'a Slice) -> Option<Plan<'a>> {
    Costs::new(&run.symbols, slice).map(|costs| plan_for(&costs))
}

/// Estimates what rebalancing would gain, quickly enough for every picture. Returns `None` if it would not
/// help.
pub fn estimate(run: &Run, slice: &Slice) -> Option<Estimate> {
    let costs = Costs::new(&run.symbols, slice)?;
    if costs.patches.len() <= MAX_PLANNED_PATCHES {
        return plan_for(&costs).estimate();
    }
    let least = costs.least_peak();
    (least * (1.0 + TOLERANCE) < costs.peak(&costs.owners))
        .then(|| outcome(&costs, least, Vec::new()).summary(None))
}

fn plan_for<'a>(costs: &Costs<'a>) -> Plan<'a> {
    let present = costs.peak(&costs.owners);
    // The best limit lies between one that is out of reach and one that has been reached.
    let (mut too_low, mut reached) = (costs.least_peak() * (1.0 + TOLERANCE), present / (1.0 + TOLERANCE));
    let mut owners = costs.owners.clone();
    if too_low < reached {
        let neighbours = Neighbours::new(&costs.patches);
        let mut limit = too_low;
        for _ in 0..=HALVINGS {
            match offload::down_to(limit, costs, &neighbours) {
                Some(found) => (reached, owners) = (costs.peak(&found), found),
                None => too_low = limit,
            }
            if reached <= too_low * (1.0 + TOLERANCE / 2.0) {
                break;
            }
            limit = too_low.midpoint(reached);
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

/// Computes the gain of moves that bring the greatest load down to `peak`.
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
