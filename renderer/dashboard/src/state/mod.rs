//! What the dashboard remembers.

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
use crate::panes::steps::Timeline;
use crate::panes::{self, Stage};
use crate::scene::Scene;

/// The place of the steps among the stages.
pub(crate) const STEPS: usize = 3;

/// What the user has asked of the window.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Steer(Command),
    Snapshot,
    /// The options that give this view.
    PrintFlags,
    Close,
}

#[derive(Default)]
pub struct Dashboard {
    pub view: View,
    /// With the view's query, what the next scene should be made of.
    pub steps: StepSelection,
    pub(crate) playback: Playback,
    pub(crate) requests: Vec<Request>,
    pub(crate) controls: ControlsState,
    pub(crate) selected: Selection,
    /// The text and the serial of the site that `selected` was read from.
    pub(crate) selected_from: (String, u64),
    pub(crate) hovered: Selection,
    /// The kind of the finding that was clicked, and the place of the one under the pointer.
    pub(crate) finding: &'static str,
    pub(crate) pointed_finding: Option<usize>,
    pub(crate) drag: Option<Drag>,
    /// The Machine, Application and Communication panes' and the steps', as last drawn.
    pub(crate) stages: [Option<Stage>; 4],
    pub(crate) timeline: Option<Timeline>,
    pub(crate) memory: Memory,
}

#[derive(Default)]
pub(crate) struct Memory {
    pub(crate) machine: panes::machine::Memory,
    pub(crate) application: panes::application::Memory,
    pub(crate) communication: panes::communication::Memory,
}

impl Dashboard {
    pub fn new(view: View, steps: StepSelection) -> Self {
        Self { view, steps, ..Self::default() }
    }

    /// The ranks that are selected, and those under the pointer, as last drawn.
    pub fn chosen(&self, scene: &Scene) -> [String; 2] {
        [&self.selected, &self.hovered].map(|chosen| chosen.text(&scene.site))
    }

    /// Where the Machine, Application and Communication panes and the steps were last drawn.
    pub fn pane_areas(&self) -> [Rect; 4] {
        self.stages.map(|stage| stage.map_or(Rect::NOTHING, |stage| stage.area))
    }

    /// Shows a line for a few seconds.
    pub fn show_notice(&mut self, text: String) {
        self.controls.notice = Some((text, None));
    }
}
