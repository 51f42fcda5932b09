//! Assembles the report on one run as an HTML page: its headline and findings, the dashboard's panes, and its tables.
//!
//! A *scene* is the analysed data that one picture shows. A *slice* is each rank's data, summed over a range of steps.

use maud::{Markup, html};
use rankscope_analysis::findings::AnalysisContext;
use rankscope_analysis::text::DescribedFinding;
use rankscope_config::view::View;
use rankscope_dashboard::{DESIGN_SIZE, Dashboard, PageDrawer, RunStatus, Scene, StepSelection};
use rankscope_model::text::duration;
use rankscope_store::run::Run;
use rankscope_store::slice::Slice;

use super::{stall, tables, text};
use crate::html::{self, MAX_ROWS, line, slot_ranges};
use crate::table::{Table, table};

/// The first metric's panes may take this part of the pictures' bytes, so that there is room for others.
const FIRST_METRIC_DIVISOR: usize = 3;
/// The same for the timeline.
const TIMELINE_DIVISOR: usize = 4;

/// Returns the page on `slice` of `run`. `view` says what its pictures show.
///
/// `segment` is the number of the launch within the run's folder, or `None` if all launches are joined. `warnings` are
/// those from reading it.
pub fn page(
    segment: Option<u32>,
    mut warnings: Vec<String>,
    run: &Run,
    slice: &Slice,
    view: &View,
) -> String {
    let mut scene = Scene::new(run, slice, &view.query, RunStatus::for_stored(run), None);
    let mut dashboard = Dashboard::new(view.clone(), StepSelection::Whole);
    let (context, marked) = (AnalysisContext::new(run, slice), dashboard.marked(&scene));

    let metadata =
        run.annotations.metadata.values().map(|entry| vec![entry.key.clone(), entry.value.clone()]);
    let metadata = table("Metadata", &["Key", "Value"], metadata.collect(), MAX_ROWS);
    let tables = Vec::from_iter(tables::all(&context, MAX_ROWS).chain(metadata));
    let slots_of = |table: &Table, row: &[String]| {
        let rank =
            row[0].parse().ok().filter(|_| table.title == tables::RANKS && table.header[0] == "Rank")?;
        slot_ranges(scene.rank_map().slot(rank))
    };
    let tables = html::tables(&tables, slots_of);
    let pictures =
        pictures(&mut scene, &mut dashboard, run, slice, html::picture_budget(run.launch.ranks, &tables));
    warnings.extend(scene.overdue_remark());
    let mut about =
        Vec::from_iter(text::launch_line(segment).into_iter().chain(text::summary_lines(&context)));
    about.push(format!("Command: {}", run.launch.command.join(" ")));
    about.extend((!run.launch.mpi_library.is_empty()).then(|| format!("MPI: {}", run.launch.mpi_library)));

    let main = html! {
        div.linked data-selected=[slot_ranges(marked.slots().iter().copied())] {
            (headline(&scene))
            (html::remarks("Warnings", &warnings))
            div.columns {
                @if !scene.findings().is_empty() {
                    section.card {
                        h2 { "Findings" }
                        ol.findings { @for it in scene.findings() { (finding(it, &scene)) } }
                    }
                }
                (html::remarks("The run", &about))
            }
            (pictures)
            (html::remarks("Advice", &text::advice_lines(&context)))
            @if let Some(stacks) = slice.stall(run).and_then(|it| stall::merged_stacks(run, it)) {
                section.card { pre { (stacks) } }
            }
            (tables)
        }
    };
    html::document(&text::title(run, slice, "incomplete (running or killed)"), view.theme, main)
}

fn headline(scene: &Scene) -> Markup {
    html! {
        section.card.headline.found[!scene.findings().is_empty()] {
            div { h1 { (line(scene.headline())) } }
            dl {
                @for figure in scene.key_figures() {
                    div title=(figure.meaning) { dt { (figure.name) } dd.poor[figure.is_poor] { (figure.value) } }
                }
            }
        }
    }
}

fn finding(finding: &DescribedFinding, scene: &Scene) -> Markup {
    let slots = slot_ranges(finding.ranks.iter().filter_map(|&rank| scene.rank_map().slot(rank)));
    html! {
        li {
            h3 { (line(&finding.message)) }
            p {
                (line(&finding.detail))
                @if finding.at_stake_s > 0.0 { " At stake: " (duration(finding.at_stake_s * 1e9)) "." }
                @if let Some(slots) = slots {
                    " " button.select type="button" data-slots=(slots) hidden { "Outline its ranks" }
                }
            }
            ul.remarks { @for evidence in &finding.evidence { li { (line(evidence)) } } }
        }
    }
}

/// Returns the dashboard's panes for as many metrics as fit into `bytes`, the trace's timeline, and the flame graph. It changes the scene's metric.
fn pictures(scene: &mut Scene, dashboard: &mut Dashboard, run: &Run, slice: &Slice, bytes: usize) -> Markup {
    let (drawer, marked) = (PageDrawer::default(), dashboard.marked(scene));
    let flame = drawer.draw(DESIGN_SIZE, 1.0, |ui| dashboard.draw_flame_graph(ui, scene));
    let flame = Vec::from_iter(flame.iter().map(|pane| html::figure(pane, &marked)));
    let (timeline, _) = html::finest_within(bytes / TIMELINE_DIVISOR, |coarseness| {
        let panes = drawer.draw(DESIGN_SIZE, coarseness, |ui| dashboard.draw_timeline(ui, scene));
        Vec::from_iter(panes.iter().map(|pane| html::figure(pane, &marked)))
    });
    // A page has room for both the timeline and the Steps pane.
    dashboard.view.timeline = Some(false);
    let mut room = bytes.saturating_sub(html::bytes_of(&flame) + html::bytes_of(&timeline));
    // The first pane is the banner, whose text the page has itself.
    let mut draw = |scene: &Scene, coarseness| {
        let panes = drawer.draw(DESIGN_SIZE, coarseness, |ui| dashboard.draw_static(ui, scene));
        Vec::from_iter(panes.iter().skip(1).map(|pane| html::figure(pane, &marked)))
    };
    let metrics = scene.notable_metrics(slice);
    let (first, coarseness) =
        html::finest_within(room / FIRST_METRIC_DIVISOR, |coarseness| draw(scene, coarseness));
    room = room.saturating_sub(html::bytes_of(&first));
    let mut by_metric = vec![first];
    for &metric in &metrics[1..] {
        scene.colour_by(run, slice, metric);
        let figures = draw(scene, coarseness);
        let Some(left) = room.checked_sub(html::bytes_of(&figures)) else { break };
        room = left;
        by_metric.push(figures);
    }
    html! {
        div.metrics role="radiogroup" aria-labelledby="colour-by" {
            span #colour-by { "Colour by" }
            @for (at, (metric, figures)) in metrics.iter().zip(&by_metric).enumerate() {
                input id={ "metric-" (at) } type="radio" name="metric" checked[at == 0];
                label for={ "metric-" (at) } { (line(&metric.name(&run.symbols))) }
                div.panes { @for figure in figures { (figure) } }
            }
            output #selection {}
        }
        (html::coarseness_note(coarseness))
        @for figure in timeline.iter().chain(&flame) { div.panes { (figure) } }
    }
}
