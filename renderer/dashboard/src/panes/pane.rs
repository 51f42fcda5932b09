//! The geometry that all panes share: a heading above a body, and the part of the body that can be zoomed.

use egui::{Align2, Rect, vec2};
use rankscope_config::view::Zoom;

use crate::canvas::Canvas;
use crate::layout::cut_top;
use crate::theme::{self, LabelStyle};

/// The rectangles of one pane, inside its padding.
#[derive(Clone, Copy)]
pub(crate) struct Pane {
    pub(crate) heading: Rect,
    pub(crate) body: Rect,
    /// Whether the pane is in a window. Menus then take the right of the heading, and show some of the
    /// settings that an image must write out.
    pub(crate) has_menus: bool,
}

impl Pane {
    /// Divides a panel into heading and body.
    pub(crate) fn new(panel: Rect) -> Self {
        let mut body = panel.shrink2(vec2(14.0, 0.0)).with_max_y(panel.bottom() - 8.0);
        Self { heading: cut_top(&mut body, 36.0), body, has_menus: false }
    }

    /// Writes the title, and at the right the first of `notes` that fits. If none fits, the last is
    /// truncated.
    pub(crate) fn title(&self, canvas: &Canvas, title: &str, style: LabelStyle, notes: &[&str]) {
        let title = canvas.text_in(self.heading, Align2::LEFT_CENTER, title, style);
        let room = self.heading.with_min_x(title.right() + 14.0);
        let fitting = notes.iter().find(|note| canvas.text_width(note, theme::NOTE) <= room.width());
        canvas.text_in(room, Align2::RIGHT_CENTER, fitting.or(notes.last()).unwrap_or(&""), theme::NOTE);
    }
}

/// The part of a pane that zooms and pans.
#[derive(Clone, Copy)]
pub(crate) struct ZoomArea {
    pub(crate) area: Rect,
    /// The greatest zoom factor that still reveals more detail.
    pub(crate) max_zoom: f64,
    /// Whether a drag turns a 3-D view instead of panning.
    pub(crate) orbits: bool,
}

impl ZoomArea {
    pub(super) fn new(area: Rect, max_zoom: f64) -> Self {
        Self { area, max_zoom: max_zoom.clamp(1.0, Zoom::MAX_FACTOR), orbits: false }
    }
}
