//! The comparison's window, and its keys.

use egui::{Key, Ui};
use rankscope_config::view::Theme;
use rankscope_model::text::printable;

use super::ComparisonView;
use crate::state::Request;

impl ComparisonView {
    /// Draws the window's contents, and takes in what the user does.
    pub fn show(&mut self, ui: &mut Ui) -> Vec<Request> {
        let has_dashboard = self.shows_difference();
        self.page(ui, true);
        if !ui.ctx().text_edit_focused() {
            self.take_keys(ui, has_dashboard);
        }
        // What a key or a click has changed is seen in the next frame.
        if ui.input(|input| !input.keys_down.is_empty() || !input.events.is_empty()) {
            ui.ctx().request_repaint();
        }
        std::mem::take(&mut self.dashboard.requests)
    }

    /// `rankscope - after against before - task flux`.
    pub fn title(&self) -> String {
        let [run, base] = [self.chosen, 0].map(|run| &self.comparison.runs[run].name);
        let page = if self.shows_difference() { &self.dashboard.view.query.colour_by } else { "all runs" };
        printable(&format!("rankscope - {run} against {base} - {page}"))
    }

    fn take_keys(&mut self, ui: &Ui, has_dashboard: bool) {
        let pressed = |key| ui.input(|input| input.key_pressed(key) && !input.modifiers.command);
        if pressed(Key::V) {
            self.wants_difference = !has_dashboard;
        }
        let others: Vec<usize> = self.comparison.ranking.iter().copied().filter(|&run| run != 0).collect();
        let at = others.iter().position(|&run| run == self.chosen).unwrap_or(0);
        let by = isize::from(pressed(Key::ArrowRight)) - isize::from(pressed(Key::ArrowLeft));
        self.choose(others.get(at.saturating_add_signed(by)).copied().unwrap_or(self.chosen));
        // On its own page, the dashboard has taken the rest.
        if !has_dashboard {
            let dashboard = &mut self.dashboard;
            if pressed(Key::T) {
                dashboard.view.theme =
                    if dashboard.view.theme == Theme::Dark { Theme::Light } else { Theme::Dark };
            }
            dashboard.controls.shows_help ^= pressed(Key::Questionmark);
            let requests = [(Key::S, Request::Snapshot), (Key::Q, Request::Close)].into_iter();
            dashboard.requests.extend(requests.filter(|(key, _)| pressed(*key)).map(|(_, request)| request));
        }
    }
}
