//! The rankscope dashboard, which shows an MPI run in three domains side by side: the Machine that it runs
//! on, the Application's own patches (boxes of its mesh) and tasks (named, timed parts of its code), and the
//! Communication between ranks.
//!
//! Data flows in two stages. [`Scene::new`] analyses a range of a run's steps, and keeps all that one picture
//! needs, as a *scene*. A [`StepSelection`] chooses those steps, and [`Scales`] map the scene's values to
//! colours. [`Dashboard`] then draws that scene into an egui `Ui`, and handles the user's input.
//! [`ComparisonView`] does the same for a comparison of several runs, and [`ModelView`] draws a scaling model.
//!
//! The crate uses egui alone, and does no I/O. Its output is egui's draw list, in which the many coloured
//! rectangles are one paint callback that holds plain data, [`Cells`]. The crate `rankscope-viewer` turns
//! that list into pixels, on a GPU or a CPU, so a window and an image cannot disagree. [`PageDrawer`] keeps the list for an HTML page. Whatever needs I/O is
//! returned to the caller as a [`Request`].
//!
//! Lengths are in egui's points, unless a name or a comment says pixels. A *slot* is the index of a rank in
//! the list of all ranks sorted by switch and node, so each node and each switch is a range of slots.

#![forbid(unsafe_code)]

mod canvas;
mod compare;
mod controls;
mod dashboard;
mod drawing;
mod layout;
mod model;
mod page_areas;
mod panes;
mod scale;
mod scene;
mod shortcuts;
mod state;
mod theme;

pub use canvas::{Cells, Fill};
pub use compare::ComparisonView;
pub use drawing::{PageDrawer, PaneDrawing};
pub use layout::{DESIGN_SIZE, MIN_SIZE};
pub use model::ModelView;
pub use page_areas::Area;
pub use scene::{KeyFigure, RunStatus, Scales, Scene};
pub use state::{Dashboard, Request, StepSelection};
pub use theme::{background, egui_theme, install_style, is_bold, page_colours, styled_context};
