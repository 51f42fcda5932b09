//! The window on one run, which may still be growing.
//!
//! The event loop draws the latest *scene*, the analysed data of one picture. A worker thread builds the
//! scenes: the window sends it a request whenever the user chooses other steps or another query, and the
//! worker also sends a new scene when the run has new data.
//!
//! A *query* is the settings that need a new analysis, such as the metric.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};
use rankscope_dashboard::{Dashboard, Request, Scene, StepSelection};
use rankscope_model::text::printable;
use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, ControlFlow};
use winit::window::WindowId;

use super::display::connect;
use super::requests::WindowConfig;
use super::scene_worker;
use super::surface::Surface;
use crate::Error;
use crate::budget::{CpuBudget, CpuClock};
use crate::shared_run::{SceneRequest, SharedRun};

/// How often the window checks whether its job has ended.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// The title names the selected ranks only if their list has at most this many bytes.
const MAX_TITLED_SELECTION_BYTES: usize = 40;

/// Shows `run` until the user closes the window.
///
/// The window that a running job opens is given the renderer's CPU clock as `in_job`. It then keeps to the
/// CPU budget, and closes when the run's records end.
pub(crate) fn show(
    shared_run: &Arc<SharedRun>,
    steps: StepSelection,
    config: WindowConfig,
    in_job: Option<CpuClock>,
) -> Result<(), Error> {
    let (_, events) = connect()?;
    let budget = Arc::new(CpuBudget::new(in_job));
    let ((requests, request_queue), (scene_sender, scenes)) = (unbounded(), unbounded());
    let (source, shared_budget, waker) = (shared_run.clone(), budget.clone(), events.create_proxy());
    // Waking fails only if the event loop has ended, which is no error.
    std::thread::spawn(move || {
        scene_worker::run(&source, &shared_budget, &request_queue, &scene_sender, || _ = waker.send_event(()))
    });
    let dashboard = Dashboard::new(config.options.view.clone(), steps);
    let mut app = LiveWindow {
        shared_run,
        closes_at_end: in_job.is_some(),
        budget,
        config,
        dashboard,
        requests,
        last_request: None,
        scenes,
        scene: None,
        surface: None,
        redraw_at: None,
        result: Ok(()),
    };
    app.request_scene();
    // winit panics if the window is destroyed from outside while winit queries it. That counts as closing the
    // window.
    match catch_unwind(AssertUnwindSafe(|| events.run_app(&mut app))) {
        Ok(Err(error)) => Err(Error::window(error)),
        _ => app.result,
    }
}

/// The state of the window's event loop.
struct LiveWindow<'a> {
    shared_run: &'a SharedRun,
    closes_at_end: bool,
    budget: Arc<CpuBudget>,
    config: WindowConfig,
    dashboard: Dashboard,
    requests: Sender<SceneRequest>,
    /// The request that was last sent to the worker.
    last_request: Option<SceneRequest>,
    scenes: Receiver<Arc<Scene>>,
    /// The scene that is drawn. It is `None` until the worker has sent the first.
    scene: Option<Arc<Scene>>,
    surface: Option<Surface>,
    /// When egui wants to be drawn again, even without an event.
    redraw_at: Option<Instant>,
    result: Result<(), Error>,
}

impl LiveWindow<'_> {
    /// Asks the worker for a new scene if the steps or the query have changed.
    fn request_scene(&mut self) {
        let request = (self.dashboard.steps.clone(), self.dashboard.view.query.clone());
        let earlier = self.last_request.replace(request.clone());
        if earlier.as_ref() != Some(&request) {
            // Playback changes the steps without any input event, and must count as use too.
            if earlier.is_some() {
                self.budget.note_input();
            }
            // Sending fails only if the worker has panicked, which the panic hook has reported.
            let _ = self.requests.send(request);
        }
    }

    /// Draws the window, and carries out the user's requests. Returns whether the window should stay open.
    fn redraw(&mut self) -> Result<bool, Error> {
        let (Some(surface), Some(scene)) = (&mut self.surface, &self.scene) else { return Ok(true) };
        let (dashboard, mut requests) = (&mut self.dashboard, Vec::new());
        let title = title(scene, &dashboard.view.select);
        let next = surface.draw(|ui| {
            let background = rankscope_dashboard::background(dashboard.view.theme);

            requests.extend(dashboard.show(ui, scene));
            background
        })?;
        surface.window.set_title(&title);
        self.redraw_at = next.and_then(|delay| Instant::now().checked_add(delay));
        let stays = next.is_some() && !requests.contains(&Request::Close);
        for request in requests {
            if let Some(notice) = self.config.handle(request, scene, &dashboard.view) {
                dashboard.show_notice(notice);
                surface.window.request_redraw();
            }
        }
        self.request_scene();
        Ok(stays)
    }

    /// Closes the window, and ends the event loop with `result`.
    fn close(&mut self, events: &ActiveEventLoop, result: Result<(), Error>) {
        self.result = result;
        self.surface = None;
        events.exit();
    }
}

/// The window's title, such as `rankscope - front - steps 11..20 - paused - rank 3`.
fn title(scene: &Scene, select: &str) -> String {
    let mut parts =
        vec!["rankscope".into(), printable(scene.program()), scene.describe_steps().replace('–', "..")];
    parts.extend(scene.is_paused().then(|| "paused".into()));
    parts.extend(match select.parse::<u32>() {
        Ok(rank) => Some(format!("rank {rank}")),
        Err(_) => (1..=MAX_TITLED_SELECTION_BYTES)
            .contains(&select.len())
            .then(|| format!("ranks {}", printable(select))),
    });
    parts.join(" - ")
}

impl ApplicationHandler for LiveWindow<'_> {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        match Surface::open(events, &self.config.options.graphics) {
            Ok(surface) => self.surface = Some(surface),
            Err(error) => self.close(events, Err(error)),
        }
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let Some(surface) = &mut self.surface else { return };
        match event {
            WindowEvent::CloseRequested | WindowEvent::Destroyed => self.close(events, Ok(())),
            WindowEvent::RedrawRequested => match self.budget.clone().charge(|| self.redraw()) {
                Ok(true) => {}
                result => self.close(events, result.map(drop)),
            },
            event => {
                if surface.handle_event(&event) {
                    self.budget.note_input();
                }
            }
        }
    }

    fn about_to_wait(&mut self, events: &ActiveEventLoop) {
        let Some(surface) = &self.surface else { return };
        if self.closes_at_end && self.shared_run.has_ended() {
            return self.close(events, Ok(()));
        }
        let new_scene = self.scenes.try_iter().last();
        if self.redraw_at.take_if(|at| *at <= Instant::now()).is_some() || new_scene.is_some() {
            surface.window.request_redraw();
        }
        self.scene = new_scene.or(self.scene.take());
        let poll_at = Instant::now() + POLL_INTERVAL;
        events.set_control_flow(ControlFlow::WaitUntil(self.redraw_at.map_or(poll_at, |at| at.min(poll_at))));
    }
}
