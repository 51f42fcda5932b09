//! The window's widgets, which a picture does not have.

mod menus;
mod overlays;
mod steering;

use egui::{Align, Layout, Rect, RichText, TextEdit, Ui, UiBuilder};
use rankscope_config::view::Theme;

use crate::layout::Regions;
use crate::panes::Pane;
use crate::scene::{RunStatus, Scene};
use crate::shortcuts;
use crate::state::{ControlsState, Dashboard, Request};

/// The search box edits the selection, which after a box can be too long to show.
const LONGEST_SEARCH: usize = 200;

/// Draws the help, if it is open, with `shortcuts` in its second column, and the notice, if there is one.
pub(crate) fn show_overlays(ui: &Ui, controls: &mut ControlsState, shortcuts: &[(&str, &str)]) {
    overlays::help(ui, &mut controls.shows_help, shortcuts);
    overlays::notice(ui, &mut controls.notice);
}

/// Fills `row` from the right, and returns where the widgets start.
pub(crate) fn from_the_right(ui: &mut Ui, row: Rect, name: &str, add: impl FnOnce(&mut Ui)) -> f32 {
    let builder = UiBuilder::new().id_salt(name).max_rect(row).layout(Layout::right_to_left(Align::Center));
    let mut ui = ui.new_child(builder);
    add(&mut ui);
    let start = ui.min_rect().left();
    if start < row.right() - 1.0 { start - 10.0 } else { row.right() }
}

/// Returns where the widgets start: in the header, and in the headings of the three domains and the steps.
pub(crate) fn show(ui: &mut Ui, regions: &Regions, scene: &Scene, dashboard: &mut Dashboard) -> [f32; 5] {
    let heading = |panel| Pane::new(panel).heading;
    let starts = [
        from_the_right(ui, regions.header, "header", |ui| header(ui, scene, dashboard)),
        from_the_right(ui, heading(regions.machine), "machine", |ui| {
            menus::machine(ui, scene, &mut dashboard.view)
        }),
        from_the_right(ui, heading(regions.application), "application", |ui| {
            menus::application(ui, scene, &mut dashboard.view)
        }),
        from_the_right(ui, heading(regions.communication), "traffic", |ui| {
            menus::traffic(ui, scene, &mut dashboard.view.query)
        }),
        from_the_right(ui, heading(regions.steps), "steps", |ui| {
            if !scene.is_difference {
                menus::steps(ui, scene, dashboard);
            }
            if scene.panel.is_none() && scene.status == RunStatus::Live {
                ui.weak("not steerable").on_hover_text("This run does not call the steer hook");
            }
        }),
    ];
    if let Some((bar, panel)) = regions.steering.zip(scene.panel.as_ref()) {
        let orders = steering::show(ui, bar, panel, &mut dashboard.controls.steering);
        dashboard.requests.extend(orders.into_iter().map(Request::Steer));
    }
    let shortcuts = if scene.is_difference { shortcuts::COMPARISON } else { shortcuts::SINGLE_RUN };
    show_overlays(ui, &mut dashboard.controls, shortcuts);
    starts
}

/// Help, theme and snapshot.
pub(crate) fn buttons(ui: &mut Ui, dashboard: &mut Dashboard) {
    let Dashboard { view, controls, requests, .. } = dashboard;
    controls.shows_help ^= ui.button("?").on_hover_text("Keys and gestures").clicked();
    if ui.button("◐").on_hover_text("Light or dark").clicked() {
        view.theme = if view.theme == Theme::Dark { Theme::Light } else { Theme::Dark };
    }
    requests.extend(
        ui.button("Snapshot").on_hover_text("Save this view as a PNG").clicked().then_some(Request::Snapshot),
    );
}

fn header(ui: &mut Ui, scene: &Scene, dashboard: &mut Dashboard) {
    buttons(ui, dashboard);
    let Dashboard { view, controls, .. } = dashboard;
    let mut search = if view.select.len() <= LONGEST_SEARCH { view.select.clone() } else { String::new() };
    let field = TextEdit::singleline(&mut search).hint_text("rank or host").char_limit(LONGEST_SEARCH);
    let field = ui.add(field.desired_width(96.0).margin(egui::vec2(6.0, 4.0)));
    if field.changed() {
        view.select = search;
    }
    if std::mem::take(&mut controls.wants_search) {
        view.select.clear();
        field.request_focus();
    }
    menus::roll_up(ui, &mut view.query);
    menus::colour_by(ui, scene, &mut view.query);
    ui.label(RichText::new("Colour by").weak());
}
