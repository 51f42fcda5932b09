//! The bar that steers the simulation.

use std::collections::HashMap;

use egui::{
    Align, Button, DragValue, Layout, Rect, RichText, ScrollArea, Slider, SliderClamping, TextEdit, Ui,
    UiBuilder,
};
use rankscope_model::steering::{Command, Setting, SteeringState, Variable};
use rankscope_model::text::printable;

use crate::state::SteeringEdits;
use crate::theme;

/// A value that was sent is shown for this long, or until the run confirms it.
const PATIENCE_SECONDS: f64 = 5.0;
/// A wider range gets no slider, which could not be set with any precision.
const WIDEST_SLIDER: f64 = 1e7;

pub(crate) fn show(ui: &mut Ui, bar: Rect, panel: &SteeringState, edits: &mut SteeringEdits) -> Vec<Command> {
    let builder = UiBuilder::new().id_salt("steering").max_rect(bar.shrink2(egui::vec2(14.0, 0.0)));
    let (mut ui, mut orders) =
        (ui.new_child(builder.layout(Layout::left_to_right(Align::Center))), Vec::new());
    ui.label(RichText::new("Steering").font(theme::TITLE.font()));
    ui.add_space(8.0);
    let (word, order) = if panel.paused { ("Resume", Command::Resume) } else { ("Pause", Command::Pause) };
    orders.extend(ui.add(Button::new(word).min_size(egui::vec2(68.0, 0.0))).clicked().then_some(order));
    orders.extend(
        ui.button("Step").on_hover_text("Take one step, and pause").clicked().then_some(Command::Step),
    );
    orders.extend(break_at(&mut ui, panel, &mut edits.break_at));
    ui.separator();
    ScrollArea::horizontal().show(&mut ui, |ui| {
        for command in &panel.commands {
            let mut letters = command.chars();
            let title: String =
                letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
            orders.extend(ui.button(printable(&title)).clicked().then(|| Command::Custom(command.clone())));
        }
        for variable in &panel.variables {
            ui.add_space(10.0);
            orders.extend(edit(ui, variable, &mut edits.values));
        }
    });
    orders
}

fn break_at(ui: &mut Ui, panel: &SteeringState, typed: &mut Option<String>) -> Option<Command> {
    let label = ui.weak("break at step");
    let mut text =
        typed.take().unwrap_or_else(|| panel.break_at.map_or(String::new(), |step| step.to_string()));
    let is_valid = text.trim().is_empty() || text.trim().parse::<i64>().is_ok();
    let colour = (!is_valid).then(|| ui.visuals().error_fg_color);
    let field = TextEdit::singleline(&mut text).hint_text("none").desired_width(64.0).text_color_opt(colour);
    let field = ui.add(field.margin(egui::vec2(6.0, 4.0))).labelled_by(label.id);
    let step = text.trim().parse().ok();
    *typed = field.has_focus().then_some(text);
    let is_cancelled = ui.input(|input| input.key_pressed(egui::Key::Escape));
    (field.lost_focus() && !is_cancelled && is_valid && step != panel.break_at)
        .then_some(Command::BreakAt(step))
}

/// A slider's value is sent when it is let go, so that the run is not told of every value on the way.
fn edit(
    ui: &mut Ui,
    Variable { name, setting }: &Variable,
    edits: &mut HashMap<String, (Setting, f64)>,
) -> Option<Command> {
    let now = ui.input(|input| input.time);
    let pending =
        edits.remove(name).filter(|(edited, since)| edited != setting && now - since < PATIENCE_SECONDS);
    let mut shown = pending.map_or(*setting, |(edited, _)| edited);
    let label = ui.weak(printable(name));
    let (widget, value) = match &mut shown {
        Setting::Flag { value } => (ui.checkbox(value, ""), value.to_string()),
        Setting::Integer { value, min, max } => (number(ui, value, *min, *max), value.to_string()),
        Setting::Real { value, min, max } => (number(ui, value, *min, *max), value.to_string()),
    };
    let widget = widget.labelled_by(label.id);
    let since =
        if widget.changed() || widget.dragged() { Some(now) } else { pending.map(|(_, since)| since) };
    edits.extend(since.map(|since| (name.clone(), (shown, since))));
    let is_done = widget.drag_stopped() || (widget.changed() && !widget.is_pointer_button_down_on());
    (is_done && shown != *setting).then(|| Command::Set { name: name.clone(), value })
}

fn number<T: egui::emath::Numeric>(ui: &mut Ui, value: &mut T, min: T, max: T) -> egui::Response {
    if max.to_f64() - min.to_f64() <= WIDEST_SLIDER {
        ui.add(Slider::new(value, min..=max).clamping(SliderClamping::Edits).update_while_editing(false))
    } else {
        ui.add(
            DragValue::new(value).range(min..=max).clamp_existing_to_range(false).update_while_editing(false),
        )
    }
}
