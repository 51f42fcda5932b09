//! Handles the keyboard in the dashboard of one run. The help overlay's list of keys is in
//! [`crate::shortcuts`].
//!
//! A *scene* is the analysed data that one picture shows.

use egui::{Event, Key, Ui};
use rankscope_config::view::{Cut, Level, Orbit, Theme, Zoom};
use rankscope_model::steering::Command;

use crate::panes::application;
use crate::scene::Scene;
use crate::state::{Dashboard, Request, StepSelection};

/// How far one key press moves the cut through a 3-D domain, as a share of the domain.
const CUT_INCREMENT: f64 = 1.0 / 64.0;

/// The element of `all` that follows `now`, or precedes it if `backwards`, wrapping round at the ends.
fn next<T: Copy + PartialEq>(all: &[T], now: T, backwards: bool) -> T {
    let at = all.iter().position(|&it| it == now).unwrap_or(0);
    all[(at + if backwards { all.len() - 1 } else { 1 }) % all.len()]
}

impl Dashboard {
    /// Handles the key presses since the last drawing, unless the user is typing in a text box.
    pub(super) fn handle_keys(&mut self, ui: &Ui, scene: &Scene) {
        let (events, pointer) = ui.input(|input| (input.events.clone(), input.pointer.hover_pos()));
        let (is_typing, has_menu) = (ui.ctx().text_edit_focused(), egui::Popup::is_any_open(ui.ctx()));
        for event in events {
            match event {
                _ if is_typing => {}
                Event::Key { key: Key::Escape, pressed: true, .. } if has_menu => {}
                Event::Key {
                    key: key @ (Key::Plus | Key::Equals | Key::Minus),
                    pressed: true,
                    modifiers,
                    ..
                } if !modifiers.command => {
                    pointer
                        .into_iter()
                        .for_each(|at| self.magnify(at, if key == Key::Minus { 0.5 } else { 2.0 }));
                }
                Event::Key { key, pressed: true, modifiers, .. } if !(modifiers.command || modifiers.alt) => {
                    self.handle_key(key, modifiers.shift, scene);
                }
                _ => {}
            }
        }
    }

    /// Handles one key that was pressed without Ctrl or Alt.
    fn handle_key(&mut self, key: Key, with_shift: bool, scene: &Scene) {
        let view = &mut self.view;
        match key {
            // A comparison has no steps to move through, and no run to steer.
            Key::ArrowLeft | Key::ArrowRight | Key::Space | Key::P | Key::N if scene.is_difference => {}
            Key::Escape if self.controls.shows_help => self.controls.shows_help = false,
            Key::Escape => view.select.clear(),
            Key::Questionmark | Key::F1 | Key::H => self.controls.shows_help ^= true,
            Key::Slash => self.controls.wants_search = true,
            Key::T => view.theme = next(Theme::ALL, view.theme, false),
            Key::M => {
                view.query.colour_by = next(&scene.metrics, scene.metric, with_shift).name(&scene.symbols)
            }
            Key::R => view.query.roll_up = next(Level::ALL, view.query.roll_up, with_shift),
            Key::A => {
                view.application =
                    next(&application::offered(scene), application::shown(scene, view), with_shift);
                view.zoom_application = Zoom::default();
            }
            Key::X | Key::Y | Key::Z => {
                let axis = usize::from(key != Key::X) + usize::from(key == Key::Z);
                let is_cut = matches!(view.slice, Cut::Across { axis: now, .. } if now == axis);
                view.slice = if is_cut { Cut::None } else { Cut::Across { axis, at: None } };
            }
            Key::OpenBracket | Key::CloseBracket => {
                if let (Some(field), Cut::Across { axis, at }) = (application::field(scene, view), view.slice)
                {
                    let by = if key == Key::OpenBracket { -CUT_INCREMENT } else { CUT_INCREMENT };
                    let fraction = (f64::from(application::cut_at(field, axis, at)) + by).clamp(0.0, 1.0);
                    view.slice = Cut::Across { axis, at: Some(field.coordinate(axis, fraction)) };
                }
            }
            Key::Num0 => {
                view.orbit = Orbit::default();
                (0..4).for_each(|pane| *self.zoom_mut(pane) = Zoom::default());
            }
            Key::ArrowLeft | Key::ArrowRight => {
                self.playback.stop();
                self.advance(scene, key == Key::ArrowRight);
            }
            Key::Home | Key::End => {
                let by = if key == Key::Home { i64::MIN } else { i64::MAX };
                self.range(scene).into_iter().for_each(|range| self.go_to(self.shifted(&range, by)));
            }
            Key::Space => self.toggle_playback(scene),
            Key::L if scene.timeline.is_some() => view.timeline = Some(!self.shows_timeline),
            Key::F => self.choose(StepSelection::Follow),
            Key::W => self.choose(StepSelection::Whole),
            Key::P => self.steer(scene, if scene.is_paused() { Command::Resume } else { Command::Pause }),
            Key::N => self.steer(scene, Command::Step),
            Key::S => self.requests.push(Request::Snapshot),
            Key::C => self.requests.push(Request::PrintFlags),
            Key::Q => self.requests.push(Request::Close),
            _ => {}
        }
    }

    /// Asks the window to send a steering command, or tells the user that the run cannot be steered.
    fn steer(&mut self, scene: &Scene, command: Command) {
        match scene.steering {
            Some(_) => self.requests.push(Request::Steer(command)),
            None => self.show_notice("This run is not steerable: it does not call the steer hook.".into()),
        }
    }
}
