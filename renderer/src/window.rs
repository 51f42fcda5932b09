//! The live window.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use egui::{Key, ViewportId, vec2};
use winit::application::ApplicationHandler;
use winit::dpi::LogicalSize;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop};
use winit::platform::x11::EventLoopBuilderExtX11;
use winit::window::{Window, WindowId};

use crate::gpu::{self, Gpu};
use crate::layout::{DESIGN_SIZE, LEAST_SIZE};
use crate::live::Feed;
use crate::scene::Scene;
use crate::view::View;
use crate::{Error, dashboard, theme};

const POLL_INTERVAL: Duration = Duration::from_millis(30);
/// News is drawn no more often than this, as each frame may be taken from the simulation's cores.
const NEWS_INTERVAL: Duration = Duration::from_millis(100);

/// The display's name and its event loop, of which a process can have only one.
fn connect() -> Result<(String, EventLoop<()>), Error> {
    let name = ["WAYLAND_DISPLAY", "DISPLAY"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
    let name = name.ok_or(Error::window("neither DISPLAY nor WAYLAND_DISPLAY is set"))?;
    // On a thread in rank 0, the main thread is the simulation's; the setting serves Wayland too. winit
    // panics if the keyboard's library is missing.
    match catch_unwind(|| EventLoop::builder().with_any_thread(true).build()) {
        Ok(Ok(events)) => Ok((name, events)),
        Ok(Err(_)) => {
            Err(Error::window(format!("display {name} does not answer, or its libraries are missing")))
        }
        Err(_) => Err(Error::window("a library is missing; on Debian, install libxkbcommon-x11-0")),
    }
}

/// The display that a window would open on.
pub fn display_name() -> Result<String, Error> {
    connect().map(|(name, _)| name)
}

/// Shows `feed` until the user closes the window, or, with `closes_at_end`, until the feed ends.
pub fn show(feed: &Feed, view: View, closes_at_end: bool) -> Result<(), Error> {
    let (_, events) = connect()?;
    let mut app =
        App { feed, closes_at_end, view, open: None, shown: None, drawn_at: Instant::now(), result: Ok(()) };
    // winit panics if the window is destroyed from outside while it asks about it.
    match catch_unwind(AssertUnwindSafe(|| events.run_app(&mut app))) {
        Ok(Err(error)) => Err(Error::window(error)),
        _ => app.result,
    }
}

struct App<'a> {
    feed: &'a Feed,
    closes_at_end: bool,
    view: View,
    open: Option<Open>,
    /// The scene on the screen, and the revision of the run that it shows.
    shown: Option<(Scene, u64)>,
    drawn_at: Instant,
    result: Result<(), Error>,
}

struct Open {
    surface: wgpu::Surface<'static>,
    config: wgpu::SurfaceConfiguration,
    gpu: Gpu,
    input: egui_winit::State,
    window: Arc<Window>,
}

impl Open {
    fn new(events: &ActiveEventLoop) -> Result<Self, Error> {
        let screen =
            events.primary_monitor().map(|monitor| monitor.size().to_logical::<f32>(monitor.scale_factor()));
        let size = screen.map_or(DESIGN_SIZE, |screen| DESIGN_SIZE.min(vec2(screen.width, screen.height)));
        let attributes = Window::default_attributes()
            .with_title("rankscope")
            .with_inner_size(LogicalSize::new(size.x, size.y));
        let window = Arc::new(events.create_window(attributes).map_err(Error::window)?);
        let display = Box::new(events.owned_display_handle());
        let instance = gpu::instance(wgpu::InstanceDescriptor::new_with_display_handle(display));
        let surface = instance.create_surface(window.clone()).or(Err(Error::NoAdapter))?;
        let adapter = gpu::adapter(&instance, Some(&surface))?;

        let size = window.inner_size();
        let mut config = surface
            .get_default_config(&adapter, size.width.max(1), size.height.max(1))
            .ok_or(Error::NoAdapter)?;
        config.format = egui_wgpu::preferred_framebuffer_format(&surface.get_capabilities(&adapter).formats)
            .map_err(Error::device)?;
        let gpu = Gpu::new(&adapter, config.format)?;
        surface.configure(&gpu.device, &config);
        let input = egui_winit::State::new(theme::context(), ViewportId::ROOT, &window, None, None, None);
        Ok(Self { surface, config, gpu, input, window })
    }

    /// Returns whether the window should stay open.
    fn draw(&mut self, scene: &Scene, view: &mut View) -> Result<bool, Error> {
        let frame = match self.surface.get_current_texture() {
            wgpu::CurrentSurfaceTexture::Success(frame) | wgpu::CurrentSurfaceTexture::Suboptimal(frame) => {
                frame
            }
            wgpu::CurrentSurfaceTexture::Timeout | wgpu::CurrentSurfaceTexture::Occluded => return Ok(true),
            wgpu::CurrentSurfaceTexture::Outdated => {
                self.surface.configure(&self.gpu.device, &self.config);
                self.window.request_redraw();
                return Ok(true);
            }
            _ => return Ok(false),
        };
        let context = self.input.egui_ctx().clone();
        // A small window shrinks the dashboard, and a large one enlarges it.
        let points =
            vec2(self.config.width as f32, self.config.height as f32) / self.window.scale_factor() as f32;
        context.set_zoom_factor(
            (points / LEAST_SIZE).min_elem().min(1.0).max((points / DESIGN_SIZE).min_elem()).max(0.2),
        );

        let before = view.clone();
        let mut pass = context
            .run_ui(self.input.take_egui_input(&self.window), |ui| dashboard::show(ui, scene, Some(view)));
        let animating = pass.viewport_output.values().any(|viewport| viewport.repaint_delay < NEWS_INTERVAL);
        self.input.handle_platform_output(&self.window, std::mem::take(&mut pass.platform_output));
        self.gpu.draw(&context, pass, &frame.texture)?;
        self.gpu.queue.present(frame);
        // The title names what is on the screen, so it waits for the frame.
        self.gpu.device.poll(wgpu::PollType::wait_indefinitely()).map_err(Error::device)?;
        let selection = before.selected.map_or(String::new(), |rank| format!(" - rank {rank}"));
        let steps = scene.slice.describe().replace('–', "..");
        self.window.set_title(&format!(
            "rankscope - {} - {steps}{selection}",
            rankscope_model::text::printable(&scene.program)
        ));
        if animating || *view != before {
            self.window.request_redraw();
        }
        Ok(!context.input(|input| input.key_pressed(Key::Q)))
    }
}

impl App<'_> {
    fn has_news(&self) -> bool {
        let is_current = |(scene, revision): &(Scene, u64)| (*revision, scene.status) == self.feed.state();
        !self.shown.as_ref().is_some_and(is_current)
    }

    fn redraw(&mut self) -> Result<bool, Error> {
        if self.has_news() || self.shown.as_ref().is_some_and(|(scene, _)| scene.query != self.view.query) {
            self.shown = Some(self.feed.scene(&self.view.query, self.shown.as_ref().map(|(scene, _)| scene)));
        }
        let (Some(open), Some((scene, _))) = (&mut self.open, &self.shown) else { return Ok(true) };
        let stays = open.draw(scene, &mut self.view);
        self.drawn_at = Instant::now();
        stays
    }

    fn close(&mut self, events: &ActiveEventLoop, result: Result<(), Error>) {
        self.result = result;
        self.open = None;
        events.exit();
    }
}

impl ApplicationHandler for App<'_> {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        match Open::new(events) {
            Ok(open) => self.open = Some(open),
            Err(error) => self.close(events, Err(error)),
        }
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let Some(open) = &mut self.open else { return };
        match event {
            WindowEvent::CloseRequested | WindowEvent::Destroyed => self.close(events, Ok(())),
            WindowEvent::RedrawRequested => match self.redraw() {
                Ok(true) => {}
                result => self.close(events, result.map(drop)),
            },
            event => {
                if let WindowEvent::Resized(size) = event {
                    (open.config.width, open.config.height) = (size.width.max(1), size.height.max(1));
                    open.surface.configure(&open.gpu.device, &open.config);
                }
                if open.input.on_window_event(&open.window, &event).repaint {
                    open.window.request_redraw();
                }
            }
        }
    }

    fn about_to_wait(&mut self, events: &ActiveEventLoop) {
        let Some(open) = &self.open else { return };
        if self.closes_at_end && self.feed.has_ended() {
            return self.close(events, Ok(()));
        }
        if self.drawn_at.elapsed() >= NEWS_INTERVAL && self.has_news() {
            open.window.request_redraw();
        }
        events.set_control_flow(ControlFlow::wait_duration(POLL_INTERVAL));
    }
}
