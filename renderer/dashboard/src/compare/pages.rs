//! Lays out the two pages of a comparison, "All runs" and "Difference", and handles clicks on their panes.
//! Where `is_window` is false, the page is drawn for an image and has no widgets.
//!
//! The *base* is run 0, which the other runs are compared with. The *domain panes* are Machine, Application
//! and Communication. A *profile* is a run's tree of times, whose *entries* are the step, compute, MPI, each
//! task (a timed part of the program) and each MPI function.

use egui::{Align2, Rect, Sense, Ui};
use rankscope_analysis::compare::ProfileEntry;
use rankscope_analysis::selection::Selection;
use rankscope_model::text::{count, printable};

use super::{ComparisonView, banner, changes, chart, metric_for, parallel_coordinates, ranking, similarity};
use crate::canvas::{Canvas, PointerState};
use crate::layout::Regions;
use crate::panes::Pane;
use crate::theme::{self, Palette};
use crate::{controls, shortcuts};

/// The share of the panes' height that the upper row takes on the page of all runs.
const UPPER_SHARE: f32 = 0.54;

impl ComparisonView {
    /// Draws the current page for an image, without buttons or menus.
    pub fn draw_static(&mut self, ui: &mut Ui) {
        self.page(ui, false);
    }

    /// Draws the current page. Only a window has buttons and menus.
    pub(super) fn page(&mut self, ui: &mut Ui, is_window: bool) {
        if self.shows_difference() { self.difference(ui, is_window) } else { self.all_runs(ui, is_window) }
    }

    /// Draws the chosen run minus the base run. The ordinary dashboard draws the three domain panes, and the
    /// comparison's own panes take the places of its banner, Steps pane and detail pane.
    fn difference(&mut self, ui: &mut Ui, is_window: bool) {
        let (key, scene) = self.take_scene();
        if is_window {
            let requests = self.dashboard.show(ui, &scene);
            self.dashboard.requests = requests;
        } else {
            self.dashboard.draw_static(ui, &scene);
        }
        self.scene = Some((key, scene));
        let regions = Regions::new(ui.max_rect(), 0, false, false);
        let banner = self.page_buttons(ui, regions.banner, is_window);
        let clicked =
            self.panes(ui, regions.steps.union(regions.detail), |canvas, Self { comparison, chosen, .. }| {
                banner::show(canvas, banner, comparison, *chosen);
                chart::over_steps(canvas, Pane::new(regions.detail), comparison, *chosen);
                changes::show(canvas, Pane::new(regions.steps), comparison, *chosen)
            });
        if let Some(entry) = clicked {
            self.dashboard.view.query.colour_by = metric_for(&entry);
        }
    }

    /// Draws the page of all runs: two panes in the upper row, and three in the lower.
    fn all_runs(&mut self, ui: &mut Ui, is_window: bool) {
        let regions = Regions::new(ui.max_rect(), 0, false, false);
        let (area, gap) =
            (regions.machine.union(regions.detail), regions.steps.top() - regions.machine.bottom());
        let middle = area.top() + area.height() * UPPER_SHARE;
        let [wide, narrow] =
            [regions.steps, regions.detail].map(|it| it.with_min_y(area.top()).with_max_y(middle));
        let lower = [regions.machine, regions.application, regions.communication]
            .map(|it| it.with_min_y(middle + gap).with_max_y(area.bottom()));
        theme::paint_panels(
            ui,
            self.dashboard.view.theme,
            [regions.banner, wide, narrow].into_iter().chain(lower),
        );
        let mut header = regions.header;
        if is_window {
            let buttons = |ui: &mut Ui| controls::buttons(ui, &mut self.dashboard);
            header.max.x = controls::fill_from_right(ui, header, "header", buttons);
            controls::show_overlays(ui, &mut self.dashboard.controls, shortcuts::COMPARISON);
        }
        let banner = self.page_buttons(ui, regions.banner, is_window);
        let clicked = self.panes(ui, area, |canvas, view| {
            let (comparison, chosen) = (&view.comparison, view.chosen);
            view.header(canvas, header);
            banner::show(canvas, banner, comparison, chosen);
            changes::show(canvas, Pane::new(narrow), comparison, chosen);
            ranking::show(canvas, Pane::new(lower[0]), comparison, chosen);
            similarity::show(canvas, Pane::new(lower[1]), comparison, chosen);
            let third = if comparison.scaling(0).is_some() { chart::scaling } else { chart::over_steps };
            third(canvas, Pane::new(lower[2]), comparison, chosen);
            parallel_coordinates::show(
                canvas,
                Pane { has_menus: is_window, ..Pane::new(wide) },
                comparison,
                &view.expanded,
                chosen,
            )
        });
        if let Some(entry) = clicked {
            self.expanded.toggle(&self.comparison, &entry);
        }
    }

    /// Writes the header, with the program, the number of runs and the base run's name.
    fn header(&self, canvas: &Canvas, row: Rect) {
        let row = row.with_min_x(row.left() + 6.0);
        let name = canvas.text_in(row, Align2::LEFT_CENTER, "rankscope", theme::TITLE.sized(17.0));
        let (runs, base) = (count(self.comparison.runs.len(), "run"), &self.comparison.runs[0]);
        let facts = format!("{}  ·  {runs}  ·  the base is {}", base.program, base.name);
        canvas.text_in(
            row.with_min_x(name.right() + 14.0),
            Align2::LEFT_CENTER,
            &facts,
            theme::NOTE.sized(12.5),
        );
    }

    /// Draws a window's buttons for the two pages at the right of the banner, and returns the rest of the
    /// banner.
    fn page_buttons(&mut self, ui: &mut Ui, banner: Rect, is_window: bool) -> Rect {
        if !is_window {
            return banner;
        }
        let start = controls::fill_from_right(ui, banner.shrink(10.0), "pages", |ui| {
            let (shown, is_offered) = (self.shows_difference(), self.has_difference());
            if ui.selectable_label(!shown, "All runs").clicked() {
                self.wants_difference = false;
            }
            let button = ui.add_enabled(is_offered, egui::Button::selectable(shown, "Difference"));
            self.wants_difference |= button
                .on_disabled_hover_text("Needs a run with the same number of ranks as the base run")
                .clicked();
        });
        banner.with_max_x(start)
    }

    /// Lets `draw` paint panes on a new canvas, and handles the pointer within `area`.
    ///
    /// These panes give their hit areas run indices, where the dashboard's panes give ranks, so a click on
    /// one chooses that run. `draw` returns the profile entry under the pointer, which this function returns
    /// if it was clicked.
    fn panes(
        &mut self,
        ui: &Ui,
        area: Rect,
        draw: impl FnOnce(&mut Canvas, &Self) -> Option<ProfileEntry>,
    ) -> Option<ProfileEntry> {
        let response = ui.interact(area, ui.scope_id().with("comparison"), Sense::click());
        let none = &Selection::default();
        let input =
            PointerState { pointer: response.hover_pos(), lasso: None, hovered: none, selected: none };
        let mut canvas =
            Canvas::new(ui.painter_at(ui.max_rect()), Palette::for_theme(self.dashboard.view.theme), input);
        let (entry, is_click) = (draw(&mut canvas, self), response.clicked());
        if let Some(target) = canvas.finish().0 {
            response.on_hover_text_at_pointer(
                target.tooltip.lines().map(printable).collect::<Vec<_>>().join("\n"),
            );
            target.slots.slots().iter().filter(|_| is_click).for_each(|&run| self.choose(run as usize));
        }
        entry.filter(|_| is_click)
    }
}
