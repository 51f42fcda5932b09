//! A window whose contents change only through the user's input, such as a comparison of finished runs. It
//! needs no worker thread and no polling.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use egui::{Color32, Ui};
use rankscope_config::options::Graphics;
use winit::application::ApplicationHandler;
use winit::event::{StartCause, WindowEvent};
use winit::event_loop::{ActiveEventLoop, ControlFlow};
use winit::window::WindowId;

use super::surface::Surface;
use crate::Error;

/// What the contents ask of the window after one drawing.
#[derive(Default)]
pub(crate) struct DrawResult {
    pub(crate) title: String,
    pub(crate) background: Color32,
    pub(crate) closes: bool,
}

/// The state of the window's event loop.
struct StaticWindow<'a, F> {
    graphics: &'a Graphics,
    draw: F,
    /// This is `Ok(None)` before the window opens and after it has closed, and an error if it failed.
    surface: Result<Option<Surface>, Error>,
}

/// Opens a window, calls `draw` whenever it needs drawing, and returns when the user closes it.
pub(crate) fn show(graphics: &Graphics, draw: impl FnMut(&mut Ui) -> DrawResult) -> Result<(), Error> {
    let (events, mut app) =
        (super::display::connect()?.1, StaticWindow { graphics, draw, surface: Ok(None) });
    // winit panics if the window is destroyed from outside while winit queries it. That counts as closing the
    // window.
    catch_unwind(AssertUnwindSafe(|| events.run_app(&mut app))).unwrap_or(Ok(())).map_err(Error::window)?;
    app.surface.map(drop)
}

impl<F: FnMut(&mut Ui) -> DrawResult> ApplicationHandler for StaticWindow<'_, F> {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        self.surface = Surface::open(events, self.graphics).map(Some);
    }

    fn new_events(&mut self, _: &ActiveEventLoop, cause: StartCause) {
        if let (StartCause::ResumeTimeReached { .. }, Ok(Some(surface))) = (cause, &self.surface) {
            surface.window.request_redraw();
        }
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let Ok(Some(surface)) = &mut self.surface else { return };
        match event {
            WindowEvent::CloseRequested | WindowEvent::Destroyed => self.surface = Ok(None),
            WindowEvent::RedrawRequested => {
                let mut drawn = DrawResult::default();
                let next = surface.draw(|ui| {
                    drawn = (self.draw)(ui);
                    drawn.background
                });
                match next {
                    Ok(Some(delay)) if !drawn.closes => {
                        if !drawn.title.is_empty() {
                            surface.window.set_title(&drawn.title);
                        }
                        let due = Instant::now().checked_add(delay);
                        events.set_control_flow(due.map_or(ControlFlow::Wait, ControlFlow::WaitUntil));
                    }
                    ended => self.surface = ended.map(|_| None),
                }
            }
            event => _ = surface.handle_event(&event),
        }
    }

    fn about_to_wait(&mut self, events: &ActiveEventLoop) {
        if !matches!(self.surface, Ok(Some(_))) {
            events.exit();
        }
    }
}
