//! Handles the mouse wheel and drags: zooming, panning, turning a 3-D view, drawing a selection box (the
//! *lasso*), and choosing steps.
//!
//! The zoomable panes are numbered: 0 is Machine, 1 Application, 2 Communication and 3 Steps or Timeline. A *position* is
//! a place on the run's axis of steps, counted in steps, or in 10 ms ticks if the run has no steps. A *scene* is
//! the analysed data that one picture shows.

use std::ops::Range;

use egui::{PointerButton, Pos2, Rect, Response, Stroke, StrokeKind, Ui, Vec2};
use rankscope_config::view::Zoom;

use crate::layout::Regions;
use crate::scene::Scene;
use crate::state::{Dashboard, Drag, STEPS, StepSelection};
use crate::theme::Palette;

/// Scrolling by this many points doubles the zoom.
const POINTS_PER_DOUBLING: f32 = 120.0;
/// How far a drag turns a 3-D view.
const DEGREES_PER_POINT: f32 = 0.5;
/// The range of shown steps can be dragged only if it is at least this many points wide.
const MIN_HANDLE: f32 = 8.0;

impl Dashboard {
    /// Draws the selection box while the user drags one.
    pub(super) fn draw_lasso(&self, ui: &Ui, palette: &Palette) {
        if let Some(lasso) = self.drag.as_ref().and_then(Drag::lasso) {
            let (fill, stroke) =
                (palette.selection.gamma_multiply(0.15), Stroke::new(1.0, palette.selection));
            ui.painter().rect(lasso, 0.0, fill, stroke, StrokeKind::Middle);
        }
    }

    pub(super) fn zoom_mut(&mut self, pane: usize) -> &mut Zoom {
        let view = &mut self.view;
        match pane {
            0 => &mut view.zoom_machine,
            1 => &mut view.zoom_application,
            2 => &mut view.zoom_communication,
            _ if self.shows_timeline => &mut view.zoom_timeline,
            _ => &mut view.zoom_steps,
        }
    }

    /// The number of the zoomable pane whose contents are at `point`.
    fn pane_at(&self, point: Pos2) -> Option<usize> {
        self.pane_areas().iter().position(|area| area.contains(point))
    }

    /// Multiplies the zoom of the pane at `point` by `by`, up to the pane's limit. What is under `point`
    /// stays there.
    pub(super) fn magnify(&mut self, point: Pos2, by: f32) {
        let Some((pane, zoom_area)) =
            self.pane_at(point).and_then(|pane| Some((pane, self.zoom_areas[pane]?)))
        else {
            return;
        };
        let (zoom, at) = (self.zoom_mut(pane), (point - zoom_area.area.min) / zoom_area.area.size());
        *zoom =
            zoom.magnified(f64::from(by).min(zoom_area.max_zoom / zoom.factor), [at.x.into(), at.y.into()]);
    }

    /// Handles the wheel, drags, and a click on the Steps pane. Returns the lasso if the user has just released
    /// it.
    pub(super) fn handle_gestures(
        &mut self,
        ui: &Ui,
        response: &Response,
        regions: &Regions,
        scene: &Scene,
        is_click: bool,
    ) -> Option<Rect> {
        let by = ui
            .input(|input| input.zoom_delta() * (input.smooth_scroll_delta().y / POINTS_PER_DOUBLING).exp2());
        if let Some(pointer) = response.hover_pos().filter(|_| by != 1.0) {
            self.magnify(pointer, by);
        }
        let pointer = response.interact_pointer_pos()?;
        let mut moved = response.drag_delta();
        if response.drag_started() {
            let origin = ui.input(|input| input.pointer.press_origin()).unwrap_or(pointer);
            let is_primary = response.drag_started_by(PointerButton::Primary);
            self.drag =
                self.begin_drag(origin, is_primary, ui.input(|input| input.modifiers.any()), regions, scene);
            moved = pointer - origin;
        }
        self.continue_drag(pointer, moved);
        // A click on the Steps pane shows the steps of the bar under the pointer.
        if let Some(step_axis) =
            self.step_axis.as_ref().filter(|it| is_click && it.zoom_area.area.contains(pointer))
        {
            let start = step_axis.position(pointer.x) / step_axis.bar_width * step_axis.bar_width;
            self.go_to(
                start.max(step_axis.positions.start)
                    ..(start + step_axis.bar_width).min(step_axis.positions.end),
            );
        }
        let lasso = self.drag.as_ref().and_then(Drag::lasso).filter(|_| response.drag_stopped());
        self.drag.take_if(|_| !response.dragged());
        lasso
    }

    /// Decides what a drag that starts at `origin` does. `is_primary` is whether it uses the primary button,
    /// and `with_key` whether a modifier key is held.
    fn begin_drag(
        &mut self,
        origin: Pos2,
        is_primary: bool,
        with_key: bool,
        regions: &Regions,
        scene: &Scene,
    ) -> Option<Drag> {
        let panels =
            [regions.machine, regions.application, regions.communication, regions.detail, regions.timeline];
        let lasso = panels
            .into_iter()
            .find(|panel| panel.contains(origin))
            .map(|panel| Drag::Box(origin, origin, panel));
        let Some(pane) = self.pane_at(origin) else { return lasso.filter(|_| is_primary) };
        match self.step_axis.as_ref() {
            _ if !is_primary => Some(Drag::Pan(pane)),
            Some(step_axis) if pane == STEPS => {
                let is_held = |range: &Range<u64>| {
                    let span = step_axis.span(range);
                    !with_key && span.span() >= MIN_HANDLE && span.contains(origin.x)
                };
                let (held, position) =
                    (scene.range.map(|it| it.positions()).filter(is_held), step_axis.position(origin.x));
                Some(held.map_or(Drag::Range(position), |range| Drag::Scrub(range, position)))
            }
            _ if with_key => lasso,
            _ if self.zoom_areas[pane].is_some_and(|zoom_area| zoom_area.orbits) => Some(Drag::Orbit),
            _ => {
                if self.zoom_mut(pane).factor > 1.0 {
                    Some(Drag::Pan(pane))
                } else {
                    lasso
                }
            }
        }
    }

    /// Applies the pointer's latest movement to the drag in progress.
    fn continue_drag(&mut self, pointer: Pos2, moved: Vec2) {
        let position = self.step_axis.as_ref().map_or(0, |step_axis| step_axis.position(pointer.x));
        match &mut self.drag {
            Some(Drag::Box(_, to, _)) => *to = pointer,
            &mut Some(Drag::Pan(pane)) => {
                let by = moved / self.pane_areas()[pane].size();
                *self.zoom_mut(pane) = self.zoom_mut(pane).dragged([by.x.into(), by.y.into()]);
            }
            Some(Drag::Orbit) => {
                let orbit = &mut self.view.orbit;
                orbit.azimuth = (orbit.azimuth - moved.x * DEGREES_PER_POINT) % 360.0;
                orbit.elevation = (orbit.elevation + moved.y * DEGREES_PER_POINT).clamp(-90.0, 90.0);
            }
            &mut Some(Drag::Range(from)) => self.go_to(from.min(position)..from.max(position) + 1),
            Some(Drag::Scrub(range, from)) => {
                let (range, by) = (range.clone(), position.wrapping_sub(*from) as i64);
                self.steps = StepSelection::Positions(self.shifted(&range, by));
                self.playback.stop();
            }
            None => {}
        }
    }
}
