//! What a window calls to show a comparison of runs: one drawing of the current page, the keys, and the
//! title. Run 0 is the *base*, which the other runs are compared with. The "Difference" page shows the chosen
//! run minus the base.

use egui::{Key, Ui};
use rankscope_model::text::printable;

use super::ComparisonView;
use crate::state::Request;

impl ComparisonView {
    /// Draws the current page with its widgets, and handles the user's input. Returns the requests that the
    /// window must carry out.
    pub fn show(&mut self, ui: &mut Ui) -> Vec<Request> {
        let has_dashboard = self.shows_difference();
        self.page(ui, true);
        if !ui.ctx().text_edit_focused() {
            self.handle_keys(ui, has_dashboard);
        }
        // A key or a click changes the state after the page was drawn, so another drawing is needed to show
        // it.
        if ui.input(|input| !input.keys_down.is_empty() || !input.events.is_empty()) {
            ui.ctx().request_repaint();
        }
        std::mem::take(&mut self.dashboard.requests)
    }

    /// The window's title, such as `rankscope - after against before - task flux`.
    pub fn title(&self) -> String {
        let [run, base] = [self.chosen, 0].map(|run| &self.comparison.runs[run].name);
        let page = if self.shows_difference() { &self.dashboard.view.query.colour_by } else { "all runs" };
        printable(&format!("rankscope - {run} against {base} - {page}"))
    }

    /// Handles the keys. `has_dashboard` says whether the Difference page was drawn.
    fn handle_keys(&mut self, ui: &Ui, has_dashboard: bool) {
        let pressed = |key| ui.input(|input| input.key_pressed(key) && !input.modifiers.command);
        if pressed(Key::V) {
            self.wants_difference = !has_dashboard;
        }
        let others: Vec<usize> = self.comparison.ranking.iter().copied().filter(|&run| run != 0).collect();
        let at = others.iter().position(|&run| run == self.chosen).unwrap_or(0);
        let by = isize::from(pressed(Key::ArrowRight)) - isize::from(pressed(Key::ArrowLeft));
        self.choose(others.get(at.saturating_add_signed(by)).copied().unwrap_or(self.chosen));
        // On the Difference page, the dashboard has already handled these keys.
        if !has_dashboard {
            let dashboard = &mut self.dashboard;
            if pressed(Key::T) {
                dashboard.view.theme = crate::theme::opposite(dashboard.view.theme);
            }
            dashboard.controls.shows_help ^= pressed(Key::Questionmark);
            let requests = [(Key::S, Request::Snapshot), (Key::Q, Request::Close)].into_iter();
            dashboard.requests.extend(requests.filter(|(key, _)| pressed(*key)).map(|(_, request)| request));
        }
    }
}
