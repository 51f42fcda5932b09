//! An open window. It passes winit's events to egui, and paints egui's output with the GPU if possible and
//! with the CPU otherwise.

use std::sync::Arc;
use std::time::Duration;

use egui::{Color32, Ui, ViewportId, vec2};
use rankscope_config::options::Graphics;
use rankscope_dashboard::{DESIGN_SIZE, MIN_SIZE};
use rankscope_log::debug;
use winit::dpi::{LogicalSize, PhysicalPosition, PhysicalSize};
use winit::event::WindowEvent;
use winit::event_loop::ActiveEventLoop;
use winit::window::Window;

use super::cpu_painter::CpuPainter;
use super::gpu_painter::GpuPainter;
use super::paint_outcome::PaintOutcome;
use crate::Error;

/// A window with its painter and its egui input state.
pub(crate) struct Surface {
    painter: Painter,
    size: PhysicalSize<u32>,
    input: egui_winit::State,
    /// The pointer's last position, to tell whether it has really moved.
    pointer: Option<PhysicalPosition<f64>>,
    pub(crate) window: Arc<Window>,
}

enum Painter {
    Gpu(Box<GpuPainter>),
    Cpu(Box<CpuPainter>),
}

impl Surface {
    /// Opens a window of the dashboard's design size, or of the screen's size if that is smaller.
    pub(crate) fn open(events: &ActiveEventLoop, graphics: &Graphics) -> Result<Self, Error> {
        let screen =
            events.primary_monitor().map(|monitor| monitor.size().to_logical::<f32>(monitor.scale_factor()));
        let size = screen.map_or(DESIGN_SIZE, |screen| DESIGN_SIZE.min(vec2(screen.width, screen.height)));
        let attributes = Window::default_attributes()
            .with_title("rankscope")
            .with_inner_size(LogicalSize::new(size.x, size.y));
        let window = Arc::new(events.create_window(attributes).map_err(Error::window)?);
        let painter = match GpuPainter::new(events, &window, graphics) {
            Ok(Some(painter)) => Painter::Gpu(Box::new(painter)),
            Err(error) if *graphics != Graphics::Auto => return Err(error),
            // A GPU may be unable to draw on this display, as under `ssh -X`, and the CPU then takes over.
            Err(error) => {
                debug(format_args!("the window is drawn on the CPU, because {error}"));
                Painter::Cpu(Box::new(CpuPainter::new(&window)?))
            }
            Ok(None) => Painter::Cpu(Box::new(CpuPainter::new(&window)?)),
        };
        let input = egui_winit::State::new(
            rankscope_dashboard::styled_context(),
            ViewportId::ROOT,
            &window,
            None,
            None,
            None,
        );
        Ok(Self { painter, size: window.inner_size(), input, pointer: None, window })
    }

    /// Passes an event to egui. Returns whether it shows that someone is using the window.
    pub(crate) fn handle_event(&mut self, event: &WindowEvent) -> bool {
        if self.input.on_window_event(&self.window, event).repaint {
            self.window.request_redraw();
        }
        match *event {
            WindowEvent::Resized(size) => std::mem::replace(&mut self.size, size) != size,
            // A window that opens under a resting pointer also gets this event.
            WindowEvent::CursorMoved { position, .. } => {
                self.pointer.replace(position).is_some_and(|last| last != position)
            }
            WindowEvent::KeyboardInput { .. }
            | WindowEvent::MouseInput { .. }
            | WindowEvent::MouseWheel { .. }
            | WindowEvent::Touch(_) => true,
            _ => false,
        }
    }

    /// Paints the window once. `show` draws the contents, and returns the background colour. Returns how soon
    /// the next drawing is wanted, or `None` if the window no longer exists.
    pub(crate) fn draw(
        &mut self,
        mut show: impl FnMut(&mut Ui) -> Color32,
    ) -> Result<Option<Duration>, Error> {
        let Self { painter, size, input, window, .. } = self;
        let context = input.egui_ctx().clone();
        // Scale the dashboard down in a window below its least size, and up in one above its design size.
        let points = vec2(size.width as f32, size.height as f32) / window.scale_factor() as f32;
        context.set_zoom_factor(
            (points / MIN_SIZE).min_elem().min(1.0).max((points / DESIGN_SIZE).min_elem()).max(0.2),
        );

        let mut next = None;
        let run_ui = || {
            let mut background = Color32::BLACK;
            let mut pass = context.run_ui(input.take_egui_input(window), |ui| background = show(ui));
            next = pass.viewport_output.values().map(|viewport| viewport.repaint_delay).min();
            input.handle_platform_output(window, std::mem::take(&mut pass.platform_output));
            (pass, background)
        };
        let painted = match painter {
            Painter::Gpu(painter) => painter.paint(&context, *size, run_ui),
            Painter::Cpu(painter) => painter.paint(&context, *size, run_ui),
        };
        Ok(match painted? {
            PaintOutcome::Done => Some(next.unwrap_or(Duration::MAX)),
            PaintOutcome::TryAgain => Some(Duration::ZERO),
            PaintOutcome::WindowGone => None,
        })
    }
}
