//! A comparison of runs, on two pages: all runs together, and one less the base on the three domains.

mod banner;
mod changes;
mod chart;
mod colours;
mod expanded_nodes;
mod input;
mod pages;
mod parallel_coordinates;
mod ranking;
mod similarity;

use rankscope_analysis::compare::{Comparison, EntryKind, ProfileEntry};
use rankscope_config::view::{Query, View};
use rankscope_store::run::Run;

use self::expanded_nodes::Unfolding;
use crate::scene::Scene;
use crate::state::{Dashboard, StepSelection};

pub struct ComparisonView {
    comparison: Comparison,
    /// Those of the comparison, or none if no difference is to be painted.
    runs: Vec<Run>,
    /// The run that is set against the base.
    chosen: usize,
    wants_difference: bool,
    unfolding: Unfolding,
    dashboard: Dashboard,
    /// With the run and the query that it was made for.
    scene: Option<((usize, Query), Scene)>,
}

impl ComparisonView {
    /// Starts at the worst run, coloured by the cause unless the `view` says otherwise.
    pub fn new(comparison: Comparison, runs: Vec<Run>, view: View) -> Self {
        let mut board = Self {
            chosen: comparison.worst(),
            wants_difference: comparison.runs.len() == 2,
            unfolding: Unfolding::telling(&comparison),
            dashboard: Dashboard::new(view, StepSelection::Whole),
            scene: None,
            comparison,
            runs,
        };
        if board.dashboard.view.query.colour_by.is_empty() {
            board.colour_by_cause();
        }
        board
    }

    /// The colour theme that the user has chosen.
    pub fn theme(&self) -> rankscope_config::view::Theme {
        self.dashboard.view.theme
    }

    /// Shows a line of text over the page for a few seconds.
    pub fn show_notice(&mut self, text: String) {
        self.dashboard.show_notice(text);
    }

    fn has_difference(&self) -> bool {
        let ranks = |run: usize| self.runs.get(run).map(|run| run.launch.ranks);
        ranks(0).is_some() && ranks(0) == ranks(self.chosen)
    }

    fn shows_difference(&self) -> bool {
        self.wants_difference && self.has_difference()
    }

    fn choose(&mut self, run: usize) {
        if run != 0 && run != self.chosen {
            self.chosen = run;
            self.colour_by_cause();
        }
    }

    fn colour_by_cause(&mut self) {
        let cause = self.comparison.contrasts[self.chosen].cause.as_ref();
        self.dashboard.view.query.colour_by =
            metric_of(cause.map_or(&ProfileEntry::ALL, |cause| &cause.part));
    }

    /// Makes the scene of the chosen run, unless it is the one that is kept.
    fn take_scene(&mut self) -> ((usize, Query), Scene) {
        let wish = (self.chosen, self.dashboard.view.query.clone());
        self.scene.take().filter(|(made_for, _)| *made_for == wish).unwrap_or_else(|| {
            let [(base, before), (run, after)] = [0, self.chosen]
                .map(|run| (&self.runs[run], self.comparison.runs[run].slice(&self.runs[run])));
            let name =
                format!("{} − {}", self.comparison.runs[self.chosen].name, self.comparison.runs[0].name);
            let scene = Scene::difference(name, (base, &before), (run, &after), &wish.1);
            (wish, scene)
        })
    }
}

/// The name of the metric that is nearest to a part.
fn metric_of(part: &ProfileEntry) -> String {
    match part.kind {
        EntryKind::Task | EntryKind::Reported => format!("task {}", part.name(true)),
        EntryKind::Function => part.name(true),
        EntryKind::Mpi => "MPI time".into(),
        EntryKind::All | EntryKind::Compute | EntryKind::OtherCompute => "compute time".into(),
    }
}
