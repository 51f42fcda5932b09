//! What a click on a finding does.

use rankscope_analysis::selection::Selection;
use rankscope_analysis::text::DescribedFinding;
use rankscope_model::metric::Metric;

use crate::scene::Scene;
use crate::state::Dashboard;

impl Dashboard {
    /// Brings the finding to the top line, and has every pane show its evidence.
    pub(super) fn show_evidence(&mut self, finding: &DescribedFinding, scene: &Scene) {
        let culprits: Selection = finding.ranks.iter().filter_map(|&rank| scene.site.slot(rank)).collect();
        (self.finding, self.view.select) = (finding.kind, culprits.text(&scene.site));
        let query = &mut self.view.query;
        query.colour_by =
            if finding.paint == Metric::Compute { String::new() } else { finding.paint.name(&scene.symbols) };
        if let Some(measure) = finding.traffic {
            (query.traffic, query.traffic_kind, query.traffic_task) =
                (measure, Default::default(), String::new());
        }
        // A level, such as memory, shows its course only in a chart.
        if finding.paint.is_gauge() && !query.charts.contains(&query.colour_by) {
            query.charts = vec![query.colour_by.clone()];
        }
        if let Some(positions) = finding.positions.clone() {
            self.go_to(positions);
        }
    }
}
