//! What a window shows on top of its panes: the help, and a notice that disappears after a few seconds.

use egui::{Align2, Area, Frame, Grid, Modal, RichText, Ui, vec2};
use rankscope_model::text::printable;

use crate::{shortcuts, theme};

const NOTICE_SECONDS: f64 = 6.0;

/// Draws the help while `is_shown`, and clears that flag when the user dismisses it. `second` is the second
/// column of keys and their effects.
pub(crate) fn help(ui: &Ui, is_shown: &mut bool, second: &[(&str, &str)]) {
    if !*is_shown {
        return;
    }
    let modal = Modal::new(ui.scope_id().with("help")).frame(Frame::popup(ui.style()).inner_margin(20));
    let shown = modal.show(ui.ctx(), |ui| {
        ui.label(RichText::new("Keys and gestures").font(theme::TITLE.font()));
        ui.add_space(8.0);
        Grid::new("shortcuts").spacing([18.0, 4.0]).show(ui, |ui| {
            for (left, right) in
                shortcuts::PANES.iter().zip(second.iter().chain(std::iter::repeat(&("", ""))))
            {
                for (keys, meaning) in [left, right] {
                    ui.label(RichText::new(*keys).font(theme::TITLE.sized(theme::BODY.size).font()));
                    ui.label(*meaning);
                }
                ui.end_row();
            }
        });
    });
    *is_shown = !shown.should_close();
}

/// Draws the notice, which is a text and the time at which it was first drawn. Removes it once it has
/// expired.
pub(crate) fn notice(ui: &Ui, notice: &mut Option<(String, Option<f64>)>) {
    let now = ui.input(|input| input.time);
    notice.take_if(|(_, since)| now - *since.get_or_insert(now) > NOTICE_SECONDS);
    let Some((text, _)) = notice else { return };
    let area = Area::new(ui.scope_id().with("notice")).anchor(Align2::CENTER_BOTTOM, vec2(0.0, -60.0));
    area.interactable(false).show(ui.ctx(), |ui| {
        Frame::popup(ui.style())
            .inner_margin(12)
            .show(ui, |ui| ui.add(egui::Label::new(printable(text)).extend()));
    });
    ui.ctx().request_repaint_after_secs(1.0);
}
