//! What is wrong with a run, in sentences. Each detector is a pure function in a file of its own.

mod case;
mod cores;
mod hand_written;
mod imbalance;
mod memory;
mod moving;
mod own_cost;
mod placement;
mod serial;
mod spikes;
mod stall;
mod summary;
mod threads;
mod tiny_messages;
mod words;

use std::ops::Range;

pub use case::AnalysisContext;
use rankscope_config::view::Measure;
use rankscope_model::metric::Metric;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;
use serde::Serialize;
pub use summary::summary;

pub use self::stall::stall_finding;

const DETECTORS: &[fn(&AnalysisContext<'_>) -> Option<Finding>] = &[
    own_cost::find,
    cores::find,
    imbalance::find,
    moving::find,
    spikes::find,
    tiny_messages::find,
    serial::find,
    memory::find,
    placement::find,
    hand_written::broadcast,
    hand_written::gather,
    hand_written::all_to_all,
    threads::find,
];

/// In turn, each of these kinds is left out where one of its causes is found, with most of its time at stake.
const SYMPTOMS: &[(&str, &[&str])] = &[
    ("spikes", &[own_cost::KIND, "shared-core", "oversubscribed"]),
    ("load-imbalance", &["spikes"]),
    ("moving-imbalance", &[own_cost::KIND, "spikes", "shared-core", "oversubscribed", "slow-core"]),
    ("serialisation", CAUSES_OF_WAITING),
    ("synchronisation", CAUSES_OF_WAITING),
];
const CAUSES_OF_WAITING: &[&str] = &[
    own_cost::KIND,
    "spikes",
    "shared-core",
    "oversubscribed",
    "slow-core",
    "moving-imbalance",
    "tiny-messages",
];
const MOST_OF_IT: f64 = 0.6;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    /// The culprits, worst first.
    pub ranks: Vec<u32>,
    pub task: Option<String>,
    /// The first and last step concerned. A detector leaves it empty for all those of the slice.
    pub steps: Option<(i64, i64)>,
    pub call_site: Option<String>,
    /// One plain sentence.
    pub message: String,
    /// What to change, and what that would gain.
    pub detail: String,
    /// The figures that it rests on, in short lines.
    pub evidence: Vec<String>,
    /// The elapsed time that mending it could save. Findings are ranked by it.
    pub at_stake_s: f64,
    /// What shows it best: the metric to paint, and the measure of the matrix.
    #[serde(skip)]
    pub paint: Metric,
    #[serde(skip)]
    pub traffic: Option<Measure>,
    /// The steps that show it best, if not all.
    #[serde(skip)]
    pub positions: Option<Range<u64>>,
}

impl AnalysisContext<'_> {
    /// Worst first.
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings: Vec<Finding> = DETECTORS.iter().filter_map(|find| find(self)).collect();
        for (symptom, causes) in SYMPTOMS {
            let causes = findings.iter().filter(|finding| causes.contains(&finding.kind));
            let explained_s = causes.fold(0.0, |most, cause| cause.at_stake_s.max(most));
            findings
                .retain(|finding| finding.kind != *symptom || explained_s < MOST_OF_IT * finding.at_stake_s);
        }
        let is_traffic = |kind: &str| kind == "placement" || kind.starts_with("hand-written");
        let has_poor_traffic = findings.iter().any(|finding| is_traffic(finding.kind));
        let tier = |finding: &Finding| match finding.kind {
            // A launcher does that only when asked to, and the other faults outlast it.
            "oversubscribed" => 2,
            // The stakes of poor traffic leave out the waiting that it spreads.
            "serialisation" | "synchronisation" if has_poor_traffic => 1,
            _ => 0,
        };
        findings.sort_by(|a, b| tier(a).cmp(&tier(b)).then(b.at_stake_s.total_cmp(&a.at_stake_s)));
        // Nothing else matters while the run stands still.
        findings.splice(..0, stall::find(self));
        let steps = self.slice.steps().numbers.0;
        findings.iter_mut().for_each(|finding| finding.steps = finding.steps.or(steps));
        findings
    }
}

/// Worst first.
pub fn findings(run: &Run, slice: &Slice) -> Vec<Finding> {
    AnalysisContext::new(run, slice).findings()
}
