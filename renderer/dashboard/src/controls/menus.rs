//! The drop-down menus and buttons in a window's header and in the headings of its panes. Each reads what is
//! on offer from the scene, and writes the user's choice to the view's settings.
//!
//! A *scene* is the analysed data that one picture shows. A *query* is the settings that need a new analysis,
//! such as the metric. A *task* is a named, timed part of the program. A *patch* is a box of the program's
//! mesh that one rank owns.

use std::fmt::Display;

use egui::containers::menu::{MenuButton, MenuConfig};
use egui::{Button, PopupCloseBehavior, ScrollArea, Slider, Ui};
use rankscope_config::view::{
    AXES, Application, Cut, Level, MAX_CHARTS, Measure, Query, RankOrder, Reduce, TrafficKindChoice, View,
    Zoom,
};
use rankscope_model::basis::Basis;
use rankscope_model::communication::TrafficKind;
use rankscope_model::metric::Metric;
use rankscope_model::steering::Command;
use rankscope_model::text::{duration, printable};

use crate::panes::application;
use crate::panes::communication::{kind_name, subject};
use crate::scene::{Field, RunStatus, Scene};
use crate::state::{Dashboard, Request, StepSelection};

/// The most characters in a menu's title.
const MAX_TITLE_CHARS: usize = 24;
/// The most characters in a menu's entry.
const MAX_ENTRY_CHARS: usize = 60;
/// The height of a menu's entry.
const ROW: f32 = 21.0;

/// Makes `text` printable, and truncates it to `most` characters with an ellipsis.
fn shortened(text: &str, most: usize) -> String {
    let text = printable(text);
    text.char_indices().nth(most).map_or(text.clone(), |(at, _)| format!("{}…", &text[..at]))
}

/// Draws a menu that stays open while its settings are changed.
fn menu(ui: &mut Ui, title: &str, contents: impl FnOnce(&mut Ui)) {
    let config = MenuConfig::new().close_behavior(PopupCloseBehavior::CloseOnClickOutside);
    MenuButton::new(format!("{} ▾", shortened(title, MAX_TITLE_CHARS))).config(config).ui(ui, contents);
}

/// Draws a labelled row of options, with `now` selected. Returns the option that was clicked.
fn choices<T: Copy + PartialEq>(
    ui: &mut Ui,
    name: &str,
    now: T,
    all: impl IntoIterator<Item = (T, impl Display)>,
) -> Option<T> {
    let row = ui.horizontal(|ui| {
        ui.add_sized([58.0, ROW], egui::Label::new(egui::RichText::new(name).weak()));
        let clicked =
            |(it, word): &(T, _)| ui.selectable_label(*it == now, ToString::to_string(word)).clicked();
        all.into_iter().filter(clicked).last().map(|(it, _)| it)
    });
    row.inner
}

/// Draws a labelled row of options, and stores the clicked one in `value`.
fn set<T: Copy + PartialEq + Display>(ui: &mut Ui, name: &str, value: &mut T, all: &[T]) {
    *value = choices(ui, name, *value, all.iter().map(|&it| (it, it))).unwrap_or(*value);
}

/// Draws a scrolling list of metrics, and returns the one that was clicked. Only the visible rows are laid
/// out, since there may be thousands.
fn list(
    ui: &mut Ui,
    scene: &Scene,
    metrics: &[Metric],
    is_chosen: impl Fn(Metric) -> bool,
) -> Option<Metric> {
    let shown = ScrollArea::vertical().max_height(420.0).min_scrolled_height(420.0).show_rows(
        ui,
        ROW,
        metrics.len(),
        |ui, rows| {
            let clicked = |&&metric: &&Metric| {
                let entry = Button::selectable(
                    is_chosen(metric),
                    shortened(&metric.name(&scene.symbols), MAX_ENTRY_CHARS),
                );
                ui.add(entry.min_size(egui::vec2(220.0, ROW)).wrap_mode(egui::TextWrapMode::Extend)).clicked()
            };
            metrics[rows].iter().filter(clicked).last().copied()
        },
    );
    shown.inner
}

/// The menu that chooses the metric with which all panes are coloured.
pub(crate) fn colour_by(ui: &mut Ui, scene: &Scene, query: &mut Query) {
    menu(ui, &scene.metric_name(), |ui| {
        if let Some(metric) = list(ui, scene, &scene.metrics, |metric| metric == scene.metric) {
            query.colour_by = metric.name(&scene.symbols);
            ui.close();
        }
    });
}

/// The menu that chooses the roll-up, which colours each rank by the combined value of its whole node, switch
/// or other group.
pub(crate) fn roll_up(ui: &mut Ui, query: &mut Query) {
    let title = match query.roll_up {
        Level::Rank => "by rank".into(),
        level => format!("{} by {level}", query.reduce),
    };
    menu(ui, &title, |ui| {
        set(ui, "Roll up to", &mut query.roll_up, Level::ALL);
        set(ui, "As", &mut query.reduce, Reduce::ALL);
    });
}

/// The Machine pane's check box for idle nodes, which appears only if the machine has some.
pub(crate) fn machine(ui: &mut Ui, scene: &Scene, view: &mut View) {
    // Switch 0 is the root of the network, so it counts the idle nodes of the whole machine.
    if scene.rank_map.switches[0].idle > 0 {
        ui.checkbox(&mut view.idle_nodes, "idle nodes");
    }
}

/// The Application pane's menu: the kind of view, the rebalancing preview, the finest refinement level, and
/// the cut through a 3-D domain.
pub(crate) fn application(ui: &mut Ui, scene: &Scene, view: &mut View) {
    let shown = application::shown(scene, view);
    menu(ui, &shown.to_string(), |ui| {
        if let Some(next) =
            choices(ui, "Show", shown, application::offered(scene).into_iter().map(|it| (it, it)))
        {
            (view.application, view.zoom_application) = (next, Zoom::default());
        }
        if shown == Application::Patches {
            ui.checkbox(&mut view.query.rebalance, "preview rebalancing");
        }
        let Some(field) = application::field(scene, view) else { return };
        if let [coarsest, finest] = field.levels
            && coarsest < finest
        {
            let levels = (coarsest..finest).take(12).map(|level| (Some(level), level.to_string()));
            let chosen = choices(ui, "To level", view.finest_level, levels.chain([(None, "all".into())]));
            view.finest_level = chosen.unwrap_or(view.finest_level);
        }
        if field.dimensions == 3 {
            cut(ui, field, &mut view.slice);
        }
    });
}

/// The widgets that choose the axis and the position of the cut through a 3-D domain.
fn cut(ui: &mut Ui, field: &Field, cut: &mut Cut) {
    let now = if let Cut::Across { axis, .. } = *cut { Some(axis) } else { None };
    let axes = (0..3).map(|axis| (Some(axis), AXES[axis])).chain([(None, "see through")]);
    if let Some(axis) = choices(ui, "Cut", now, axes) {
        *cut = axis.map_or(Cut::None, |axis| Cut::Across { axis, at: None });
    }
    if let Cut::Across { axis, at } = cut {
        let mut place = field.coordinate(*axis, application::cut_at(field, *axis, *at).into());
        if ui
            .add(Slider::new(&mut place, field.domain[*axis][0]..=field.domain[*axis][1]).text("at"))
            .changed()
        {
            *at = Some(place);
        }
        at.take_if(|_| ui.button("cut at the highest value").clicked());
    }
}

/// The Communication pane's menu: what is measured, the kind of traffic, the order of ranks, and the task.
pub(crate) fn traffic(ui: &mut Ui, scene: &Scene, query: &mut Query) {
    menu(ui, &subject(scene), |ui| {
        set(ui, "Measure", &mut query.traffic, Measure::ALL);
        let kinds = TrafficKind::ALL
            .into_iter()
            .filter(|kind| {
                scene.traffic_kinds.contains(kind) && scene.traffic_filter.measure != Measure::Waiting
            })
            .map(|kind| (kind, kind_name(kind)));
        query.traffic_kind = match choices(ui, "Kind", scene.traffic_filter.kind, kinds) {
            Some(TrafficKind::PointToPoint) => TrafficKindChoice::PointToPoint,
            Some(TrafficKind::OneSided) => TrafficKindChoice::OneSided,
            Some(TrafficKind::Collective) => TrafficKindChoice::Collective,
            None => query.traffic_kind,
        };
        set(ui, "Order", &mut query.order, RankOrder::ALL);
        let tasks: Vec<Metric> =
            scene.metrics.iter().copied().filter(|it| matches!(it, Metric::Task(_))).collect();
        if !tasks.is_empty() {
            ui.separator();
            if ui.selectable_label(scene.traffic_filter.task.is_none(), "all tasks").clicked() {
                query.traffic_task.clear();
            }
            if let Some(task) =
                list(ui, scene, &tasks, |it| scene.traffic_filter.task.map(Metric::Task) == Some(it))
            {
                query.traffic_task = task.short_name(&scene.symbols);
            }
        }
    });
}

/// The Steps pane's menu of charts, and its buttons to follow, sum up or play the run.
pub(crate) fn steps(ui: &mut Ui, scene: &Scene, dashboard: &mut Dashboard) {
    menu(ui, "charts", |ui| {
        let charted = Vec::from_iter(scene.metrics.iter().copied().filter(|metric| metric.has_course()));
        if let Some(clicked) = list(ui, scene, &charted, |metric| scene.charts.contains(&metric)) {
            // A click removes a chart that is shown, and adds any other. The oldest charts make room for it.
            let mut charts: Vec<Metric> = scene.charts.iter().copied().filter(|&it| it != clicked).collect();
            charts.extend((charts.len() == scene.charts.len()).then_some(clicked));
            let kept = &charts[charts.len().saturating_sub(MAX_CHARTS)..];
            dashboard.view.query.charts = kept.iter().map(|metric| metric.name(&scene.symbols)).collect();
        }
    });
    let is_live = scene.status == RunStatus::Live;
    let is_whole =
        dashboard.steps == StepSelection::Whole || (dashboard.steps == StepSelection::Follow && !is_live);
    if is_live && ui.add(Button::new("Follow").selected(dashboard.steps == StepSelection::Follow)).clicked() {
        dashboard.choose(StepSelection::Follow);
    }
    if ui.add(Button::new("Whole run").selected(is_whole)).clicked() {
        dashboard.choose(StepSelection::Whole);
    }
    if ui.add(Button::new("▶ Play").selected(dashboard.playback.is_playing())).clicked() {
        dashboard.toggle_playback(scene);
    }
}

/// The buttons that switch between the Steps pane and the Timeline pane, and that ask a running job for a trace.
pub(crate) fn trace(ui: &mut Ui, scene: &Scene, dashboard: &mut Dashboard) {
    /// The button traces this many steps, within these times.
    const STEPS: f64 = 4.0;
    const TIMES_NS: [f64; 2] = [1e9, 60e9];
    if scene.timeline.is_some()
        && ui.button(if dashboard.shows_timeline { "Steps" } else { "Timeline" }).clicked()
    {
        dashboard.view.timeline = Some(!dashboard.shows_timeline);
    }
    let ns = if scene.basis == Basis::PerStep { STEPS * scene.longest_ns } else { 0.0 }
        .clamp(TIMES_NS[0], TIMES_NS[1]);
    let hint = || format!("Keep every event of the next {}, and show them as a timeline", duration(ns));
    if scene.status == RunStatus::Live && ui.button("Trace").on_hover_text(hint()).clicked() {
        dashboard.show_notice(format!("Tracing the next {}", duration(ns)));
        dashboard.requests.push(Request::Steer(Command::Trace((ns / 1e6) as u32)));
        dashboard.view.timeline = Some(true);
    }
}
