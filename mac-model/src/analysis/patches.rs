//! A metric projected on the patches.

use rustc_hash::{FxHashMap, FxHashSet};

use super::metric::Metric;
use crate::application::{Patch, PatchActivity};
use crate::frame::Activity;
use crate::slice::Slice;
use crate::symbols::Symbols;

#[derive(Clone, Debug, PartialEq)]
pub struct PatchValue<'a> {
    pub patch: &'a Patch,
    pub owner: u32,
    /// NaN if it has none.
    pub value: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// Of the patches themselves. This share of the total is an estimate: rank time shared out by cell count.
    Patch { estimated: f64 },
    /// The patches have no values of their own, and take their owners'.
    Owner,
}

pub struct Projection<'a> {
    /// The patches held at the end of the slice, by owner.
    pub patches: Vec<PatchValue<'a>>,
    pub origin: Origin,
}

/// A time, or the sum of a gauge's samples.
#[derive(Clone, Copy, Default)]
struct Account {
    measured: f64,
    estimated: f64,
    samples: u64,
    held_ns: u64,
    steps: u64,
}

impl Account {
    fn add(&mut self, other: &Self) {
        self.measured += other.measured;
        self.estimated += other.estimated;
        self.samples = self.samples.saturating_add(other.samples);
        self.held_ns = self.held_ns.saturating_add(other.held_ns);
        self.steps = self.steps.saturating_add(other.steps);
    }
}

/// An account for each of a rank's rows of patches.
fn accounts(symbols: &Symbols, metric: Metric, rank: u32, activity: &Activity, into: &mut Vec<Account>) {
    let account = |(patch, own): (&Patch, &PatchActivity)| {
        let gauge = if let Metric::Gauge(id) = metric { own.gauges.get(&id) } else { None };
        Account {
            measured: gauge.map(|gauge| gauge.sum).or(metric.in_tasks(symbols, &own.tasks)).unwrap_or(0.0),
            estimated: patch.cells.max(1) as f64 * own.held_ns as f64,
            samples: gauge.map_or(0, |gauge| gauge.count),
            held_ns: own.held_ns,
            steps: own.steps,
        }
    };
    into.clear();
    into.extend(activity.patches.iter().map(account));
    let amount = metric.is_task_time().then(|| metric.amount(symbols, rank, activity)).flatten();
    let measured: f64 = into.iter().map(|account| account.measured).sum();
    let weight: f64 = into.iter().map(|account| account.estimated).sum();
    let per_weight = amount.map_or(0.0, |amount| (amount - measured).max(0.0) / weight.max(1.0));
    into.iter_mut().for_each(|account| account.estimated *= per_weight);
}

pub fn project<'a>(symbols: &Symbols, slice: &'a Slice, metric: Metric) -> Projection<'a> {
    let has_past = |activity: &Activity| activity.patches.iter().any(|(it, own)| !activity.holds(it, own));
    let with_past: Vec<_> = slice.ranks.iter().filter(|(_, activity)| has_past(activity)).collect();
    // A patch's past follows it from owner to owner, unless ranks number their patches separately.
    let separate = !with_past.is_empty() && {
        let mut ids = FxHashSet::default();
        let mut rows = slice.ranks.values().flat_map(|all| all.patches.iter().map(move |row| (all, row)));
        rows.any(|(activity, (patch, own))| activity.holds(patch, own) && !ids.insert(patch.id))
    };
    let key = |owner: u32, patch: &Patch| (if separate { owner } else { 0 }, patch.id);
    let (mut past, mut rows) = (FxHashMap::<_, Account>::default(), Vec::new());
    for (&owner, activity) in with_past {
        accounts(symbols, metric, owner, activity, &mut rows);
        for ((patch, own), account) in activity.patches.iter().zip(&rows) {
            if !activity.holds(patch, own) {
                past.entry(key(owner, patch)).or_default().add(account);
            }
        }
    }

    let mut patches = Vec::with_capacity(slice.ranks.values().map(|activity| activity.patches.len()).sum());
    let mut all = Account::default();
    for (&owner, activity) in &slice.ranks {
        accounts(symbols, metric, owner, activity, &mut rows);
        for ((patch, own), account) in activity.patches.iter().zip(&mut rows) {
            if activity.holds(patch, own) {
                past.get(&key(owner, patch)).inspect(|earlier| account.add(earlier));
                all.add(account);
                let value = match metric.is_task_time() {
                    true => {
                        let divisor = slice.basis().divisor(account.steps, account.held_ns);
                        (account.measured + account.estimated) / divisor
                    }
                    false => account.measured / account.samples as f64,
                };
                patches.push(PatchValue { patch, owner, value: value as f32 });
            }
        }
    }
    let origin = match metric.is_task_time() || all.samples > 0 {
        true => Origin::Patch { estimated: all.estimated / f64::max(all.measured + all.estimated, 1.0) },
        false => Origin::Owner,
    };
    Projection { patches, origin }
}
