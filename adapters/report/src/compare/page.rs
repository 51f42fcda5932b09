//! Assembles the comparison of several runs as an HTML page: its headline, the dashboard's panes, and its tables.

use maud::html;
use rankscope_analysis::selection::Selection;
use rankscope_dashboard::{ComparisonView, DESIGN_SIZE, PageDrawer};

use super::gate::GateResult;
use super::text;
use crate::html::{self, MAX_ROWS, line};

/// Returns the page, with the verdicts of `--fail-above` if that is given. `warnings` are those from reading the runs.
pub fn page(view: &mut ComparisonView, warnings: Vec<String>, gate_result: Option<&GateResult>) -> String {
    let (drawer, nothing) = (PageDrawer::default(), Selection::default());
    let tables = html::tables(&Vec::from_iter(text::tables(view.comparison(), MAX_ROWS)), |_, _| None);
    let budget =
        html::picture_budget(view.comparison().runs.iter().map(|run| run.ranks).max().unwrap_or(0), &tables);
    // The first pane is the banner, whose text the page has itself.
    let (figures, coarseness) = html::finest_within(budget, |coarseness| {
        let panes = drawer.draw(DESIGN_SIZE, coarseness, |ui| view.draw_static(ui));
        panes.iter().skip(1).map(|pane| html::figure(pane, &nothing)).collect()
    });
    let comparison = view.comparison();
    let worst = comparison.worst();
    let (base, other) = (&comparison.runs[0], &comparison.runs[worst]);
    let main = html! {
        section.card.headline {
            div { h1 { (line(&comparison.headline(worst))) } p.note { (line(&comparison.confidence(worst))) } }
        }
        (html::remarks("Warnings", &[warnings, comparison.warnings()].concat()))
        (html::remarks("The limit", &Vec::from_iter(gate_result.into_iter().flat_map(text::gate_lines))))
        div.linked[view.shows_difference()] {
            @if view.shows_difference() {
                div.metrics { h2 { (line(&format!("{} minus {}", other.name, base.name))) } output #selection {} }
            }
            div.panes { @for figure in figures { (figure) } }
        }
        (html::coarseness_note(coarseness))
        (html::remarks("Groups of similar runs", &text::group_lines(comparison)))
        (tables)
    };
    let title = format!("{}: {} runs, compared with {}", base.program, comparison.runs.len(), base.name);
    html::document(&title, view.theme(), main)
}
