//! An open window, and the drawing of one frame in it.

use std::sync::Arc;
use std::time::Duration;

use egui::{Color32, Ui, ViewportId, vec2};
use rankscope_model::options::Graphics;
use winit::dpi::LogicalSize;
use winit::event::WindowEvent;
use winit::event_loop::ActiveEventLoop;
use winit::window::Window;

use crate::gpu::{self, Gpu};
use crate::layout::{DESIGN_SIZE, LEAST_SIZE};
use crate::{Error, theme};

pub struct Surface {
    surface: wgpu::Surface<'static>,
    config: wgpu::SurfaceConfiguration,
    gpu: Gpu,
    input: egui_winit::State,
    pub window: Arc<Window>,
}

impl Surface {
    pub fn open(events: &ActiveEventLoop, graphics: &Graphics) -> Result<Self, Error> {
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
        let adapter = gpu::for_window(&instance, &surface, graphics)?;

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

    pub fn take(&mut self, event: &WindowEvent) {
        if let WindowEvent::Resized(size) = event {
            (self.config.width, self.config.height) = (size.width.max(1), size.height.max(1));
            self.surface.configure(&self.gpu.device, &self.config);
        }
        if self.input.on_window_event(&self.window, event).repaint {
            self.window.request_redraw();
        }
    }

    /// Returns how soon the next frame is wanted, or `None` if the window is gone. `show` gives the background.
    pub fn draw(&mut self, mut show: impl FnMut(&mut Ui) -> Color32) -> Result<Option<Duration>, Error> {
        let frame = match self.surface.get_current_texture() {
            wgpu::CurrentSurfaceTexture::Success(frame) | wgpu::CurrentSurfaceTexture::Suboptimal(frame) => {
                frame
            }
            wgpu::CurrentSurfaceTexture::Timeout | wgpu::CurrentSurfaceTexture::Occluded => {
                return Ok(Some(Duration::MAX));
            }
            wgpu::CurrentSurfaceTexture::Outdated => {
                self.surface.configure(&self.gpu.device, &self.config);
                return Ok(Some(Duration::ZERO));
            }
            _ => return Ok(None),
        };
        let context = self.input.egui_ctx().clone();
        // A small window shrinks the dashboard, and a large one enlarges it.
        let points =
            vec2(self.config.width as f32, self.config.height as f32) / self.window.scale_factor() as f32;
        context.set_zoom_factor(
            (points / LEAST_SIZE).min_elem().min(1.0).max((points / DESIGN_SIZE).min_elem()).max(0.2),
        );

        let mut background = Color32::BLACK;
        let mut pass = context.run_ui(self.input.take_egui_input(&self.window), |ui| background = show(ui));
        let next = pass.viewport_output.values().map(|viewport| viewport.repaint_delay).min();
        self.input.handle_platform_output(&self.window, std::mem::take(&mut pass.platform_output));
        self.gpu.draw(&context, pass, &frame.texture, background)?;
        self.gpu.queue.present(frame);
        // The title, which is set next, names what is on the screen.
        self.gpu.device.poll(wgpu::PollType::wait_indefinitely()).map_err(Error::device)?;
        Ok(next.or(Some(Duration::MAX)))
    }
}
