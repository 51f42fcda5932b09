//! Draws the dashboard into an image, without a display, and encodes it as a PNG.
//!
//! A *scene* is the analysed data that one picture shows. A *pass* is egui's output for one drawing. `raster`
//! paints on the CPU where there is no GPU, and [`Animation`] joins many images into one file.

mod animation;
mod raster;

use std::path::Path;

use egui::{Pos2, RawInput, Rect, Ui, vec2};
use rankscope_config::options::{Graphics, ImageSize};
use rankscope_config::view::{Theme, View};
use rankscope_dashboard::{ComparisonView, DESIGN_SIZE, Dashboard, Scene};
use rankscope_log::{debug, log};

pub use self::animation::Animation;
pub(crate) use self::raster::Rasteriser;
use crate::Error;
use crate::gpu::{self, Gpu};

/// What turns a draw list into pixels.
enum Backend {
    Cpu(Rasteriser),
    /// The flag says whether the user asked for this GPU by name. If not, the CPU takes over when the GPU
    /// fails.
    Gpu(Box<Gpu>, bool),
}

/// Draws images of the dashboard. It keeps its device, its fonts and the panes' caches, so later images cost
/// less than the first.
pub struct ImageRenderer {
    backend: Backend,
    context: egui::Context,
    dashboard: Dashboard,
}

impl ImageRenderer {
    /// Chooses a GPU or the CPU, as `graphics` asks. Fails only if a named adapter cannot be used.
    pub fn new(graphics: &Graphics) -> Result<Self, Error> {
        let is_named = matches!(graphics, Graphics::Named(_));
        let backend = match gpu::for_images(graphics)?.map(|adapter| Gpu::new(&adapter, gpu::IMAGE_FORMAT)) {
            Some(Ok(gpu)) => Backend::Gpu(Box::new(gpu), is_named),
            Some(Err(error)) if is_named => return Err(error),
            Some(Err(error)) => {
                debug(format_args!("images are drawn on the CPU, because {error}"));
                Backend::Cpu(Rasteriser::default())
            }
            None => Backend::Cpu(Rasteriser::default()),
        };
        Ok(Self { backend, context: rankscope_dashboard::styled_context(), dashboard: Dashboard::default() })
    }

    /// Draws `scene`, and returns the pixels row by row, three bytes (RGB) each.
    pub fn rgb(&mut self, scene: &Scene, view: &View, size: ImageSize) -> Result<Vec<u8>, Error> {
        let mut dashboard = std::mem::take(&mut self.dashboard);
        dashboard.view = view.clone();
        let rgb = self.paint(view.theme, size, &mut |ui| dashboard.draw_static(ui, scene));
        self.dashboard = dashboard;
        rgb
    }

    /// Runs one egui pass with `draw`, scaled to fill an image of this size, and returns its RGB pixels.
    fn paint(
        &mut self,
        theme: Theme,
        size: ImageSize,
        draw: &mut dyn FnMut(&mut Ui),
    ) -> Result<Vec<u8>, Error> {
        let pixels = vec2(size.0[0] as f32, size.0[1] as f32);
        let pixels_per_point = (pixels / DESIGN_SIZE).min_elem();
        let screen_rect = Some(Rect::from_min_size(Pos2::ZERO, pixels / pixels_per_point));
        let mut input = RawInput { screen_rect, ..RawInput::default() };
        input.viewports.entry(input.viewport_id).or_default().native_pixels_per_point =
            Some(pixels_per_point);
        // egui's anti-aliasing of text depends on the theme at the start of a pass, so set it beforehand.
        self.context.set_theme(rankscope_dashboard::egui_theme(theme));
        let pass = self.context.run_ui(input, &mut *draw);
        let background = rankscope_dashboard::background(theme);
        match &mut self.backend {
            Backend::Cpu(rasteriser) => {
                let mut pixels = vec![0; size.0[0] as usize * size.0[1] as usize];
                rasteriser.draw(&self.context, pass, background, &mut pixels, size.0);
                let mut rgb = vec![[0; 3]; pixels.len()];
                for (rgb, pixel) in rgb.iter_mut().zip(pixels) {
                    *rgb = [(pixel >> 16) as u8, (pixel >> 8) as u8, pixel as u8];
                }
                Ok(rgb.into_flattened())
            }
            Backend::Gpu(gpu, is_named) => match gpu.draw_image(&self.context, pass, size.0, background) {
                Err(error) if !*is_named => {
                    log(format_args!("warning: {error}; images are drawn on the CPU"));
                    *self = Self::new(&Graphics::Cpu)?;
                    self.paint(theme, size, draw)
                }
                drawn => drawn,
            },
        }
    }

    /// Draws `scene`, and returns the bytes of a PNG file.
    pub fn png(&mut self, scene: &Scene, view: &View, size: ImageSize) -> Result<Vec<u8>, Error> {
        as_png(&self.rgb(scene, view, size)?, size)
    }

    /// Draws `scene`, and writes it to `path` as a PNG.
    pub fn save(&mut self, scene: &Scene, view: &View, size: ImageSize, path: &Path) -> Result<(), Error> {
        std::fs::write(path, self.png(scene, view, size)?).map_err(Error::save(path))
    }

    /// Writes the current page of a comparison to `path` as a PNG.
    pub fn save_comparison(
        &mut self,
        view: &mut ComparisonView,
        size: ImageSize,
        path: &Path,
    ) -> Result<(), Error> {
        self.save_drawing(view.theme(), size, path, &mut |ui| view.draw_static(ui))
    }

    /// Writes what `draw` draws to `path` as a PNG.
    pub fn save_drawing(
        &mut self,
        theme: Theme,
        size: ImageSize,
        path: &Path,
        draw: &mut dyn FnMut(&mut Ui),
    ) -> Result<(), Error> {
        let rgb = self.paint(theme, size, draw)?;
        std::fs::write(path, as_png(&rgb, size)?).map_err(Error::save(path))
    }
}

/// Encodes RGB pixels as the bytes of a PNG file.
fn as_png(rgb: &[u8], size: ImageSize) -> Result<Vec<u8>, Error> {
    let mut file = Vec::new();
    let mut writer = png_encoder(&mut file, size).write_header().map_err(Error::device)?;
    writer.write_image_data(rgb).and_then(|()| writer.finish()).map_err(Error::device)?;
    Ok(file)
}

fn png_encoder<W: std::io::Write>(
    file: W,
    ImageSize([width, height]): ImageSize,
) -> png::Encoder<'static, W> {
    let mut encoder = png::Encoder::new(file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    // This takes a tenth of the default's CPU time, which inside a job is taken from the simulation.
    encoder.set_compression(png::Compression::Fast);
    encoder
}
