//! Paints a window on a GPU, through a wgpu surface.

use std::sync::Arc;

use egui::{Color32, Context, FullOutput};
use rankscope_config::options::Graphics;
use rankscope_log::OrLog;
use winit::dpi::PhysicalSize;
use winit::event_loop::ActiveEventLoop;
use winit::window::Window;

use super::paint_outcome::PaintOutcome;
use crate::Error;
use crate::gpu::{self, Gpu};

pub(crate) struct GpuPainter {
    surface: wgpu::Surface<'static>,
    config: wgpu::SurfaceConfiguration,
    gpu: Gpu,
}

impl GpuPainter {
    /// Sets up the GPU that `graphics` asks for. Returns `None` if the CPU is to paint the window.
    pub(crate) fn new(
        events: &ActiveEventLoop,
        window: &Arc<Window>,
        graphics: &Graphics,
    ) -> Result<Option<Self>, Error> {
        let descriptor =
            wgpu::InstanceDescriptor::new_with_display_handle(Box::new(events.owned_display_handle()));
        let Some(instance) = gpu::instance(graphics, descriptor) else { return Ok(None) };
        let surface =
            instance.create_surface(window.clone()).or_log("create a GPU surface").ok_or(Error::NoAdapter)?;
        let Some(adapter) = gpu::choose(&instance, Some(&surface), graphics)? else { return Ok(None) };

        let size = window.inner_size();
        let mut config = surface
            .get_default_config(&adapter, size.width.max(1), size.height.max(1))
            .ok_or(Error::NoAdapter)?;
        config.format = egui_wgpu::preferred_framebuffer_format(&surface.get_capabilities(&adapter).formats)
            .map_err(Error::device)?;
        let gpu = Gpu::new(&adapter, config.format)?;
        surface.configure(&gpu.device, &config);
        Ok(Some(Self { surface, config, gpu }))
    }

    /// Paints the window once. `run_ui` returns the draw list and the background colour, and is called only
    /// if they can be shown.
    pub(crate) fn paint(
        &mut self,
        context: &Context,
        size: PhysicalSize<u32>,
        run_ui: impl FnOnce() -> (FullOutput, Color32),
    ) -> Result<PaintOutcome, Error> {
        use wgpu::CurrentSurfaceTexture::{Occluded, Outdated, Suboptimal, Success, Timeout};
        let size = (size.width.max(1), size.height.max(1));
        if size != (self.config.width, self.config.height) {
            (self.config.width, self.config.height) = size;
            self.surface.configure(&self.gpu.device, &self.config);
        }
        let frame = match self.surface.get_current_texture() {
            Success(frame) | Suboptimal(frame) => frame,
            Timeout | Occluded => return Ok(PaintOutcome::Done),
            Outdated => {
                self.surface.configure(&self.gpu.device, &self.config);
                return Ok(PaintOutcome::TryAgain);
            }
            _ => return Ok(PaintOutcome::WindowGone),
        };
        let (pass, background) = run_ui();
        self.gpu.draw(context, pass, &frame.texture, background)?;
        self.gpu.queue.present(frame);
        // Wait for the GPU, so that the title, which is set next, describes what is already on the screen.
        self.gpu.device.poll(wgpu::PollType::wait_indefinitely()).map_err(Error::device)?;
        Ok(PaintOutcome::Done)
    }
}
