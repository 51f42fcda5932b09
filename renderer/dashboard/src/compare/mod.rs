//! The dashboard of `rankscope compare`, which sets runs against a base run.
//!
//! It has two pages. "All runs" shows the runs together. "Difference" paints the chosen run minus the base
//! run on the Machine, Application and Communication panes. This file holds the state, `pages` lays out the
//! pages, `input` handles the keys, `expanded_nodes` chooses the axes of the parallel coordinates, `colours`
//! holds the shared colours, and the other modules draw the panes.
//!
//! The *base* is run 0, which the other runs are compared with. A *profile* is a run's tree of times, whose
//! *entries* are the step, compute, MPI, each task (a timed part of the program) and each MPI function. A
//! *scene* is the analysed data that one picture shows.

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

use self::expanded_nodes::ExpandedNodes;
use crate::scene::Scene;
use crate::state::{Dashboard, StepSelection};

/// A comparison of runs, and what the user has chosen to see of it.
pub struct ComparisonView {
    comparison: Comparison,
    /// The recordings, in the order of the comparison's runs, so the base run is first. The list is empty if
    /// the Difference page is not needed.
    runs: Vec<Run>,
    /// The index of the run that is compared with the base run.
    chosen: usize,
    /// Whether the user wants the Difference page. It is shown only if it is also available.
    wants_difference: bool,
    /// The profile entries that are expanded in the parallel coordinates.
    expanded: ExpandedNodes,
    /// Draws the Difference page, and holds the theme and the overlays of both pages.
    dashboard: Dashboard,
    /// The cached scene of the Difference page, with the run index and the query that it was built for.
    scene: Option<((usize, Query), Scene)>,
}

impl ComparisonView {
    /// Starts with the worst run chosen. Unless `view` names a metric, the Difference page is coloured by the
    /// cause of that run's change.
    ///
    /// `runs` are the recordings of the compared runs, in the same order. If it is empty, there is no
    /// Difference page.
    pub fn new(comparison: Comparison, runs: Vec<Run>, view: View) -> Self {
        let mut comparison_view = Self {
            chosen: comparison.worst(),
            wants_difference: comparison.runs.len() == 2,
            expanded: ExpandedNodes::initial(&comparison),
            dashboard: Dashboard::new(view, StepSelection::Whole),
            scene: None,
            comparison,
            runs,
        };
        if comparison_view.dashboard.view.query.colour_by.is_empty() {
            comparison_view.colour_by_cause();
        }
        comparison_view
    }

    /// The colour theme that the user has chosen.
    pub fn theme(&self) -> rankscope_config::view::Theme {
        self.dashboard.view.theme
    }

    /// The comparison that is shown.
    pub fn comparison(&self) -> &Comparison {
        &self.comparison
    }

    /// Shows a line of text over the page for a few seconds.
    pub fn show_notice(&mut self, text: String) {
        self.dashboard.show_notice(text);
    }

    /// Whether the Difference page is available, which needs two recordings with equally many ranks.
    fn has_difference(&self) -> bool {
        let ranks = |run: usize| self.runs.get(run).map(|run| run.launch.ranks);
        ranks(0).is_some() && ranks(0) == ranks(self.chosen)
    }

    /// Whether the current page is the Difference page.
    pub fn shows_difference(&self) -> bool {
        self.wants_difference && self.has_difference()
    }

    /// Compares the run with this index with the base run. The base run itself cannot be chosen.
    fn choose(&mut self, run: usize) {
        if run != 0 && run != self.chosen {
            self.chosen = run;
            self.colour_by_cause();
        }
    }

    /// Colours the Difference page by the metric that best explains the chosen run's change.
    fn colour_by_cause(&mut self) {
        let cause = self.comparison.contrasts[self.chosen].cause.as_ref();
        self.dashboard.view.query.colour_by =
            metric_for(cause.map_or(&ProfileEntry::ALL, |cause| &cause.part));
    }

    /// Takes the cached scene of the Difference page, or builds it if the chosen run or the query has
    /// changed. The caller puts it back after drawing.
    fn take_scene(&mut self) -> ((usize, Query), Scene) {
        let key = (self.chosen, self.dashboard.view.query.clone());
        self.scene.take().filter(|(made_for, _)| *made_for == key).unwrap_or_else(|| {
            let [(base, before), (run, after)] = [0, self.chosen]
                .map(|run| (&self.runs[run], self.comparison.runs[run].slice(&self.runs[run])));
            let name =
                format!("{} − {}", self.comparison.runs[self.chosen].name, self.comparison.runs[0].name);
            let scene = Scene::difference(name, (base, &before), (run, &after), &key.1);
            (key, scene)
        })
    }
}

/// The name of the dashboard metric that best matches a profile entry.
fn metric_for(entry: &ProfileEntry) -> String {
    match entry.kind {
        EntryKind::Task | EntryKind::Reported => format!("task {}", entry.name(true)),
        EntryKind::Function => entry.name(true),
        EntryKind::Mpi => "MPI time".into(),
        EntryKind::CpuWait => rankscope_model::machine::metrics::CPU_WAIT.into(),
        EntryKind::All | EntryKind::Compute | EntryKind::OtherCompute => "compute time".into(),
    }
}
