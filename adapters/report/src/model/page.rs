//! Assembles a model's prediction as an HTML page: its headline, the dashboard's charts, and its tables.

use maud::html;
use rankscope_analysis::selection::Selection;
use rankscope_dashboard::{DESIGN_SIZE, ModelView, PageDrawer};

use super::text;
use crate::html::{self, MAX_ROWS, line};

/// Returns the page. `warnings` are all that were printed.
pub fn page(view: &ModelView<'_>, warnings: &[String]) -> String {
    let prediction = view.prediction;
    let panes = PageDrawer::default().draw(DESIGN_SIZE, 1.0, |ui| view.draw(ui));
    let main = html! {
        section.card.headline {
            div {
                h1 { (line(&prediction.headline())) }
                @for sentence in text::sentences(prediction) { p.note { (line(&sentence)) } }
            }
        }
        (html::remarks("Warnings", warnings))
        // The first pane is the banner, whose text the page has itself.
        div.panes { @for pane in panes.iter().skip(1) { (html::figure(pane, &Selection::default())) } }
        (html::tables(&text::tables(prediction, MAX_ROWS, MAX_ROWS), |_, _| None))
    };
    html::document(&format!("A model of {}", prediction.model.basis()), view.theme, main)
}
