//! Puts the panes together, and turns the pointer's doings into changes of the view.

use egui::{Sense, Ui};
use rankscope_model::text::printable;

use crate::canvas::Canvas;
use crate::layout::Regions;
use crate::panes::{application, banner, communication, controls, detail, header, machine, steps};
use crate::scene::Scene;
use crate::theme;
use crate::view::View;

/// Draws `scene`. Without a `view` to change, it is a picture that stands alone: it has no controls, and
/// marks the rank that the first finding blames.
pub fn show(ui: &mut Ui, scene: &Scene, mut view: Option<&mut View>) {
    let screen = ui.max_rect();
    let regions = Regions::of(screen);
    for panel in regions.panels() {
        ui.painter().rect_filled(panel, 4.0, theme::PANEL);
    }
    let response = ui.interact(screen, ui.scope_id().with("panes"), Sense::click_and_drag());
    let selected = view.as_ref().and_then(|view| view.selected);
    let culprit = scene.findings.first().and_then(|finding| finding.ranks.first().copied());
    let marked = if view.is_some() { selected } else { culprit };
    let mut canvas = Canvas::new(ui.painter_at(screen), response.hover_pos(), marked);

    let mut header_room = regions.header;
    if let Some(view) = &mut view {
        header_room.max.x = controls::header(ui, regions.header, scene, &mut view.query);
        controls::traffic(ui, regions.communication, scene, &mut view.query);
    }
    header::show(&canvas, header_room, scene);
    banner::show(&mut canvas, regions.banner, scene);
    machine::show(&mut canvas, regions.machine, scene);
    application::show(&mut canvas, regions.application, scene);
    communication::show(&mut canvas, regions.communication, scene, view.is_none());
    let timeline = steps::show(&mut canvas, regions.steps, scene);
    detail::show(&mut canvas, regions.detail, scene, selected);

    let target = canvas.finish();
    let Some(view) = view else { return };
    if let Some(steps) = timeline.and_then(|timeline| timeline.picked(ui, &response)) {
        view.query.steps = steps;
    } else if response.clicked() {
        view.selected = target.as_ref().and_then(|target| target.rank).filter(|&rank| Some(rank) != selected);
    }
    if ui.input(|input| input.key_pressed(egui::Key::Escape)) {
        view.selected = None;
    }
    if let Some(target) = target {
        response
            .on_hover_text_at_pointer(target.tooltip.lines().map(printable).collect::<Vec<_>>().join("\n"));
    }
}
