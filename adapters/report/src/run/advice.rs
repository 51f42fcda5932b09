//! The report's advice, in text and JSON: the pattern of the traffic, such as a halo exchange or a ring; a placement
//! of ranks that sends less between nodes; and moves of patches (blocks of the program's mesh) that balance the load.
//!
//! A *slice* is each rank's data, summed over a range of steps.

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

/// The text mentions rebalancing only if it saves this share of the elapsed time. The JSON always has it.
const MIN_SAVING_IN_TEXT: f64 = 0.05;

/// The fields `patterns`, `placement` and `rebalance` of the JSON report.
#[derive(Serialize)]
pub(super) struct AdviceJson {
    patterns: Vec<Value>,
    placement: Option<Value>,
    rebalance: Option<Value>,
}

impl AdviceJson {
    pub(super) fn new(&AnalysisContext { run, slice, ref patterns, .. }: &AnalysisContext) -> Self {
        let placement = |Gain { all, present, predicted }| {
            json!({
                "bytes": all,
                "off_node_bytes": present,
                "predicted_off_node_bytes": predicted,
            })
        };
        let move_json = |moved: &Move| {
            json!({
                "patch": moved.patch.id,
                "level": moved.patch.level,
                "from": moved.from,
                "to": moved.to,
                "cost_s": moved.cost_ns / 1e9,
            })
        };
        let rebalance = |plan: rebalance::Plan| {
            json!({
                "measured": plan.is_measured,
                "load_balance": plan.present,
                "predicted_load_balance": plan.predicted,
                "saving_s": plan.saving_ns / 1e9,
                "moves": plan.moves.iter().map(move_json).collect::<Vec<_>>(),
            })
        };
        Self {
            patterns: patterns.named.iter().map(pattern_json).collect(),
            placement: placement_gain(run, slice).map(placement),
            rebalance: rebalance::plan(run, slice).map(rebalance),
        }
    }
}

fn pattern_json(pattern: &Pattern) -> Value {
    let mut fields = match pattern {
        Pattern::Halo { grid, periodic, has_corners, is_declared } => {
            json!({
                "kind": "halo",
                "grid": grid,
                "periodic": periodic,
                "corners": has_corners,
                "cartesian": is_declared,
            })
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

/// Returns the bytes that pass between nodes with the recorded placement and with the advised placement, or
/// `None` for a run on one node.
fn placement_gain(run: &Run, slice: &Slice) -> Option<Gain> {
    let mut nodes = run.ranks.values().map(|history| history.placement.node);
    let first = nodes.next()?;
    nodes.any(|node| node != first).then(|| placement::advise(run, slice).gain)
}

/// Returns the text report's lines on patterns, placement and rebalancing.
pub(super) fn lines(&AnalysisContext { run, slice, ref patterns, .. }: &AnalysisContext) -> Vec<String> {
    let mut lines: Vec<_> =
        patterns.named.iter().map(|pattern| format!("Pattern: {}", pattern.describe())).collect();
    lines.extend(placement_gain(run, slice).filter(|gain| gain.all > 0).map(|gain| {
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
    let plan = rebalance::plan(run, slice).filter(|plan| plan.saving >= MIN_SAVING_IN_TEXT);
    lines.extend(plan.and_then(|plan| plan.sentence()).map(|sentence| format!("Rebalancing: {sentence}")));
    lines
}
