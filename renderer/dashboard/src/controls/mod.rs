//! The interactive widgets of a window: buttons, menus, the search box, the steering bar and the overlays. An
//! image has none of them. They are drawn before the panes, which use the room that is left in each heading.
//!
//! A *scene* is the analysed data that one picture shows.

mod menus;
mod overlays;
mod steering;

use egui::{Align, Layout, Rect, RichText, TextEdit, Ui, UiBuilder};

use crate::layout::Regions;
use crate::panes::Pane;
use crate::scene::{RunStatus, Scene};
use crate::shortcuts;
use crate::state::{ControlsState, Dashboard, Request};

/// The search box shows the selection as text. After a box selection that text can be very long, so the
/// search box is left empty above this many bytes.
const MAX_SEARCH_BYTES: usize = 200;

/// Draws the help, if it is open, with `shortcuts` in its second column, and the notice, if there is one.
pub(crate) fn show_overlays(ui: &Ui, controls: &mut ControlsState, shortcuts: &[(&str, &str)]) {
    overlays::help(ui, &mut controls.shows_help, shortcuts);
    overlays::notice(ui, &mut controls.notice);
}

/// Lets `add` fill `row` with widgets from right to left. Returns the x coordinate at which the free part of
/// the row ends.
pub(crate) fn fill_from_right(ui: &mut Ui, row: Rect, name: &str, add: impl FnOnce(&mut Ui)) -> f32 {
    let builder = UiBuilder::new().id_salt(name).max_rect(row).layout(Layout::right_to_left(Align::Center));
    let mut ui = ui.new_child(builder);
    add(&mut ui);
    let start = ui.min_rect().left();
    if start < row.right() - 1.0 { start - 10.0 } else { row.right() }
}

/// Draws all widgets. Returns the x coordinate at which they begin in each of five rows: the header, and the
/// headings of the Machine, Application, Communication and Steps panes.
pub(crate) fn show(ui: &mut Ui, regions: &Regions, scene: &Scene, dashboard: &mut Dashboard) -> [f32; 5] {
    let heading = |panel| Pane::new(panel).heading;
    let starts = [
        fill_from_right(ui, regions.header, "header", |ui| header(ui, scene, dashboard)),
        fill_from_right(ui, heading(regions.machine), "machine", |ui| {
            menus::machine(ui, scene, &mut dashboard.view)
        }),
        fill_from_right(ui, heading(regions.application), "application", |ui| {
            menus::application(ui, scene, &mut dashboard.view)
        }),
        fill_from_right(ui, heading(regions.communication), "traffic", |ui| {
            menus::traffic(ui, scene, &mut dashboard.view.query)
        }),
        fill_from_right(ui, heading(regions.lower()), "steps", |ui| {
            menus::trace(ui, scene, dashboard);
            if !scene.is_difference && !dashboard.shows_timeline {
                menus::steps(ui, scene, dashboard);
            }
            if scene.steering.is_none() && scene.status == RunStatus::Live && !dashboard.shows_timeline {
                ui.weak("not steerable").on_hover_text(
                    "This program cannot be paused or changed, because it does not call the steer hook",
                );
            }
        }),
    ];
    if let Some((bar, steering)) = regions.steering.zip(scene.steering.as_ref()) {
        let commands = steering::show(ui, bar, steering, &mut dashboard.controls.steering);
        dashboard.requests.extend(commands.into_iter().map(Request::Steer));
    }
    let shortcuts = if scene.is_difference { shortcuts::COMPARISON } else { shortcuts::SINGLE_RUN };
    show_overlays(ui, &mut dashboard.controls, shortcuts);
    starts
}

/// Draws the header's buttons for the help, the theme and a snapshot.
pub(crate) fn buttons(ui: &mut Ui, dashboard: &mut Dashboard) {
    let Dashboard { view, controls, requests, .. } = dashboard;
    controls.shows_help ^= ui.button("?").on_hover_text("Keys and gestures").clicked();
    if ui.button("◐").on_hover_text("Switch between the light and the dark theme").clicked() {
        view.theme = crate::theme::opposite(view.theme);
    }
    requests.extend(
        ui.button("Snapshot").on_hover_text("Save this view as a PNG").clicked().then_some(Request::Snapshot),
    );
}

/// Draws the header's widgets from right to left: the buttons, the search box and two menus.
fn header(ui: &mut Ui, scene: &Scene, dashboard: &mut Dashboard) {
    buttons(ui, dashboard);
    let Dashboard { view, controls, .. } = dashboard;
    let mut search = if view.select.len() <= MAX_SEARCH_BYTES { view.select.clone() } else { String::new() };
    let field = TextEdit::singleline(&mut search).hint_text("rank or host").char_limit(MAX_SEARCH_BYTES);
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
