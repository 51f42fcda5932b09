//! The preview of a rebalancing: the mesh patches with the owners that the analysis's plan would give them.
//!
//! A *patch* is a box of the program's mesh that one rank owns.

use rankscope_analysis::projection::{PatchValue, Projection};
use rankscope_analysis::rebalance::Plan;
use rankscope_model::text::{count, percent};

use super::field_builder::FieldBuilder;

/// What the Application pane says about a rebalancing plan.
pub(crate) struct RebalancePreview {
    pub(crate) has_moves: bool,
    /// A long and a short note for the pane's heading.
    pub(crate) notes: [String; 2],
}

impl RebalancePreview {
    pub(super) fn new(plan: &Plan) -> Self {
        let [present, predicted] = [plan.present, plan.predicted].map(percent);
        let (moves, has_moves) = (count(plan.moves.len(), "move"), !plan.moves.is_empty());
        let change =
            if has_moves { format!("{present} → {predicted}") } else { format!("stays at {present}") };
        Self {
            has_moves,
            notes: [format!("preview of {moves}: load balance {change}"), format!("{moves}: {change}")],
        }
    }
}

/// Adds the `present` patches, which have their recorded owners, to `builder`, each under the owner that
/// `plan` gives it. Both must have been made from the same steps.
pub(super) fn moved<'a>(
    present: Projection<Vec<PatchValue>>,
    plan: &Plan,
    mut builder: FieldBuilder<'a>,
) -> Projection<FieldBuilder<'a>> {
    // The moves and the patches are in the same order, so one pass matches them. IDs alone would not do, as
    // each rank may number its patches separately.
    let mut moves = plan.moves.iter().peekable();
    let mut new_owner = |own: &PatchValue| {
        moves.next_if(|it| it.from == own.owner && it.patch == own.patch).map_or(own.owner, |it| it.to)
    };
    let mut owned: Vec<_> = present.patches.into_iter().map(|own| (new_owner(&own), own)).collect();
    owned.sort_by_key(|it| it.0);
    owned.into_iter().for_each(|(owner, patch)| builder.add(owner, patch));
    Projection { patches: builder, origin: present.origin }
}
