//! Tests of the dashboard's window, driven by egui_kittest on synthetic runs. They need no display. This file
//! holds [`Window`], which sends input to the dashboard and reads back what it draws.

mod advice;
mod comparing;

mod exploring;
mod gpus;
mod layout;
mod steering;
mod threads;
mod timeline;

use egui::epaint::Shape;
use egui::{Event, Modifiers, PointerButton, Pos2, Rect, Vec2};
use egui_kittest::Harness;
use egui_kittest::kittest::Queryable;
use rankscope_config::view::Query;
use rankscope_dashboard::{Dashboard, Request, RunStatus, Scene, StepSelection};
use rankscope_store::run::Run;
use rankscope_tests::Synthetic;

// The indices of the panes in `Dashboard::pane_areas`.
const MACHINE: usize = 0;
const APPLICATION: usize = 1;
const COMMUNICATION: usize = 2;
const STEPS: usize = 3;

/// Four by four ranks on four nodes, over 40 steps.
const FLAT: Synthetic =
    Synthetic { grid: [4, 4, 1], ranks_per_node: 4, patches: [2, 2], frames: 40, steps_per_frame: 1 };

struct State {
    run: Run,
    status: RunStatus,
    dashboard: Dashboard,
    /// The cached scene, with the steps, the query and the run's revision that it was built for.
    scene: Option<((StepSelection, Query, u64), Scene)>,
    /// All requests that the dashboard has returned.
    requests: Vec<Request>,
}

struct Window(Harness<'static, State>);

impl Window {
    fn open(run: Run, status: RunStatus, dashboard: Dashboard, size: Vec2) -> Self {
        let show = |ui: &mut egui::Ui, State { run, status, dashboard, scene, requests }: &mut State| {
            let key = (dashboard.steps.clone(), dashboard.view.query.clone(), run.revision);
            let kept = scene.take().filter(|(made_for, _)| *made_for == key);
            let made = || (key.clone(), Scene::new(run, &key.0.slice(run, *status), &key.1, *status, None));
            let mut whole = ui.new_child(egui::UiBuilder::new().max_rect(ui.ctx().content_rect()));
            requests.extend(dashboard.show(&mut whole, &scene.insert(kept.unwrap_or_else(made)).1));
        };
        let builder = Harness::builder()
            .with_size(size)
            .with_step_dt(0.05)
            .with_context_setup(rankscope_dashboard::install_style);
        let state = State { run, status, dashboard, scene: None, requests: Vec::new() };
        let mut window = Self(builder.build_ui_state(show, state));
        window.settle();
        window
    }

    /// Opens a window on a finished synthetic run.
    fn on(run: Synthetic) -> Self {
        Self::open(run.run(), RunStatus::Finished, Dashboard::default(), Vec2::new(1280.0, 720.0))
    }

    /// Draws often enough for the latest input to take full effect.
    fn settle(&mut self) {
        self.0.run_steps(4);
    }

    fn dashboard(&self) -> &Dashboard {
        &self.0.state().dashboard
    }

    fn scene(&self) -> &Scene {
        &self.0.state().scene.as_ref().unwrap().1
    }

    fn selected(&self) -> String {
        self.dashboard().selected_and_hovered(self.scene())[0].clone()
    }

    /// The point at these fractions of a pane's picture, from the top left.
    fn at(&self, pane: usize, across: f32, down: f32) -> Pos2 {
        self.dashboard().pane_areas()[pane].lerp_inside(Vec2::new(across, down))
    }

    fn send(&mut self, events: impl IntoIterator<Item = Event>) {
        events.into_iter().for_each(|event| self.0.event(event));
        self.settle();
    }

    fn drag(&mut self, from: Pos2, to: Pos2, modifiers: Modifiers) {
        let press =
            |pos, pressed| Event::PointerButton { pos, button: PointerButton::Primary, pressed, modifiers };
        let moves = (1..=3).map(|third| Event::PointerMoved(from.lerp(to, third as f32 / 3.0)));
        let begin = [Event::ModifiersChanged(modifiers), Event::PointerMoved(from), press(from, true)];
        self.send(
            begin
                .into_iter()
                .chain(moves)
                .chain([press(to, false), Event::ModifiersChanged(Modifiers::NONE)]),
        );
    }

    fn click(&mut self, at: Pos2) {
        self.drag(at, at, Modifiers::NONE);
    }

    /// Clicks the widget with this label.
    fn press(&mut self, label: &str) {
        self.0.get_by_label(label).click();
        self.settle();
    }

    fn key(&mut self, key: egui::Key) {
        self.0.key_press(key);
        self.settle();
    }

    /// Every text that is drawn, with its visible bounds and its clip rectangle.
    fn texts(&self) -> Vec<(String, Rect, Rect)> {
        let shapes = self.0.output().shapes.iter().filter_map(|clipped| match &clipped.shape {
            Shape::Text(text) => {
                Some((text.galley.text().to_owned(), text.visual_bounding_rect(), clipped.clip_rect))
            }
            _ => None,
        });
        shapes.filter(|(text, ..)| !text.trim().is_empty()).collect()
    }

    /// Asserts that exactly `times` of the drawn texts contain `words`.
    #[track_caller]
    fn assert_shows(&self, words: &str, times: usize) {
        let texts: Vec<String> = self.texts().into_iter().map(|(text, ..)| text).collect();
        assert_eq!(texts.iter().filter(|text| text.contains(words)).count(), times, "'{words}' in {texts:?}");
    }
}
