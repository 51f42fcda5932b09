//! What the window's widgets remember from one drawing to the next.

use std::collections::HashMap;

use rankscope_model::steering::Setting;

/// The state of the help overlay, the search box, the notice and the steering bar.
#[derive(Default)]
pub(crate) struct ControlsState {
    pub(crate) shows_help: bool,
    /// Set by the `/` key: the search box takes the keyboard focus when it is next drawn.
    pub(crate) wants_search: bool,
    /// A line of text for the user, and the egui time in seconds at which it was first drawn.
    pub(crate) notice: Option<(String, Option<f64>)>,
    pub(crate) steering: SteeringEdits,
}

/// What the user has entered in the steering bar and the simulation has not confirmed yet.
#[derive(Default)]
pub(crate) struct SteeringEdits {
    /// For each variable name, the edited value and the egui time in seconds of the last edit.
    pub(crate) values: HashMap<String, (Setting, f64)>,
    /// The text of the "break at step" box while it has the keyboard focus.
    pub(crate) break_at: Option<String>,
}
