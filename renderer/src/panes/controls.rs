//! The window's menus.

use egui::{Align, ComboBox, Layout, Rect, RichText, Ui, UiBuilder};
use rankscope_model::communication::Kind;
use rankscope_model::text::printable;

use super::communication::{kind_name, measure_name};
use super::split_heading;
use crate::scene::{Scene, Status};
use crate::theme;
use crate::view::{Query, Steps};

fn from_the_right(ui: &mut Ui, row: Rect, name: &str) -> Ui {
    ui.new_child(UiBuilder::new().id_salt(name).max_rect(row).layout(Layout::right_to_left(Align::Center)))
}

fn menu<T: PartialEq>(
    ui: &mut Ui,
    name: &str,
    width: f32,
    shown: &str,
    chosen: &mut T,
    options: Vec<(T, String)>,
) {
    ui.allocate_ui(egui::vec2(width, 22.0), |ui| {
        let menu = ComboBox::from_id_salt(name)
            .width(width)
            .height(480.0)
            .truncate()
            .selected_text(printable(shown));
        menu.show_ui(ui, |ui| {
            for (option, label) in options {
                ui.selectable_value(chosen, option, printable(&label));
            }
        });
    });
}

/// Returns where the controls start, as they fill `row` from the right.
pub fn header(ui: &mut Ui, row: Rect, scene: &Scene, query: &mut Query) -> f32 {
    let mut ui = from_the_right(ui, row, "header");
    let mut ranges = vec![(Steps::Whole, "whole run".to_owned())];
    if scene.status == Status::Live {
        ranges.insert(0, (Steps::Follow, "latest second".into()));
    }
    let shown = match query.steps {
        Steps::Follow => &ranges[0].1,
        Steps::Whole => "whole run",
        Steps::Positions(_) => "chosen steps",
    };
    menu(&mut ui, "steps", 130.0, shown, &mut query.steps, ranges.clone());
    let metrics = scene.metrics.iter().map(|&metric| (metric, metric.name(&scene.symbols))).collect();
    menu(&mut ui, "metric", 210.0, &scene.metric_name(), &mut query.metric, metrics);
    ui.label(RichText::new("Colour by").color(theme::MUTED)).rect.left() - 12.0
}

pub fn traffic(ui: &mut Ui, panel: Rect, scene: &Scene, query: &mut Query) {
    let mut ui = from_the_right(ui, split_heading(panel).0, "traffic");
    let occurring = Kind::ALL.into_iter().filter(|kind| scene.traffic.kinds.contains(kind));
    let kinds = occurring.map(|kind| (Some(kind), kind_name(kind).into())).collect();
    menu(&mut ui, "kind", 128.0, kind_name(scene.traffic.kind), &mut query.kind, kinds);
    let measures = [false, true].map(|messages| (messages, measure_name(messages).into())).into();
    menu(&mut ui, "measure", 100.0, measure_name(query.count_messages), &mut query.count_messages, measures);
}
