//! The patterns, the placement and the rebalancing, for people and for scripts.

use rankscope_analysis::findings::AnalysisContext;
use rankscope_analysis::patterns::Pattern;
use rankscope_analysis::placement::Gain;
use rankscope_analysis::rebalance::Move;
use rankscope_analysis::{placement, rebalance};
use rankscope_model::text::{bytes, percent};
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use serde::Serialize;
use serde_json::{Value, json};

/// A smaller saving by rebalancing is left to the JSON.
const WORTH_A_LINE: f64 = 0.05;

#[derive(Serialize)]
pub struct Fields {
    patterns: Vec<Value>,
    placement: Option<Value>,
    rebalance: Option<Value>,
}

impl Fields {
    pub fn of(&AnalysisContext { run, slice, ref patterns, .. }: &AnalysisContext) -> Self {
        let placement = |Gain { all, present, predicted }| json!({ "bytes": all, "off_node_bytes": present, "predicted_off_node_bytes": predicted });
        let row = |it: &Move| json!({ "patch": it.patch.id, "level": it.patch.level, "from": it.from, "to": it.to, "cost_s": it.cost_ns / 1e9 });
        let rebalance = |plan: rebalance::Plan| {
            json!({
                "measured": plan.is_measured,
                "load_balance": plan.present,
                "predicted_load_balance": plan.predicted,
                "saving_s": plan.saving_ns / 1e9,
                "moves": plan.moves.iter().map(row).collect::<Vec<_>>(),
            })
        };
        Self {
            patterns: patterns.named.iter().map(pattern).collect(),
            placement: gain(run, slice).map(placement),
            rebalance: rebalance::plan(run, slice).map(rebalance),
        }
    }
}

fn pattern(pattern: &Pattern) -> Value {
    let mut fields = match pattern {
        Pattern::Halo { grid, periodic, has_corners, is_declared } => {
            json!({ "kind": "halo", "grid": grid, "periodic": periodic, "corners": has_corners, "cartesian": is_declared })
        }
        Pattern::IrregularHalo { most_neighbours } => {
            json!({ "kind": "irregular-halo", "neighbours": most_neighbours })
        }
        Pattern::Ring { ranks } => json!({ "kind": "ring", "ranks": ranks }),
        Pattern::MasterWorker { master, workers } => {
            json!({ "kind": "master-worker", "master": master, "workers": workers })
        }
    };
    fields["description"] = pattern.describe().into();
    fields
}

/// `None` on one node.
fn gain(run: &Run, slice: &Slice) -> Option<Gain> {
    let mut nodes = run.ranks.values().map(|history| history.placement.node);
    let first = nodes.next()?;
    nodes.any(|node| node != first).then(|| placement::advise(run, slice).gain)
}

pub fn lines(&AnalysisContext { run, slice, ref patterns, .. }: &AnalysisContext) -> Vec<String> {
    let mut lines: Vec<_> =
        patterns.named.iter().map(|pattern| format!("Pattern: {}", pattern.describe())).collect();
    lines.extend(gain(run, slice).filter(|gain| gain.all > 0).map(|gain| {
        let [all, present, predicted] =
            [gain.all, gain.present, gain.predicted].map(|count| bytes(count as f64));
        let advice = match gain.predicted < gain.present {
            true => {
                format!("the advised placement makes that {predicted}, {} less", percent(gain.reduction()))
            }
            false => "no better placement was found".into(),
        };
        format!("Placement: {present} of {all} pass between nodes; {advice}")
    }));
    let plan = rebalance::plan(run, slice).filter(|plan| plan.saving >= WORTH_A_LINE);
    lines.extend(plan.and_then(|plan| plan.sentence()).map(|sentence| format!("Rebalancing: {sentence}")));
    lines
}
