//! A metric projected on the patches.

use std::collections::HashMap;

use super::metric::Metric;
use crate::application::{Patch, PatchActivity};
use crate::gauge::Gauge;
use crate::slice::Slice;
use crate::symbols::Symbols;
use crate::table::Merge;

#[derive(Clone, Debug, PartialEq)]
pub struct PatchValue {
    pub patch: Patch,
    pub owner: u32,
    pub value: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// Of the patches themselves. This share of the total is an estimate: rank time shared out by cell count.
    Patch { estimated: f64 },
    /// Each patch shows its owner's value.
    Owner,
}

pub struct Projection {
    /// The patches held at the end of the slice.
    pub patches: Vec<PatchValue>,
    pub origin: Origin,
}

#[derive(Default)]
struct Account {
    measured: f64,
    estimated: f64,
    gauge: Gauge,
    held_ns: u64,
    steps: u64,
}

pub fn project(symbols: &Symbols, slice: &Slice, metric: Metric) -> Projection {
    let mut patches = Vec::new();
    let mut holders: HashMap<u64, u32> = HashMap::new();
    for (&owner, activity) in &slice.ranks {
        for (patch, _) in activity.patches.iter().filter(|(patch, own)| activity.holds(patch, own)) {
            *holders.entry(patch.id).or_default() += 1;
            patches.push(PatchValue { patch: patch.clone(), owner, value: None });
        }
    }
    // A patch's past follows it from owner to owner, unless ranks number their patches separately.
    let separate = holders.values().any(|&count| count > 1);
    let key = |owner: u32, patch: &Patch| (separate.then_some(owner), patch.id);

    let mut accounts: HashMap<_, Account> = HashMap::new();
    for (&owner, activity) in &slice.ranks {
        let measured = |own: &PatchActivity| metric.in_tasks(symbols, &own.tasks).unwrap_or(0.0);
        let weight = |patch: &Patch, own: &PatchActivity| patch.cells.max(1) as f64 * own.held_ns as f64;
        let all_measured: f64 = activity.patches.values().map(measured).sum();
        let all_weight: f64 = activity.patches.iter().map(|(patch, own)| weight(patch, own)).sum();
        let unmeasured = (metric.amount(symbols, owner, activity).unwrap_or(0.0) - all_measured).max(0.0);
        for (patch, own) in activity.patches.iter() {
            let account = accounts.entry(key(owner, patch)).or_default();
            account.measured += measured(own);
            account.estimated += unmeasured * weight(patch, own) / all_weight.max(1.0);
            account.held_ns.merge(&own.held_ns);
            account.steps.merge(&own.steps);
            if let Metric::Gauge(id) = metric {
                account.gauge.merge(&own.gauges.get(&id).copied().unwrap_or_default());
            }
        }
    }

    let is_time = matches!(metric, Metric::Compute | Metric::Task(_));
    if !is_time && accounts.values().all(|account| account.gauge.count == 0) {
        let by_rank = metric.by_rank(symbols, slice);
        patches.iter_mut().for_each(|shown| shown.value = by_rank.get(&shown.owner).copied());
        return Projection { patches, origin: Origin::Owner };
    }
    let (mut estimated, mut whole) = (0.0, 0.0);
    for shown in &mut patches {
        let account = &accounts[&key(shown.owner, &shown.patch)];
        if is_time {
            let time = account.measured + account.estimated;
            shown.value = Some(time / slice.basis().divisor(account.steps, account.held_ns));
            estimated += account.estimated;
            whole += time;
        } else {
            shown.value = account.gauge.mean();
        }
    }
    Projection { patches, origin: Origin::Patch { estimated: estimated / f64::max(whole, 1.0) } }
}
