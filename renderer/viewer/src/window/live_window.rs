//! The live window.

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
use crate::shared_run::{Feed, Wish};

/// How often the window looks whether its job has ended.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const LONGEST_TITLED_SELECTION: usize = 40;

/// Shows `feed` until the user closes the window. A job's own window is given the renderer's CPU clock. It
/// keeps to the CPU budget, and closes when the feed ends.
pub(crate) fn show(
    feed: &Arc<Feed>,
    steps: StepSelection,
    setting: WindowConfig,
    in_job: Option<CpuClock>,
) -> Result<(), Error> {
    let (_, events) = connect()?;
    let budget = Arc::new(CpuBudget::new(in_job));
    let ((wishes, wished), (made, scenes)) = (unbounded(), unbounded());
    let (source, shared_budget, alarm) = (feed.clone(), budget.clone(), events.create_proxy());
    // A loop that has ended need not be woken.
    std::thread::spawn(move || {
        scene_worker::work(&source, &shared_budget, &wished, &made, || _ = alarm.send_event(()))
    });
    let dashboard = Dashboard::new(setting.options.view.clone(), steps);
    let mut app = App {
        feed,
        closes_at_end: in_job.is_some(),
        budget,
        setting,
        dashboard,
        wishes,
        wished: None,
        scenes,
        scene: None,
        surface: None,
        redraw_at: None,
        result: Ok(()),
    };
    app.wish();
    // winit panics if the window is destroyed from outside while it asks about it.
    match catch_unwind(AssertUnwindSafe(|| events.run_app(&mut app))) {
        Ok(Err(error)) => Err(Error::window(error)),
        _ => app.result,
    }
}

struct App<'a> {
    feed: &'a Feed,
    closes_at_end: bool,
    budget: Arc<CpuBudget>,
    setting: WindowConfig,
    dashboard: Dashboard,
    wishes: Sender<Wish>,
    wished: Option<Wish>,
    scenes: Receiver<Arc<Scene>>,
    scene: Option<Arc<Scene>>,
    surface: Option<Surface>,
    redraw_at: Option<Instant>,
    result: Result<(), Error>,
}

impl App<'_> {
    /// Asks for a new scene if the user has chosen another.
    fn wish(&mut self) {
        let wish = (self.dashboard.steps.clone(), self.dashboard.view.query.clone());
        let earlier = self.wished.replace(wish.clone());
        if earlier.as_ref() != Some(&wish) {
            // Playback changes the steps without any event.
            if earlier.is_some() {
                self.budget.note_input();
            }
            // A studio that has panicked has said why.
            let _ = self.wishes.send(wish);
        }
    }

    /// Returns whether the window should stay open.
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
            if let Some(notice) = self.setting.serve(request, scene, &dashboard.view) {
                dashboard.show_notice(notice);
                surface.window.request_redraw();
            }
        }
        self.wish();
        Ok(stays)
    }

    fn close(&mut self, events: &ActiveEventLoop, result: Result<(), Error>) {
        self.result = result;
        self.surface = None;
        events.exit();
    }
}

/// `rankscope - front - steps 11..20 - paused - rank 3`.
fn title(scene: &Scene, select: &str) -> String {
    let mut parts = vec!["rankscope".into(), printable(scene.program()), scene.describe().replace('–', "..")];
    parts.extend(scene.is_paused().then(|| "paused".into()));
    parts.extend(match select.parse::<u32>() {
        Ok(rank) => Some(format!("rank {rank}")),
        Err(_) => (1..=LONGEST_TITLED_SELECTION)
            .contains(&select.len())
            .then(|| format!("ranks {}", printable(select))),
    });
    parts.join(" - ")
}

impl ApplicationHandler for App<'_> {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        match Surface::open(events, &self.setting.options.graphics) {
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
                if surface.take(&event) {
                    self.budget.note_input();
                }
            }
        }
    }

    fn about_to_wait(&mut self, events: &ActiveEventLoop) {
        let Some(surface) = &self.surface else { return };
        if self.closes_at_end && self.feed.has_ended() {
            return self.close(events, Ok(()));
        }
        let news = self.scenes.try_iter().last();
        if self.redraw_at.take_if(|at| *at <= Instant::now()).is_some() || news.is_some() {
            surface.window.request_redraw();
        }
        self.scene = news.or(self.scene.take());
        let poll_at = Instant::now() + POLL_INTERVAL;
        events.set_control_flow(ControlFlow::WaitUntil(self.redraw_at.map_or(poll_at, |at| at.min(poll_at))));
    }
}
