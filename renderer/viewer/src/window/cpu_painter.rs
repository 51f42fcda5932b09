//! Paints a window with the CPU rasteriser, and presents the pixels through the crate softbuffer. It needs no
//! graphics driver.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use egui::{Color32, Context, FullOutput};
use winit::dpi::PhysicalSize;
use winit::window::Window;

use super::paint_outcome::PaintOutcome;
use crate::Error;
use crate::image::Rasteriser;

/// The least time between two drawings. softbuffer does not wait for the screen's refresh, so without this
/// limit a moving pointer would take a whole core.
const FRAME_INTERVAL: Duration = Duration::from_micros(16_667);

pub(crate) struct CpuPainter {
    surface: softbuffer::Surface<Arc<Window>, Arc<Window>>,
    rasteriser: Rasteriser,
    next_frame: Instant,
}

impl CpuPainter {
    pub(crate) fn new(window: &Arc<Window>) -> Result<Self, Error> {
        let display = softbuffer::Context::new(window.clone()).map_err(Error::window)?;
        let surface = softbuffer::Surface::new(&display, window.clone()).map_err(Error::window)?;
        Ok(Self { surface, rasteriser: Rasteriser::default(), next_frame: Instant::now() })
    }

    /// Paints the window once. `run_ui` returns the draw list and the background colour, and is called only
    /// if they can be shown.
    pub(crate) fn paint(
        &mut self,
        context: &Context,
        size: PhysicalSize<u32>,
        run_ui: impl FnOnce() -> (FullOutput, Color32),
    ) -> Result<PaintOutcome, Error> {
        let Some((width, height)) = NonZeroU32::new(size.width).zip(NonZeroU32::new(size.height)) else {
            return Ok(PaintOutcome::Done);
        };
        std::thread::sleep(self.next_frame.saturating_duration_since(Instant::now()));
        self.next_frame = Instant::now() + FRAME_INTERVAL;
        self.surface.resize(width, height).map_err(Error::window)?;
        let (pass, background) = run_ui();
        let mut buffer = self.surface.buffer_mut().map_err(Error::window)?;
        self.rasteriser.draw(context, pass, background, &mut buffer, [size.width, size.height]);
        buffer.present().map_err(Error::window)?;
        Ok(PaintOutcome::Done)
    }
}
