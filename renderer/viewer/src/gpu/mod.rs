//! Paints on a GPU. It paints one egui *pass*, the output of one drawing, into the texture of a window or an
//! image. egui's renderer paints the text and the lines, and a pipeline of our own paints the *cells*, the
//! dashboard's filled rectangles.
//!
//! `adapters` chooses the GPU, among the ones that `allocation` finds to belong to this job. `offscreen`
//! draws images without a display.

mod adapters;
mod allocation;
mod cells;
mod offscreen;

use std::sync::{Arc, OnceLock};

use egui::epaint::Primitive;
use egui_wgpu::{RendererOptions, ScreenDescriptor};
use rankscope_dashboard::Cells;

pub use self::adapters::describe_graphics;
pub(crate) use self::adapters::{choose, for_images, instance};
use self::cells::CellPipeline;
pub(crate) use self::offscreen::IMAGE_FORMAT;
use crate::Error;

/// An open graphics device, with the pipelines that paint the dashboard.
pub(crate) struct Gpu {
    pub(crate) device: wgpu::Device,
    pub(crate) queue: wgpu::Queue,
    egui: egui_wgpu::Renderer,
    cells: CellPipeline,
    /// The first error that the device reported. Without a handler that stores it, wgpu would panic.
    failure: Arc<OnceLock<String>>,
}

impl Gpu {
    /// Opens the adapter's device, to draw into textures of this `format`. The format must not be an sRGB
    /// one, because colours are written without conversion.
    pub(crate) fn new(adapter: &wgpu::Adapter, format: wgpu::TextureFormat) -> Result<Self, Error> {
        let wanted = wgpu::DeviceDescriptor {
            required_limits: adapter.limits(),
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&wanted)).map_err(Error::device)?;
        let failure = Arc::new(OnceLock::new());
        let noted = failure.clone();
        // Later errors follow from the first, so only the first is kept.
        device.on_uncaptured_error(Arc::new(move |error: wgpu::Error| _ = noted.set(error.to_string())));
        let egui = egui_wgpu::Renderer::new(
            &device,
            format,
            RendererOptions { dithering: false, ..Default::default() },
        );
        Ok(Self { egui, cells: CellPipeline::new(&device, format), device, queue, failure })
    }

    /// Clears `target` to `background`, and paints `pass` on it. Fails if the device has ever reported an
    /// error.
    pub(crate) fn draw(
        &mut self,
        context: &egui::Context,
        mut pass: egui::FullOutput,
        target: &wgpu::Texture,
        background: egui::Color32,
    ) -> Result<(), Error> {
        let (device, queue) = (&self.device, &self.queue);
        let screen = ScreenDescriptor {
            size_in_pixels: [target.width(), target.height()],
            pixels_per_point: pass.pixels_per_point,
        };
        for (id, changes) in pass.textures_delta.set.drain() {
            changes.iter().for_each(|change| self.egui.update_texture(device, queue, id, change));
        }
        let mut primitives = context.tessellate(pass.shapes, pass.pixels_per_point);
        // The dashboard's callback is plain data. Replace it with one that egui's wgpu renderer can run.
        for clipped in &mut primitives {
            if let Primitive::Callback(callback) = &mut clipped.primitive
                && let Some(cells) = callback.callback.downcast_ref::<Cells>()
            {
                *callback = egui_wgpu::Callback::new_paint_callback(
                    callback.rect,
                    self.cells.prepare(device, cells, &screen),
                );
            }
        }

        let mut encoder = device.create_command_encoder(&Default::default());
        let uploads = self.egui.update_buffers(device, queue, &mut encoder, &primitives, &screen);
        let [r, g, b, a] = background.to_normalized_gamma_f32().map(f64::from);
        let attachment = wgpu::RenderPassColorAttachment {
            view: &target.create_view(&Default::default()),
            depth_slice: None,
            resolve_target: None,
            ops: wgpu::Operations {
                load: wgpu::LoadOp::Clear(wgpu::Color { r, g, b, a }),
                store: wgpu::StoreOp::Store,
            },
        };
        let descriptor =
            wgpu::RenderPassDescriptor { color_attachments: &[Some(attachment)], ..Default::default() };
        self.egui.render(&mut encoder.begin_render_pass(&descriptor).forget_lifetime(), &primitives, &screen);
        queue.submit(uploads.into_iter().chain([encoder.finish()]));
        pass.textures_delta.free.drain().for_each(|id| self.egui.free_texture(&id));
        self.failure.get().map_or(Ok(()), |failure| Err(Error::device(failure)))
    }
}
