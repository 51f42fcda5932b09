//! The dashboard.

#![forbid(unsafe_code)]

mod canvas;
mod compare;
mod controls;
mod dashboard;
mod layout;
mod panes;
mod scale;
mod scene;
mod shortcuts;
mod state;
mod theme;

pub use canvas::{Cells, Fill};
pub use compare::ComparisonView;
pub use layout::{DESIGN_SIZE, LEAST_SIZE};
pub use scene::{RunStatus, Scales, Scene};
pub use state::{Dashboard, Request, StepSelection};
pub use theme::{background, context, install_style, of_widgets};
