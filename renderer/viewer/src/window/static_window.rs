//! A window on something that only the user changes.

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

/// What one drawing leaves for the window.
#[derive(Default)]
pub(crate) struct Drawn {
    pub(crate) title: String,
    pub(crate) background: Color32,
    pub(crate) closes: bool,
}

struct App<'a, F> {
    graphics: &'a Graphics,
    draw: F,
    /// `Ok(None)` until it opens, and once it has closed.
    surface: Result<Option<Surface>, Error>,
}

/// Returns when the user closes it.
pub(crate) fn show(graphics: &Graphics, draw: impl FnMut(&mut Ui) -> Drawn) -> Result<(), Error> {
    let (events, mut app) = (super::display::connect()?.1, App { graphics, draw, surface: Ok(None) });
    // winit panics if the window is destroyed from outside while it asks about it.
    catch_unwind(AssertUnwindSafe(|| events.run_app(&mut app))).unwrap_or(Ok(())).map_err(Error::window)?;
    app.surface.map(drop)
}

impl<F: FnMut(&mut Ui) -> Drawn> ApplicationHandler for App<'_, F> {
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
                let mut drawn = Drawn::default();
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
            event => _ = surface.take(&event),
        }
    }

    fn about_to_wait(&mut self, events: &ActiveEventLoop) {
        if !matches!(self.surface, Ok(Some(_))) {
            events.exit();
        }
    }
}
