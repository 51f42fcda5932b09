//! What the dashboard keeps from one drawing to the next: the user's choices, the input in progress, and the
//! panes' caches. The modules `dashboard` and `controls` draw from this state and update it.
//!
//! Ranks are given as *slots*, their indices when sorted by switch and node.
//!
//! A *scene* is the analysed data that one picture shows. The *domain panes* are Machine, Application and
//! Communication. A *finding* is a performance problem that the analysis has detected.

mod controls;
mod drag;
mod navigation;
mod step_selection;

use egui::Rect;
use rankscope_analysis::selection::Selection;
use rankscope_config::view::View;
use rankscope_model::steering::Command;

pub(crate) use self::controls::{ControlsState, SteeringEdits};
pub(crate) use self::drag::Drag;
use self::step_selection::Playback;
pub use self::step_selection::StepSelection;
use crate::panes::steps::StepAxis;
use crate::panes::{self, ZoomArea};
use crate::scene::Scene;

/// The index of the Steps pane among the zoomable panes, or of the Timeline pane in its place.
pub(crate) const STEPS: usize = 3;

/// Something that the user has asked for and that needs I/O, so the window must carry it out.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// Send this command to the simulation.
    Steer(Command),
    /// Save the current view as a PNG.
    Snapshot,
    /// Print the command-line flags that reproduce the current view.
    PrintFlags,
    /// Close the window.
    Close,
}

/// The interactive dashboard of one run. It draws a [`Scene`], and keeps what the user has chosen.
#[derive(Default)]
pub struct Dashboard {
    /// The user's display settings: metric, selection, zoom, theme and so on.
    pub view: View,
    /// The steps that the user wants to see. The next scene should be built from these and the view's query.
    pub steps: StepSelection,
    pub(crate) playback: Playback,
    /// The requests that have not been returned to the window yet.
    pub(crate) requests: Vec<Request>,
    pub(crate) controls: ControlsState,
    /// The slots that the view's selection text names.
    pub(crate) selected: Selection,
    /// The selection text and the serial number of the rank map from which `selected` was parsed.
    pub(crate) selected_from: (String, u64),
    /// The slots that were under the pointer in the last drawing.
    pub(crate) hovered: Selection,
    /// The kind of the finding that the user last clicked, which the banner puts on its first line.
    pub(crate) chosen_finding: &'static str,
    /// The index of the finding under the pointer.
    pub(crate) pointed_finding: Option<usize>,
    pub(crate) drag: Option<Drag>,
    /// Where the Machine, Application, Communication and Steps panes were last drawn.
    pub(crate) zoom_areas: [Option<ZoomArea>; 4],
    /// The Steps pane's axis as it was last drawn. It is `None` until the run has data, and while that pane is not shown.
    pub(crate) step_axis: Option<StepAxis>,
    /// Whether the Timeline pane has the place of the Steps pane.
    pub(crate) shows_timeline: bool,
    pub(crate) cache: PaneCaches,
}

/// What the three domain panes cache between drawings.
#[derive(Default)]
pub(crate) struct PaneCaches {
    pub(crate) machine: panes::machine::NodeLayoutCache,
    pub(crate) application: panes::application::ShapeCache,
    pub(crate) communication: panes::communication::BinCache,
}

impl Dashboard {
    /// Creates a dashboard that starts with these settings and these steps.
    pub fn new(view: View, steps: StepSelection) -> Self {
        Self { view, steps, ..Self::default() }
    }

    /// The selected ranks and the hovered ranks in the last drawing, each as a list such as `0-3,8`.
    pub fn selected_and_hovered(&self, scene: &Scene) -> [String; 2] {
        [&self.selected, &self.hovered].map(|chosen| chosen.text(&scene.rank_map))
    }

    /// Where the contents of the Machine, Application, Communication and Steps panes were last drawn.
    pub fn pane_areas(&self) -> [Rect; 4] {
        self.zoom_areas.map(|zoom_area| zoom_area.map_or(Rect::NOTHING, |zoom_area| zoom_area.area))
    }

    /// Shows a line of text over the panes for a few seconds.
    pub fn show_notice(&mut self, text: String) {
        self.controls.notice = Some((text, None));
    }
}
