//! The picture of `rankscope model`: the predicted run and its longest parts, each over the size of the problem.
//!
//! This file lays out the picture, `chart` has what the charts share, `whole` draws the elapsed time, and `parts` the other panes.

mod chart;
mod parts;
mod whole;

use egui::{Align2, Rect, Ui, vec2};
use rankscope_analysis::scaling::Prediction;
use rankscope_analysis::selection::Selection;
use rankscope_config::view::Theme;

use crate::canvas::{Canvas, PointerState};
use crate::layout::{Regions, cut_left};
use crate::panes::Pane;
use crate::theme::{self, Palette};

/// The share of the panes' height that the upper row takes.
const UPPER_SHARE: f32 = 0.6;

/// The picture of a prediction.
pub struct ModelView<'a> {
    /// What is shown.
    pub prediction: &'a Prediction<'a>,
    /// The colour theme.
    pub theme: Theme,
}

impl ModelView<'_> {
    /// Draws the picture, which has no controls.
    pub fn draw(&self, ui: &mut Ui) {
        let (prediction, regions) = (self.prediction, Regions::new(ui.max_rect(), 0, false, false));
        let (area, gap) =
            (regions.machine.union(regions.detail), regions.steps.top() - regions.machine.bottom());
        let middle = area.top() + area.height() * UPPER_SHARE;
        let [wide, narrow] =
            [regions.steps, regions.detail].map(|it| it.with_min_y(area.top()).with_max_y(middle));
        let summed = prediction.parts.iter().filter(|part| part.share.is_some());
        let coloured = Vec::from_iter(summed.zip(theme::TASKS));
        let lower =
            [regions.machine, regions.application, regions.communication].into_iter().take(coloured.len());
        let lower = lower.map(|it| it.with_min_y(middle + gap).with_max_y(area.bottom()));
        theme::paint_panels(ui, self.theme, [regions.banner, wide, narrow].into_iter().chain(lower.clone()));

        let none = &Selection::default();
        let input = PointerState { pointer: None, lasso: None, hovered: none, selected: none };
        let mut canvas = Canvas::new(ui.painter_at(ui.max_rect()), Palette::for_theme(self.theme), input);
        self.header_and_banner(&mut canvas, regions.header, regions.banner);
        whole::show(&mut canvas, Pane::new(wide), prediction, &coloured);
        parts::ranking(&mut canvas, Pane::new(narrow), prediction, &coloured);
        for (panel, &(part, colour)) in lower.zip(&coloured) {
            parts::law_chart(&mut canvas, Pane::new(panel), prediction, part, colour);
        }
        canvas.finish();
    }

    fn header_and_banner(&self, canvas: &mut Canvas, header: Rect, mut banner: Rect) {
        let (prediction, row) = (self.prediction, header.with_min_x(header.left() + 6.0));
        let name = canvas.text_in(row, Align2::LEFT_CENTER, "rankscope", theme::TITLE.sized(17.0));
        let basis = format!("a model of {}", prediction.model.basis());
        let basis = canvas.text_in(
            row.with_min_x(name.right() + 14.0),
            Align2::LEFT_CENTER,
            &basis,
            theme::NOTE.sized(12.5),
        );
        let warnings = prediction.model.warnings();
        if let [first, others @ ..] = &warnings[..] {
            let more = if others.is_empty() { String::new() } else { format!(" (1 of {})", warnings.len()) };
            let style = theme::NOTE.coloured(canvas.palette.warning);
            canvas.text_in(
                row.with_min_x(basis.right() + 24.0),
                Align2::RIGHT_CENTER,
                &format!("Warning{more}: {first}"),
                style,
            );
        }
        let accent = if warnings.is_empty() { canvas.palette.muted } else { canvas.palette.warning };
        canvas.cell(cut_left(&mut banner, 4.0), accent);
        let row = banner.shrink2(vec2(12.0, 6.0));
        canvas.text_in(row, Align2::LEFT_TOP, &prediction.headline(), theme::TITLE);
        let asked =
            prediction.what_if.as_ref().and_then(|_| prediction.what_if_sentence()).unwrap_or_default();
        canvas.text_in(
            row,
            Align2::LEFT_BOTTOM,
            &format!("{} {asked}", prediction.dominance_sentence()),
            theme::NOTE.sized(11.5),
        );
    }
}
