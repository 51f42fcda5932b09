//! Draws an image on the GPU without a display: renders into a texture, and copies that back to main memory.
//!
//! A *pass* is egui's output for one drawing.

use super::Gpu;
use crate::Error;

pub(crate) const IMAGE_FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;

impl Gpu {
    /// Paints `pass` into an image of this size, and returns its pixels row by row, three bytes (RGB) each.
    pub(crate) fn draw_image(
        &mut self,
        context: &egui::Context,
        pass: egui::FullOutput,
        [width, height]: [u32; 2],
        background: egui::Color32,
    ) -> Result<Vec<u8>, Error> {
        let target = self.device.create_texture(&wgpu::TextureDescriptor {
            label: Some("image"),
            size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: IMAGE_FORMAT,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
            view_formats: &[],
        });
        self.draw(context, pass, &target, background)?;
        self.read_back(&target)
    }

    /// Waits for the GPU, and returns the texture's pixels without their alpha channel and row padding.
    fn read_back(&self, texture: &wgpu::Texture) -> Result<Vec<u8>, Error> {
        let Self { device, queue, .. } = self;
        let stride = (texture.width() * 4).next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT);
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label: Some("image"),
            size: u64::from(stride) * u64::from(texture.height()),
            usage: wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ,
            mapped_at_creation: false,
        });
        let layout = wgpu::TexelCopyBufferLayout { bytes_per_row: Some(stride), ..Default::default() };
        let mut encoder = device.create_command_encoder(&Default::default());
        let destination = wgpu::TexelCopyBufferInfo { buffer: &buffer, layout };
        encoder.copy_texture_to_buffer(texture.as_image_copy(), destination, texture.size());
        queue.submit([encoder.finish()]);
        // The callback's result is not needed: if mapping fails, `get_mapped_range` returns the error.
        buffer.map_async(wgpu::MapMode::Read, .., drop);
        device.poll(wgpu::PollType::wait_indefinitely()).map_err(Error::device)?;

        let rgba = buffer.get_mapped_range(..).map_err(Error::device)?;
        let mut rgb = Vec::with_capacity(rgba.len() / 4 * 3);
        for row in rgba.chunks(stride as usize) {
            for [r, g, b, _] in &row.as_chunks().0[..texture.width() as usize] {
                rgb.extend([r, g, b]);
            }
        }
        Ok(rgb)
    }
}
