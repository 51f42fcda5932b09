//! Handles a click on a finding, which is a performance problem that the analysis has detected and the banner
//! lists.
//!
//! A *scene* is the analysed data that one picture shows.

use rankscope_analysis::selection::Selection;
use rankscope_analysis::text::DescribedFinding;
use rankscope_model::metric::Metric;

use crate::scene::Scene;
use crate::state::Dashboard;

impl Dashboard {
    /// Moves the finding to the first line of the banner, and sets up the panes to show its evidence: its
    /// ranks, its metric, its traffic and its steps.
    pub(super) fn show_evidence(&mut self, finding: &DescribedFinding, scene: &Scene) {
        let culprits: Selection =
            finding.ranks.iter().filter_map(|&rank| scene.rank_map.slot(rank)).collect();
        (self.chosen_finding, self.view.select) = (finding.kind, culprits.text(&scene.rank_map));
        let query = &mut self.view.query;
        query.colour_by =
            if finding.paint == Metric::Compute { String::new() } else { finding.paint.name(&scene.symbols) };
        if let Some(measure) = finding.traffic {
            (query.traffic, query.traffic_kind, query.traffic_task) =
                (measure, Default::default(), String::new());
        }
        // A gauge, such as memory use, needs a chart to show how it changes over time.
        if finding.paint.is_gauge() && !query.charts.contains(&query.colour_by) {
            query.charts = vec![query.colour_by.clone()];
        }
        if let Some(positions) = finding.positions.clone() {
            self.go_to(positions);
        }
    }
}
