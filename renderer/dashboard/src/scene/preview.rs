//! The patches as they would lie after rebalancing.

use rankscope_analysis::patches::{PatchValue, Projection};
use rankscope_analysis::rebalance::Plan;
use rankscope_model::text::{count, percent};

use super::field_builder::Boxes;

pub(crate) struct Preview {
    pub(crate) has_moves: bool,
    /// A long and a short one.
    pub(crate) notes: [String; 2],
}

impl Preview {
    pub(super) fn of(plan: &Plan) -> Self {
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

/// The projection is of the plan's slice.
pub(super) fn moved<'a>(
    present: Projection<Vec<PatchValue>>,
    plan: &Plan,
    mut boxes: Boxes<'a>,
) -> Projection<Boxes<'a>> {
    // Both lists are in one order. Ids alone would not do, as ranks may number their patches separately.
    let mut moves = plan.moves.iter().peekable();
    let mut new_owner = |own: &PatchValue| {
        moves.next_if(|it| it.from == own.owner && it.patch == own.patch).map_or(own.owner, |it| it.to)
    };
    let mut owned: Vec<_> = present.patches.into_iter().map(|own| (new_owner(&own), own)).collect();
    owned.sort_by_key(|it| it.0);
    owned.into_iter().for_each(|(owner, patch)| boxes.add(owner, patch));
    Projection { patches: boxes, origin: present.origin }
}
