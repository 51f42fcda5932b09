//! What each patch costs, and what stays with a rank whatever moves. Both are on the slice's basis.

use rankscope_model::application::Patch;
use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::Symbols;
use rankscope_store::slice::Slice;

use crate::patches::{Origin, PatchValue, Projection, project};

pub struct Costs<'a> {
    /// Owners are places in this list.
    pub ranks: Vec<u32>,
    pub fixed: Vec<f64>,
    /// These three go by patch, with each owner's in a row.
    pub patches: Vec<&'a Patch>,
    pub owners: Vec<u32>,
    pub costs: Vec<f64>,
    pub is_measured: bool,
    /// The steps or seconds in the slice, if those are the basis, and its length.
    pub repeats: f64,
    pub elapsed_ns: f64,
}

impl<'a> Costs<'a> {
    pub fn of(symbols: &Symbols, slice: &'a Slice) -> Option<Self> {
        let Projection { patches, origin } = project(symbols, slice, Metric::Compute, Vec::new);
        let is_measured = matches!(origin, Origin::Patch { estimated: ..1.0 });
        let longest = slice
            .ranks
            .values()
            .max_by_key(|activity| activity.elapsed_ns)
            .filter(|_| !patches.is_empty())?;
        // A rank that a restart left out takes nothing.
        let launch = |activity: &FrameData| activity.launches.0.map(|(_, last)| last);
        let newest = slice.ranks.values().map(|activity| launch(activity)).max()?;
        let (mut ranks, mut fixed, mut scales) = (Vec::new(), Vec::new(), Vec::new());
        for (&rank, activity) in slice.ranks.iter().filter(|it| launch(it.1) == newest) {
            let timed =
                activity.patches.values().filter_map(|own| Metric::Compute.in_tasks(symbols, &own.tasks));
            let (timed, all) = (timed.sum::<f64>(), activity.compute_ns() as f64);
            let is_shared_out = !is_measured && !activity.patches.is_empty();
            ranks.push(rank);
            fixed.push(if is_shared_out {
                0.0
            } else {
                (all - timed).max(0.0) / slice.basis().divisor_for(activity)
            });
            // Threads work on several patches at once.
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

    pub fn loads(&self, owners: &[u32]) -> Vec<f64> {
        let mut loads = self.fixed.clone();
        owners.iter().zip(&self.costs).for_each(|(&owner, cost)| loads[owner as usize] += cost);
        loads
    }

    pub fn peak(&self, owners: &[u32]) -> f64 {
        self.loads(owners).into_iter().fold(0.0, f64::max)
    }

    pub fn mean(&self) -> f64 {
        self.fixed.iter().chain(&self.costs).sum::<f64>() / self.ranks.len() as f64
    }

    /// No owners give a lower peak.
    pub fn least_peak(&self) -> f64 {
        let most = |values: &[f64]| values.iter().copied().fold(0.0, f64::max);
        let least_fixed = self.fixed.iter().copied().fold(f64::MAX, f64::min);
        self.mean().max(most(&self.fixed)).max(most(&self.costs) + least_fixed)
    }
}
