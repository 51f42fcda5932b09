//! The steering bar, with which the user pauses and steps a running simulation, sets its variables, and sends
//! the commands that it has registered. The bar only returns commands. The window sends them to the
//! simulation.

use std::collections::HashMap;

use egui::{
    Align, Button, DragValue, Layout, Rect, RichText, ScrollArea, Slider, SliderClamping, TextEdit, Ui,
    UiBuilder,
};
use rankscope_model::steering::{Command, Setting, SteeringState, Variable};
use rankscope_model::text::printable;

use crate::state::SteeringEdits;
use crate::theme;

/// An edited value stays on display for this long, or until the simulation reports the same value.
const CONFIRM_TIMEOUT_SECONDS: f64 = 5.0;
/// A variable with a wider range gets a number box, since a slider could not be set with any precision.
const MAX_SLIDER_RANGE: f64 = 1e7;

/// Draws the bar for the state that the simulation last reported, and returns the commands that the user
/// gave.
pub(crate) fn show(
    ui: &mut Ui,
    bar: Rect,
    steering: &SteeringState,
    edits: &mut SteeringEdits,
) -> Vec<Command> {
    let builder = UiBuilder::new().id_salt("steering").max_rect(bar.shrink2(egui::vec2(14.0, 0.0)));
    let (mut ui, mut commands) =
        (ui.new_child(builder.layout(Layout::left_to_right(Align::Center))), Vec::new());
    ui.label(RichText::new("Steering").font(theme::TITLE.font()));
    ui.add_space(8.0);
    let (word, command) =
        if steering.paused { ("Resume", Command::Resume) } else { ("Pause", Command::Pause) };
    commands.extend(ui.add(Button::new(word).min_size(egui::vec2(68.0, 0.0))).clicked().then_some(command));
    commands.extend(
        ui.button("Step")
            .on_hover_text("Run the simulation for one step, then pause it")
            .clicked()
            .then_some(Command::Step),
    );
    commands.extend(break_at(&mut ui, steering, &mut edits.break_at));
    ui.separator();
    ScrollArea::horizontal().show(&mut ui, |ui| {
        for command in &steering.commands {
            let mut letters = command.chars();
            let title: String =
                letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect();
            commands.extend(ui.button(printable(&title)).clicked().then(|| Command::Custom(command.clone())));
        }
        for variable in &steering.variables {
            ui.add_space(10.0);
            commands.extend(edit(ui, variable, &mut edits.values));
        }
    });
    commands
}

/// Draws the "break at step" box. `typed` keeps its text while it has the focus. Returns a command when the
/// user leaves the box with a new, valid step or an empty text.
fn break_at(ui: &mut Ui, steering: &SteeringState, typed: &mut Option<String>) -> Option<Command> {
    let label = ui.weak("break at step");
    let mut text =
        typed.take().unwrap_or_else(|| steering.break_at.map_or(String::new(), |step| step.to_string()));
    let is_valid = text.trim().is_empty() || text.trim().parse::<i64>().is_ok();
    let colour = (!is_valid).then(|| ui.visuals().error_fg_color);
    let field = TextEdit::singleline(&mut text).hint_text("none").desired_width(64.0).text_color_opt(colour);
    let field = ui.add(field.margin(egui::vec2(6.0, 4.0))).labelled_by(label.id);
    let step = text.trim().parse().ok();
    *typed = field.has_focus().then_some(text);
    let is_cancelled = ui.input(|input| input.key_pressed(egui::Key::Escape));
    (field.lost_focus() && !is_cancelled && is_valid && step != steering.break_at)
        .then_some(Command::BreakAt(step))
}

/// Draws the widget of one variable, and returns a command when the user has set it. A slider's value is sent
/// only on release, so that the simulation does not get every value on the way.
fn edit(
    ui: &mut Ui,
    Variable { name, setting }: &Variable,
    edits: &mut HashMap<String, (Setting, f64)>,
) -> Option<Command> {
    let now = ui.input(|input| input.time);
    let pending = edits
        .remove(name)
        .filter(|(edited, since)| edited != setting && now - since < CONFIRM_TIMEOUT_SECONDS);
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

/// Draws a slider for a numeric variable, or a number box if its range is very wide.
fn number<T: egui::emath::Numeric>(ui: &mut Ui, value: &mut T, min: T, max: T) -> egui::Response {
    if max.to_f64() - min.to_f64() <= MAX_SLIDER_RANGE {
        ui.add(Slider::new(value, min..=max).clamping(SliderClamping::Edits).update_while_editing(false))
    } else {
        ui.add(
            DragValue::new(value).range(min..=max).clamp_existing_to_range(false).update_while_editing(false),
        )
    }
}
