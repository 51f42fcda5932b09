//! Puts the panes together, and keeps what the user has chosen.

mod findings;
mod gestures;
mod keys;

use egui::{Rect, Sense, Ui};
use rankscope_analysis::selection::Selection;
use rankscope_model::text::printable;

use crate::canvas::{Canvas, Hand, Target};
use crate::controls;
use crate::layout::Regions;
use crate::panes::{self, Pane};
use crate::scene::{RunStatus, Scene};
use crate::state::{Dashboard, Request, STEPS};
use crate::theme::{self, Palette};

impl Dashboard {
    /// Draws a picture that stands alone. It has no controls, and unless ranks are selected, it marks the
    /// one that the first finding blames, or all those of a stall.
    pub fn draw_static(&mut self, ui: &mut Ui, scene: &Scene) {
        self.read_selection(scene);
        let is_chosen = !self.selected.is_empty();
        let most = if scene.stall.is_some() { usize::MAX } else { 1 };
        let blamed = scene.findings.iter().take(1).flat_map(|finding| finding.ranks.iter().take(most));
        let blamed = blamed.filter_map(|&rank| scene.site.slot(rank));
        let marked = if is_chosen { self.selected.clone() } else { blamed.collect() };
        let regions = self.backdrop(ui, scene, false);
        let hand = Hand { pointer: None, lasso: None, hovered: &Selection::default(), selected: &marked };
        self.panes(ui, scene, &regions, hand, is_chosen, None);
    }

    /// Draws the window's contents, and takes in what the user does.
    pub fn show(&mut self, ui: &mut Ui, scene: &Scene) -> Vec<Request> {
        let before = (self.view.clone(), self.steps.clone());
        let had_menu = egui::Popup::is_any_open(ui.ctx());
        let regions = self.backdrop(ui, scene, scene.panel.is_some() && scene.status == RunStatus::Live);
        let response = ui.interact(ui.max_rect(), ui.scope_id().with("panes"), Sense::click_and_drag());
        self.take_keys(ui, scene);
        // A click that closes a menu does nothing else.
        let is_click = response.clicked() && !had_menu;
        let lasso = self.take_gestures(ui, &response, &regions, scene, is_click);
        self.play(ui, scene);
        let menus = controls::show(ui, &regions, scene, self);
        self.read_selection(scene);

        let (selected, hovered) = (std::mem::take(&mut self.selected), std::mem::take(&mut self.hovered));
        let pointer = response.hover_pos().filter(|_| self.drag.is_none());
        let hand = Hand { pointer, lasso, hovered: &hovered, selected: &selected };
        let (target, lassoed) = self.panes(ui, scene, &regions, hand, !selected.is_empty(), Some(menus));
        self.draw_lasso(ui, Palette::of(self.view.theme));

        let Target { slots, tooltip } =
            target.unwrap_or(Target { slots: Selection::default(), tooltip: String::new() });
        let picks_steps = pointer.zip(self.stages[STEPS]).is_some_and(|(at, stage)| stage.area.contains(at));
        let picked = match lasso {
            Some(_) => Some(lassoed.into_iter().collect()),
            None => (is_click && !picks_steps).then(|| slots.clone()),
        };
        if let Some(index) = self.pointed_finding.filter(|_| is_click) {
            self.show_evidence(&scene.findings[index], scene);
        } else if let Some(picked) = picked {
            let adds = ui.input(|input| input.modifiers.command);
            let next = if adds || picked == selected { selected.toggled(&picked) } else { picked };
            self.view.select = next.text(&scene.site);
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

    fn read_selection(&mut self, scene: &Scene) {
        let (text, serial) = &self.selected_from;
        if (text, *serial) != (&self.view.select, scene.site_serial) {
            if *serial != scene.site_serial {
                self.hovered = Selection::default();
            }
            self.selected = Selection::parse(&scene.site, &self.view.select).0;
            self.selected_from = (self.view.select.clone(), scene.site_serial);
        }
    }

    fn backdrop(&self, ui: &mut Ui, scene: &Scene, with_steering: bool) -> Regions {
        let (regions, theme) =
            (Regions::of(ui.max_rect(), scene.charts.len(), with_steering), self.view.theme);
        theme::backdrop(ui, theme, regions.panels());
        regions
    }

    /// `menus` are where a window's controls start: in the header, and in the headings of the four panes.
    fn panes(
        &mut self,
        ui: &Ui,
        scene: &Scene,
        regions: &Regions,
        hand: Hand<'_>,
        is_chosen: bool,
        menus: Option<[f32; 5]>,
    ) -> (Option<Target>, Vec<u32>) {
        let (view, memory) = (&self.view, &mut self.memory);
        let mut canvas = Canvas::new(ui.painter_at(ui.max_rect()), Palette::of(view.theme), hand);
        let [header, machine, application, communication, steps] = menus.unwrap_or([f32::INFINITY; 5]);
        let before = |rect: Rect, menus: f32| rect.with_max_x(rect.right().min(menus));
        let pane = |panel: Rect, its_menus: f32| {
            let pane = Pane::new(panel);
            Pane { heading: before(pane.heading, its_menus), has_menus: menus.is_some(), ..pane }
        };
        panes::header::show(&canvas, before(regions.header, header), scene);
        if !scene.is_difference {
            self.pointed_finding = panes::banner::show(&mut canvas, regions.banner, scene, self.finding);
            self.timeline = panes::steps::show(&mut canvas, pane(regions.steps, steps), scene, view);
            panes::detail::show(&mut canvas, Pane::new(regions.detail), scene, view, is_chosen);
        }
        self.stages = [
            Some(panes::machine::show(
                &mut canvas,
                pane(regions.machine, machine),
                scene,
                view,
                &mut memory.machine,
            )),
            Some(panes::application::show(
                &mut canvas,
                pane(regions.application, application),
                scene,
                view,
                &mut memory.application,
            )),
            Some(panes::communication::show(
                &mut canvas,
                pane(regions.communication, communication),
                scene,
                view,
                &mut memory.communication,
            )),
            self.timeline.as_ref().map(|timeline| timeline.stage),
        ];
        canvas.finish()
    }
}
