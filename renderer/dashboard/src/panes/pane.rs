//! The room of a pane.

use egui::{Align2, Rect, vec2};
use rankscope_config::view::Zoom;

use crate::canvas::Canvas;
use crate::layout::cut_top;
use crate::theme::{self, Type};

/// A pane's room.
#[derive(Clone, Copy)]
pub(crate) struct Pane {
    pub(crate) heading: Rect,
    pub(crate) body: Rect,
    /// A window's menus take the right of the heading, and say some of what a picture must write out.
    pub(crate) has_menus: bool,
}

impl Pane {
    pub(crate) fn new(panel: Rect) -> Self {
        let mut body = panel.shrink2(vec2(14.0, 0.0)).with_max_y(panel.bottom() - 8.0);
        Self { heading: cut_top(&mut body, 36.0), body, has_menus: false }
    }

    /// Writes the title, and at the right the first of `notes` that fits; the last is cut short if need be.
    pub(crate) fn title(&self, canvas: &Canvas, title: &str, style: Type, notes: &[&str]) {
        let title = canvas.text_in(self.heading, Align2::LEFT_CENTER, title, style);
        let room = self.heading.with_min_x(title.right() + 14.0);
        let fitting = notes.iter().find(|note| canvas.width(note, theme::NOTE) <= room.width());
        canvas.text_in(room, Align2::RIGHT_CENTER, fitting.or(notes.last()).unwrap_or(&""), theme::NOTE);
    }
}

/// The part of a pane that zooms and pans.
#[derive(Clone, Copy)]
pub(crate) struct Stage {
    pub(crate) area: Rect,
    /// The greatest zoom that shows anything new.
    pub(crate) most: f64,
    /// A drag turns it.
    pub(crate) orbits: bool,
}

impl Stage {
    pub(super) fn new(area: Rect, most: f64) -> Self {
        Self { area, most: most.clamp(1.0, Zoom::MAX_FACTOR), orbits: false }
    }
}
