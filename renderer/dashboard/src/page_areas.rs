//! Collects the tooltips and the panels of a picture that is drawn for an HTML page.
//!
//! A window asks only for the tooltip under the pointer, but a page needs all of them beforehand. Ranks are given as
//! *slots*, their indices when sorted by switch and node.

use egui::{Context, Id, Pos2, Rect};

/// A part of a pane that has a tooltip, or that stands for ranks.
#[derive(Clone)]
pub struct Area {
    /// The corners, in order around it.
    pub corners: [Pos2; 4],
    /// The ranks that it stands for, in any order.
    pub slots: Vec<u32>,
    /// It is empty if the area is only outlined.
    pub tooltip: String,
    /// Whether it is outlined when one of its ranks is selected.
    pub is_outlined: bool,
}

/// What the canvases of one picture have collected. It is in egui's context only while that picture is drawn.
#[derive(Clone, Default)]
pub(crate) struct Collected {
    /// The size in points that the panes take for a pixel, when they bin their data.
    pub(crate) pixel: f32,
    pub(crate) panels: Vec<Rect>,
    pub(crate) areas: Vec<Area>,
}

/// Runs `work` and returns its result, if the current picture is for a page.
pub(crate) fn collect<T>(context: &Context, work: impl FnOnce(&mut Collected) -> T) -> Option<T> {
    context.data_mut(|data| data.get_temp_mut_or_default::<Option<Collected>>(Id::NULL).as_mut().map(work))
}
