//! Draws a [`Dashboard`] for one scene: lays out the regions, applies the user's input, and calls each pane.
//!
//! Ranks are given as *slots*, their indices when sorted by switch and node. The *lasso* is a selection box
//! that the user drags. A *scene* is the analysed data that one picture shows. A *finding* is a performance
//! problem that the analysis has detected. A *query* is the settings that need a new analysis, such as the
//! metric.

mod findings;
mod gestures;
mod keys;

use egui::{Rect, Sense, Ui};
use rankscope_analysis::selection::Selection;
use rankscope_config::view::View;
use rankscope_model::text::printable;

use crate::canvas::{Canvas, HoverTarget, PointerState};
use crate::controls;
use crate::layout::Regions;
use crate::panes::{self, Pane};
use crate::scene::{RunStatus, Scene};
use crate::state::{Dashboard, Request, STEPS};
use crate::theme::{self, Palette};

impl Dashboard {
    /// Draws the scene for an image, without widgets, and highlights [`Self::marked`].
    pub fn draw_static(&mut self, ui: &mut Ui, scene: &Scene) {
        let (marked, regions) = (self.marked(scene), self.paint_panels(ui, scene, false));
        let input =
            PointerState { pointer: None, lasso: None, hovered: &Selection::default(), selected: &marked };
        self.panes(ui, scene, &regions, input, !self.selected.is_empty(), None);
    }

    /// Returns the ranks that an image highlights. Unless the view selects some, that is the first rank that the first
    /// finding names as a cause, or all such ranks if the run has stalled.
    pub fn marked(&mut self, scene: &Scene) -> Selection {
        self.read_selection(scene);
        let most = if scene.stall.is_some() { usize::MAX } else { 1 };
        let blamed = scene.findings.iter().take(1).flat_map(|finding| finding.ranks.iter().take(most));
        let blamed = blamed.filter_map(|&rank| scene.rank_map.slot(rank));
        if self.selected.is_empty() { blamed.collect() } else { self.selected.clone() }
    }

    /// Draws the flame graph alone, as wide as `ui` and as high as it needs. It draws nothing without samples.
    pub fn draw_flame_graph(&mut self, ui: &mut Ui, scene: &Scene) {
        let Some(height) = panes::application::flame_height(scene) else { return };
        self.draw_alone(ui, scene, height, |canvas, pane, _| {
            panes::application::show_flame_alone(canvas, pane, scene)
        });
    }

    /// Draws the Timeline pane alone, as wide as `ui`. It draws nothing unless the view shows that pane.
    pub fn draw_timeline(&mut self, ui: &mut Ui, scene: &Scene) {
        let Some(timeline) = scene.shown_timeline(&self.view) else { return };
        let height = panes::timeline::height(timeline);
        self.draw_alone(ui, scene, height, |canvas, pane, view| {
            _ = panes::timeline::show(canvas, pane, scene, timeline, view)
        });
    }

    fn draw_alone(
        &mut self,
        ui: &mut Ui,
        scene: &Scene,
        height: f32,
        show: impl FnOnce(&mut Canvas, Pane, &View),
    ) {
        let (panel, marked) =
            (ui.max_rect().with_max_y(height.min(ui.max_rect().bottom())), self.marked(scene));
        theme::paint_panels(ui, self.view.theme, [panel]);
        let input =
            PointerState { pointer: None, lasso: None, hovered: &Selection::default(), selected: &marked };
        let mut canvas = Canvas::new(ui.painter_at(panel), Palette::for_theme(self.view.theme), input);
        show(&mut canvas, Pane::new(panel), &self.view);
        canvas.finish();
    }

    /// Draws the scene for a window, and handles the user's input. Returns the requests that the window must
    /// carry out.
    ///
    /// If the input changes [`Self::steps`] or the view's query, the caller must build a new scene.
    pub fn show(&mut self, ui: &mut Ui, scene: &Scene) -> Vec<Request> {
        let before = (self.view.clone(), self.steps.clone());
        let had_menu = egui::Popup::is_any_open(ui.ctx());
        let regions =
            self.paint_panels(ui, scene, scene.steering.is_some() && scene.status == RunStatus::Live);
        let response = ui.interact(ui.max_rect(), ui.scope_id().with("panes"), Sense::click_and_drag());
        self.handle_keys(ui, scene);
        // A click that closes a menu does nothing else.
        let is_click = response.clicked() && !had_menu;
        let lasso = self.handle_gestures(ui, &response, &regions, scene, is_click);
        self.play(ui, scene);
        let menus = controls::show(ui, &regions, scene, self);
        self.read_selection(scene);

        let (selected, hovered) = (std::mem::take(&mut self.selected), std::mem::take(&mut self.hovered));
        let pointer = response.hover_pos().filter(|_| self.drag.is_none());
        let input = PointerState { pointer, lasso, hovered: &hovered, selected: &selected };
        let (target, lassoed) = self.panes(ui, scene, &regions, input, !selected.is_empty(), Some(menus));
        self.draw_lasso(ui, Palette::for_theme(self.view.theme));

        let HoverTarget { slots, tooltip } =
            target.unwrap_or(HoverTarget { slots: Selection::default(), tooltip: String::new() });
        // Turn a click or a lasso into a new selection. A click on the Steps pane chooses steps instead.
        let picks_steps = !self.shows_timeline
            && pointer.zip(self.zoom_areas[STEPS]).is_some_and(|(at, zoom_area)| zoom_area.area.contains(at));
        let picked = match lasso {
            Some(_) => Some(lassoed.into_iter().collect()),
            None => (is_click && !picks_steps).then(|| slots.clone()),
        };
        if let Some(index) = self.pointed_finding.filter(|_| is_click) {
            self.show_evidence(&scene.findings[index], scene);
        } else if let Some(picked) = picked {
            let adds = ui.input(|input| input.modifiers.command);
            // With Ctrl, and on a second click on the same ranks, the picked ranks are toggled.
            let next = if adds || picked == selected { selected.toggled(&picked) } else { picked };
            self.view.select = next.text(&scene.rank_map);
        }
        if !tooltip.is_empty() {
            response.on_hover_text_at_pointer(tooltip.lines().map(printable).collect::<Vec<_>>().join("\n"));
        }
        if slots != hovered || before != (self.view.clone(), self.steps.clone()) {
            ui.ctx().request_repaint();
        }
        (self.selected, self.hovered) = (selected, slots);
        std::mem::take(&mut self.requests)
    }

    /// Parses the view's selection text into slots, if that text or the order of the slots has changed.
    fn read_selection(&mut self, scene: &Scene) {
        let (text, serial) = &self.selected_from;
        if (text, *serial) != (&self.view.select, scene.rank_map_serial) {
            if *serial != scene.rank_map_serial {
                self.hovered = Selection::default();
            }
            self.selected = Selection::parse(&scene.rank_map, &self.view.select).0;
            self.selected_from = (self.view.select.clone(), scene.rank_map_serial);
        }
    }

    /// Divides the screen into regions, and paints their empty panels.
    fn paint_panels(&mut self, ui: &mut Ui, scene: &Scene, with_steering: bool) -> Regions {
        self.shows_timeline = scene.shown_timeline(&self.view).is_some();
        let (regions, theme) = (
            Regions::new(ui.max_rect(), scene.charts.len(), with_steering, self.shows_timeline),
            self.view.theme,
        );
        theme::paint_panels(ui, theme, regions.panels());
        regions
    }

    /// Draws all panes, and returns the hit area under the pointer and the slots in the lasso.
    ///
    /// `is_chosen` is whether the user made the selection. In a window, `menus` are the x coordinates at
    /// which the widgets begin in the header and in the headings of the four zoomable panes.
    fn panes(
        &mut self,
        ui: &Ui,
        scene: &Scene,
        regions: &Regions,
        input: PointerState<'_>,
        is_chosen: bool,
        menus: Option<[f32; 5]>,
    ) -> (Option<HoverTarget>, Vec<u32>) {
        let (view, cache) = (&self.view, &mut self.cache);
        let mut canvas = Canvas::new(ui.painter_at(ui.max_rect()), Palette::for_theme(view.theme), input);
        let [header, machine, application, communication, steps] = menus.unwrap_or([f32::INFINITY; 5]);
        let before = |rect: Rect, menus: f32| rect.with_max_x(rect.right().min(menus));
        let pane = |panel: Rect, its_menus: f32| {
            let pane = Pane::new(panel);
            Pane { heading: before(pane.heading, its_menus), has_menus: menus.is_some(), ..pane }
        };
        panes::header::show(&canvas, before(regions.header, header), scene);
        let mut lower = None;
        if !scene.is_difference {
            self.pointed_finding =
                panes::banner::show(&mut canvas, regions.banner, scene, self.chosen_finding);
            if let Some(timeline) = scene.timeline.as_ref().filter(|_| self.shows_timeline) {
                lower = Some(panes::timeline::show(
                    &mut canvas,
                    pane(regions.timeline, steps),
                    scene,
                    timeline,
                    view,
                ));
                self.step_axis = None;
            } else {
                self.step_axis = panes::steps::show(&mut canvas, pane(regions.steps, steps), scene, view);
                lower = self.step_axis.as_ref().map(|axis| axis.zoom_area);
                panes::detail::show(&mut canvas, Pane::new(regions.detail), scene, view, is_chosen);
            }
        }
        self.zoom_areas = [
            Some(panes::machine::show(
                &mut canvas,
                pane(regions.machine, machine),
                scene,
                view,
                &mut cache.machine,
            )),
            Some(panes::application::show(
                &mut canvas,
                pane(regions.application, application),
                scene,
                view,
                &mut cache.application,
            )),
            Some(panes::communication::show(
                &mut canvas,
                pane(regions.communication, communication),
                scene,
                view,
                &mut cache.communication,
            )),
            lower,
        ];
        canvas.finish()
    }
}
