//! Paints a window with wgpu.

use std::sync::Arc;

use egui::{Color32, Context, FullOutput};
use rankscope_config::options::Graphics;
use winit::dpi::PhysicalSize;
use winit::event_loop::ActiveEventLoop;
use winit::window::Window;

use super::paint_outcome::Painted;
use crate::Error;
use crate::gpu::{self, Gpu};

pub(crate) struct GpuPainter {
    surface: wgpu::Surface<'static>,
    config: wgpu::SurfaceConfiguration,
    gpu: Gpu,
}

impl GpuPainter {
    /// `None` if `graphics` leaves the window to the CPU.
    pub(crate) fn new(
        events: &ActiveEventLoop,
        window: &Arc<Window>,
        graphics: &Graphics,
    ) -> Result<Option<Self>, Error> {
        let descriptor =
            wgpu::InstanceDescriptor::new_with_display_handle(Box::new(events.owned_display_handle()));
        let Some(instance) = gpu::instance(graphics, descriptor) else { return Ok(None) };
        let surface = instance.create_surface(window.clone()).or(Err(Error::NoAdapter))?;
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

    /// `run_ui` gives the frame's contents and background. It is called only if a frame can be shown.
    pub(crate) fn paint(
        &mut self,
        context: &Context,
        size: PhysicalSize<u32>,
        run_ui: impl FnOnce() -> (FullOutput, Color32),
    ) -> Result<Painted, Error> {
        use wgpu::CurrentSurfaceTexture::{Occluded, Outdated, Suboptimal, Success, Timeout};
        let size = (size.width.max(1), size.height.max(1));
        if size != (self.config.width, self.config.height) {
            (self.config.width, self.config.height) = size;
            self.surface.configure(&self.gpu.device, &self.config);
        }
        let frame = match self.surface.get_current_texture() {
            Success(frame) | Suboptimal(frame) => frame,
            Timeout | Occluded => return Ok(Painted::Done),
            Outdated => {
                self.surface.configure(&self.gpu.device, &self.config);
                return Ok(Painted::TryAgain);
            }
            _ => return Ok(Painted::WindowGone),
        };
        let (pass, background) = run_ui();
        self.gpu.draw(context, pass, &frame.texture, background)?;
        self.gpu.queue.present(frame);
        // The title, which is set next, names what is on the screen.
        self.gpu.device.poll(wgpu::PollType::wait_indefinitely()).map_err(Error::device)?;
        Ok(Painted::Done)
    }
}
