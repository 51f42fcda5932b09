//! A comparison of runs, on two pages: all runs together, and one less the base on the three domains.

mod banner;
mod changes;
mod chart;
mod pages;
mod parallel;
mod ranking;
mod similarity;
mod unfolding;
mod window;

use std::path::Path;

use egui::{Color32, Ui};
use rankscope_analysis::compare::{Comparison, EntryKind, ProfileEntry, Verdict};
use rankscope_config::options::ImageSize;
use rankscope_config::view::{Query, View};
use rankscope_store::run::Run;

use self::unfolding::Unfolding;
pub use self::window::SHORTCUTS;
use crate::dashboard::{Dashboard, Steps};
use crate::image::{Camera, as_png};
use crate::scene::Scene;
use crate::{Error, theme};

const SLOWER: Color32 = Color32::from_rgb(0xe0, 0x5c, 0x4c);
const FASTER: Color32 = Color32::from_rgb(0x43, 0x93, 0xc3);

pub struct Board {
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

impl Board {
    /// Starts at the worst run, coloured by the cause unless the `view` says otherwise.
    pub fn new(comparison: Comparison, runs: Vec<Run>, view: View) -> Self {
        let mut board = Self {
            chosen: comparison.worst(),
            wants_difference: comparison.runs.len() == 2,
            unfolding: Unfolding::telling(&comparison),
            dashboard: Dashboard::new(view, Steps::Whole),
            scene: None,
            comparison,
            runs,
        };
        if board.dashboard.view.query.colour_by.is_empty() {
            board.colour_by_cause();
        }
        board
    }

    pub fn save(&mut self, camera: &mut Camera, size: ImageSize, path: &Path) -> Result<(), Error> {
        let rgb = camera.paint(self.dashboard.view.theme, size, &mut |ui| self.page(ui, false))?;
        std::fs::write(path, as_png(&rgb, size)?).map_err(Error::save(path))
    }

    fn page(&mut self, ui: &mut Ui, is_window: bool) {
        if self.shows_difference() { self.difference(ui, is_window) } else { self.all_runs(ui, is_window) }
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

fn verdict_colour(verdict: Verdict, palette: &theme::Palette) -> Color32 {
    match verdict {
        Verdict::Slower => SLOWER,
        Verdict::Faster => FASTER,
        Verdict::Same => palette.muted,
    }
}

/// Like runs share one.
fn run_colour(comparison: &Comparison, run: usize) -> Color32 {
    let colours = [&theme::TASKS[..], &theme::FUNCTIONS].concat();
    colours[comparison.group_of(run) % colours.len()]
}
