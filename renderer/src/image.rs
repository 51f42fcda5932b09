//! The dashboard as a PNG, with no display.

use std::path::Path;

use egui::{Pos2, RawInput, Rect, vec2};
use rankscope_model::options::ImageSize;
use rankscope_model::run::Run;
use rankscope_model::slice::Slice;

use crate::gpu::{self, Gpu};
use crate::layout::DESIGN_SIZE;
use crate::scene::{Scene, Status};
use crate::view::Query;
use crate::{Error, dashboard, theme};

const FORMAT: wgpu::TextureFormat = wgpu::TextureFormat::Rgba8Unorm;

/// Saves a picture of one slice of a run.
pub fn save_snapshot(run: &Run, slice: Slice, size: ImageSize, path: &Path) -> Result<(), Error> {
    let status = if run.complete { Status::Finished } else { Status::Unfinished };
    let png = Camera::new()?.png(&Scene::new(run, slice, Query::default(), status, None), size)?;
    std::fs::write(path, png).map_err(|cause| Error::Save { path: path.into(), cause })
}

pub struct Camera {
    gpu: Gpu,
    context: egui::Context,
}

impl Camera {
    pub fn new() -> Result<Self, Error> {
        Ok(Self { gpu: Gpu::new(&gpu::headless_adapter()?, FORMAT)?, context: theme::context() })
    }

    pub fn png(&mut self, scene: &Scene, ImageSize([width, height]): ImageSize) -> Result<Vec<u8>, Error> {
        let pixels = vec2(width as f32, height as f32);
        let pixels_per_point = (pixels / DESIGN_SIZE).min_elem();
        let screen_rect = Some(Rect::from_min_size(Pos2::ZERO, pixels / pixels_per_point));
        let mut input = RawInput { screen_rect, ..RawInput::default() };
        input.viewports.entry(input.viewport_id).or_default().native_pixels_per_point =
            Some(pixels_per_point);
        let pass = self.context.run_ui(input, |ui| dashboard::show(ui, scene, None));

        let target = self.gpu.device.create_texture(&wgpu::TextureDescriptor {
            label: Some("image"),
            size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: FORMAT,
            usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
            view_formats: &[],
        });
        self.gpu.draw(&self.context, pass, &target)?;
        encode(&self.read_back(&target)?, width, height).map_err(Error::device)
    }

    /// The texture's pixels as RGB.
    fn read_back(&self, texture: &wgpu::Texture) -> Result<Vec<u8>, Error> {
        let Gpu { device, queue, .. } = &self.gpu;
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
        // A failure to map shows when the range is asked for.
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

fn encode(rgb: &[u8], width: u32, height: u32) -> Result<Vec<u8>, png::EncodingError> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    // A tenth of the time of the default, which would be taken from the simulation.
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(rgb)?;
    writer.finish()?;
    Ok(file)
}
