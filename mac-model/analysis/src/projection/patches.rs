//! Projects a metric onto the patches (the boxes of the application's mesh), for painting and for
//! rebalancing.
//!
//! What was measured on a patch belongs to that patch. The rest of a rank's total is shared out
//! among its patches by cell count, and is marked as an estimate. A patch that moved or changed its box
//! during the analysed steps keeps what it had before. A slice is a range of steps, with each rank's measurements summed over it.

use rankscope_model::application::{Patch, PatchStats};
use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;
use rankscope_model::schema::Entity;
use rankscope_model::symbols::Symbols;
use rankscope_store::slice::Slice;
use rustc_hash::{FxHashMap, FxHashSet};

/// A patch with its value of a metric.
#[derive(Clone, Debug, PartialEq)]
pub struct PatchValue<'a> {
    /// The patch.
    pub patch: &'a Patch,
    /// The rank that owns it at the end of the analysed steps.
    pub owner: u32,
    /// The value, or NaN if the patch has none.
    pub value: f32,
    /// The part of `value` that was measured on the patch itself.
    pub measured: f32,
}

/// Where the values of a projection come from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// The values belong to the patches themselves.
    Patch {
        /// The share of the total that is shared out from the ranks by cell count.
        estimated: f64,
    },
    /// The metric is not known for single patches, so each should show its owner's value.
    Owner,
}

/// A metric on all patches. `List` is the caller's collection of [`PatchValue`].
pub struct Projection<List> {
    /// The patches that exist at the end of the analysed steps, in the order of their owners.
    pub patches: List,
    /// Whether the values are the patches' own.
    pub origin: Origin,
}

/// One patch's total of a metric (an amount, or the sum of samples), with what to divide it by.
#[derive(Clone, Copy, Default)]
struct PatchSums {
    measured: f64,
    estimated: f64,
    samples: u64,
    owned_ns: u64,
    steps: u64,
}

impl PatchSums {
    /// Adds the sums of the same patch over another time.
    fn extend_in_time(&mut self, other: &Self, metric: Metric) {
        if metric.is_maximum() {
            (self.measured, self.samples) =
                (self.measured.max(other.measured), self.samples.max(other.samples));
        } else {
            self.add(other);
        }
    }

    fn add(&mut self, other: &Self) {
        self.measured += other.measured;
        self.estimated += other.estimated;
        self.samples = self.samples.saturating_add(other.samples);
        self.owned_ns = self.owned_ns.saturating_add(other.owned_ns);
        self.steps = self.steps.saturating_add(other.steps);
    }
}

/// Fills `into` with the sums for each row of a rank's table of patches.
fn patch_sums(symbols: &Symbols, metric: Metric, rank: u32, data: &FrameData, into: &mut Vec<PatchSums>) {
    // `estimated` first holds a weight, cells times ownership time, and is scaled to the metric's unit below.
    let sums = |(patch, stats): (&Patch, &PatchStats)| PatchSums {
        estimated: patch.cells.max(1) as f64 * stats.owned_ns as f64,
        owned_ns: stats.owned_ns,
        steps: stats.steps,
        ..PatchSums::default()
    };
    into.clear();
    into.extend(data.patches.iter().map(sums));
    let (parts, rows) = (metric.parts(symbols, data, Entity::Patch), data.patches.rows());
    for (&id, part) in parts.iter().flat_map(|parts| parts.iter()) {
        // A patch that has moved has a row for each box. Its part goes to the current one, if it has one.
        let boxes =
            (rows.partition_point(|row| row.0.id < id)..rows.len()).take_while(|&at| rows[at].0.id == id);
        if let Some(at) = boxes.min_by_key(|&at| !data.owns_patch_at_end(&rows[at].0, &rows[at].1)) {
            (into[at].measured, into[at].samples) = (part.sum, part.samples);
        }
    }
    let amount =
        (parts.is_some() && !metric.is_gauge()).then(|| metric.amount(symbols, rank, data)).flatten();
    let measured: f64 = into.iter().map(|sums| sums.measured).sum();
    let weight: f64 = into.iter().map(|sums| sums.estimated).sum();
    let per_weight = amount.map_or(0.0, |amount| (amount - measured).max(0.0) / weight.max(1.0));
    into.iter_mut().for_each(|sums| sums.estimated *= per_weight);
}

/// Returns each row of a rank's table of patches with its part of a metric that adds up.
pub(super) fn amounts<'a>(
    symbols: &Symbols,
    metric: Metric,
    rank: u32,
    data: &'a FrameData,
) -> impl Iterator<Item = (&'a Patch, f64)> + use<'a> {
    let mut sums = Vec::new();
    patch_sums(symbols, metric, rank, data, &mut sums);
    data.patches.iter().zip(sums).map(|((patch, _), sums)| (patch, sums.measured + sums.estimated))
}

/// Returns whether the metric is an amount that can be divided between patches.
pub(super) fn adds_up(symbols: &Symbols, metric: Metric) -> bool {
    !metric.is_gauge() && metric.parts(symbols, &FrameData::default(), Entity::Patch).is_some()
}

/// The sums of patches under the boxes or owners that they had earlier in the analysed steps.
#[derive(Default)]
struct History {
    sums: FxHashMap<(u32, u64), PatchSums>,
    /// True if ranks reuse each other's patch ids. A patch's history then cannot follow it to another owner.
    ids_are_per_rank: bool,
}

impl History {
    fn new(symbols: &Symbols, slice: &Slice, metric: Metric) -> Self {
        let mut ids = FxHashSet::default();
        let mut all = slice.ranks.values().flat_map(|all| all.patches.iter().map(move |row| (all, row)));
        let ids_are_per_rank =
            all.any(|(data, (patch, stats))| data.owns_patch_at_end(patch, stats) && !ids.insert(patch.id));
        let (mut history, mut rows) = (Self { ids_are_per_rank, ..Self::default() }, Vec::new());
        for (&owner, data) in &slice.ranks {
            patch_sums(symbols, metric, owner, data, &mut rows);
            for ((patch, stats), sums) in data.patches.iter().zip(&rows) {
                if !data.owns_patch_at_end(patch, stats) {
                    history.sums.entry(history.key(owner, patch)).or_default().extend_in_time(sums, metric);
                }
            }
        }
        history
    }

    fn key(&self, owner: u32, patch: &Patch) -> (u32, u64) {
        (if self.ids_are_per_rank { owner } else { 0 }, patch.id)
    }
}

/// Projects `metric` onto the patches of a slice. `empty` makes the list to fill, and may be called twice.
pub fn project<'a, List: Extend<PatchValue<'a>>>(
    symbols: &Symbols,
    slice: &'a Slice,
    metric: Metric,
    empty: impl Fn() -> List,
) -> Projection<List> {
    let adds_up = adds_up(symbols, metric);
    // One pass is enough unless a patch has moved. The first moved patch restarts it, with the history.
    let mut history: Option<History> = None;
    'passes: loop {
        let (mut patches, mut all, mut rows) = (empty(), PatchSums::default(), Vec::new());
        for (&owner, data) in &slice.ranks {
            patch_sums(symbols, metric, owner, data, &mut rows);
            for ((patch, stats), sums) in data.patches.iter().zip(&mut rows) {
                match (data.owns_patch_at_end(patch, stats), &history) {
                    (true, Some(history)) => {
                        if let Some(earlier) = history.sums.get(&history.key(owner, patch)) {
                            sums.extend_in_time(earlier, metric);
                        }
                    }
                    (true, None) => {}
                    (false, Some(_)) => continue,
                    (false, None) => {
                        history = Some(History::new(symbols, slice, metric));
                        continue 'passes;
                    }
                }
                all.add(sums);
                let divisor = if adds_up {
                    slice.basis().divisor(sums.steps, sums.owned_ns)
                } else {
                    sums.samples as f64
                };
                patches.extend([PatchValue {
                    patch,
                    owner,
                    value: ((sums.measured + sums.estimated) / divisor) as f32,
                    measured: (sums.measured / divisor) as f32,
                }]);
            }
        }
        let origin = match adds_up || all.samples > 0 {
            true => Origin::Patch { estimated: all.estimated / f64::max(all.measured + all.estimated, 1.0) },
            false => Origin::Owner,
        };
        return Projection { patches, origin };
    }
}
