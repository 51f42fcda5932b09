//! Collects the tooltips and the panels of a picture that is drawn for an HTML page.
//!
//! A window asks only for the tooltip under the pointer, but a page needs all of them beforehand. Ranks are given as
//! *slots*, their indices when sorted by switch and node.

use egui::{Context, Id, Pos2, Rect};

/// A part of a pane that has a tooltip, or that stands for ranks.
#[derive(Clone)]
pub struct Area {
    /// Its parts. Each is the corners of a polygon in order, or the two ends of a line.
    pub parts: Vec<Vec<Pos2>>,
    /// What lies outside this rectangle is not shown.
    pub clip: Rect,
    /// The ranks that it stands for, in any order.
    pub slots: Vec<u32>,
    /// It is empty if the area is only outlined.
    pub tooltip: String,
    /// Whether it is outlined when one of its ranks is selected.
    pub is_outlined: bool,
}

impl Area {
    /// Returns the rectangle around all its parts, before they are clipped.
    pub fn bounds(&self) -> Rect {
        self.parts.iter().fold(Rect::NOTHING, |bounds, part| bounds.union(Rect::from_points(part)))
    }
}

/// What the canvases of one picture have collected. It is in egui's context only while that picture is drawn.
#[derive(Clone, Default)]
pub(crate) struct Collected {
    /// The factor on the least size of a cell, with which a page keeps to its size.
    pub(crate) coarseness: f32,
    pub(crate) panels: Vec<Rect>,
    pub(crate) areas: Vec<Area>,
}

/// Runs `work` and returns its result, if the current picture is for a page.
pub(crate) fn collect<T>(context: &Context, work: impl FnOnce(&mut Collected) -> T) -> Option<T> {
    context.data_mut(|data| data.get_temp_mut_or_default::<Option<Collected>>(Id::NULL).as_mut().map(work))
}
