//! Puts the panes together, and keeps what the user has chosen.

mod findings;
mod gestures;
mod keys;
mod steps;

use egui::{Rect, Sense, Ui};
use rankscope_analysis::selection::Selection;
use rankscope_config::view::View;
use rankscope_model::steering::Command;
use rankscope_model::text::printable;

use self::gestures::Gestures;
pub use self::keys::SHORTCUTS;
pub use self::steps::{Playback, Steps};
use crate::canvas::{Canvas, Hand, Target};
use crate::controls::{self, Controls};
use crate::layout::Regions;
use crate::panes::steps::Timeline;
use crate::panes::{self, Pane, Stage};
use crate::scene::{Scene, Status};
use crate::theme::{self, Palette};

/// The place of the steps among the stages.
const STEPS: usize = 3;

/// What the user has asked of the window.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Order(Command),
    Snapshot,
    /// The options that give this view.
    Options,
    Close,
}

#[derive(Default)]
pub struct Dashboard {
    pub view: View,
    /// With the view's query, what the next scene should be made of.
    pub steps: Steps,
    pub(crate) playback: Playback,
    pub(crate) requests: Vec<Request>,
    pub(crate) controls: Controls,
    selected: Selection,
    /// The text and the serial of the site that `selected` was read from.
    selected_from: (String, u64),
    hovered: Selection,
    /// The kind of the finding that was clicked, and the place of the one under the pointer.
    finding: &'static str,
    pointed_finding: Option<usize>,
    gestures: Gestures,
    /// The Machine, Application and Communication panes' and the steps', as last drawn.
    stages: [Option<Stage>; 4],
    pub(crate) timeline: Option<Timeline>,
    memory: Memory,
}

#[derive(Default)]
struct Memory {
    machine: panes::machine::Memory,
    application: panes::application::Memory,
    communication: panes::communication::Memory,
}

impl Dashboard {
    pub fn new(view: View, steps: Steps) -> Self {
        Self { view, steps, ..Self::default() }
    }

    /// Draws a picture that stands alone. It has no controls, and unless ranks are selected, it marks the
    /// one that the first finding blames, or all those of a stall.
    pub(crate) fn picture(&mut self, ui: &mut Ui, scene: &Scene) {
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
        let regions = self.backdrop(ui, scene, scene.panel.is_some() && scene.status == Status::Live);
        let response = ui.interact(ui.max_rect(), ui.scope_id().with("panes"), Sense::click_and_drag());
        self.take_keys(ui, scene);
        // A click that closes a menu does nothing else.
        let is_click = response.clicked() && !had_menu;
        let lasso = self.take_gestures(ui, &response, &regions, scene, is_click);
        self.play(ui, scene);
        let menus = controls::show(ui, &regions, scene, self);
        self.read_selection(scene);

        let (selected, hovered) = (std::mem::take(&mut self.selected), std::mem::take(&mut self.hovered));
        let pointer = response.hover_pos().filter(|_| !self.gestures.is_under_way());
        let hand = Hand { pointer, lasso, hovered: &hovered, selected: &selected };
        let (target, lassoed) = self.panes(ui, scene, &regions, hand, !selected.is_empty(), Some(menus));
        self.gestures.draw(ui, Palette::of(self.view.theme));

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

    /// The ranks that are selected, and those under the pointer, as last drawn.
    pub fn chosen(&self, scene: &Scene) -> [String; 2] {
        [&self.selected, &self.hovered].map(|chosen| chosen.text(&scene.site))
    }

    /// Where the Machine, Application and Communication panes and the steps were last drawn.
    pub fn areas(&self) -> [Rect; 4] {
        self.stages.map(|stage| stage.map_or(Rect::NOTHING, |stage| stage.area))
    }

    /// Shows a line for a few seconds.
    pub fn tell(&mut self, text: String) {
        self.controls.tell(text);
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
