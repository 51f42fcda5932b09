//! The input of rebalancing: the compute time of each patch, and the time that stays with a rank whatever
//! moves.
//!
//! A patch costs what its tasks were timed at. If no task was timed on any patch, each rank's time is shared
//! out by cell count instead. Costs are in nanoseconds on the slice's basis: per step, per second or in
//! total. A patch is a box of the application's mesh that one rank owns. A task is a named, timed region of
//! the application. A slice is a range of steps, with each rank's measurements summed over it.

use rankscope_model::application::Patch;
use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::Symbols;
use rankscope_store::slice::Slice;

use crate::projection::{Origin, PatchValue, Projection, project};

/// The costs of all patches and ranks in a range of steps.
pub(super) struct Costs<'a> {
    /// The ranks that can own patches. An owner is an index into this list.
    pub ranks: Vec<u32>,
    /// For each owner, the compute time that belongs to no patch.
    pub fixed: Vec<f64>,
    /// The patches, sorted by owner.
    pub patches: Vec<&'a Patch>,
    /// The current owner of each patch.
    pub owners: Vec<u32>,
    /// The cost of each patch.
    pub costs: Vec<f64>,
    /// False if the costs were estimated from cell counts.
    pub is_measured: bool,
    /// The number of steps or seconds by which a cost is multiplied to give its total.
    pub repeats: f64,
    /// The elapsed time of the rank that took longest.
    pub elapsed_ns: f64,
}

impl<'a> Costs<'a> {
    /// Returns `None` if the slice has no patches or no compute time.
    pub(super) fn new(symbols: &Symbols, slice: &'a Slice) -> Option<Self> {
        let Projection { patches, origin } = project(symbols, slice, Metric::Compute, Vec::new);
        let is_measured = matches!(origin, Origin::Patch { estimated: ..1.0 });
        let longest =
            slice.ranks.values().max_by_key(|data| data.elapsed_ns).filter(|_| !patches.is_empty())?;
        // Only the ranks of the newest launch can take patches, since a restart may have dropped others.
        let launch = |data: &FrameData| data.launches.0.map(|(_, last)| last);
        let newest = slice.ranks.values().map(|data| launch(data)).max()?;
        let (mut ranks, mut fixed, mut scales) = (Vec::new(), Vec::new(), Vec::new());
        for (&rank, data) in slice.ranks.iter().filter(|it| launch(it.1) == newest) {
            let timed = data
                .patch_tasks
                .iter()
                .map(|(&(_, task), time)| Metric::Compute.in_task(symbols, task, time));
            let (timed, all) = (timed.sum::<f64>(), data.compute_ns() as f64);
            let is_shared_out = !is_measured && !data.patches.is_empty();
            ranks.push(rank);
            fixed.push(if is_shared_out {
                0.0
            } else {
                (all - timed).max(0.0) / slice.basis().divisor_for(data)
            });
            // Threads work on several patches at once, so the patches' times are scaled to fit the rank's.
            scales.push(if timed > all { all / timed } else { 1.0 });
        }
        let mut costs = Self {
            ranks,
            fixed,
            patches: Vec::new(),
            owners: Vec::new(),
            costs: Vec::new(),
            is_measured,
            repeats: slice.basis().divisor_for(longest),
            elapsed_ns: longest.elapsed_ns.max(1) as f64,
        };
        for PatchValue { patch, owner, value, measured } in patches {
            let Ok(owner) = costs.ranks.binary_search(&owner) else { continue };
            costs.patches.push(patch);
            costs.owners.push(owner as u32);
            costs.costs.push(f64::from(if is_measured { measured } else { value }).max(0.0) * scales[owner]);
        }
        costs.mean().is_normal().then_some(costs)
    }

    /// Returns each rank's load if the patches had these owners.
    pub(super) fn loads(&self, owners: &[u32]) -> Vec<f64> {
        let mut loads = self.fixed.clone();
        owners.iter().zip(&self.costs).for_each(|(&owner, cost)| loads[owner as usize] += cost);
        loads
    }

    /// Returns the greatest load if the patches had these owners.
    pub(super) fn peak(&self, owners: &[u32]) -> f64 {
        self.loads(owners).into_iter().fold(0.0, f64::max)
    }

    /// Returns the mean load, which no move changes.
    pub(super) fn mean(&self) -> f64 {
        self.fixed.iter().chain(&self.costs).sum::<f64>() / self.ranks.len() as f64
    }

    /// Returns a lower bound on the greatest load, whatever the owners.
    pub(super) fn least_peak(&self) -> f64 {
        let most = |values: &[f64]| values.iter().copied().fold(0.0, f64::max);
        let least_fixed = self.fixed.iter().copied().fold(f64::MAX, f64::min);
        self.mean().max(most(&self.fixed)).max(most(&self.costs) + least_fixed)
    }
}
