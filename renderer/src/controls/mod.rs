//! The window's widgets, which a picture does not have.

mod menus;
mod overlays;
mod steering;

use egui::{Align, Layout, Rect, RichText, TextEdit, Ui, UiBuilder};
use rankscope_config::view::Theme;

use crate::dashboard::{Dashboard, Request, SHORTCUTS};
use crate::layout::Regions;
use crate::panes::Pane;
use crate::scene::{Scene, Status};

/// The search box edits the selection, which after a box can be too long to show.
const LONGEST_SEARCH: usize = 200;

#[derive(Default)]
pub struct Controls {
    pub shows_help: bool,
    pub wants_search: bool,
    /// A line for the user, and when it was first shown.
    notice: Option<(String, Option<f64>)>,
    steering: steering::Edits,
}

impl Controls {
    pub fn tell(&mut self, text: String) {
        self.notice = Some((text, None));
    }

    /// The help, with these keys in its second column, and the notice.
    pub fn overlays(&mut self, ui: &Ui, keys: &[(&str, &str)]) {
        overlays::help(ui, &mut self.shows_help, keys);
        overlays::notice(ui, &mut self.notice);
    }
}

/// Fills `row` from the right, and returns where the widgets start.
pub fn from_the_right(ui: &mut Ui, row: Rect, name: &str, add: impl FnOnce(&mut Ui)) -> f32 {
    let builder = UiBuilder::new().id_salt(name).max_rect(row).layout(Layout::right_to_left(Align::Center));
    let mut ui = ui.new_child(builder);
    add(&mut ui);
    let start = ui.min_rect().left();
    if start < row.right() - 1.0 { start - 10.0 } else { row.right() }
}

/// Returns where the widgets start: in the header, and in the headings of the three domains and the steps.
pub fn show(ui: &mut Ui, regions: &Regions, scene: &Scene, dashboard: &mut Dashboard) -> [f32; 5] {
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
            if scene.panel.is_none() && scene.status == Status::Live {
                ui.weak("not steerable").on_hover_text("This run does not call the steer hook");
            }
        }),
    ];
    if let Some((bar, panel)) = regions.steering.zip(scene.panel.as_ref()) {
        let orders = steering::show(ui, bar, panel, &mut dashboard.controls.steering);
        dashboard.requests.extend(orders.into_iter().map(Request::Order));
    }
    dashboard.controls.overlays(ui, if scene.is_difference { crate::board::SHORTCUTS } else { SHORTCUTS[1] });
    starts
}

/// Help, theme and snapshot.
pub fn buttons(ui: &mut Ui, dashboard: &mut Dashboard) {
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
