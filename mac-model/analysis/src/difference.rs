//! Subtracts a base run from another run with the same ranks, by rank and by patch, for the difference view.
//!
//! The base is the run to compare with. A patch is a box of the application's mesh that one rank owns.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rankscope_model::frame::FrameData;
use rankscope_model::metric::Metric;
use rankscope_model::symbols::{SymbolId, Symbols};
use rankscope_store::slice::Slice;

use crate::projection::{PatchValue, Projection, project};

/// Two slices (ranges of steps, summed for each rank) whose ids refer to one symbol table.
pub struct Difference<'a> {
    /// The other run's symbols, followed by those that only the base has.
    pub symbols: Symbols,
    /// The base run's slice, renumbered to `symbols`.
    pub base: Slice,
    /// The slice that the base is subtracted from.
    pub other: &'a Slice,
}

impl<'a> Difference<'a> {
    /// Joins the symbol tables of the base (first argument) and the other run (second).
    pub fn new((base_symbols, base): (&Symbols, &Slice), (symbols, other): (&Symbols, &'a Slice)) -> Self {
        let (mut symbols, mut ids) = (symbols.clone(), Vec::new());
        let renumbered = |ids: &[SymbolId], id: SymbolId| ids.get(id.0 as usize).copied().unwrap_or_default();
        for symbol in base_symbols.all() {
            ids.push(symbols.import(symbol.clone(), |id| renumbered(&ids, id)));
        }
        // The other run's names are kept, so that its functions keep their IDs.
        let known: BTreeSet<_> = symbols.code_names().map(|name| name.location).collect();
        symbols.add_code_names(
            base_symbols.code_names().filter(|name| !known.contains(&name.location)).cloned(),
        );
        let mut base = base.clone();
        let base_data = base.ranks.values_mut().map(Arc::<FrameData>::make_mut);
        base_data.for_each(|data| data.renumber(|id| renumbered(&ids, id)));
        Self { symbols, base, other }
    }

    /// Returns the other run's value minus the base's, for each rank that has the metric in both.
    pub fn by_rank(&self, metric: Metric) -> impl Iterator<Item = (u32, f64)> + use<> {
        let [base, other] = [&self.base, self.other].map(|slice| slice.by_rank(&self.symbols, metric));
        other.into_iter().filter_map(move |(rank, value)| Some((rank, value - base.get(&rank)?)))
    }

    /// Returns the other run's patches, each minus the base's patch with the same box and level, or NaN if
    /// there is none. Also returns the base's greatest absolute value, for scaling the colours.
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
