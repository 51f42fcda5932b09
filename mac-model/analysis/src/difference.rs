//! One run less another with the same ranks, in each of the three domains.

use std::collections::BTreeMap;
use std::sync::Arc;

use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::{Symbol, SymbolId, Symbols};
use rankscope_store::slice::Slice;

use crate::patches::{PatchValue, Projection, project};

/// Two slices under one table of symbols.
pub struct Difference<'a> {
    /// Those of `other`, and then those that only the base has.
    pub symbols: Symbols,
    pub base: Slice,
    pub other: &'a Slice,
}

impl<'a> Difference<'a> {
    pub fn new((base_symbols, base): (&Symbols, &Slice), (symbols, other): (&Symbols, &'a Slice)) -> Self {
        let (mut symbols, mut ids) = (symbols.clone(), Vec::new());
        let joined = |ids: &[SymbolId], own: SymbolId| ids.get(own.0 as usize).copied().unwrap_or_default();
        for mut symbol in base_symbols.all().iter().cloned() {
            if let Symbol::Task { parent, .. } = &mut symbol {
                *parent = joined(&ids, *parent);
            }
            ids.push(symbols.intern(symbol));
        }
        let mut base = base.clone();
        let activities = base.ranks.values_mut().map(Arc::<FrameData>::make_mut);
        activities.for_each(|activity| activity.renumber(|own| joined(&ids, own)));
        Self { symbols, base, other }
    }

    /// On the ranks that have the metric in both.
    pub fn by_rank(&self, metric: Metric) -> impl Iterator<Item = (u32, f64)> + use<> {
        let [base, other] = [&self.base, self.other].map(|slice| slice.by_rank(&self.symbols, metric));
        other.into_iter().filter_map(move |(rank, value)| Some((rank, value - base.get(&rank)?)))
    }

    /// The other's patches, each less the base's with the same box and level, or NaN if there is none. Also
    /// gives the base's greatest value.
    pub fn on_patches(&self, metric: Metric) -> (Projection<Vec<PatchValue<'a>>>, f64) {
        let base = project(&self.symbols, &self.base, metric, Vec::new).patches;
        let by_box: BTreeMap<_, f32> =
            base.iter().map(|it| ((it.patch.level, it.patch.bounds), it.value)).collect();
        let mut projection = project(&self.symbols, self.other, metric, Vec::new);
        for PatchValue { patch, value, .. } in &mut projection.patches {
            *value -= by_box.get(&(patch.level, patch.bounds)).copied().unwrap_or(f32::NAN);
        }
        (projection, base.iter().fold(0.0, |most, it| it.value.abs().max(most)).into())
    }
}
