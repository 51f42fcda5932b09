//! A metric projected on the patches.

use rankscope_model::application::{Patch, PatchStats};
use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::Symbols;
use rankscope_store::slice::Slice;
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Debug, PartialEq)]
pub struct PatchValue<'a> {
    pub patch: &'a Patch,
    pub owner: u32,
    /// NaN if it has none.
    pub value: f32,
    /// The part of that which is no estimate.
    pub measured: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// Of the patches themselves. This share of the total is an estimate: rank time shared out by cell count.
    Patch { estimated: f64 },
    /// The patches have no values of their own, and take their owners'.
    Owner,
}

pub struct Projection<List> {
    /// The patches held at the end of the slice, by owner.
    pub patches: List,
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
fn accounts(symbols: &Symbols, metric: Metric, rank: u32, activity: &FrameData, into: &mut Vec<Account>) {
    let account = |(patch, own): (&Patch, &PatchStats)| {
        let gauge = if let Metric::Gauge(id) = metric { own.gauges.get(&id) } else { None };
        Account {
            measured: gauge.map(|gauge| gauge.sum).or(metric.in_tasks(symbols, &own.tasks)).unwrap_or(0.0),
            estimated: patch.cells.max(1) as f64 * own.owned_ns as f64,
            samples: gauge.map_or(0, |gauge| gauge.count),
            held_ns: own.owned_ns,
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

/// What patches did in boxes, or with owners, that they have left.
#[derive(Default)]
struct Past {
    accounts: FxHashMap<(u32, u64), Account>,
    /// Ranks number their patches separately, so a patch's past does not follow it from owner to owner.
    separate: bool,
}

impl Past {
    fn of(symbols: &Symbols, slice: &Slice, metric: Metric) -> Self {
        let mut ids = FxHashSet::default();
        let mut all = slice.ranks.values().flat_map(|all| all.patches.iter().map(move |row| (all, row)));
        let separate = all
            .any(|(activity, (patch, own))| activity.owns_patch_at_end(patch, own) && !ids.insert(patch.id));
        let (mut past, mut rows) = (Self { separate, ..Self::default() }, Vec::new());
        for (&owner, activity) in &slice.ranks {
            accounts(symbols, metric, owner, activity, &mut rows);
            for ((patch, own), account) in activity.patches.iter().zip(&rows) {
                if !activity.owns_patch_at_end(patch, own) {
                    past.accounts.entry(past.key(owner, patch)).or_default().add(account);
                }
            }
        }
        past
    }

    fn key(&self, owner: u32, patch: &Patch) -> (u32, u64) {
        (if self.separate { owner } else { 0 }, patch.id)
    }
}

/// Puts the patches in a list that `empty` makes.
pub fn project<'a, List: Extend<PatchValue<'a>>>(
    symbols: &Symbols,
    slice: &'a Slice,
    metric: Metric,
    empty: impl Fn() -> List,
) -> Projection<List> {
    // Where no patch has moved, one pass over them all is enough.
    let mut past: Option<Past> = None;
    'passes: loop {
        let (mut patches, mut all, mut rows) = (empty(), Account::default(), Vec::new());
        for (&owner, activity) in &slice.ranks {
            accounts(symbols, metric, owner, activity, &mut rows);
            for ((patch, own), account) in activity.patches.iter().zip(&mut rows) {
                match (activity.owns_patch_at_end(patch, own), &past) {
                    (true, Some(past)) => {
                        _ = past.accounts.get(&past.key(owner, patch)).inspect(|it| account.add(it))
                    }
                    (true, None) => {}
                    (false, Some(_)) => continue,
                    (false, None) => {
                        past = Some(Past::of(symbols, slice, metric));
                        continue 'passes;
                    }
                }
                all.add(account);
                let divisor = if metric.is_task_time() {
                    slice.basis().divisor(account.steps, account.held_ns)
                } else {
                    account.samples as f64
                };
                patches.extend([PatchValue {
                    patch,
                    owner,
                    value: ((account.measured + account.estimated) / divisor) as f32,
                    measured: (account.measured / divisor) as f32,
                }]);
            }
        }
        let origin = match metric.is_task_time() || all.samples > 0 {
            true => Origin::Patch { estimated: all.estimated / f64::max(all.measured + all.estimated, 1.0) },
            false => Origin::Owner,
        };
        return Projection { patches, origin };
    }
}
